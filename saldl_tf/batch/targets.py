"""Decides where the result of each input goes, before anything is written."""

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
from saldl_tf.files.formats.table import OUTPUT_FORMATS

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


def plan_targets(
    sources: Sequence[Source], output: Output, one_file: bool, mark: str
) -> list[Path | BinaryIO]:
    """One for each source."""
    if isinstance(output, str | Path):
        return [Path(output)] if one_file else [*_named(sources, Path(output), mark)]
    if output is None:
        return [*_named(sources, None, mark)]
    if len(sources) > 1 or output.isatty():
        raise InputError("standard output takes one file, and must not be a terminal")
    return [output]


def _named(sources: Sequence[Source], folder: Path | None, mark: str) -> list[Path]:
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

    def targets() -> list[Path]:
        return [
            (folder / source.branch if folder else source.path.parent)
            / (stem + ("" if folder else mark) + getattr(source.pictures, "suffix", ".png"))
            for source, stem in zip(sources, stems, strict=True)
        ]

    for distinction in distinctions:
        keys = [unicodedata.normalize("NFC", str(target.absolute())).casefold() for target in targets()]
        counts = Counter(keys)
        for index, source in enumerate(sources):
            stems[index] += distinction(source.path) if counts[keys[index]] > 1 else ""
    return targets()
