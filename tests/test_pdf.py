"""PDFs are checked by rendering them."""

import io
import struct
import subprocess
import zlib

import imagecodecs
import numpy as np
import pikepdf
import pypdfium2
import pytest
from conftest import needs, pixels_of
from pikepdf import Dictionary, Name
from PIL import Image
from scipy.ndimage import gaussian_filter

import saldl_tf
from saldl_tf.files.reading import open_pictures, read_pages

SIDE = 128
TEXT = b"BT /F 12 Tf 4 140 Td (Plate four) Tj ET 0 0 1 RG 4 134 m 120 134 l S "
DRAW = b"q 128 0 0 128 0 0 cm /I Do Q"


def encoded(pixels, format_name, **options):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), format_name, **options)
    return buffer.getvalue()


def group_4(dots):
    data = encoded(dots == 0, "TIFF", compression="group4")
    tags = Image.open(io.BytesIO(data)).tag_v2
    return data[tags[273][0] :][: tags[279][0]]


def jbig2(dots):
    """A page segment, and a generic region in the Group 4 coding that JBIG2 allows."""
    page = struct.pack(">IIIIBH", SIDE, SIDE, 0, 0, 0, 0)
    region = struct.pack(">IIIIBB", SIDE, SIDE, 0, 0, 0, 1) + group_4(dots)
    return b"".join(
        struct.pack(">IBBBI", n, kind, 0, 1, len(body)) + body
        for n, (kind, body) in enumerate([(48, page), (38, region)])
    )


def packed(white):
    return zlib.compress(np.packbits(white, 1).tobytes())


GREY = {"ColorSpace": Name.DeviceGray, "BitsPerComponent": 8}
ONE_BIT = GREY | {"BitsPerComponent": 1}
FLATE = {"Filter": Name.FlateDecode}
FAX = {"Filter": Name.CCITTFaxDecode, "DecodeParms": {"/K": -1, "/Columns": SIDE}}
STENCIL = {"ImageMask": True}
IMAGES = {
    "flate": lambda dots: (packed(dots), ONE_BIT | FLATE),
    "inverted": lambda dots: (packed(~dots), ONE_BIT | FLATE | {"Decode": [1, 0]}),
    "indexed": lambda dots: (
        packed(~dots),
        ONE_BIT | FLATE | {"ColorSpace": [Name.Indexed, Name.DeviceRGB, 1, b"\xff\xff\xff\0\0\0"]},
    ),
    "rgb": lambda dots: (dots.repeat(3).tobytes(), GREY | {"ColorSpace": Name.DeviceRGB}),
    "ccitt": lambda dots: (group_4(dots), ONE_BIT | FAX),
    "jbig2": lambda dots: (jbig2(dots), ONE_BIT | {"Filter": Name.JBIG2Decode}),
    "jpeg": lambda dots: (
        zlib.compress(encoded(dots, "JPEG", quality=90)),
        GREY | {"Filter": [Name.FlateDecode, Name.DCTDecode]},
    ),
    "jpeg2000": lambda dots: (encoded(dots, "JPEG2000"), {"Filter": Name.JPXDecode}),
    "stencil": lambda dots: (group_4(dots), STENCIL | FAX),
    "inverted stencil": lambda dots: (packed(~dots), STENCIL | FLATE | {"Decode": [1, 0]}),
}


def write_pdf(path, images, content=DRAW, in_form=False, **options):
    with pikepdf.new() as pdf:
        for data, fields in images:
            image = pdf.make_stream(data, Subtype=Name.Image, Width=SIDE, Height=SIDE, **fields)
            if in_form:
                image = pdf.make_stream(
                    b"/J Do", Subtype=Name.Form, BBox=[0, 0, 1, 1], Resources={"/XObject": {"/J": image}}
                )
            page = pdf.add_blank_page(page_size=(SIDE, 160))
            font = Dictionary(Type=Name.Font, Subtype=Name.Type1, BaseFont=Name.Helvetica)
            page.Resources = Dictionary(XObject=Dictionary(I=image), Font=Dictionary(F=font))
            page.Contents = pdf.make_stream(TEXT + content)
        pdf.save(path, **options)
    return path


def render(path, page=0):
    with pypdfium2.PdfDocument(path) as pdf:
        return np.array(pdf[page].render().to_pil().convert("RGB"), int)


@pytest.fixture(scope="module")
def small(dots):
    return np.ascontiguousarray(dots[:SIDE, :SIDE])


@pytest.fixture
def restore(saldl):
    def run(source, *flags):
        status, _, lines = saldl("restore", source, "--fast", *flags)
        assert status == 0, lines
        with pikepdf.open(
            target := source.with_stem(source.stem + "-restored"), attempt_recovery=False
        ) as pdf:
            assert not pdf.get_warnings()
        return target, lines

    return run


@pytest.mark.parametrize("in_form", [False, True])
@pytest.mark.parametrize("kind", IMAGES)
def test_images_are_restored_and_the_rest_is_untouched(kind, in_form, small, restore, tmp_path):
    source = write_pdf(tmp_path / "in.pdf", [IMAGES[kind](small)], in_form=in_form)
    before, after = render(source), render(restore(source, *["--lossless"] * (kind == "jpeg"))[0])
    assert np.abs(before[32:, :, 0] - small).mean() < 12
    assert np.array_equal(after[:32], before[:32])
    assert np.abs(after[32:, :, 0] - saldl_tf.restore(small, fast=True)).max() <= 2


def test_an_inline_image_is_restored(small, restore, tmp_path):
    inline = (
        b"q 128 0 0 128 0 0 cm BI /W 128 /H 128 /BPC 1 /CS /G /F /AHx ID "
        + np.packbits(small).tobytes().hex().encode()
        + b"> EI Q"
    )
    source = write_pdf(tmp_path / "in.pdf", [IMAGES["flate"](np.zeros_like(small))], inline)
    assert np.abs(render(restore(source)[0])[32:, :, 0] - saldl_tf.restore(small, fast=True)).max() <= 2


def test_a_stencil_keeps_its_paint_and_what_is_under_it(small, restore, tmp_path):
    source = write_pdf(
        tmp_path / "in.pdf", [IMAGES["stencil"](small)], b"0 1 0 rg 0 0 128 128 re f 1 0 0 rg " + DRAW
    )
    tone = saldl_tf.restore(small, fast=True)
    assert np.abs(render(restore(source)[0])[32:] - np.dstack([255 - tone, tone, 0 * tone])).max() <= 2


def test_other_images_stay_byte_for_byte_and_bad_ones_are_named(small, grey, restore, tmp_path):
    photo = encoded(grey[:SIDE, :SIDE], "JPEG"), GREY | {"Filter": Name.DCTDecode}
    bar = group_4(np.tri(SIDE, dtype=np.uint8)), ONE_BIT | FAX
    broken = b"not a JPEG", photo[1]
    target, lines = restore(write_pdf(tmp_path / "in.pdf", [photo, bar, broken, IMAGES["flate"](small)]))
    assert "page 3: image /I is left as it was" in lines[1]
    with pikepdf.open(target) as pdf:
        images = [page.Resources.XObject.I for page in pdf.pages]
        assert [image.read_raw_bytes() for image in images[:3]] == [photo[0], bar[0], broken[0]]
        assert [image.BitsPerComponent for image in images] == [8, 1, 8, 8]


@pytest.mark.parametrize("user", ["", "secret"])
def test_a_locked_pdf_is_refused_by_name(user, small, saldl, tmp_path):
    source = write_pdf(
        tmp_path / "in.pdf", [IMAGES["flate"](small)], encryption=pikepdf.Encryption("owner", user)
    )
    assert saldl("restore", source)[::2] == (
        1,
        [f"error: {source}: is a locked PDF; remove its password first"],
    )


def test_a_cut_off_pdf_is_refused(small, saldl, tmp_path):
    source = write_pdf(tmp_path / "in.pdf", [IMAGES["flate"](small)] * 3)
    source.write_bytes(source.read_bytes()[:-700])
    assert saldl("restore", source)[0] == 1
    assert list(tmp_path.iterdir()) == [source]


@needs("gs")
def test_a_stencil_over_a_gradient(shared, saldl, tmp_path):
    def blurred(path):
        command = ["gs", "-q", "-sDEVICE=png16m", "-r216", "-o", "-", path]
        page = pixels_of(io.BytesIO(subprocess.check_output(command))).astype(float)
        return gaussian_filter(page[::2, ::2], (6, 6, 0)), np.abs(np.diff(page, axis=0)).mean()

    source = shared / "wild/pdf-ccitt-balloons.pdf"
    assert saldl("restore", source, "-o", tmp_path / "out.pdf", "--fast")[0] == 0
    (before, grain), (after, grain_after) = blurred(source), blurred(tmp_path / "out.pdf")
    assert np.abs(before - after).mean() < 4
    assert grain_after < grain / 5


def test_a_stencil_in_a_hidden_layer_stays_hidden(small, restore, tmp_path):
    source = write_pdf(tmp_path / "in.pdf", [IMAGES["stencil"](small)])
    with pikepdf.open(source, allow_overwriting_input=True) as pdf:
        pdf.pages[0].Resources.XObject.I.OC = layer = pdf.make_indirect(Dictionary(Type=Name.OCG, Name="off"))
        pdf.Root.OCProperties = Dictionary(OCGs=[layer], D=Dictionary(OFF=[layer]))
        pdf.save()
    assert (render(restore(source)[0])[32:] == 255).all()


def test_damaged_fax_data_is_named(small, restore, tmp_path):
    data, fields = IMAGES["ccitt"](small)
    _, lines = restore(write_pdf(tmp_path / "in.pdf", [(data[:200] + b"\0\2\3" * 20 + data[260:], fields)]))
    assert "page 1: image /I is damaged" in lines[1]


def poppler(path):
    """The picture's pixels, one to a point. pdftoppm would blur them at this size."""
    page = pixels_of(io.BytesIO(subprocess.check_output(["pdftoppm", "-r", "288", path])))
    return page[4 * 32 + 2 :: 4, 2::4].astype(int)


def jpeg(samples, adobe=None):
    """These very values as the three or four channels, with Adobe's marker only if it has a transform."""
    Image.frombytes({3: "YCbCr", 4: "CMYK"}[samples.shape[2]], (SIDE, SIDE), samples.tobytes()).save(
        buffer := io.BytesIO(), "JPEG", quality=98, subsampling=0
    )
    data = buffer.getvalue()
    rest = data[4 + int.from_bytes(data[4:6]) :]  # After JFIF's segment or Adobe's.
    return b"\xff\xd8" + (b"" if adobe is None else b"\xff\xee\0\x0eAdobe\0\x64\0\0\0\0%c" % adobe) + rest


@needs("pdfimages")
@pytest.mark.parametrize(
    ("channels", "adobe", "transform"),
    [
        (3, None, 0),
        (3, None, 1),
        (3, None, None),
        (3, 1, 0),
        (3, 0, 1),
        (4, None, 0),
        (4, None, 1),
        (4, 2, 0),
    ],
)
@pytest.mark.parametrize("wrapped", [False, True])
def test_a_jpegs_colour_transform(channels, adobe, transform, wrapped, colour, tmp_path):
    data = jpeg(np.dstack([colour, colour])[:SIDE, :SIDE, :channels], adobe)
    settings = {} if transform is None else {"/ColorTransform": transform}
    fields = GREY | {"ColorSpace": Name.DeviceRGB if channels == 3 else Name.DeviceCMYK}
    if wrapped:
        fields |= {"Filter": [Name.FlateDecode, Name.DCTDecode], "DecodeParms": [None, settings]}
    else:
        fields |= {"Filter": Name.DCTDecode, "DecodeParms": settings}
    source = write_pdf(tmp_path / "in.pdf", [(zlib.compress(data) if wrapped else data, fields)])
    subprocess.run(["pdfimages", "-tiff", source, tmp_path / "image"], check=True)
    [page] = read_pages(open_pictures(source))
    assert np.abs(page.pixels - pixels_of(tmp_path / "image-000.tif").astype(int)).max() <= 2


@needs("pdftoppm")
def test_a_jpeg_of_plain_rgb_keeps_its_colours(colour, restore, tmp_path):
    fields = {"ColorSpace": Name.DeviceRGB, "Filter": Name.DCTDecode, "DecodeParms": {"/ColorTransform": 0}}
    source = write_pdf(tmp_path / "in.pdf", [(jpeg(saldl_tf.halftone(colour[:SIDE, :SIDE])), GREY | fields)])
    before, after = poppler(source), poppler(restore(source)[0])
    assert after.std() < before.std() / 1.5
    assert np.abs(after.mean((0, 1)) - before.mean((0, 1))).max() < 2


@needs("pdftoppm")
@pytest.mark.parametrize("codec", ["jp2", "j2k"])
@pytest.mark.parametrize(
    ("bits", "space"),
    [(1, "grey"), (2, "grey"), (4, "rgb"), (7, "grey"), (12, "grey"), (1, "index"), (4, "index")],
)
def test_jpeg_2000_of_any_depth_keeps_its_colours(bits, space, codec, small, restore, tmp_path):
    white, colours = (
        2**bits - 1,
        np.array([[0, 0, 128], [255, 255, 128]] if space == "index" else [[0], [255]]),
    )
    samples = (small // 255).astype("u1" if bits <= 8 else "u2") * (1 if space == "index" else white)
    data = imagecodecs.jpeg2k_encode(
        np.dstack([samples] * 3) if space == "rgb" else samples, codecformat=codec, bitspersample=bits
    )
    indexed = [Name.Indexed, Name.DeviceRGB, 1, colours.astype("u1").tobytes()]
    spaces = {"grey": Name.DeviceGray, "rgb": Name.DeviceRGB, "index": indexed}
    source = write_pdf(tmp_path / "in.pdf", [(data, {"Filter": Name.JPXDecode, "ColorSpace": spaces[space]})])
    tone = saldl_tf.restore(small, fast=True)[..., None] / 255
    assert np.abs(poppler(restore(source)[0]) - (colours[0] + tone * (colours[1] - colours[0]))).mean() < 1.5
