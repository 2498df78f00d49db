"""Decides where the result of each input goes, before anything is written."""

import dataclasses
import functools
import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from saldl_tf.errors import InputError
from saldl_tf.files.reading import PICTURE_SUFFIXES, Pictures, files_under, open_pictures
from saldl_tf.files.stamp import digest, read_stamp
from saldl_tf.files.writing import OUTPUT_SUFFIXES


@dataclasses.dataclass(frozen=True)
class Source:
    """An input.

    Attributes:
        branch: its folder, relative to the folder that the user named.
        pictures: its headers, or why they cannot be read.
        made_by: the command whose output it is, if any.
    """

    path: Path
    branch: Path
    pictures: Pictures | Exception
    made_by: str | None = None


def find_sources(inputs: Sequence[Path]) -> list[Source]:
    """Each named file, and the pictures and PDFs under each named folder, once."""
    sources: dict[str, Source] = {}
    for given in inputs:
        errors: list[OSError] = []
        paths = files_under(given, errors.append, PICTURE_SUFFIXES | {".pdf"}) if given.is_dir() else [given]
        sources |= {error.filename: Source(Path(error.filename), Path(), error) for error in errors}
        if not paths and not errors:
            sources[str(given)] = Source(given, Path(), InputError("holds no images"))
        for path in paths:
            branch = path.parent.relative_to(given) if path != given else Path()
            sources.setdefault(_place(path), _open(path, branch))
    return list(sources.values())


def names_a_file(inputs: Sequence[Path], output: str | None) -> bool:
    """Whether `-o` is a file: the input is one file, and `-o` has a suffix and is not a folder."""
    if output is None or output.endswith(("/", os.sep)) or Path(output).is_dir():
        return False
    single, suffix = len(inputs) == 1 and not inputs[0].is_dir(), Path(output).suffix.lower()
    if not single and (Path(output).exists() or suffix in OUTPUT_SUFFIXES):
        raise InputError(f"{output}: several inputs need a folder as -o, not a file")
    if single and suffix and suffix not in OUTPUT_SUFFIXES:
        known = " ".join(sorted(OUTPUT_SUFFIXES))
        raise InputError(f"{output}: expected a folder ending in /, or a file ending in one of {known}")
    return single and bool(suffix)


def plan_targets(sources: Sequence[Source], folder: Path | None, mark: str) -> list[Path]:
    """`<stem>.png` in the mirrored tree under `folder`, or with `mark` after the stem beside the input.

    Names that would clash, even where case does not count, get the input's suffix and, failing that,
    a digest of its path below what all the inputs share. So they do not depend on the order of the inputs.
    """

    @functools.cache
    def root() -> str:
        return os.path.commonpath([_place(source.path) for source in sources])

    distinctions: list[Callable[[Path], str]] = [
        lambda path: "-" + path.suffix[1:],
        lambda path: "-" + digest(ascii(_place(path).removeprefix(root())))[:8],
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


def _place(path: Path) -> str:
    """The same however a file's folder is spelled. A link to a file is an input under its own name."""
    return str(path.parent.resolve() / path.name)


def _open(path: Path, branch: Path) -> Source:
    try:
        if path.exists() and not path.is_file():
            raise InputError("is not a regular file; pipe it to standard input, named as -")
        stamp = read_stamp(path)
        return Source(path, branch, open_pictures(path), stamp.command if stamp else None)
    except (InputError, OSError) as error:
        return Source(path, branch, error)
