"""Composes the frames of an animated PNG. Pillow would draw them over a default image that is hidden."""

import dataclasses
import io
import struct
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from PIL import Image, ImageFile

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_KEEP, _CLEAR = 0, 1  # What becomes of a frame's box afterwards. Otherwise it goes back to what it was.


def chunk(name: bytes, data: bytes | memoryview) -> list[bytes | memoryview]:
    return [struct.pack(">I", len(data)) + name, data, struct.pack(">I", zlib.crc32(data, zlib.crc32(name)))]


@dataclasses.dataclass(frozen=True)
class _Frame:
    size: tuple[int, int]
    corner: tuple[int, int]
    milliseconds: float
    disposal: int
    blends: bool
    data: list[bytes] = dataclasses.field(default_factory=list)


class Animation:
    """The chunks of an animated PNG."""

    def __init__(self, path: Path) -> None:
        self._frames: list[_Frame] = []
        self._still: list[tuple[bytes, bytes]] = []
        for name, data in _chunks(path):
            if name == b"fcTL":
                width, height, left, top, delay, scale, disposal, blends = struct.unpack(">4x4I2HB?", data)
                milliseconds = 1000 * delay / (scale or 100)
                self._frames.append(_Frame((width, height), (left, top), milliseconds, disposal, blends))
            elif name == b"fdAT":
                self._frames[-1].data.append(data[4:])
            elif name != b"acTL":
                self._still.append((name, data))
                if name == b"IDAT" and self._frames:
                    self._frames[-1].data.append(data)

    def default_image(self) -> ImageFile.ImageFile:
        """What a viewer without animation shows. It carries the metadata."""
        return _open(self._still)

    def frames(self, count: int) -> Iterator[tuple[Image.Image, float]]:
        """Each whole picture, RGBA if any may be transparent and else RGB, and its milliseconds."""
        if len(self._frames) != count:
            raise ValueError(f"it is cut off or damaged, with {len(self._frames)} of its {count} frames")
        default = self.default_image()
        header, colours = self._still[0][1], [c for c in self._still if c[0] in (b"PLTE", b"tRNS")]
        partial = [frame.size != default.size for frame in self._frames]
        holes = partial[0] or (any(partial) and any(frame.disposal != _KEEP for frame in self._frames))
        mode = "RGBA" if holes or default.has_transparency_data else "RGB"
        canvas = Image.new("RGBA", default.size)
        for frame in self._frames:
            (left, top), (width, height) = frame.corner, frame.size
            if left + width > canvas.width or top + height > canvas.height:
                raise ValueError("a frame lies outside the picture")
            own_header = b"IHDR", struct.pack(">II", width, height) + header[8:]
            picture = _open([own_header, *colours, *((b"IDAT", data) for data in frame.data)]).convert("RGBA")
            before = canvas.crop(box := (left, top, left + width, top + height))
            canvas.paste(Image.alpha_composite(before, picture) if frame.blends else picture, box)
            yield canvas.convert(mode), frame.milliseconds
            if frame.disposal != _KEEP:
                canvas.paste((0, 0, 0, 0) if frame.disposal == _CLEAR else before, box)


def _chunks(path: Path) -> Iterator[tuple[bytes, bytes]]:
    with path.open("rb") as file:
        file.seek(len(SIGNATURE))
        while len(head := file.read(8)) == 8 and head[4:] != b"IEND":
            yield head[4:], file.read(int.from_bytes(head[:4]))
            file.seek(4, io.SEEK_CUR)


def _open(chunks: Iterable[tuple[bytes, bytes]]) -> ImageFile.ImageFile:
    parts = (part for name, data in (*chunks, (b"IEND", b"")) for part in chunk(name, data))
    return Image.open(io.BytesIO(b"".join([SIGNATURE, *parts])), formats=["PNG"])
