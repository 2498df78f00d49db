"""Decides where the result of each input goes, before anything is written."""

import dataclasses
import functools
import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO

from saldl_tf.batch.sources import Inputs, Source, place
from saldl_tf.batch.stamp import digest
from saldl_tf.errors import InputError
from saldl_tf.files.formats.format import Saving
from saldl_tf.files.formats.table import OUTPUT_FORMATS
from saldl_tf.files.suffixes import Suffixes, result_suffixes

Output = str | Path | BinaryIO | None
"""A file, a folder (for certain if it is text that ends in a slash), a stream, or beside each input."""


def is_one_file(inputs: Inputs, output: Output) -> bool:
    """Whether the output is a stream, or else has a suffix, is no folder, and goes with one input file."""
    if not isinstance(output, str | Path):
        return output is not None
    if str(output).endswith(("/", os.sep)) or Path(output).is_dir():
        return False
    single = not isinstance(inputs, Sequence) or (len(inputs) == 1 and not inputs[0].is_dir())
    suffix = Path(output).suffix.lower()
    if not single and (Path(output).exists() or suffix in OUTPUT_FORMATS):
        raise InputError(f"{output}: several inputs need a folder as -o, not a file")
    if single and suffix and suffix not in OUTPUT_FORMATS:
        known = " ".join(sorted(OUTPUT_FORMATS))
        raise InputError(f"{output}: expected a folder ending in /, or a file ending in one of {known}")
    return single and bool(suffix)


@dataclasses.dataclass(frozen=True)
class Target:
    """A stream, or a path less its suffix. That may depend on whether a page changes."""

    place: str | BinaryIO
    suffixes: Suffixes

    def path(self, suffix: str) -> Path | None:
        return Path(self.place + suffix) if isinstance(self.place, str) else None

    def paths(self) -> list[Path]:
        return [path for suffix in dict.fromkeys(self.suffixes) if (path := self.path(suffix))]


def plan_targets(
    sources: Sequence[Source], output: Output, one_file: bool, mark: str, saving: Saving
) -> list[Target]:
    """One for each source."""
    suffixes = [
        Suffixes(".png", ".png")
        if isinstance(each.pictures, Exception)
        else result_suffixes(each.pictures, saving)
        for each in sources
    ]
    if output is None or (isinstance(output, str | Path) and not one_file):
        return _named(sources, suffixes, None if output is None else Path(output), mark)
    if isinstance(output, str | Path):
        suffix = Path(output).suffix
        chosen = {OUTPUT_FORMATS.get(each.lower()) for each in suffixes[0]}
        if (
            saving.format
            and OUTPUT_FORMATS[suffix.lower()] not in chosen
            and not isinstance(sources[0].pictures, Exception)
        ):
            raise InputError(f"{output}: --format {saving.format} gives a {suffixes[0].changed}")
        return [Target(str(Path(output)).removesuffix(suffix), Suffixes(suffix, suffix))]
    if len(sources) > 1 or output.isatty():
        raise InputError("standard output takes one file, and must not be a terminal")
    return [Target(output, each) for each in suffixes]


def _named(
    sources: Sequence[Source], suffixes: Sequence[Suffixes], folder: Path | None, mark: str
) -> list[Target]:
    """`<stem>.png` in the mirrored tree under `folder`, or with `mark` after the stem beside the input.

    Names that would clash, even where case does not count, get the input's suffix and, failing that,
    a digest of its path below what all the inputs share. So they do not depend on the order of the inputs.
    """

    @functools.cache
    def root() -> str:
        return os.path.commonpath([place(source.path) for source in sources])

    distinctions: list[Callable[[Path], str]] = [
        lambda path: "-" + path.suffix[1:],
        lambda path: "-" + digest(ascii(place(path).removeprefix(root())))[:8],
    ]
    stems = [source.path.stem for source in sources]

    def targets() -> list[Target]:
        return [
            Target(str(folder / source.branch / stem if folder else source.path.parent / (stem + mark)), pair)
            for source, stem, pair in zip(sources, stems, suffixes, strict=True)
        ]

    for distinction in distinctions:
        keys = [
            {unicodedata.normalize("NFC", str(path.absolute())).casefold() for path in target.paths()}
            for target in targets()
        ]
        counts = Counter(key for own in keys for key in own)
        for index, source in enumerate(sources):
            stems[index] += distinction(source.path) if any(counts[key] > 1 for key in keys[index]) else ""
    return targets()
