"""Pages of several things: each halftone is restored as it would be alone, and the rest is copied."""

import io
import json

import cv2
import numpy as np
import pytest
from conftest import pixels_of
from matplotlib.figure import Figure
from PIL import Image, ImageSequence
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr
from test_auto import gain, text_page
from test_scans import printed

import saldl_tf

MAKERS = {
    "floyd-steinberg": saldl_tf.halftone,
    "bayer": lambda grey: saldl_tf.halftone(grey, "bayer"),
    "clustered-dot": lambda grey: saldl_tf.halftone(grey, "clustered-dot"),
    "four greys": lambda grey: saldl_tf.halftone(grey, levels=4),
    "fine print": lambda grey: printed(grey, 3.4, 45),
    "coarse print": lambda grey: printed(grey, 7.3, 15),
}


def covered(plan):
    return np.any([r.shape.mask(np.s_[0 : plan.height, 0 : plan.width]) for r in plan.regions], 0)


def qr_code(text, module):
    return cv2.QRCodeEncoder.create().encode(text).repeat(module, 0).repeat(module, 1)


@pytest.mark.parametrize("gutter", [0, 21])
@pytest.mark.parametrize(
    "pair",
    [
        ("bayer", "clustered-dot"),
        ("floyd-steinberg", "clustered-dot"),
        ("fine print", "floyd-steinberg"),
        ("four greys", "coarse print"),
    ],
)
def test_each_picture_comes_out_as_it_would_alone(pair, gutter, grey):
    page, original = np.array(text_page()), grey[3:250, 5:256]
    page[130:410, 40:610] = 255
    places = [np.s_[147:394, left : left + 251] for left in (61, 312 + gutter)]
    for name, place in zip(pair, places, strict=True):
        page[place] = MAKERS[name](original)
    restored = saldl_tf.restore(page)
    for place in places:
        assert psnr(original, restored[place]) > psnr(original, saldl_tf.restore(page[place])) - 0.5
    restored[135:405, 50:600] = page[135:405, 50:600]
    assert np.array_equal(restored, page)


def test_a_colour_scan_is_copied_around_its_picture_with_no_seam(colour):
    rng = np.random.default_rng(0)
    page = np.array(text_page(20).convert("RGB"), float)
    page[100:420, 160:480] = 255
    disc = np.hypot(*np.indices((256, 256)) - 128) < 126
    page[130:386, 190:446][disc] = saldl_tf.halftone(colour, "print")[disc]
    page = (page * [0.93, 0.9, 0.8] + rng.normal(0, 2.5, page.shape)).clip(0, 255).astype(np.uint8)
    plan, restored = saldl_tf.identify(page), saldl_tf.restore(page)
    inside, far = (
        covered(plan),
        np.hypot(*np.indices(page.shape[:2]) - np.array([258, 318])[:, None, None]) > 156,
    )
    assert inside[130:386, 190:446][disc].mean() > 0.995
    assert not inside[far].any()
    assert np.array_equal(restored[~inside], page[~inside])
    rim = inside & ~cv2.erode(inside.view(np.uint8), None).view(bool)
    assert np.abs(restored[rim] - page[rim].astype(int)).mean() < 1


@pytest.mark.parametrize("name", [*MAKERS, "atkinson"])
def test_solid_black_and_white_stay_solid(name, grey):
    picture = np.hstack([grey, grey])
    dots = MAKERS.get(name, lambda p: saldl_tf.halftone(p, name))(picture)
    dots[40:100, 60:130], dots[150:210, 300:380] = 0, 255
    restored = saldl_tf.restore(dots)
    assert (restored[40:100, 60:130] == 0).all()
    assert (restored[150:210, 300:380] == 255).all()
    assert gain(picture[:, 140:290], dots[:, 140:290], restored[:, 140:290]) > 1


@pytest.mark.parametrize("module", [1, 2, 4])
def test_a_code_beside_a_picture_is_kept(module, dots):
    page, code = np.full((300, 700), 255, np.uint8), qr_code("https://example.org/" + "a1b2c3" * 30, module)
    page[20:276, 20:276], page[15 : 15 + len(code), 320 : 320 + len(code)] = dots, code
    restored = saldl_tf.restore(page)
    assert not np.array_equal(restored[:, :290], page[:, :290])
    assert np.array_equal(restored[:, 290:], page[:, 290:])


@pytest.mark.parametrize(
    "draw",
    [
        lambda axes, rng: axes.bar(range(4), [3, 5, 4, 6], color="w", edgecolor="k", hatch="xx"),
        lambda axes, rng: axes.quiver(*np.indices((25, 25)) - 12),
        lambda axes, rng: axes.scatter(*np.indices((25, 25)), 60 * rng.random(625)),
        lambda axes, rng: axes.plot(*rng.normal(size=(2, 5000)), "k.", ms=2),
    ],
    ids=["hatching", "arrows", "a grid of markers", "scatter"],
)
def test_a_chart_is_kept(draw):
    draw((figure := Figure()).add_subplot(), np.random.default_rng(0))
    figure.savefig(file := io.BytesIO())
    assert not saldl_tf.identify(pixels_of(file)).regions


def test_an_edge_map_and_an_undithered_palette_are_kept():
    undithered = Image.fromarray(data.astronaut()).quantize(64, Image.Quantize.MEDIANCUT)
    assert not saldl_tf.identify(undithered).regions
    assert not saldl_tf.identify(cv2.Canny(data.camera(), 50, 120)).regions


@pytest.mark.parametrize(("dpi", "family"), [(20, "none"), (72, "error-diffusion")])
def test_a_pdf_must_draw_its_dots_small_enough_to_blend(dpi, family, saldl, dots, tmp_path):
    Image.fromarray(dots > 0).save(tmp_path / "in.pdf", resolution=dpi)
    assert json.loads(saldl("inspect", tmp_path / "in.pdf", "--json")[1])[0]["family"] == family


@pytest.mark.parametrize("side", [3, 4])
def test_a_clustered_tint_at_a_half_is_no_chessboard(side):
    page = np.array(text_page(22))[:320].clip(0, 128)
    squares = (np.indices(page.shape) // side).sum(0) % 2
    dots = (255 * squares * (page > 64)).astype(np.uint8)
    assert gain(page, dots, saldl_tf.restore(dots)) > 1


def test_text_on_a_tint_has_the_shortest_matrix():
    page = np.array(text_page(22))[:96].clip(0, 190)
    assert saldl_tf.identify(saldl_tf.halftone(np.tile(page, (5, 1)), "clustered-dot")).period == 8


def test_an_animation_is_treated_alike_in_all_its_frames(saldl, colour, tmp_path):
    """In the last frames the picture is too small to be found by itself."""
    frames = [np.full((256, 256, 3), 255, np.uint8) for _ in range(5)]
    for frame, side in zip(frames, (256, 200, 120, 14, 12), strict=True):
        frame[:side, -side:] = saldl_tf.halftone(colour[-side:, :side], "bayer", levels=3)
    assert not saldl_tf.identify(frames[-1]).regions
    first, *rest = map(Image.fromarray, frames)
    first.save(source := tmp_path / "in.png", save_all=True, append_images=rest)
    plans = saldl("inspect", source, "--json")[1]
    assert len({str((p["family"], p["pictures"])) for p in json.loads(plans)}) == 1
    (tmp_path / "plan.json").write_text(plans)
    (
        saldl("restore", source),
        saldl("restore", source, "-o", tmp_path / "b.png", "--plan", tmp_path / "plan.json"),
    )
    with Image.open(tmp_path / "in-restored.png") as usual, Image.open(tmp_path / "b.png") as planned:
        for frame, one, other in zip(frames, *map(ImageSequence.Iterator, (usual, planned)), strict=True):
            assert not np.array_equal(one, frame)
            assert np.array_equal(one, other)


def test_the_cases_to_keep(saldl, shared):
    pages = json.loads(saldl("inspect", shared / "cases/keep", "--json")[1])
    assert len({page["file"] for page in pages if page["regions"] and "music" not in page["file"]}) <= 1


@pytest.mark.parametrize("name", ["floyd-steinberg", "bayer", "fine print"])
def test_a_code_on_a_picture_still_scans(name):
    text, page = "https://example.org/" + "abc123" * 8, MAKERS[name](data.camera())
    code = np.pad(qr_code(text, 4), 8, constant_values=255)
    place = np.s_[120 : 120 + len(code), 200 : 200 + len(code)]
    page[place] = code
    restored = saldl_tf.restore(page, fast=True)[place]
    assert np.count_nonzero((restored > 127) != (code > 127)) <= 4  # Corners, of 27,000 pixels.
    assert cv2.QRCodeDetector().detectAndDecode(restored)[0] == text


def test_a_fine_palette_in_a_busy_picture_is_found_only_if_it_was_dithered():
    detail = data.grass()[:256, :256, None] / 255
    image = Image.fromarray(np.uint8(data.coffee()[60:316, 150:406] * (0.3 + 0.7 * detail)))
    plain = image.quantize(128, dither=Image.Dither.NONE)
    assert saldl_tf.identify(plain).family == "none"
    assert saldl_tf.identify(image.quantize(palette=plain)).family == "palette"
