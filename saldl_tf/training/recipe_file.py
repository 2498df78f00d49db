"""A file of `recipes`, which says how a model's weights are made."""

import csv
import tomllib
from pathlib import Path

import msgspec

from saldl_tf.errors import InputError


class Split(msgspec.Struct, forbid_unknown_fields=True):
    """The files of a `manifest.tsv` whose column `split` has that value."""

    manifest: str
    split: str


class Released(msgspec.Struct, forbid_unknown_fields=True):
    """A model as an earlier release shipped it. Its files are read from that commit of the repository."""

    model: str
    release: str
    commit: str


class Mining(msgspec.Struct, forbid_unknown_fields=True):
    """The run before looks at so many clean pages, and the worst of them join `unscreened`."""

    looks: int
    keeps: int


class RunEntry(msgspec.Struct, forbid_unknown_fields=True):
    """It starts from the run before it. `flags` are those of `python -m saldl_tf.train`."""

    seed: int
    minutes: float | None = None
    steps: int | None = None
    flags: list[str] = []
    mine: Mining | None = None

    def __post_init__(self) -> None:
        if (self.minutes is None) == (self.steps is None) or not self.length > 0:
            raise ValueError("expected a run to have either minutes or steps, above 0")

    @property
    def length(self) -> float:
        return self.minutes or self.steps or 0


class RecipeFile(msgspec.Struct, forbid_unknown_fields=True):
    """The runs that make one model.

    Attributes:
        data: for each flag that takes pictures, their places under the data's folder.
        start: the weights to begin with; a name is that of a model that ships now.
        records: flags of `make_tfrecords.py`. With them, the runs read records made from the data.
        cpu: with `gpu`, flags that every run takes on that kind of device.
        int8: the pictures that an 8-bit graph is fitted on, for a model that has one.
        int8_steps: of tuning that graph.
    """

    model: str
    data: dict[str, list[str | Split]]
    preset: str = "compact"
    runs: list[RunEntry] = []
    start: str | Released | None = None
    records: list[str] | None = None
    cpu: list[str] = []
    gpu: list[str] = []
    int8: list[str | Split] = []
    int8_steps: int = 300

    def __post_init__(self) -> None:
        if bool(self.runs) == (self.model == "lld"):
            raise ValueError("expected runs for a network, and none for lld")
        if len({run.steps is None for run in self.runs}) > 1:
            raise ValueError("expected all runs to have minutes, or all to have steps")

    @classmethod
    def load(cls, path: Path) -> RecipeFile:
        try:
            return msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), cls)
        except (ValueError, msgspec.ValidationError) as error:
            raise InputError(f"{path}: {error}") from error


def places(entries: list[str | Split], root: Path) -> list[Path]:
    """The folders and files that a recipe names under `root`."""
    found = []
    for entry in entries:
        if isinstance(entry, str):
            found.append(root / entry)
            continue
        with (manifest := root / entry.manifest).open(encoding="utf-8-sig") as file:
            rows = csv.DictReader(file, delimiter="\t")
            found += [manifest.parent / row["file"] for row in rows if row["split"] == entry.split]
    return found
