"""Scanned PDFs stay small, and pictures that are in pieces are restored whole. Poppler is the witness."""

import io
import subprocess

import imagecodecs
import numpy as np
import pikepdf
import pytest
from conftest import needs, pixels_of
from pikepdf import Dictionary, Name
from PIL import Image, ImageDraw, ImageFont
from test_pdf import FLATE, GREY, ONE_BIT, STENCIL, encoded, group_4, packed, render

import saldl_tf
from saldl_tf.evaluation.metrics import psnr

pytestmark = needs("pdftoppm", "pdfimages", "qpdf")
PICTURE = np.s_[304:560, 104:360]


def image(pdf, data, shape, **fields):
    return pdf.make_stream(data, Subtype=Name.Image, Width=shape[1], Height=shape[0], **fields)


def add_page(pdf, shape, content, **images):
    page = pdf.add_blank_page(page_size=shape[1::-1])
    page.Resources, page.Contents = (
        Dictionary(XObject=Dictionary(**images)),
        pdf.make_stream(content.encode()),
    )


def scan(path, data, shape, pages=1, before="", **fields):
    with pikepdf.new() as pdf:
        one = image(pdf, data, shape, **fields)
        for _ in range(pages):
            add_page(pdf, shape, f"{before} {shape[1]} 0 0 {shape[0]} 0 0 cm /I Do", I=one)
        pdf.save(path, compress_streams=False)
    return path


def poppler(path, page=1):
    """One pixel to a point. pdftoppm would blur them at that size."""
    command = ["pdftoppm", "-r", "288", "-f", str(page), "-l", str(page), path]
    return pixels_of(io.BytesIO(subprocess.check_output(command)))[2::4, 2::4]


def listed(path):
    """The type, bits and coding of each image."""
    rows = map(str.split, subprocess.check_output(["pdfimages", "-list", path], text=True).splitlines()[2:])
    return [(row[2], int(row[7]), row[8]) for row in rows]


@pytest.fixture
def restore(saldl):
    def run(source, *flags, name="out.pdf"):
        status, _, lines = saldl("restore", source, "-o", target := source.with_name(name), "--fast", *flags)
        assert (status, "as it was" in str(lines)) == (0, False), lines
        subprocess.run(["qpdf", "--check", target], check=True, capture_output=True)
        return target

    return run


@pytest.fixture(scope="module")
def page(dots):
    """Text above a picture."""
    sheet = Image.new("1", (480, 600), 1)
    words = "\n".join(f"Line {n} of the text that goes with the plate" for n in range(9))
    ImageDraw.Draw(sheet).text((20, 12), words, 0, ImageFont.load_default(22))
    pixels = np.array(sheet.convert("L"))
    pixels[PICTURE] = dots
    return pixels


@pytest.mark.parametrize("kind", ["grey", "colour", "cmyk", "jpx"])
def test_a_lossy_scan_stays_lossy_and_small(kind, colour, grey, restore, tmp_path):
    plain = colour if kind == "colour" else grey
    dots = saldl_tf.halftone(plain[:160, :160])
    fields = GREY | {"Filter": Name.DCTDecode}
    if kind == "jpx":
        data, fields = (
            imagecodecs.jpeg2k_encode(dots, 35, reversible=False),
            GREY | {"Filter": Name.JPXDecode},
        )
    elif kind == "cmyk":
        Image.merge("CMYK", [Image.fromarray(~dots // n) for n in (1, 2, 3, 4)]).save(
            out := io.BytesIO(), "JPEG"
        )
        data, fields = out.getvalue(), fields | {"ColorSpace": Name.DeviceCMYK, "Decode": [1, 0] * 4}
    else:
        data = encoded(dots, "JPEG", quality=80)
        fields |= {"ColorSpace": Name.DeviceRGB} if kind == "colour" else {}
    source = scan(tmp_path / "in.pdf", data, dots.shape, **fields)
    lossy, exact = (
        restore(source, "--model=dither"),
        restore(source, "--model=dither", "--lossless", name="b.pdf"),
    )
    assert (listed(lossy), listed(exact)) == (listed(source), [("image", 8, "image")])
    assert 40 <= psnr(poppler(exact), poppler(lossy)) < 99
    assert lossy.stat().st_size < source.stat().st_size


INDEXED = {"ColorSpace": [Name.Indexed, Name.DeviceRGB, 1, b"\xff\xff\xff\0\0\0"]}
FAX = {"Filter": Name.CCITTFaxDecode, "DecodeParms": {"/K": -1, "/Columns": 480}}
ONE_BIT_PAGES = {
    "fax": lambda page: (group_4(page), ONE_BIT | FAX),
    "stencil": lambda page: (group_4(page), STENCIL | FAX),
    "negative": lambda page: (packed(~page), ONE_BIT | FLATE | {"Decode": [1, 0]}),
    "indexed": lambda page: (packed(~page), ONE_BIT | FLATE | INDEXED),
}


@pytest.mark.parametrize("kind", ONE_BIT_PAGES)
def test_a_one_bit_page_stays_so_under_its_picture(kind, page, restore, tmp_path):
    data, fields = ONE_BIT_PAGES[kind](page)
    source = scan(tmp_path / "in.pdf", data, page.shape, **fields)
    target, expected = restore(source), saldl_tf.restore(page, fast=True)
    assert listed(target)[0][1] == 1
    for shown in (poppler(target)[..., 0], render(target)[..., 0].astype(np.uint8)):
        assert np.array_equal(shown[:280], page[:280])
        assert psnr(expected[PICTURE], shown[PICTURE]) >= 40
    assert target.stat().st_size < source.stat().st_size * (1 if kind in ("fax", "stencil") else 2)
    assert np.abs(render(restore(source, "--lossless", name="b.pdf"))[..., 0] - expected).max() <= 1


@pytest.mark.parametrize("how", ["down", "up", "clipped", "inline", "stencil"])
def test_strips_are_restored_as_one_image(how, dots, restore, saldl, tmp_path):
    dots = dots[:130, :128].copy()
    dots[:8] = 255  # Equal strips are one object.
    with pikepdf.new() as pdf:
        steps, images, objects = [], {}, {}
        for top in range(0, 130, 4):
            strip = dots[top : top + 4]
            fields = (STENCIL if how == "stencil" else ONE_BIT) | FLATE
            made = objects.setdefault(strip.tobytes(), image(pdf, packed(strip), strip.shape, **fields))
            draw, images[f"I{top}"] = f"/I{top} Do", made
            if how == "inline":
                bits = np.packbits(strip).tobytes().hex()
                draw, images = f"BI /W 128 /H {len(strip)} /BPC 1 /CS /G /F /AHx ID {bits}> EI", {}
            clip = "0 0 1 1 re W n" * (how == "clipped")
            steps.append(f"q 128 0 0 {len(strip)} 0 {130 - top - len(strip)} cm {clip} {draw} Q")
        add_page(pdf, dots.shape, " ".join(steps[:: -1 if how == "up" else 1]), **images)
        pdf.save(source := tmp_path / "in.pdf")
    (tmp_path / "plan.json").write_text(saldl("inspect", source, "--json")[1])
    for target in (restore(source), restore(source, "--plan", tmp_path / "plan.json", name="b.pdf")):
        assert np.abs(poppler(target)[..., 0] - saldl_tf.restore(dots, fast=True).astype(int)).max() <= 2
    with pikepdf.open(target) as pdf:
        assert len(pdf.pages[0].Resources.XObject) == (how != "stencil")


@pytest.mark.parametrize("key", ["Mask", "SMask"])
def test_a_mixed_raster_pages_mask_is_restored(key, page, restore, tmp_path):
    with pikepdf.new() as pdf:
        paper, ink = (
            image(
                pdf,
                encoded(np.full((60, 48), tone, np.uint8), "JPEG"),
                (60, 48),
                Filter=Name.DCTDecode,
                **GREY,
            )
            for tone in (230, 30)
        )
        soft = key == "SMask"
        ink[f"/{key}"] = image(
            pdf, packed(~page if soft else page), page.shape, **FLATE, **(ONE_BIT if soft else STENCIL)
        )
        add_page(pdf, page.shape, "480 0 0 600 0 0 cm /B Do /F Do", B=paper, F=ink)
        pdf.save(source := tmp_path / "in.pdf")
    expected = 30 + saldl_tf.restore(page, fast=True) / 255 * 200
    target = restore(source)
    assert ("mask", 1) in [row[:2] for row in listed(target)]
    for shown in (poppler(target)[..., 0], render(target)[..., 0]):
        assert np.abs(shown[:280] - expected[:280]).max() <= 1
        assert psnr(expected[PICTURE].round().astype(np.uint8), shown[PICTURE].astype(np.uint8)) >= 40
    assert np.abs(poppler(restore(source, "--lossless", name="b.pdf"))[..., 0] - expected).max() <= 2


@pytest.mark.parametrize("whole", [True, False])
def test_a_page_that_is_not_chosen_keeps_an_image_that_it_shares(whole, page, dots, restore, tmp_path):
    pixels = dots if whole else page
    source = scan(tmp_path / "in.pdf", packed(pixels), pixels.shape, pages=3, **ONE_BIT, **FLATE)
    target = restore(source, "--pages", "2")
    assert [np.array_equal(render(target, n)[..., 0], pixels) for n in range(3)] == [True, False, True]
    assert psnr(saldl_tf.restore(pixels, fast=True), poppler(target, 2)[..., 0]) >= 40


def test_inline_images_stay_so_on_a_page_that_does_not_change(dots, restore, tmp_path):
    rule = "q 8 0 0 1 0 0 cm BI /W 8 /H 1 /BPC 1 /CS /G /F /AHx ID 0f> EI Q"
    with pikepdf.new() as pdf:
        picture = image(pdf, packed(dots), dots.shape, **ONE_BIT, **FLATE)
        add_page(pdf, dots.shape, "256 0 0 256 0 0 cm /I Do", I=picture)
        add_page(pdf, dots.shape, rule)
        pdf.save(tmp_path / "in.pdf")
    with pikepdf.open(restore(tmp_path / "in.pdf")) as pdf:
        assert (pdf.pages[1].Contents.read_bytes(), len(pdf.pages[1].Resources.XObject)) == (rule.encode(), 0)


def test_a_pdf_with_no_halftone_is_copied(grey, restore, saldl, tmp_path):
    source = scan(tmp_path / "in.pdf", encoded(grey, "JPEG"), grey.shape, Filter=Name.DCTDecode, **GREY)
    assert restore(source).read_bytes().startswith(source.read_bytes())
    assert "done already" in saldl("restore", source, "-o", tmp_path / "out.pdf", "--fast")[2][0]


def test_halftoning_a_jpeg_gives_exact_dots(grey, saldl, tmp_path):
    source = scan(tmp_path / "in.pdf", encoded(grey, "JPEG"), grey.shape, Filter=Name.DCTDecode, **GREY)
    saldl("halftone", source)
    assert set(np.unique(render(tmp_path / "in-halftone.pdf"))) == {0, 255}
