"""Every output passes its format's own tools."""

import io
import re
import struct
import subprocess

import imagecodecs
import numpy as np
import pikepdf
import pytest
import tifffile
from conftest import needs, pixels_of
from PIL import Image, ImageCms

from saldl_tf.batch.stamp import read_stamp

GREY_PROFILE = imagecodecs.cms_profile("gray", gamma=1.8)
RGB_PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
EXIFTOOL, MAGICK = "exiftool -validate -warning -error -a -s3 {}", "convert -regard-warnings {} null:"
# ExifTool expects a camera's files: no Deflate or Group 4, and all of EXIF or none.
NO_FAULT = rb"(OK|\d+ Warning.*|.*0x0103 Compression|Missing required JPEG .*)\n"
EDIT = "exiftool -q -Comment=edited -Artist=editor -o edited.%e {}"
TOOLS = {
    "png": ["pngcheck -q {}", EXIFTOOL, EDIT, MAGICK],
    "tif": ["tiffinfo -D {}", EXIFTOOL, EDIT, MAGICK],
    "jpg": ["jpegtran -outfile copy {}", EXIFTOOL, EDIT, MAGICK],
    "webp": ["webpinfo -diag {}", "webpmux -info {}", EXIFTOOL, EDIT, MAGICK],
    "gif": ["gifsicle -o copy {}", "gifsicle --info {}", EXIFTOOL, EDIT, MAGICK],
    "bmp": ["bmptopnm -quiet {}", MAGICK],
    "pnm": ["pamfile -allimages {}", MAGICK],
    "jp2": [
        "opj_decompress -quiet -i {} -o copy.png",
        "exiftool -q -XMP:Creator=editor -o edited.%e {}",
        MAGICK,
    ],
    "avif": ["avifdec --info {}"],
    "pcx": ["pcxtoppm {}", MAGICK],
    "tga": ["tgatoppm {}", MAGICK],
    "pdf": ["qpdf --check {}", "pdftoppm -r 9 {}"],
}
SOURCES = {
    "grey.png": "jp2 avif pcx tga png tif jpg webp gif bmp pnm",
    "one-bit.png": "jp2 pcx png tif jpg webp gif bmp pnm",
    "colour-profile.png": "jp2 avif pcx png tif jpg webp gif bmp pnm",
    "grey-profile.png": "png tif jpg webp",
    "transparent.png": "jp2 tga png tif webp gif",
    "animation.png": "avif png webp gif",
    "dots.pdf": "pdf",
    "one-bit.pdf": "pdf",
}


@pytest.fixture(scope="module")
def sources(dots, colour, tmp_path_factory):
    folder, image = tmp_path_factory.mktemp("sources"), Image.fromarray(dots[:101, :123])
    image.save(folder / "grey.png")
    image.convert("1").save(folder / "dots.pdf")
    for suffix in ("png", "pdf"):
        Image.fromarray(np.tri(99, dtype=bool)).save(folder / f"one-bit.{suffix}")
    with pikepdf.open(folder / "one-bit.pdf", allow_overwriting_input=True) as pdf:
        pdf.save()  # Pillow miscounts its objects, and a copy would too.
    Image.fromarray(colour[:99, :99]).save(
        folder / "colour-profile.png", icc_profile=RGB_PROFILE, dpi=(300, 300)
    )
    image.save(folder / "grey-profile.png", icc_profile=GREY_PROFILE)
    Image.merge("LA", [image, Image.linear_gradient("L").resize(image.size)]).save(folder / "transparent.png")
    image.save(
        folder / "animation.png", append_images=[image.rotate(180)], duration=80, icc_profile=GREY_PROFILE
    )
    return folder


@pytest.mark.parametrize(
    ("source", "suffix"),
    [
        pytest.param(source, suffix, marks=needs(*(command.split()[0] for command in TOOLS[suffix])))
        for source, suffixes in SOURCES.items()
        for suffix in suffixes.split()
    ],
)
def test_the_formats_own_tools_do_not_complain(source, suffix, sources, saldl, tmp_path):
    command = "restore", sources / source, "-o", tmp_path / f"out.{suffix}", "--fast"
    assert saldl(*command)[0] == 0
    for tool in TOOLS[suffix]:
        result = subprocess.run(tool.format(f"out.{suffix}").split(), cwd=tmp_path, capture_output=True)
        complaints = re.sub(NO_FAULT, b"", result.stdout) if tool == EXIFTOOL else b""
        assert (tool, result.returncode, result.stderr + complaints) == (tool, 0, b"")
    assert "done already" in saldl(*command)[2][0]


@pytest.mark.parametrize(("suffix", "end"), [("gif", b"\0;"), ("webp", None), ("bmp", None)])
def test_nothing_follows_the_end_of_a_file(suffix, end, sources, saldl, tmp_path):
    saldl("halftone", sources / "grey.png", "-o", target := tmp_path / f"out.{suffix}")
    data = target.read_bytes()
    stated = (
        int.from_bytes(data[2:6], "little") if suffix == "bmp" else 8 + int.from_bytes(data[4:8], "little")
    )
    assert data.endswith(end) if end else stated == len(data)


@pytest.mark.parametrize("suffix", ["jpg", "gif", "webp", "bmp"])
def test_a_stamp_after_the_end_as_earlier_releases_wrote_it_is_read(suffix, tmp_path):
    Image.new("L", (9, 9)).save(path := tmp_path / f"old.{suffix}")
    path.write_bytes(path.read_bytes() + b"saldl-tf restore from 0123456789abcdef with fedcba9876543210")
    assert read_stamp(path).command == "restore"


@pytest.mark.parametrize(
    ("source", "kinds"),
    [
        ("one-bit.png", {"pbm": b"P4", "pgm": b"P5", "ppm": b"P6", "pnm": b"P4"}),
        ("grey.png", {"pbm": "cannot hold grey", "pgm": b"P5", "ppm": b"P6", "pnm": b"P5"}),
        ("colour-profile.png", {"pbm": "cannot hold colour", "pgm": "cannot hold colour", "ppm": b"P6"}),
    ],
)
@pytest.mark.parametrize("depth", [8, 16])
def test_a_netpbm_file_is_what_its_name_says(source, kinds, depth, sources, saldl, tmp_path):
    pictures = []
    for suffix, kind in kinds.items():
        target = tmp_path / f"out.{suffix}"
        status, _, [line, *_] = saldl("restore", sources / source, "-o", target, "--fast", "--depth", depth)
        if isinstance(kind, str):
            assert (status, kind in line, target.exists()) == (1, True, False)
        else:
            assert target.read_bytes()[:2] == kind
            pictures.append(pixels_of(target, "L"))
    assert depth == 16 or all(np.array_equal(picture, pictures[0]) for picture in pictures)


def test_a_tiff_has_a_resolution_though_none_is_known(sources, saldl, tmp_path):
    saldl("halftone", sources / "grey.png", "-o", tmp_path / "out.tif")
    with tifffile.TiffFile(tmp_path / "out.tif") as tiff:
        assert [tiff.pages[0].tags[tag].value for tag in (282, 283, 296)] == [(1, 1), (1, 1), 1]


@pytest.mark.parametrize(("source", "suffix"), [("grey-profile.png", "webp"), ("animation.png", "png")])
def test_grey_that_must_be_rgb_keeps_its_values_and_its_look(source, suffix, sources, saldl, tmp_path):
    saldl("restore", sources / "grey-profile.png", "-o", tmp_path / "grey.png", "--fast")
    saldl("restore", sources / source, "-o", tmp_path / f"out.{suffix}", "--fast")
    with Image.open(tmp_path / "grey.png") as grey, Image.open(tmp_path / f"out.{suffix}") as rgb:
        assert (grey.info["icc_profile"], rgb.info["icc_profile"][16:20]) == (GREY_PROFILE, b"RGB ")
        assert np.array_equal(grey, rgb.convert("L"))
        exact = {"outputMode": "RGB", "flags": ImageCms.Flags.NOOPTIMIZE}
        one, other = (
            ImageCms.profileToProfile(x, io.BytesIO(x.info["icc_profile"]), io.BytesIO(RGB_PROFILE), **exact)
            for x in (grey, rgb)
        )
    assert np.abs(np.array(one, int) - other).max() <= 1


@pytest.mark.parametrize("depth", [8, 16])
def test_a_png_with_a_large_profile_is_read_and_so_is_our_output(depth, dots, saldl, tmp_path):
    size = 9 * 2**20
    profile = struct.pack(">I", size) + RGB_PROFILE[4:].ljust(size - 4, b"\0")
    Image.fromarray(dots[:99, :99]).convert("RGB").save(tmp_path / "a.png", icc_profile=profile)
    assert saldl("restore", tmp_path / "a.png", "-o", tmp_path / "b.png", "--fast", "--depth", depth)[0] == 0
    status, _, [_] = saldl("halftone", tmp_path / "b.png", "-o", tmp_path / "c.tif")
    with tifffile.TiffFile(tmp_path / "c.tif") as tiff:
        assert (status, tiff.pages[0].iccprofile) == (0, profile)
