"""What the app shows and saves is what the library and the command give."""

import asyncio
import dataclasses
import io
import json
import re
import threading
import zipfile

import imagecodecs
import numpy as np
import onnxruntime
import pytest
from conftest import pixels_of
from PIL import Image, ImageCms, ImageOps
from running_app import running, until

import saldl_tf
from saldl_tf.app.preview import NetworkMemory, Preview
from saldl_tf.app.scheduler import Scheduler
from saldl_tf.files.browsing import Browser
from saldl_tf.files.reading import open_pictures, read_all
from saldl_tf.runtime.tiling import Workers, whole

KEPT = [30, 40, 120, 110]


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with running(tmp_path_factory.mktemp("scratch")) as app:
        yield app


@pytest.fixture(scope="module")
def scan(colour):
    return saldl_tf.halftone(Image.fromarray(colour), "print", lpi=120, dpi=600)


def opened(app, image, path, **options):
    image.save(path, **options)
    file = app.upload(path)
    return file["id"], file["pictures"][0]["id"]


def contents(path):
    """A file's bytes, or an archive's entries, without the stamp's settings and a PDF's random id."""
    if path.suffix != ".cbz":
        return re.sub(rb" with [0-9a-f]{16}|/ID \[.*?\]", b"", path.read_bytes())
    with zipfile.ZipFile(path) as archive:
        return {name: pixels_of(archive.open(name)).tolist() for name in archive.namelist()}


def test_the_view_is_the_result_of_the_saved_plan(app, scan, tmp_path):
    file, picture = opened(app, scan, tmp_path / "scan.png", dpi=(600, 600))
    assert app.call("GET", f"pictures/{picture}")["regions"][0]["name"] == "printed screen, 120 lpi"
    assert np.array_equal(app.view(picture, "before"), scan)
    assert np.array_equal(first := app.view(picture, "after"), saldl_tf.restore(scan))

    app.call("POST", f"pictures/{picture}/smooth", {"smooth": 0.8})
    assert np.array_equal(smoothed := app.view(picture, "after"), saldl_tf.restore(scan, smooth=0.8))
    assert not np.array_equal(smoothed, first)

    app.edit(picture, "draw", box=KEPT, kind="keep")
    app.edit(picture, "ruling", region=0, lpi=100)
    plan, _ = app.save(tmp_path, file=file, plan=True)
    assert np.array_equal(edited := app.view(picture, "after"), saldl_tf.restore(scan, plan=plan))
    assert np.array_equal(edited[40:110, 30:120], np.array(scan)[40:110, 30:120])
    assert np.array_equal(pixels_of(app.save(tmp_path, file=file)[0]), edited)

    for _ in range(3):
        assert app.call("POST", "undo")["show"] == picture
    assert np.array_equal(app.view(picture, "after"), first)
    app.call("POST", "redo")
    assert np.array_equal(app.view(picture, "after"), smoothed)


@pytest.mark.parametrize("suffix", [".tif", ".pdf", ".cbz"])
def test_a_saved_file_is_the_commands(app, dots, suffix, saldl, tmp_path):
    first, *rest = pages = [Image.fromarray(part > 0) for part in (dots[:160], dots[96:], dots[:, :160])]
    if (path := tmp_path / f"book{suffix}").suffix == ".cbz":
        with zipfile.ZipFile(path, "w") as archive:
            for number, page in enumerate(pages):
                with archive.open(f"{number}.png", "w") as entry:
                    page.save(entry, "PNG")
    else:
        first.save(path, save_all=True, append_images=rest, resolution=200, artist="A. Printer")
    file = app.upload(path)
    assert [picture["label"][:6] for picture in file["pictures"]] == ["page 1", "page 2", "page 3"]
    app.edit(file["pictures"][1]["id"], "draw", box=KEPT, kind="keep")

    saved, _ = app.save(tmp_path, file=file["id"])
    plan, _ = app.save(tmp_path, file=file["id"], plan=True)
    kinds = [
        [region["halftone"]["kind"] for region in page["regions"]] for page in json.loads(plan.read_text())
    ]
    assert (saved.name, kinds) == (f"book-restored{suffix}", [["dither"], ["dither", "keep"], ["dither"]])
    assert saldl("restore", path, "--plan", plan, "-o", expected := tmp_path / f"expected{suffix}")[0] == 0
    assert contents(saved) == contents(expected)


def test_work_goes_on_from_a_saved_plan(app, scan, tmp_path):
    file, picture = opened(app, scan, tmp_path / "monday.png")
    app.edit(picture, "draw", box=KEPT, kind="keep")
    app.call("POST", f"pictures/{picture}/smooth", {"smooth": 0.4})
    plan = app.save(tmp_path, file=file, plan=True)[0]
    app.call("DELETE", f"files/{file}")
    assert b"open its files first" in app.attempt("POST", "plan?name=a.json", plan.read_bytes())[1]
    assert app.attempt("POST", "plan?name=a.json", b"[7]")[1].startswith(b"it is not a plan")
    again = app.upload(tmp_path / "monday.png")["id"]
    assert app.call("POST", "plan?name=a.json", plan.read_bytes()) == {"pages": 1}
    assert np.array_equal(pixels_of(app.save(tmp_path, file=again)[0]), saldl_tf.restore(scan, plan=plan))


def test_corrections(app, dots, tmp_path):
    _, picture = opened(app, Image.fromarray(dots), tmp_path / "dots.png")
    assert app.edit(picture, "delete", region=0)["summary"] == "no halftone"
    [drawn] = app.edit(picture, "draw", box=[-20, 0, 200, 180], kind="auto")["regions"]
    assert (drawn["box"], drawn["kind"]) == ([0, 0, 200, 180], "dither")
    assert app.edit(picture, "move", region=0, box=[50, 60, 250, 200])["regions"][0]["box"] == [
        50,
        60,
        250,
        200,
    ]
    rows, columns = np.nonzero(app.view(picture, "after")[..., 0] != dots)
    assert [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1] == [50, 60, 250, 200]
    for kind in ("print", "other", "palette", "keep", "dither"):
        assert app.edit(picture, "kind", region=0, kind=kind)["regions"][0]["kind"] == kind
        assert np.array_equal(app.view(picture, "after")[..., 0], dots) == (kind == "keep")

    before = app.call("GET", f"pictures/{picture}")
    for do, fields, why in [
        ("ruling", {"region": 0, "lpi": 85}, b"resolution is unknown"),
        ("move", {"region": 0, "box": [300, 0, 400, 50]}, b"no pixel of the page"),
        ("draw", {"kind": "keep", "box": [9, 9, 9, 50]}, b"no pixel of the page"),
        ("kind", {"region": 0, "kind": "stored"}, b"cannot be made"),
        ("delete", {"region": 1}, b"only 1"),
        ("delete", {"region": -1}, b">= 0"),
    ]:
        status, text = app.attempt_edit(picture, do, **fields)
        assert status in (400, 422) and why in text
    stale = {"revision": "old", "correction": {"do": "delete", "region": 0}}
    assert app.attempt("POST", f"pictures/{picture}/edit", stale)[0] == 409
    assert app.call("GET", f"pictures/{picture}") == before

    app.edit(picture, "resolution", dpi=300)
    assert app.edit(picture, "ruling", region=0, lpi=85)["regions"][0]["name"] == "printed screen, 85 lpi"
    assert not app.edit(picture, None)["edited"]


@pytest.mark.parametrize("side", [97, 150, 215])
def test_a_reduced_screen_has_no_moire(app, side, tmp_path):
    y, x = np.mgrid[:600, :600] * 2 * np.pi / 2.9
    tint = Image.fromarray(np.uint8(128 + 100 * np.cos(x) * np.cos(y)))
    _, picture = opened(app, tint, tmp_path / "tint.png")
    assert np.array(tint.resize((side, side), Image.Resampling.NEAREST)).std() > 20
    assert app.view(picture, "before", (side, side))[4:-4, 4:-4].std() < 1


@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_turn_is_the_orientation_tags(app, orientation, tmp_path):
    image, exif = Image.fromarray(np.arange(6, dtype=np.uint8).reshape(2, 3)), Image.Exif()
    exif[274] = orientation
    _, picture = opened(app, image, path := tmp_path / "a.png", exif=exif)
    turn = np.reshape(app.call("GET", f"pictures/{picture}/size")["turn"], (2, 2))
    places = np.array([(x, y) for y in range(2) for x in range(3)]) @ turn
    x, y = (places - places.min(0)).T
    with Image.open(path) as tagged:
        assert np.array(ImageOps.exif_transpose(tagged))[y, x].tolist() == list(range(6))


def test_profiles_and_transparency_are_shown_as_meant(app, tmp_path):
    linear = bytes(imagecodecs.cms_profile("gray", gamma=1.0))
    image = Image.fromarray(np.array([[[55, 255], [0, 0]]], np.uint8))
    _, picture = opened(app, image, tmp_path / "a.png", icc_profile=linear)
    assert np.allclose(
        app.view(picture, "before")[0, :, 0], [255 * (1.055 * (55 / 255) ** (1 / 2.4) - 0.055), 255], atol=1.5
    )
    misfit = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    _, picture = opened(app, image, tmp_path / "b.png", icc_profile=misfit)
    assert app.view(picture, "before")[0, :, 0].tolist() == [55, 255]


def test_dots_on_transparency(app, dots, tmp_path):
    image = Image.fromarray(np.dstack([0 * dots, ~dots]))
    file, picture = opened(app, image, tmp_path / "stencil.png")
    assert np.array_equal(app.view(picture, "after")[..., 0], result := saldl_tf.restore(dots))
    assert np.array_equal(pixels_of(app.save(tmp_path, file=file)[0])[..., 1], ~result)


def test_a_folder_with_bad_files(dots, grey, tmp_path):
    for name in ("in/a/1.png", "in/b/1.png", "in/changed.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(dots[:128] if "/a/" in name else grey).save(tmp_path / name)
    (tmp_path / "in/bad.png").write_text("not a picture")
    (tmp_path / "in/cut.png").write_bytes((tmp_path / "in/b/1.png").read_bytes()[:5000])
    with running(tmp_path / "scratch", tmp_path / "in") as app:
        files = {file["name"]: file for file in app.files()}
        assert "is not a picture" in files["bad.png"]["error"]
        Image.fromarray(dots).save(tmp_path / "in/changed.png")
        inputs = {path: path.read_bytes() for path in tmp_path.glob("in/**/*.*")}
        packed, job = app.save(tmp_path, format="tiff")
    assert [line.split()[0] for line in job["problems"]] == ["bad.png", "changed.png", "cut.png"]
    with zipfile.ZipFile(packed) as archive:
        results = {name: pixels_of(io.BytesIO(archive.read(name))) for name in archive.namelist()}
    assert list(results) == ["a/1.tif", "b/1.tif"]
    assert np.array_equal(results["a/1.tif"], saldl_tf.restore(dots[:128]))
    assert np.array_equal(results["b/1.tif"], grey)
    assert inputs == {path: path.read_bytes() for path in tmp_path.glob("in/**/*.*")}


def test_saving_tells_its_progress_and_can_be_cancelled(dots, tmp_path):
    page = Image.fromarray(dots > 0)
    page.save(tmp_path / "long.tif", save_all=True, append_images=[page] * 599)
    with running(scratch := tmp_path / "scratch", tmp_path / "long.tif") as app:
        assert len(app.files()[0]["pictures"]) == 600
        app.call("POST", "saving", {})
        assert app.attempt("POST", "saving", {})[0] == 409
        job = until(lambda: (job := app.call("GET", "saving"))["secondsLeft"] and job)
        assert 0 < job["share"] < 1
        app.call("DELETE", "saving")
        assert (app.ended()["state"], app.attempt("GET", "saving/result")[0]) == ("cancelled", 404)
        assert not [path for path in scratch.glob("saldl-app-*/**/*") if path.is_file()]


def test_any_picture_is_read_as_a_batch_reads_it(dots, grey, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in ("a.gif", "a.pdf", "a.tif"):
            first, *rest = (Image.fromarray(part) for part in (dots, grey, grey[::-1]))
            first.save(tmp_path / name, save_all=True, append_images=rest)
            archive.write(tmp_path / name, name)
    for path in tmp_path.iterdir():
        browser, pictures = Browser(), open_pictures(path)
        pages = [page for _, page in read_all(pictures, print)]
        assert len(pages) == (9 if path.suffix == ".zip" else 3)
        for mark, expected in reversed(list(zip(browser.bookmarks(pictures), pages, strict=True))):
            with browser.read(pictures, mark) as (_, page):
                assert page.place == expected.place and np.array_equal(page.pixels, expected.pixels)


def test_smoothing_runs_no_network_again(scan, monkeypatch):
    plan, memory, runs, run = saldl_tf.identify(scan), NetworkMemory(), [], onnxruntime.InferenceSession.run
    monkeypatch.setattr(onnxruntime.InferenceSession, "run", lambda *given: runs.append(1) or run(*given))
    counts = []
    for smooth in (0, 0.5, 1):
        preview = Preview(np.array(scan), dataclasses.replace(plan, smooth=smooth), memory, Workers())
        for part in preview.parts(whole(preview.shape)):
            preview.render(part)
        counts.append(len(runs))
    assert 0 < counts[0] == counts[1] == counts[2]


def test_what_is_in_view_is_restored_first_and_what_is_far_never():
    class Strip:
        """Parts of 500 pixels in a row, which notes the order in which they are asked for."""

        shape, done, finished = (500, 10_000), {}, threading.Event()

        def parts(self, window):
            return [(x, 0, x + 500, 500) for x in range(window[1].start // 500 * 500, window[1].stop, 500)]

        def render(self, part):
            self.done[part] = None
            if len(self.done) == 6:
                self.finished.set()

    async def look(strip):
        await Scheduler(1).restore(strip, np.s_[0:500, 5400:5700])
        await asyncio.to_thread(strip.finished.wait, 300)

    asyncio.run(look(strip := Strip()))
    assert [part[0] for part in strip.done] == [5000, 5500, 6000, 4500, 6500, 4000]
