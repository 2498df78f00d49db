"""Saves a PDF whose new images wait on disk. qpdf would hold them all in memory until the end."""

from typing import BinaryIO

import pikepdf
from pikepdf import Name

from saldl_tf.files.formats.pdf.coding import Coded

_PLACE = Name("/SaldlSpool")


class Spool:
    """qpdf saves the images empty, and an incremental update then fills them in."""

    def __init__(self, scratch: BinaryIO) -> None:
        self._scratch = scratch

    def fill(self, image: pikepdf.Object, coded: Coded) -> None:
        """Gives an image new data."""
        image.write(b"")
        image[_PLACE] = [self._scratch.tell(), len(coded.data), coded.fields]
        self._scratch.write(coded.data)

    def save(self, pdf: pikepdf.Pdf, file: BinaryIO, stamp: bytes) -> None:
        pdf.save(
            file,
            min_version="1.5",
            compress_streams=False,
            stream_decode_level=pikepdf.StreamDecodeLevel.none,
            object_stream_mode=pikepdf.ObjectStreamMode.disable,
            fix_metadata_version=False,
            deterministic_id=True,
        )
        file.seek(-64, 2)
        previous = int(file.read().split()[-2])
        with pikepdf.open(file) as saved:
            trailer = pikepdf.Dictionary(saved.trailer)
            trailer.Prev = previous
            ending, images = trailer.unparse(), []
            for image in saved.objects:
                if isinstance(image, pikepdf.Stream) and _PLACE in image:
                    start, length, coding = image[_PLACE]
                    fields = {key: value for key, value in image.items() if key != _PLACE}
                    fields |= {"/Length": length, **coding}
                    images.append((image.objgen[0], pikepdf.Dictionary(fields).unparse(), start, length))
        file.seek(0, 2)
        table = [b"xref\n0 1\n0000000000 65535 f \n"]
        for number, fields_text, start, length in images:
            table.append(b"%d 1\n%010d 00000 n \n" % (number, file.tell()))
            self._scratch.seek(start)
            file.write(b"%d 0 obj\n%s\nstream\n" % (number, fields_text))
            file.writelines([self._scratch.read(length), b"\nendstream\nendobj\n"])
        file.writelines(
            [*table, b"trailer\n%s\n%%%s\nstartxref\n%d\n%%%%EOF\n" % (ending, stamp, file.tell())]
        )
