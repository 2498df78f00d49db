"""What a folder of records holds. Nothing here needs TensorFlow.

A record is a `tf.train.Example` with one bytes feature for each named plane of a patch: its
little-endian values, in height, width, channel order. `manifest.json` gives the rest.
"""

import dataclasses
import json
from pathlib import Path
from typing import Any

import numpy as np

FORMAT_VERSION = 1
MANIFEST = "manifest.json"

Patches = dict[str, np.ndarray]
"""Planes by name, each `[count, size, size, channels]` on the scale of grey levels (white is 255)."""


class RecordError(ValueError):
    """A folder of records is missing, damaged or in the way."""


@dataclasses.dataclass(frozen=True)
class Plane:
    dtype: str
    channels: int


@dataclasses.dataclass(frozen=True)
class Shard:
    file: str
    records: int
    bytes: int


@dataclasses.dataclass(frozen=True)
class Manifest:
    """The index of a folder of records.

    Attributes:
        splits: the shards of `train` and of `validation`.
        settings: how the patches were drawn, so that they can be drawn again.
    """

    patch_size: int
    planes: dict[str, Plane]
    splits: dict[str, list[Shard]]
    settings: dict[str, Any]

    def count(self, split: str) -> int:
        return sum(shard.records for shard in self.splits[split])

    def save(self, folder: Path) -> None:
        counts = {split: self.count(split) for split in self.splits}
        fields = {"format_version": FORMAT_VERSION, "counts": counts, **dataclasses.asdict(self)}
        (folder / MANIFEST).write_text(json.dumps(fields, indent=2) + "\n")

    @classmethod
    def load(cls, folder: Path) -> Manifest:
        """Reads a folder's manifest, and checks that every shard it lists is whole."""
        path = folder / MANIFEST
        if not path.is_file():
            raise RecordError(f"{folder}: no {MANIFEST}; make records with tools/make_tfrecords.py")
        try:
            fields = json.loads(path.read_bytes())
            version = fields["format_version"]
            if version == FORMAT_VERSION:
                manifest = cls(
                    fields["patch_size"],
                    {name: Plane(**plane) for name, plane in fields["planes"].items()},
                    {name: [Shard(**s) for s in shards] for name, shards in fields["splits"].items()},
                    fields["settings"],
                )
        except (ValueError, KeyError, TypeError) as error:
            raise RecordError(f"{path}: not a manifest of records ({error})") from error
        if version != FORMAT_VERSION:
            raise RecordError(f"{path}: format version {version}; this release reads {FORMAT_VERSION}")
        for shards in manifest.splits.values():
            for shard in shards:
                size = (folder / shard.file).stat().st_size
                if size != shard.bytes:
                    raise RecordError(
                        f"{folder / shard.file}: cut off or changed "
                        f"(expected {shard.bytes} bytes, found {size})"
                    )
        return manifest
