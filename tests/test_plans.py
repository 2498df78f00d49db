"""Plans: their file, the edits that people make, and rendering a window."""

import dataclasses
import json
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor

import numpy as np
import pytest
from conftest import pixels_of
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path as Polygon
from PIL import Image
from test_auto import gain, text_page
from test_scans import printed

import saldl_tf
from saldl_tf.detection.outlines import Shape, trace


def box(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


@pytest.fixture(scope="module")
def page(grey, dots):
    """A turned dither, an enlarged one and a round scan, among text."""
    page = np.array(text_page().resize((900, 700)))
    page[20:276, 30:286] = np.rot90(dots)
    page[301:685, 33:417] = saldl_tf.halftone(grey[60:188, 60:188], "bayer").repeat(3, 0).repeat(3, 1)
    disc = np.hypot(*np.indices((256, 256)) - 128) < 125
    page[200:456, 560:816][disc] = printed(grey, 4.3, 45)[disc]
    return page


@pytest.fixture(scope="module")
def plan(page):
    return saldl_tf.identify(page)


@pytest.fixture(scope="module")
def whole(page):
    return saldl_tf.restore(page, fast=True)


def test_each_region_has_its_own_halftone(plan):
    enlarged, turned, scan = (region.halftone for region in plan.regions)
    assert (enlarged.family, enlarged.scale, enlarged.method) == ("ordered", (3, 3), "bayer")
    assert (turned.method, turned.orientation) == ("floyd-steinberg", "turned-left")
    assert scan.screens[0].period == pytest.approx(4.3, rel=0.01)
    assert (plan.family, plan.scale) == ("ordered", (3, 3))
    assert "%" not in str(plan)


def test_a_plan_gives_what_looking_does_without_a_second_look(page, plan, whole, monkeypatch):
    monkeypatch.delattr("saldl_tf.restoring.planning.find_regions")
    for form in (plan, json.loads(json.dumps(plan.as_dict())), [plan.as_dict()]):
        assert np.array_equal(saldl_tf.restore(page, plan=form, fast=True), whole)


@given(st.integers(0, 899), st.integers(0, 699), st.integers(1, 300), st.integers(1, 300))
def test_a_window_is_that_crop_of_the_whole(page, plan, whole, left, top, width, height):
    right, bottom = min(900, left + width), min(700, top + height)
    part = saldl_tf.restore(page, plan=plan, fast=True, window=(left, top, right, bottom))
    assert np.array_equal(part, whole[top:bottom, left:right])


@pytest.mark.parametrize("window", [(0, 0, 901, 5), (5, 5, 5, 9), (1, 2, 3), (0.5, 0, 3, 3)])
def test_a_window_must_be_on_the_page(page, window):
    with pytest.raises(saldl_tf.InputError, match="window"):
        saldl_tf.restore(page, window=window)


@pytest.mark.parametrize("threads", [1, 7])
def test_progress_rises_to_one_on_the_callers_threads(threads, page, plan, whole):
    heard = []
    with ThreadPoolExecutor(threads, "mine") as pool:
        restored = saldl_tf.restore(
            page,
            plan=plan,
            fast=True,
            executor=pool,
            progress=lambda share: heard.append((share, threading.current_thread().name[:4])),
        )
    shares, names = zip(*heard, strict=True)
    assert len(shares) > 2
    assert (list(shares), shares[-1], set(names)) == (sorted(set(shares)), 1, {"mine"})
    assert np.array_equal(restored, whole)


def test_cancelling_stops_one_call_and_harms_no_other(page, plan, whole):
    cancel, heard = threading.Event(), []
    with ThreadPoolExecutor(1) as pool, pytest.raises(CancelledError):
        saldl_tf.restore(
            page, plan=plan, cancel=cancel, executor=pool, progress=lambda s: (heard.append(s), cancel.set())
        )
    assert len(heard) == 1
    with pytest.raises(CancelledError):
        saldl_tf.restore(page, cancel=cancel)
    assert np.array_equal(saldl_tf.restore(page, plan=plan, fast=True), whole)


@pytest.mark.parametrize("place", [0, 3])
def test_an_area_can_be_kept(place, page, plan, whole):
    edited = plan.as_dict() | {"regions": list(plan.as_dict()["regions"])}
    edited["regions"].insert(place, {"outline": box(100, 100, 180, 150), "halftone": {"kind": "keep"}})
    expected = whole.copy()
    expected[100:150, 100:180] = page[100:150, 100:180]
    assert np.array_equal(saldl_tf.restore(page, plan=edited, fast=True), expected)


def test_a_region_that_is_dropped_stays_as_it_was(page, plan):
    restored = saldl_tf.restore(page, plan=dataclasses.replace(plan, regions=plan.regions[:2]), fast=True)
    assert np.array_equal(restored[:, 500:], page[:, 500:])


@pytest.mark.parametrize(
    ("kind", "place"),
    [
        *((kind, (30, 20, 286, 276)) for kind in ("auto", "dither", "other")),
        *((kind, (620, 260, 760, 400)) for kind in ("auto", "print", "other")),
    ],
)
def test_an_area_can_be_forced(kind, place, page, plan, grey):
    forced = plan.as_dict() | {"regions": [{"outline": box(*place), "halftone": {"kind": kind}}]}
    restored, at = saldl_tf.restore(page, plan=forced), np.s_[place[1] : place[3], place[0] : place[2]]
    original, inner = np.rot90(grey) if place[0] == 30 else grey[60:200, 60:200], np.s_[6:-6, 6:-6]
    assert gain(original[inner], page[at][inner], restored[at][inner]) > (-0.7 if kind == "other" else 1)
    restored[at] = page[at]
    assert np.array_equal(restored, page)


def test_a_ruling_can_be_set(grey):
    scan = printed(grey, 11, 45)
    edited = saldl_tf.identify(scan, dpi=600).as_dict()
    edited["regions"][0]["halftone"]["lpi"] = 250
    too_fine = saldl_tf.restore(scan, plan=edited)
    assert np.array_equal(too_fine, saldl_tf.restore(scan, lpi=250, dpi=600))
    assert gain(grey, scan, too_fine) < gain(grey, scan, saldl_tf.restore(scan)) - 2


@pytest.fixture
def saved(saldl, dots, grey, tmp_path):
    """A file of two pages, and its plan."""
    first, second = (Image.fromarray(p) for p in (dots, saldl_tf.halftone(grey, "bayer")))
    first.save(tmp_path / "Łódź.tif", save_all=True, append_images=[second])
    return tmp_path / "Łódź.tif", saldl("inspect", tmp_path / "Łódź.tif", "--json")[1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_file_opens_as_any_editor_saves_it(encoding, saldl, saved, tmp_path):
    source, text = saved
    (tmp_path / "plan.json").write_text(text, encoding, newline="\r\n")
    moved = source.rename(tmp_path / "moved.tif")
    assert saldl("restore", moved, "-o", tmp_path / "a.tif", "--plan", tmp_path / "plan.json")[0] == 0
    assert saldl("restore", moved, "-o", tmp_path / "b.tif")[0] == 0
    for number in (0, 1):
        with Image.open(tmp_path / "a.tif") as planned, Image.open(tmp_path / "b.tif") as usual:
            planned.seek(number), usual.seek(number)
            assert np.array_equal(planned, usual)


def test_like_pages_keep_their_own_edits_and_a_new_plan_is_new_work(saldl, dots, tmp_path):
    image, plan = Image.fromarray(dots), tmp_path / "plan.json"
    image.save(source := tmp_path / "in.tif", save_all=True, append_images=[image])
    plan.write_text(saldl("inspect", source, "--json")[1])
    assert saldl("restore", source, "--plan", plan)[0] == 0
    first, second = json.loads(plan.read_text())
    plan.write_text(json.dumps([first | {"regions": []}, second]))
    assert "other settings" in saldl("restore", source, "--plan", plan)[2][0]
    assert "page 1: no halftone" in saldl("restore", source, "--plan", plan, "--overwrite")[2][0]
    assert np.array_equal(pixels_of(tmp_path / "in-restored.tif"), dots)


def with_region(**changes):
    return lambda page: page | {"regions": [page["regions"][0] | changes]}


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda page: page | {"digest": "0"}, "another picture"),
        (lambda page: page | {"width": 300, "digest": None}, "another picture"),
        (lambda page: page | {"format_version": 2}, "format_version 1, got 2"),
        (lambda page: 7, "format_version"),
        (with_region(outline=[[0, 0], [9, 9]]), "outline"),
        (with_region(outline=box(300, 0, 400, 9)), "no pixel of the page"),
        (with_region(outline=box(0, 0, 9, float("nan"))), "outline"),
        (with_region(halftone={"kind": "magic"}), "magic"),
        (with_region(halftone={"kind": "stored"}), "only --model"),
        (with_region(halftone={"kind": "print", "lip": 85}), "lip"),
        (with_region(halftone={"kind": "print", "lpi": 85}), "give dpi"),
        (with_region(halftone={"kind": "dither", "method": "mine.py"}), "expected one of"),
        (with_region(halftone={"kind": "dither", "scale": [0, 1]}), "scale"),
        (with_region(halftone={"kind": "dither", "colours": [[0, 0, 0], [9, 9, 9]]}), "channels"),
        (
            lambda page: (
                with_region(halftone={"kind": "print", "screens": [{"period": 4, "lpi": 85}]})(page)
                | {"dpi": 600}
            ),
            "disagree",
        ),
    ],
)
def test_a_wrong_plan_gets_one_line_and_writes_nothing(edit, said, saldl, saved, tmp_path):
    source, text = saved
    (tmp_path / "plan.json").write_text(json.dumps([edit(page) for page in json.loads(text)]))
    status, _, [line] = saldl("restore", source, "-o", tmp_path / "out.tif", "--plan", tmp_path / "plan.json")
    assert (status, said in line) == (1, True), line
    assert not (tmp_path / "out.tif").exists()


def test_broken_json_is_placed(saldl, saved, tmp_path):
    (tmp_path / "plan.json").write_text('[\n{"a": 1,}]')
    status, _, [line] = saldl("restore", saved[0], "--plan", tmp_path / "plan.json")
    assert (status, "plan.json" in line, "line 2" in line) == (1, True, True)


@given(st.integers(0, 2**32))
def test_a_shape_holds_the_pixels_that_matplotlib_says(seed):
    rng = np.random.default_rng(seed)
    turns = np.sort(rng.uniform(0, 2 * np.pi, 9)) / 2 + np.linspace(0, np.pi, 9)
    points = 30 + rng.uniform(3, 45, (9, 1)) * np.column_stack([np.cos(turns), np.sin(turns)])
    centres = np.indices((50, 40))[::-1].reshape(2, -1).T + np.array([13.5, 4.5])
    mask = Shape(tuple(map(tuple, points))).mask(np.s_[4:54, 13:53])
    assert np.array_equal(mask.ravel(), Polygon(points).contains_points(centres))


@given(st.integers(0, 2**32))
def test_traced_cells_fill_back_exactly(seed):
    cells, lines = np.random.default_rng(seed).random((9, 9)) < 0.6, 3 * np.arange(10)
    counts = sum(shape.mask(np.s_[0:27, 0:27]).astype(int) for shape in trace(cells, lines, lines))
    assert np.array_equal(counts, cells.repeat(3, 0).repeat(3, 1))
