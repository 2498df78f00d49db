"""Files in and out."""

import io
import struct
import subprocess
import zlib

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from conftest import needs, pixels_of
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, ImageOps, ImageSequence, PngImagePlugin

import saldl_tf
from saldl_tf.errors import InputError
from saldl_tf.files.formats.png.writer import write_png
from saldl_tf.files.formats.tiff.writer import write_tiff
from saldl_tf.files.page import Page
from saldl_tf.files.reading import open_pictures, read_pages
from saldl_tf.files.tags import exif_block

TAG = ExifTags.Base


def pillow(mode, **options):
    return lambda dots, path: Image.fromarray(dots).convert(mode).save(path, **options)


def swapped_palette(dots, path):
    image = Image.fromarray(np.uint8(dots == 0)).convert("P")
    image.putpalette([255] * 3 + [0] * 3)
    image.save(path)


def deep(dots):
    return np.dstack([dots * np.uint16(257)] * 3)


CONTAINERS = {
    **{
        f"{mode}.{suffix}": pillow(mode)
        for mode in ("1", "L", "P", "RGB")
        for suffix in ("png", "tif", "bmp")
    },
    **{f"{mode}.png": pillow(mode) for mode in ("LA", "RGBA")},
    **{f"swapped.{suffix}": swapped_palette for suffix in ("png", "gif", "bmp", "tif")},
    **{
        f"{name}.tif": pillow("1", compression=name)
        for name in ("group3", "group4", "tiff_ccitt", "tiff_lzw", "packbits")
    },
    "group3-2d.tif": pillow("1", compression="group3", tiffinfo={292: 1}),
    "reversed-bits.tif": pillow("1", compression="group4", tiffinfo={266: 2}),
    "white-is-zero.tif": lambda dots, path: tifffile.imwrite(path, dots == 0, photometric="miniswhite"),
    "white-is-zero-16.tif": lambda dots, path: tifffile.imwrite(
        path, ~deep(dots)[..., 0], photometric="miniswhite", byteorder=">"
    ),
    "planar-16.tif": lambda dots, path: tifffile.imwrite(
        path, deep(dots).transpose(2, 0, 1), photometric="rgb", planarconfig="separate"
    ),
    "tiled-big.tif": lambda dots, path: tifffile.imwrite(
        path, dots, tile=(32, 48), bigtiff=True, byteorder=">"
    ),
    "four-bits.tif": lambda dots, path: tifffile.imwrite(path, dots >> 4, bitspersample=4),
    **{f"16.{suffix}": lambda dots, path: cv2.imwrite(path, deep(dots)) for suffix in ("png", "ppm")},
    "16.pgm": lambda dots, path: cv2.imwrite(path, deep(dots)[..., 0]),
    "plain.pbm": lambda dots, path: cv2.imwrite(path, dots, [cv2.IMWRITE_PXM_BINARY, 0]),
    "raw.pbm": pillow("1"),
    "lossless.webp": pillow("RGB", lossless=True),
    "misnamed.jpg": pillow("1", format="PNG"),
}


@pytest.fixture(scope="module")
def small(dots):
    return np.ascontiguousarray(dots[:101, :123])


@pytest.fixture
def restore(saldl):
    def run(source, *flags):
        status, _, lines = saldl("restore", source, "-o", f"{source.parent}/out/", "--fast", *flags)
        assert status == 0, lines
        [target] = (source.parent / "out").iterdir()
        return target

    return run


@pytest.mark.parametrize("name", CONTAINERS)
def test_any_lossless_container_gives_the_same_picture(name, small, restore, tmp_path):
    CONTAINERS[name](small, tmp_path / name)
    target = restore(tmp_path / name)
    assert target.suffix == (".tif" if name.endswith(".tif") else ".png")
    restored = np.atleast_3d(pixels_of(target))[..., 0]
    assert restored.dtype == (np.uint16 if "16" in name else np.uint8)
    scale = np.uint16(257) if "16" in name else 1
    assert np.abs(restored / scale - saldl_tf.restore(small * scale, fast=True) / scale).max() <= 0.51


@given(
    st.integers(1, 20),
    st.integers(1, 20),
    st.sampled_from([1, 3, 4]),
    st.booleans(),
    st.sampled_from(["u1", "u2"]),
)
def test_writers_agree_with_other_decoders_and_ours(tmp_path, height, width, channels, alpha, dtype):
    samples = np.random.default_rng(0).integers(
        np.iinfo(dtype).max, size=(height, width, channels + alpha), dtype=dtype
    )
    page = Page(samples[..., :channels], samples[..., -1] if alpha else None)
    for write, decode in [(write_tiff, imagecodecs.tiff_decode), (write_png, imagecodecs.png_decode)][
        : 1 + (channels < 4)
    ]:
        write(buffer := io.BytesIO(), [page], 1, b"")
        if channels < 4:  # libtiff would turn CMYK into RGB.
            assert np.array_equal(decode(buffer.getvalue()).reshape(samples.shape), samples)
        (tmp_path / "file").write_bytes(buffer.getvalue())
        assert np.array_equal(next(read_pages(open_pictures(tmp_path / "file"))).samples(), samples)


@given(st.sampled_from(list(CONTAINERS)), st.floats(0, 1))
def test_a_cut_off_file_is_refused_or_whole(small, tmp_path, name, kept):
    CONTAINERS[name](small, path := tmp_path / name)
    [whole] = read_pages(open_pictures(path))
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    try:
        [page] = read_pages(open_pictures(path))
    except InputError:
        return
    assert np.array_equal(page.pixels, whole.pixels)


def test_depth_16_keeps_the_networks_precision(small, restore, tmp_path):
    Image.fromarray(small).save(tmp_path / "in.png")
    restored = pixels_of(restore(tmp_path / "in.png", "--depth", 16))
    assert np.abs(restored - 65535 * saldl_tf.restore(small / 255, fast=True)).max() < 0.6


def test_cmyk_is_restored_plate_by_plate_as_tiff(grey, restore, tmp_path):
    plates = [saldl_tf.halftone(np.rot90(grey, turns)[:128, :128]) for turns in range(4)]
    Image.merge("CMYK", [Image.fromarray(plate) for plate in plates]).save(tmp_path / "in.tif")
    with Image.open(restore(tmp_path / "in.tif")) as image:
        assert image.mode == "CMYK"
        assert np.array_equal(image, np.dstack([saldl_tf.restore(plate, fast=True) for plate in plates]))


def test_a_cmyk_jpeg_becomes_tiff(colour, restore, tmp_path):
    Image.fromarray(colour).convert("CMYK").save(tmp_path / "in.jpg")
    target = restore(tmp_path / "in.jpg")
    assert target.name == "in.tif"
    assert np.array_equal(pixels_of(target), pixels_of(tmp_path / "in.jpg"))


@pytest.mark.parametrize(
    ("source", "target"), [("png", "png"), ("tif", "tif"), ("jpg", "png"), ("png", "tif"), ("tif", "jpg")]
)
def test_metadata_and_orientation_carry_over(source, target, small, saldl, tmp_path):
    exif = Image.Exif()
    exif.update({TAG.Orientation: 6, TAG.Artist: "Archiv Köln".encode(), TAG.ImageDescription: "Plate 4"})
    exif[ExifTags.IFD.Exif] = {TAG.DateTimeOriginal: "1999:09:01 10:00:00"}
    icc, xmp = (
        ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(),
        b"<x:xmpmeta>plate</x:xmpmeta>",
    )
    (text := PngImagePlugin.PngInfo()).add_itxt("XML:com.adobe.xmp", xmp)
    if source == "tif":
        exif[TAG.XMLPacket] = xmp
    options = {
        "exif": exif.tobytes(),
        "tiffinfo": dict(exif),
        "icc_profile": icc,
        "dpi": (204, 98),
        "xmp": xmp,
        "pnginfo": text,
        "quality": 95,
    }
    options = {name: value for name, value in options.items() if (source, name) != ("tif", "quality")}
    Image.fromarray(small).convert("RGB").save(tmp_path / f"in.{source}", **options)
    assert saldl("restore", tmp_path / f"in.{source}", "-o", tmp_path / f"out.{target}", "--fast")[0] == 0
    with Image.open(tmp_path / f"out.{target}") as image:
        tags = image.getexif()
        assert (tags[TAG.Artist], tags[TAG.ImageDescription]) == (
            "Archiv Köln".encode().decode("latin-1"),
            "Plate 4",
        )
        assert tags.get_ifd(ExifTags.IFD.Exif)[TAG.DateTimeOriginal] == "1999:09:01 10:00:00"
        assert (image.info["icc_profile"], image.info["xmp"], image.mode) == (icc, xmp, "RGB")
        assert [float(value) for value in image.info["dpi"]] == pytest.approx([204, 98], abs=0.02)
        shown = np.array(ImageOps.exif_transpose(image).convert("L"), int)
    assert np.abs(shown - np.rot90(saldl_tf.restore(small, fast=True), -1)).mean() < 2


def test_gamma_and_text_carry_over(small, restore, tmp_path):
    (info := PngImagePlugin.PngInfo()).add(b"gAMA", struct.pack(">I", 35000))
    info.add_text("Title", "Überall 写真")
    Image.fromarray(small).save(tmp_path / "in.png", pnginfo=info)
    with Image.open(restore(tmp_path / "in.png")) as image:
        assert (image.info["gamma"], image.info["Title"]) == (0.35, "Überall 写真")


def test_a_transparent_palette_colour_survives(small, restore, tmp_path):
    indices = small // 255
    indices[:, :20] = 2
    image = Image.fromarray(indices).convert("P")
    image.putpalette([0] * 3 + [255] * 3 + [255, 0, 255])
    image.save(tmp_path / "in.gif", transparency=2)
    red, green, _, alpha = pixels_of(restore(tmp_path / "in.gif"), "RGBA").transpose(2, 0, 1)
    assert np.array_equal(alpha > 0, indices != 2)
    assert np.array_equal(red, green)


@pytest.fixture
def fax(small, tmp_path):
    blank = np.ones((60, 70), bool)
    blank[20:30, 10:50] = False
    pages = [Image.fromarray(page) for page in (blank, small > 0, blank.T)]
    pages[0].save(tmp_path / "fax.tif", append_images=pages[1:], compression="group4", dpi=(204, 196))
    return tmp_path / "fax.tif"


def test_pages_without_a_halftone_stay_one_bit(fax, small, restore):
    with Image.open(fax) as before, Image.open(restore(fax)) as after:
        old, new = ImageSequence.all_frames(before), ImageSequence.all_frames(after)
    assert [page.mode for page in new] == ["1", "L", "1"]
    assert all(map(np.array_equal, new, [old[0], saldl_tf.restore(small, fast=True), old[2]], strict=True))
    assert {page.info["dpi"] for page in new} == {(204, 196)}


def test_no_page_is_dropped(fax, saldl, tmp_path):
    status, _, [line] = saldl("restore", fax, "-o", tmp_path / "page.png")
    assert (status, "several pages" in line) == (1, True)
    with tifffile.TiffFile(fax) as tiff:
        last = tiff.pages[2].offset
    fax.write_bytes(fax.read_bytes()[:last])
    status, _, [line] = saldl("restore", fax)
    assert (status, "cut off" in line) == (1, True)
    assert list(tmp_path.iterdir()) == [fax]


@pytest.mark.parametrize("suffix", ["png", "gif", "webp"])
@pytest.mark.parametrize(("loop", "plays"), [({"loop": 0}, 0), ({"loop": 2}, 3), ({}, 1)])
def test_an_animation_keeps_its_frames_and_timing(suffix, loop, plays, small, saldl, tmp_path):
    frames = [small, np.zeros_like(small), 255 - small]
    first, *rest = (Image.fromarray(frame) for frame in frames)
    first.save(tmp_path / "in.gif", append_images=rest, duration=[40, 250, 90], **loop)
    assert saldl("restore", tmp_path / "in.gif", "-o", tmp_path / f"out.{suffix}", "--fast")[0] == 0
    with Image.open(tmp_path / f"out.{suffix}") as image:
        assert image.info.get("loop") == (loop.get("loop") if suffix == "gif" else plays)
        restored = ImageSequence.all_frames(image)
    assert [frame.info["duration"] for frame in restored] == [40, 250, 90]
    for frame, dots in zip(restored, frames, strict=True):
        assert np.abs(np.array(frame.convert("L"), int) - saldl_tf.restore(dots, fast=True)).max() <= 2


@pytest.mark.parametrize("suffix", ["bmp", "pgm", "webp", "tif"])
def test_other_formats_by_name(suffix, small, saldl, tmp_path):
    Image.fromarray(small).save(tmp_path / "in.png")
    assert saldl("restore", tmp_path / "in.png", "-o", tmp_path / f"out.{suffix}", "--fast")[0] == 0
    assert np.array_equal(pixels_of(tmp_path / f"out.{suffix}", "L"), saldl_tf.restore(small, fast=True))


def test_a_format_that_would_lose_something_is_refused(small, saldl, tmp_path):
    Image.fromarray(np.dstack([small, small])).save(tmp_path / "in.png")
    status, _, [line] = saldl("restore", tmp_path / "in.png", "-o", tmp_path / "out.jpg")
    assert (status, "cannot hold transparency" in line) == (1, True)


def test_a_page_past_the_limit_is_refused_from_its_header(saldl, tmp_path):
    Image.new("1", (8, 8)).save(path := tmp_path / "huge.png")
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", 30_000, 30_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    status, _, [line] = saldl("restore", path)
    assert (status, "30000x30000" in line) == (1, True)


def test_too_many_pages_are_refused(fax, saldl, monkeypatch):
    monkeypatch.setattr("saldl_tf.files.page.MAX_PAGES", 2)
    assert "limit of 2 pages" in saldl("restore", fax)[2][0]


@needs("convert")
def test_imagemagick_reads_our_files_without_complaint(fax, restore):
    result = subprocess.run(["convert", restore(fax), "null:"], capture_output=True, check=True)
    assert result.stderr == b""


def test_files_that_people_saved(shared, saldl, tmp_path):
    status, _, lines = saldl("restore", shared / "formats", "-o", tmp_path, "--fast")
    assert (status, lines[-1]) == (0, "29 written, 0 skipped, 0 failed")
    for target in tmp_path.iterdir():
        [source] = (shared / "formats").glob(f"{target.stem}.*")
        with Image.open(source) as before, Image.open(target) as after:
            assert (after.size, getattr(after, "n_frames", 1)) == (
                before.size,
                getattr(before, "n_frames", 1),
            )


def test_frames_that_are_left_alone_get_the_depth_of_the_rest(small, saldl, tmp_path):
    Image.new("L", small.shape[::-1]).save(tmp_path / "in.gif", append_images=[Image.fromarray(small)])
    assert saldl("restore", tmp_path / "in.gif", "--depth", 16, "--fast")[0] == 0
    frames = imagecodecs.apng_decode((tmp_path / "in-restored.png").read_bytes())
    assert np.abs(frames[1, ..., 0] / 257 - 255 * saldl_tf.restore(small / 255, fast=True)).max() <= 0.51


def test_photoshops_iptc_and_the_types_of_exif_tags_survive(small, restore, saldl, tmp_path):
    caption = b"\x1c\x02\x78\x00\x07Plate 4"
    longs = struct.unpack(">3I", caption)
    tifffile.imwrite(tmp_path / "in.tif", small, byteorder=">", extratags=[(33723, 4, 3, longs)])
    assert caption in restore(tmp_path / "in.tif").read_bytes()

    exif = {TAG.UserComment: (7, b"ASCII\0\0\0note"), TAG.ExposureBiasValue: (10, 0.5)}
    Image.fromarray(small).save(tmp_path / "b.png", exif=exif_block({TAG.ExifOffset: (4, exif)}))
    saldl("restore", tmp_path / "b.png", "-o", tmp_path / "b.tif", "--fast")
    data = (tmp_path / "b.tif").read_bytes()
    assert all(struct.pack("<HH", tag, kind) in data for tag, (kind, _) in exif.items())


def test_a_gif_can_turn_transparent_after_its_first_frame(small, restore, tmp_path):
    first, second = (Image.fromarray(small).convert("RGBA") for _ in range(2))
    second.paste((0, 0, 0, 0), (0, 0, 50, 101))
    first.save(tmp_path / "in.gif", append_images=[second], disposal=2)
    with Image.open(restore(tmp_path / "in.gif")) as image:
        alphas = [np.array(frame.getchannel("A")) for frame in ImageSequence.all_frames(image)]
    assert all(map(np.array_equal, alphas, (first.getchannel("A"), second.getchannel("A")), strict=True))


def test_a_colour_halftone_saved_as_jpeg(colour, restore, tmp_path):
    dots = saldl_tf.halftone(colour[:128, :128])
    Image.fromarray(dots).save(tmp_path / "in.jpg", quality=95, subsampling=0)
    assert np.array_equal(pixels_of(restore(tmp_path / "in.jpg")), saldl_tf.restore(dots, fast=True))


def cut_gif(dots, path):
    Image.fromarray(dots).save(path, "GIF", append_images=[Image.fromarray(~dots)], duration=50)
    path.write_bytes(path.read_bytes().rpartition(b"!\xf9\x04")[0])


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (cut_gif, "cut off"),
        (lambda dots, path: path.write_bytes(imagecodecs.apng_encode(np.stack([deep(dots)] * 2))), "8 bits"),
        (lambda dots, path: tifffile.imwrite(path, np.dstack([dots] * 4), extrasamples=[0]), "extra channel"),
        (lambda dots, path: path.write_bytes(b"P7\nWIDTH 1\n"), "pamtopnm"),
    ],
)
def test_what_cannot_be_kept_whole_is_refused_with_the_cause(write, words, small, saldl, tmp_path):
    write(small, tmp_path / "in")
    status, _, [line] = saldl("restore", tmp_path / "in")
    assert (status, words in line) == (1, True)
