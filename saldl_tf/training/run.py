"""A run's folder: the recipe that it was started with, and its checkpoint."""

import dataclasses
import json
import zipfile
from pathlib import Path
from typing import Any

import keras
import numpy as np

from saldl_tf.errors import InputError
from saldl_tf.files.atomic import atomic_write
from saldl_tf.models.recipe import Preset, Size
from saldl_tf.runtime.card import CARD, Card

FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class Recipe:
    """Everything that decides a run's weights.

    Attributes:
        model: a name from `models.methods.METHODS`, or the path of a file that defines `METHOD`.
            That path only tells runs apart: a run may come from anyone, so its file is never run.
        preset_name: the preset that `preset` is, before any flags changed it.
        data: what identifies the training data; for records, the settings of their manifest.
        init: the weights that the run starts from, as the user named them.
    """

    model: str
    preset_name: str
    preset: Preset
    data: dict[str, Any]
    seed: int = 0
    init: str | None = None

    @property
    def source(self) -> str:
        return "records" if "shards" in self.data else "images"

    def fields(self) -> dict[str, Any]:
        return json.loads(json.dumps(dataclasses.asdict(self)))


@dataclasses.dataclass
class Position:
    """How far a run is.

    Attributes:
        stage: index of the current stage; the number of stages once the run is over.
        step: steps done in it.
        seconds: time spent on them.
        finished: the steps, seconds and validation scores of each earlier stage.
    """

    stage: int = 0
    step: int = 0
    seconds: float = 0.0
    finished: list[dict[str, Any]] = dataclasses.field(default_factory=list)


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    position: Position
    arrays: dict[str, np.ndarray]

    def restore(self, prefix: str, variables: list[keras.Variable]) -> None:
        """Assigns what `Run.save` stored for the `model` or the `optimizer`."""
        for index, variable in enumerate(variables):
            variable.assign(self.arrays[f"{prefix}/{index}"])


class Run:
    """The files of one training run."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.logs = folder / "logs"
        self.export = folder / "export"
        self._recipe = folder / "recipe.json"
        self._checkpoint = folder / "checkpoint.npz"

    def is_begun(self) -> bool:
        return self._recipe.is_file()

    def recipe(self) -> Recipe:
        if not self.is_begun():
            raise InputError(f"{self.folder}: not a training run (it has no {self._recipe.name})")
        try:
            fields = json.loads(self._recipe.read_bytes())
            if (version := fields.pop("format_version")) != FORMAT_VERSION:
                raise ValueError(f"format version {version}; this release reads {FORMAT_VERSION}")
            if not isinstance(fields["model"], str):
                raise TypeError("its model is not a name")
            if fields["model"] == "dither-trial":  # Runs of 0.2.0 can have this name for the same network.
                fields["model"] = "dither"
            preset = fields["preset"] | {"size": Size(**fields["preset"]["size"])}
            return Recipe(**fields | {"preset": Preset(**preset)})
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self._recipe}: cannot be read ({error})") from error

    def check_free_for(self, recipe: Recipe) -> None:
        """Refuses a folder that holds anything but a run of this very recipe."""
        visible = list(self.folder.glob("[!.]*"))
        if self.is_begun():
            old, new = _flat(self.recipe().fields()), _flat(recipe.fields())
            if changed := [key for key in new | old if old.get(key) != new.get(key)]:
                key = changed[0]
                raise InputError(
                    f"{self.folder}: holds a run of another recipe ({key} is {old.get(key)} there and "
                    f"{new.get(key)} here); name a new folder"
                )
        elif visible:
            raise InputError(f"{self.folder}: is not empty and not a training run; name a new folder")

    def begin(self, recipe: Recipe) -> None:
        with atomic_write(self._recipe) as file:
            file.write(json.dumps({"format_version": FORMAT_VERSION, **recipe.fields()}, indent=2).encode())

    def save(self, position: Position, **groups: list[keras.Variable]) -> None:
        """Replaces the checkpoint in one step, so that a kill leaves the old one or the new one."""
        arrays: dict[str, Any] = {
            f"{prefix}/{index}": variable.numpy()
            for prefix, variables in groups.items()
            for index, variable in enumerate(variables)
        }
        with atomic_write(self._checkpoint) as file:
            np.savez(file, position=json.dumps(dataclasses.asdict(position)), **arrays)

    def checkpoint(self) -> Checkpoint | None:
        if not self._checkpoint.exists():
            return None
        try:
            with self._checkpoint.open("rb") as file:
                arrays = dict(np.load(file))
            return Checkpoint(Position(**json.loads(arrays.pop("position").item())), arrays)
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"{self._checkpoint}: is damaged ({error})") from error


def trained_as(weights: Path) -> dict[str, Any]:
    """The fields of the recipe that made the `.keras` file of an export; none if it has no card."""
    return Card.load(weights.parent).training if weights.with_name(CARD).is_file() else {}


def _flat(fields: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in fields.items():
        flat.update(_flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value})
    return flat
