"""CCITT data, sound and damaged, in TIFF and PDF. libtiff's tools and Ghostscript make it and judge it."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pikepdf
import pytest
import tifffile
from conftest import needs
from pikepdf import Name
from PIL import Image, ImageSequence

from saldl_tf.files.reading import open_pictures, read_pages

HEIGHT, WIDTH = 200, 251
CODINGS = {"g3:1d": 0, "g3:1d:fill": 0, "g3:2d": 2, "g3:2d:fill": 2, "g4": -1}
"""tiffcp's names, and PDF's K."""


@pytest.fixture(scope="module")
def white(dots):
    page = dots[:HEIGHT, :WIDTH] > 0
    page[60:80], page[90:95], page[:, -20:] = True, False, True
    return page


def fax(path, white, coding, *flags):
    tifffile.imwrite(plain := path.with_suffix(".plain"), ~white, photometric="miniswhite", metadata=None)
    subprocess.run(["tiffcp", "-c", coding, *(flags or ["-r", "9999"]), plain, path], check=True)
    return path


def strip_of(path):
    with tifffile.TiffFile(path) as tiff:
        return slice(start := tiff.pages[0].dataoffsets[0], start + tiff.pages[0].databytecounts[0])


def as_pdf(path, data, width=WIDTH, **settings):
    with pikepdf.new() as pdf:
        image = pdf.make_stream(
            data,
            **{"Subtype": Name.Image, "Width": width, "Height": HEIGHT, "ColorSpace": Name.DeviceGray},
            **{"BitsPerComponent": 1, "Filter": Name.CCITTFaxDecode},
            DecodeParms=pikepdf.Dictionary(Columns=WIDTH, **settings),
        )
        page = pdf.add_blank_page()
        page.Resources, page.Contents = {"/XObject": {"/I": image}}, pdf.make_stream(b"/I Do")
        pdf.save(path)
    return path


def read(path):
    [page] = read_pages(open_pictures(path))
    return page.pixels[..., 0] > 0, page.damage


@needs("tiffcp")
@pytest.mark.parametrize("coding", CODINGS)
@pytest.mark.parametrize("layout", ["-r 1", "-r 37 -f lsb2msb", "-t -w 64 -l 48", "-B -8 -r 9999"])
def test_any_layout_is_read_exactly(coding, layout, white, tmp_path):
    pixels, damage = read(fax(tmp_path / "in.tif", white, coding, *layout.split()))
    assert (np.array_equal(pixels, white), damage) == (True, None)


@needs("tiffcp")
@pytest.mark.parametrize("order", [1, -1])
def test_each_page_has_its_own_coding(order, white, saldl, tmp_path):
    text = white[::8, ::8].repeat(8, 0).repeat(8, 1)
    pages = [fax(tmp_path / f"{index}.tif", text, coding) for index, coding in enumerate(CODINGS)]
    subprocess.run(["tiffcp", *pages[::order], tmp_path / "in.tif"], check=True)
    assert all(
        np.array_equal(p.pixels[..., 0] > 0, text) for p in read_pages(open_pictures(tmp_path / "in.tif"))
    )
    status, _, [_] = saldl("halftone", tmp_path / "in.tif", "-o", tmp_path / "out.tif")
    with Image.open(tmp_path / "out.tif") as out:
        assert (status, [np.array_equal(p, text) for p in ImageSequence.Iterator(out)]) == (0, [True] * 5)


@needs("tiffcp")
@pytest.mark.parametrize("coding", CODINGS)
def test_a_bad_bit_costs_no_more_than_in_libtiff_and_is_named(coding, white, tmp_path):
    path, rng = fax(tmp_path / "in.tif", white, coding), np.random.default_rng(0)
    whole, strip = path.read_bytes(), strip_of(path)
    for place in rng.integers(strip.start + 2, strip.stop, 12):
        data = bytearray(whole)
        data[place] ^= 1 << rng.integers(8)
        path.write_bytes(data)
        said = subprocess.run(["tiffcp", "-i", "-c", "none", path, tmp_path / "ref.tif"], capture_output=True)
        right = (tifffile.imread(tmp_path / "ref.tif") != white).all(1)
        assert right[0]
        for source in (path, as_pdf(tmp_path / "in.pdf", bytes(data[strip]), K=CODINGS[coding])):
            pixels, damage = read(source)
            assert (pixels == white).all(1)[right].all()
            assert bool(damage) == bool(said.stderr)


@needs("tiffcp")
@pytest.mark.parametrize("coding", CODINGS)
def test_rows_that_never_came_are_white(coding, white, tmp_path):
    path = fax(tmp_path / "in.tif", white, coding)
    with tifffile.TiffFile(path, mode="r+b") as tiff:
        tiff.pages[0].tags["StripByteCounts"].overwrite(tiff.pages[0].databytecounts[0] // 2)
    pixels, damage = read(path)
    assert (np.array_equal(pixels[:50], white[:50]), pixels[140:].all(), bool(damage)) == (True, True, True)


@needs("tiffcp")
def test_the_damaged_page_is_named_and_no_other(white, saldl, tmp_path):
    page, path = fax(tmp_path / "page.tif", white, "g3:1d"), tmp_path / "in.tif"
    subprocess.run(["tiffcp", page, page, page, path], check=True)
    with tifffile.TiffFile(path) as tiff:
        place = tiff.pages[1].dataoffsets[0] + 900
    with path.open("r+b") as file:
        file.seek(place)
        file.write(bytes(2))
    for command in (["restore", "--model", "gaussian"], ["halftone"], ["inspect"]):
        status, _, lines = saldl(*command, path)
        [warning] = [line for line in lines if "is damaged" in line]
        assert (status, warning.startswith(f"warning: {path}: page 2 is damaged")) == (0, True)
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda p: any(x.damage for x in read_pages(open_pictures(p))), [page, path] * 20)
        assert list(found) == [False, True] * 20


@needs("gs")
@pytest.mark.parametrize(("k", "lines"), [(-1, False), (0, False), (0, True), (3, True)])
@pytest.mark.parametrize("aligned", [False, True])
def test_every_variant_of_pdf(k, lines, aligned, white, tmp_path):
    for block, ones in ((False, False), (True, True)):
        settings = {
            "K": k,
            "EndOfLine": lines,
            "EncodedByteAlign": aligned,
            "EndOfBlock": block,
            "BlackIs1": ones,
        }
        words = " ".join(f"/{name} {str(value).lower()}" for name, value in settings.items())
        rows = np.packbits(white, 1).tobytes().hex()
        program = (
            f"(%stdout) (w) file <</Columns {WIDTH} {words}>> /CCITTFaxEncode filter dup <{rows}> writestring"
        )
        data = subprocess.check_output(
            ["gs", "-q", "-dNODISPLAY", "-"], input=f"{program} closefile".encode()
        )
        pixels, damage = read(as_pdf(tmp_path / "in.pdf", data + b"\n", WIDTH - 2, **settings))
        assert (np.array_equal(pixels, white[:, :-2]), damage) == (True, None)
        for bad in (data[:900] + b"\xff\x01" * 40 + data[980:], data[:900]):
            assert read(as_pdf(tmp_path / "in.pdf", bad, **settings))[1]


def test_a_fax_whose_length_was_never_filled_in_is_read(white, tmp_path):
    Image.fromarray(white).save(path := tmp_path / "in.tif", compression="group4")
    with tifffile.TiffFile(path, mode="r+b") as tiff:
        tiff.pages[0].tags["StripByteCounts"].overwrite(0)
    assert np.array_equal(read(path)[0], white)


@pytest.mark.parametrize(
    ("mode", "compression", "tag"),
    [("1", "group4", "StripOffsets"), ("L", "raw", "StripOffsets"), ("RGB", "tiff_lzw", "StripByteCounts")],
)
def test_a_tiff_with_no_pixel_data_is_refused(mode, compression, tag, saldl, tmp_path):
    Image.new(mode, (80, 50)).save(path := tmp_path / "in.tif", compression=compression)
    with tifffile.TiffFile(path, mode="r+b") as tiff:
        tiff.pages[0].tags[tag].overwrite(0)
    status, _, [line] = saldl("restore", path)
    assert (status, "no pixel data" in line, list(tmp_path.iterdir())) == (1, True, [path])


@pytest.mark.parametrize("compression", ["group3", "tiff_lzw"])
def test_a_missing_strip_is_named(compression, white, tmp_path):
    Image.fromarray(white).save(path := tmp_path / "in.tif", compression=compression, strip_size=32 * 100)
    with tifffile.TiffFile(path, mode="r+b") as tiff:
        tiff.pages[0].tags["StripByteCounts"].overwrite((tiff.pages[0].databytecounts[0], 0))
    pixels, damage = read(path)
    assert (np.array_equal(pixels[:100], white[:100]), bool(damage)) == (True, True)
