"""The file that describes an exported model. Shipped models and users' runs have the same one."""

import dataclasses
import json
from pathlib import Path
from typing import Any

from saldl_tf.errors import InputError

FORMAT_VERSION = 1
CARD, ONNX, INT8, KERAS = "card.json", "model.onnx", "model-int8.onnx", "model.keras"


@dataclasses.dataclass(frozen=True)
class Card:
    """What a model takes, what tiling it needs, what it costs and how it was trained.

    Attributes:
        inputs: the channels of each named input.
        multiple: tiles must start at multiples of this many pixels.
        halo: a tile's result is exact beyond this many pixels from its edge.
        multiply_adds: for each pixel.
        training: the recipe, and each stage's steps, time and validation scores.
    """

    name: str
    inputs: dict[str, int]
    multiple: int
    halo: int
    parameters: int
    multiply_adds: int
    training: dict[str, Any]

    def save(self, folder: Path) -> None:
        fields = {"format_version": FORMAT_VERSION, **dataclasses.asdict(self)}
        (folder / CARD).write_text(json.dumps(fields, indent=2) + "\n")

    @classmethod
    def load(cls, folder: Path) -> "Card":
        try:
            fields = json.loads((folder / CARD).read_bytes())
            if (version := fields.pop("format_version")) != FORMAT_VERSION:
                raise ValueError(f"format version {version}; this release reads {FORMAT_VERSION}")
            return cls(**fields)
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{folder / CARD}: cannot be read ({error})") from error
