"""Chooses the format of a result, where the user did not name its file."""

from pathlib import Path, PurePath
from typing import NamedTuple

from saldl_tf.files.formats.format import Pictures, Saving
from saldl_tf.files.formats.pnm import PNM
from saldl_tf.files.formats.table import DOCUMENTS, PICTURES
from saldl_tf.files.reading import format_of

SAME = "same"
FORMAT_NAMES = {suffix[1:]: suffix for each in PICTURES for suffix in each.suffixes} | {
    "tiff": ".tif",
    "jpeg": ".jpg",
}
"""What `Saving.format` may be besides `SAME`, and the suffix that each gives."""


class Suffixes(NamedTuple):
    """Of a result in which a page changed, and of one in which none did."""

    changed: str
    unchanged: str


def result_suffixes(pictures: Pictures, saving: Saving, name: str | None = None) -> Suffixes:
    """A document stays what it is. `name` is the file's, if its path does not have it."""
    if not saving.format or (own := format_of(pictures.path)) in DOCUMENTS:
        return Suffixes(pictures.suffix, pictures.suffix)
    if saving.format != SAME:
        return Suffixes(FORMAT_NAMES[saving.format], FORMAT_NAMES[saving.format])
    suffix, known = PurePath(name or pictures.path).suffix, own.suffixes + own.rare_suffixes
    suffix = suffix if suffix.lower() in known else known[0]
    if own.lossy and saving.lossless:
        return Suffixes(pictures.suffix, suffix)
    written = suffix if suffix.lower() in own.suffixes else own.suffixes[0] if own.suffixes else ""
    return Suffixes(own.successors.get(written.lower(), written), suffix)


def is_own(path: Path, suffix: str) -> bool:
    """Whether a copy of a file may have this suffix. Each of Netpbm's names one kind of picture."""
    own = format_of(path)
    known = (path.suffix.lower(), ".pnm") if own is PNM else own.suffixes + own.rare_suffixes
    return suffix.lower() in known and suffix.lower() in own.suffixes + own.rare_suffixes
