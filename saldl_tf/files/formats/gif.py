"""GIF, still or animated."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from PIL import GifImagePlugin, Image, ImageFile, ImageOps

from saldl_tf.files.formats.format import Format
from saldl_tf.files.formats.pillow import PillowFile
from saldl_tf.files.memory import from_image
from saldl_tf.files.page import Page


class _File(PillowFile):
    pillow_name = "GIF"

    def _count(self, image: ImageFile.ImageFile) -> int:
        count = super()._count(image)
        _check_trailer(self.path)
        return count

    def _plays(self, image: ImageFile.ImageFile) -> int:
        """GIF counts repeats after the first play, and has no count if there are none."""
        loop = image.info.get("loop")
        return 1 if loop is None else loop and loop + 1

    def _frame(self, image: ImageFile.ImageFile, transparent: bool) -> Page:
        """Any frame may bring transparency, so all have alpha."""
        assert isinstance(image, GifImagePlugin.GifImageFile)
        page = from_image(frame := image.convert("RGBA"))
        _dispose_as_browsers_do(image, frame)
        return page


def _check_trailer(path: Path) -> None:
    """A GIF that is cut between two frames looks whole to Pillow."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 4096))
        tail = file.read()
    if tail.endswith(b"\0") and not tail.rstrip(b"\0").endswith(b";"):
        raise ValueError("it is cut off")


def _dispose_as_browsers_do(image: GifImagePlugin.GifImageFile, frame: Image.Image) -> None:
    """If the first frame is opaque, Pillow draws the rest on an opaque canvas. Give it a clear one."""
    if image.tell() == 0:
        image.im, image._mode = frame.im, "RGBA"
        image.info.pop("transparency", None)
    left, top, right, bottom = image.dispose_extent or (0, 0, 0, 0)
    if image.disposal_method == 2 or (image.disposal_method == 3 and image.tell() == 0):
        image.dispose = Image.new("RGBA", (right - left, bottom - top)).im


def _write(file: BinaryIO, pages: Iterable[Page], count: int, stamp: bytes) -> None:
    """Each frame gets 255 colours of its own, undithered. Pillow's `save` would merge equal frames."""
    for index, page in enumerate(pages):
        image = page.displayed()
        frame = image.convert("RGB").quantize(255, Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE)
        frame.putpalette([*(frame.getpalette() or []), *[0] * 768][:768])
        options = {"duration": page.metadata.milliseconds, "include_color_table": True}
        if page.alpha is not None:
            frame.paste(
                255, mask=ImageOps.invert(image.getchannel("A")).convert("1")
            )  # On or off, so dithered.
            options |= {"transparency": 255, "disposal": 2}
        if index == 0:
            plays = page.metadata.plays
            frame.info["version"] = b"89a"
            loop = {"loop": max(0, plays - 1)} if count > 1 and plays != 1 else {}
            file.writelines(GifImagePlugin.getheader(frame.copy(), info=loop)[0])
        file.writelines(GifImagePlugin.getdata(frame, (0, 0), **options))
    file.write(b";")
    _add_stamp(file, stamp)


def _add_stamp(file: BinaryIO, stamp: bytes) -> None:
    """As an application extension, before the trailer."""
    file.seek(-1, io.SEEK_END)
    if file.read() == b";":
        file.seek(-1, io.SEEK_END)
    file.write(b"!\xff\x0bSALDL-TF1.0%c%s\0;" % (len(stamp), stamp))


GIF = Format(
    (".gif",), rb"GIF8[79]a", _File, _write, ("animation", "transparency"), lossy=True, add_stamp=_add_stamp
)
