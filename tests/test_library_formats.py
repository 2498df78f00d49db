"""JPEG 2000 and the rarer formats, and files that keep their format."""

import io
import json
import struct
import subprocess

import imagecodecs
import numpy as np
import pytest
import tifffile
from conftest import needs, pixels_of
from PIL import Image

import saldl_tf
from saldl_tf.files.reading import open_pictures, read_pages

WIDE = imagecodecs.cms_profile("adobergb")


def tool(command, folder):
    return subprocess.run(command, shell=True, cwd=folder, check=True, capture_output=True).stdout


def read(path):
    [page] = read_pages(open_pictures(path))
    return page


@pytest.fixture(scope="module")
def small(dots):
    return np.ascontiguousarray(dots[:128, :144])


MAKERS = {
    "a.jp2": "opj_compress -i in.png -o a.jp2",
    "a.j2k": "opj_compress -i in.png -o a.j2k -t 64,64",
    "a.avif": "avifenc --lossless in.png a.avif",
    "a.pcx": "pngtopnm in.png | ppmtopcx > a.pcx",
    "8.pcx": "pngtopnm in.png | ppmtopcx -8bit > 8.pcx",
    "24.pcx": "pngtopnm in.png | ppmtopcx -24bit > 24.pcx",
    "a.tga": "convert in.png -type TrueColor -compress rle -orient top-left a.tga",
    "mapped.tga": "pngtopnm in.png | ppmtoppm | ppmtotga -cmap > mapped.tga",
    "a.xbm": "(echo '/* by hand */'; pngtopnm in.png | pgmtopbm -threshold | pbmtoxbm) > a.xbm",
}


@needs("opj_compress", "avifenc", "ppmtopcx", "convert")
@pytest.mark.parametrize("name", MAKERS)
def test_other_programs_files_give_the_same_picture(name, small, saldl, tmp_path):
    Image.fromarray(small).save(tmp_path / "in.png")
    tool(MAKERS[name] + " && rm in.png", tmp_path)
    assert saldl("restore", tmp_path, "-o", tmp_path / "out", "--fast")[0] == 0
    [result] = (tmp_path / "out").iterdir()
    assert np.array_equal(pixels_of(result), saldl_tf.restore(small, fast=True))


@needs("opj_compress")
@pytest.mark.parametrize(("bits", "signed"), [(1, False), (4, False), (8, True), (12, False), (16, False)])
def test_jpeg_2000_of_any_depth_is_read(bits, signed, tmp_path):
    values = np.random.default_rng(0).integers(0, 2**bits, (3, 40, 50))
    stored = (values - signed * 2 ** (bits - 1)).astype(f"<{'ui'[signed]}{1 + (bits > 8)}")
    (tmp_path / "a.rawl").write_bytes(stored.tobytes())
    tool(f"opj_compress -i a.rawl -F 50,40,3,{bits},{'us'[signed]} -n 2 -o a.jp2", tmp_path)
    pixels = read(tmp_path / "a.jp2").pixels
    white = np.iinfo(pixels.dtype).max
    assert np.abs(pixels - values.transpose(1, 2, 0) * white / (2**bits - 1)).max() <= 0.5


@needs("opj_decompress", "exiftool")
def test_jpeg_2000_keeps_depth_profile_and_resolution(colour, saldl, tmp_path):
    deep = colour[:64, :80] * np.uint16(256) + 7
    tags = {"iccprofile": WIDE, "resolution": (400, 300), "description": "plate four", "metadata": None}
    tifffile.imwrite(tmp_path / "a.tif", deep, **tags)
    assert saldl("restore", tmp_path / "a.tif", "-o", tmp_path / "b.jp2")[0] == 0
    [told] = json.loads(tool("exiftool -j -n b.jp2", tmp_path))
    assert told["CaptureXResolution"] * 10 ** told["CaptureXResolutionUnit"] * 0.0254 == pytest.approx(400)
    assert told["ImageDescription"] == "plate four"
    assert tool("exiftool -b -ICC_Profile b.jp2", tmp_path) == WIDE
    data = (tmp_path / "b.jp2").read_bytes()
    (tmp_path / "bare.j2k").write_bytes(data[data.index(b"\xff\x4f\xff\x51") : data.rindex(b"free") - 4])
    tool("opj_decompress -i bare.j2k -o c.tif", tmp_path)
    assert np.array_equal(tifffile.imread(tmp_path / "c.tif"), deep)
    page = read(tmp_path / "b.jp2")
    assert (np.array_equal(page.pixels, deep), page.metadata.icc, page.metadata.dpi) == (
        True,
        WIDE,
        (400, 300),
    )


def test_a_cut_off_jpeg_2000_is_refused(colour, saldl, tmp_path):
    (tmp_path / "a.jp2").write_bytes(imagecodecs.jpeg2k_encode(colour)[:-9000])
    status, _, [line] = saldl("restore", tmp_path / "a.jp2")
    assert (status, "cut off" in line) == (1, True)


@needs("avifenc")
def test_a_deep_avif_keeps_its_precision(tmp_path):
    ramp = np.tile(np.arange(0, 2**16, 64, dtype=np.uint16), (16, 1))
    Image.fromarray(ramp).save(tmp_path / "a.png")
    tool("avifenc -d 10 -y 444 --min 0 --max 0 -r full a.png a.avif", tmp_path)
    assert np.abs(read(tmp_path / "a.avif").pixels[..., 0] - ramp.astype(int)).max() < 130


def open_ended(image, path):
    """As Kakadu writes it: the last box has no length."""
    image.save(buffer := io.BytesIO(), "JPEG2000")
    start = buffer.getvalue().index(b"jp2c") - 4
    path.write_bytes(buffer.getvalue()[:start] + struct.pack(">I", 0) + buffer.getvalue()[start + 4 :])


OWN = ["a.png", "a.JPEG", "a.tiff", "a.gif", "a.bmp", "a.webp", "a.pgm", "a.avif", "a.pcx", "a.tga", "a.jp2"]


@needs("convert")
def test_a_file_with_no_halftone_is_copied_and_the_batch_resumes(grey, saldl, tmp_path):
    (source := tmp_path / "in").mkdir()
    for name in [*OWN, "c.j2k"]:
        Image.fromarray(grey).save(source / name)
    open_ended(Image.fromarray(grey), source / "open.jp2")
    for name in ("a.pbm", "a.xbm"):
        Image.fromarray(np.tri(128, dtype=bool)).save(source / name.replace("a.", "b."))
    command = "restore", source, "-o", source / "out", "--format", "same"
    status, _, lines = saldl(*command)
    assert (status, sum("--model" in line for line in lines)) == (0, 1)
    for old in source.glob("*.*"):
        before, after = old.read_bytes(), (new := source / "out" / old.name).read_bytes()
        assert before[len(before) // 3 : -30] in after
        assert len(after) - len(before) < (900 if old.suffix == ".pcx" else 90)
        assert np.array_equal(pixels_of(new), pixels_of(old))
        if old.suffix != ".avif":
            assert len({tool(f"convert -regard-warnings {path} ppm:", tmp_path) for path in (old, new)}) == 1
    assert saldl(*command)[2][-1] == "0 written, 15 skipped, 0 failed"


def test_a_restored_file_keeps_its_format_if_that_can_hold_grey(small, saldl, tmp_path):
    (source := tmp_path / "in").mkdir()
    for name in OWN:
        Image.fromarray(small).save(source / name, quality=100, lossless=True)
    for name in ("b.pbm", "c.xbm"):
        Image.fromarray(small > 0).save(source / name)
    command = "restore", source, "-o", tmp_path / "out", "--format", "same", "--fast"
    assert saldl(*command)[0] == 0
    assert {path.name for path in (tmp_path / "out").iterdir()} == {*OWN, "b.pgm", "c.png"}
    for name in OWN:
        with Image.open(source / name) as old, Image.open(tmp_path / "out" / name) as new:
            assert new.format == old.format
            expected = saldl_tf.restore(np.array(old.convert("L")), fast=True)
            assert np.abs(np.array(new.convert("L"), int) - expected).mean() < 2, name
    assert saldl(*command)[2][-1] == "0 written, 13 skipped, 0 failed"
    saldl("restore", source / "a.JPEG", "--format", "same", "--lossless", "--fast")
    assert (source / "a-restored.png").exists()


def test_a_named_format_and_changed_only(small, grey, saldl, tmp_path):
    (source := tmp_path / "in").mkdir()
    Image.fromarray(small).save(source / "dots.png")
    Image.fromarray(grey).save(source / "photo.jpg")
    command = "restore", source, "-o", tmp_path / "out", "--format", "tiff", "--fast"
    assert saldl(*command, "--changed-only")[2][-1] == "1 written, 1 unchanged, 0 skipped, 0 failed"
    assert saldl(*command, "--changed-only")[2][-1] == "0 written, 1 unchanged, 1 skipped, 0 failed"
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["dots.tif"]
    assert "not written" in saldl("restore", source / "photo.jpg", "--changed-only", "--depth", 16)[2][0]
    assert saldl(*command)[2][-1] == "1 written, 1 skipped, 0 failed"
    assert np.array_equal(tifffile.imread(tmp_path / "out/photo.tif"), pixels_of(source / "photo.jpg"))


def test_pages_are_picked_and_named(small, grey, saldl, tmp_path):
    first, *rest = (Image.fromarray(page) for page in (small, small, small, grey, small, small))
    first.save(tmp_path / "in.tif", save_all=True, append_images=rest)
    line = saldl("restore", tmp_path / "in.tif", "--fast", "--pages", "2-4, 6-")[2][0]
    assert ": pages 2-3, 6: floyd" in line
    assert line.endswith("| page 4: no halftone; unchanged")
    with tifffile.TiffFile(tmp_path / "in-restored.tif") as tiff:
        pages = [page.asarray() for page in tiff.pages]
    new = saldl_tf.restore(small, fast=True)
    assert all(map(np.array_equal, pages, [small, new, new, grey, small, new], strict=True))
    assert "other settings" in saldl("restore", tmp_path / "in.tif", "--fast")[2][0]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        *((["--pages", pages], "expected page numbers") for pages in ("0", "7-3", "a", "1,,2")),
        (["--format", "pdf"], "invalid choice"),
        (["--format", "jpg", "--lossless"], "is lossy"),
        (["--format", "tiff", "-o", "b.png"], "gives a .tif"),
        (["-o", "b.cbz"], "only from an archive"),
    ],
)
def test_bad_choices_get_one_line(flags, words, small, saldl, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(small).save("a.png")
    status, _, [line] = saldl("restore", "a.png", *flags)
    assert (status > 0, words in line, len(list(tmp_path.iterdir()))) == (True, True, 1)


def test_the_help_mentions_scans(saldl):
    assert "scans" in saldl("--help")[1].partition("COMMAND")[2].partition("restore")[0]
    assert "scans of printed pages" in " ".join(saldl("restore", "--help")[1].split())
