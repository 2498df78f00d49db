"""Animated PNGs are read as the specification composes them."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageSequence, PngImagePlugin

from saldl_tf.errors import InputError
from saldl_tf.files.reading import open_pictures, read_pages

RED, GREEN, BLUE, CLEAR = (255, 0, 0, 255), (0, 255, 0, 255), (0, 0, 255, 255), (0, 0, 0, 0)
KEEP, WIPE, UNDO = range(3)


def apng(path, frames, hidden=None, channels=4):
    """One row of three pixels. A frame is its left edge, pixels and disposal, and whether it blends."""

    def row(pixels):
        return zlib.compress(b"\0" + b"".join(bytes(pixel[:channels]) for pixel in pixels))

    header = struct.pack(">IIBB3x", 3, 1, 8, {3: 2, 4: 6}[channels])
    chunks, number = [(b"IHDR", header), (b"acTL", struct.pack(">II", len(frames), 0))], 0
    chunks += [(b"IDAT", row(hidden))] if hidden else []
    for index, (left, pixels, disposal, blends) in enumerate(frames):
        chunks.append(
            (b"fcTL", struct.pack(">5I2H2B", number, len(pixels), 1, left, 0, 5, 0, disposal, blends))
        )
        later = bool(index or hidden)
        chunks.append(
            (b"fdAT", struct.pack(">I", number + 1) + row(pixels)) if later else (b"IDAT", row(pixels))
        )
        number += 1 + later
    with path.open("wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n")
        for chunk in (*chunks, (b"tEXt", b"Title\0Last"), (b"IEND", b"")):
            PngImagePlugin.putchunk(file, *chunk)
    return path


def shown(path):
    return [
        [tuple(p) for p in np.array(page.image().convert("RGBA"))[0]]
        for page in read_pages(open_pictures(path))
    ]


@pytest.mark.parametrize("suffix", ["png", "webp", "gif"])
@pytest.mark.parametrize("hidden", [False, True])
def test_each_frame_keeps_its_delay_and_a_hidden_image_is_no_frame(suffix, hidden, saldl, tmp_path):
    first, *rest = (Image.new("RGB", (20, 20), colour) for colour in [RED] * hidden + [GREEN, BLUE, RED])
    first.save(tmp_path / "in.png", append_images=rest, duration=[100, 2000, 500], default_image=hidden)
    assert saldl("restore", tmp_path / "in.png", "-o", tmp_path / f"out.{suffix}", "--model=gaussian")[0] == 0
    with Image.open(tmp_path / f"out.{suffix}") as image:
        frames = [
            (f.convert("RGBA").getpixel((0, 0)), f.info["duration"]) for f in ImageSequence.Iterator(image)
        ]
    assert frames == [(GREEN, 100), (BLUE, 2000), (RED, 500)]


def test_a_hidden_image_does_not_show_through(tmp_path):
    path = apng(tmp_path / "in.png", [(0, [GREEN, CLEAR], KEEP, True)], hidden=[RED] * 3)
    assert shown(path) == [[GREEN, CLEAR, CLEAR]]


@pytest.mark.parametrize("channels", [3, 4])
def test_disposal(channels, tmp_path):
    frames = [
        (0, [RED] * 3, KEEP, False),
        (0, [GREEN], UNDO, True),
        (1, [BLUE], WIPE, False),
        (2, [GREEN], KEEP, True),
    ]
    path = apng(tmp_path / "in.png", frames, channels=channels)
    assert shown(path) == [[RED] * 3, [GREEN, RED, RED], [RED, BLUE, RED], [RED, CLEAR, GREEN]]
    first = next(read_pages(open_pictures(path))).metadata
    assert (first.milliseconds, first.text) == (50, {"Title": "Last"})


def test_a_cut_off_animation_is_refused(tmp_path):
    data = apng(path := tmp_path / "in.png", [(0, [RED] * 3, KEEP, False)] * 3).read_bytes()
    for end in (data.rindex(b"fcTL") - 4, data.rindex(b"fdAT") - 4, data.rindex(b"fdAT") + 11):
        path.write_bytes(data[:end])
        with pytest.raises(InputError):
            shown(path)
