"""PNG and animated PNG."""

from saldl_tf.files.formats.format import Format
from saldl_tf.files.formats.png.reader import PngFile
from saldl_tf.files.formats.png.writer import add_stamp, write_png

PNG = Format(
    (".png", ".apng"),
    rb"\x89PNG",
    PngFile,
    write_png,
    ("animation", "transparency", "16 bits"),
    add_stamp=add_stamp,
)
