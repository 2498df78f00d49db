"""JPEG."""

from collections.abc import Iterable
from typing import BinaryIO

from PIL import ImageFile

from saldl_tf.files.formats.format import Format
from saldl_tf.files.formats.pillow import PillowFile, metadata_options
from saldl_tf.files.page import Page


class _File(PillowFile):
    pillow_name = "JPEG"

    def _count(self, image: ImageFile.ImageFile) -> int:
        """A camera's second JPEG is a preview or a depth map, not a page."""
        return 1


def _write(file: BinaryIO, pages: Iterable[Page], count: int, stamp: bytes) -> None:
    """At quality 95. The stamp follows the closing marker, where cameras also put their own data."""
    [page] = pages
    comment = page.metadata.text.get("Comment", "")
    page.image().save(
        file, "JPEG", quality=95, subsampling=0, comment=comment, **metadata_options(page.metadata)
    )
    file.write(stamp)


JPEG = Format(
    (".jpg", ".jpeg"), rb"\xff\xd8\xff", _File, _write, ("CMYK",), rare_suffixes=(".jpe", ".jfif"), lossy=True
)
