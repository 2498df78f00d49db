"""The file that describes an exported model. Shipped models and users' runs have the same one."""

import dataclasses
import json
from pathlib import Path
from typing import Any

from saldl_tf.errors import InputError

FORMAT_VERSION = 2
CARD, ONNX, INT8, KERAS = "card.json", "model.onnx", "model-int8.onnx", "model.keras"


@dataclasses.dataclass(frozen=True)
class Card:
    """What a model is for, what it takes, what tiling it needs, what it costs and how it was trained.

    Attributes:
        inputs: the channels of each named input. All but `halftone` are conditioning.
        multiple: tiles must start at multiples of this many pixels.
        halo: a tile's result is exact beyond this many pixels from its edge.
        multiply_adds: for each pixel.
        training: the recipe, and each stage's steps, time and validation scores.
        restores: `floyd-steinberg`, `dither`, `palette`, `print` or `any`; None if it labels cells.
        pure_reach: if set, a pixel with no dot this near is pure black or white, whatever the model says.
    """

    name: str
    inputs: dict[str, int]
    multiple: int
    halo: int
    parameters: int
    multiply_adds: int
    training: dict[str, Any]
    restores: str | None = "floyd-steinberg"
    pure_reach: int = 0

    def save(self, folder: Path) -> None:
        fields = {"format_version": FORMAT_VERSION, **dataclasses.asdict(self)}
        (folder / CARD).write_text(json.dumps(fields, indent=2) + "\n")

    @classmethod
    def load(cls, folder: Path) -> Card:
        try:
            fields = json.loads((folder / CARD).read_bytes())
            if (version := fields.pop("format_version")) == 1:
                fields["restores"] = _purpose_in_version_1(fields)
            elif version != FORMAT_VERSION:
                raise ValueError(f"format version {version}; this release reads 1 to {FORMAT_VERSION}")
            if fields["restores"] not in (None, "floyd-steinberg", "dither", "palette", "print", "any"):
                raise ValueError(f"it restores {fields['restores']}, which this release does not know")
            return cls(**fields)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{folder / CARD}: cannot be read ({error})") from error


def _purpose_in_version_1(fields: dict[str, Any]) -> str | None:
    """It showed only in the model's inputs and loss."""
    if fields["training"].get("preset", {}).get("loss") == "cross-entropy":
        return None
    inputs = fields["inputs"]
    return (
        "print"
        if "noise" in inputs
        else "palette"
        if "gaps" in inputs
        else "dither"
        if len(inputs) > 1
        else "floyd-steinberg"
    )
