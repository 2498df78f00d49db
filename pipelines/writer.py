"""Writes patches as sharded TFRecords."""

import contextlib
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from pipelines.schema import Manifest, Patches, Plane, RecordError, Shard


def check_free(folder: Path) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise RecordError(f"{folder}: is not empty; name a new folder for the records")


def write_records(
    folder: Path, splits: Mapping[str, Iterable[Patches]], shards: int, settings: dict[str, Any]
) -> Manifest:
    """Deals each split's patches out to `shards` files. The folder appears whole or not at all.

    Args:
        folder: where to write; it must be new or empty.
        splits: for `train` and `validation`, groups of patches that all hold the same planes.
        shards: the number of files of `train`. The other splits get one.
        settings: kept in the manifest.
    """
    check_free(folder)
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=f".{folder.name}-") as scratch:
        draft = Path(scratch, "records")
        draft.mkdir()
        written = {}
        for split, groups in splits.items():
            written[split], sample = _write_split(draft, split, groups, shards if split == "train" else 1)
        planes = {name: Plane(plane.dtype.name, plane.shape[-1]) for name, plane in sample.items()}
        manifest = Manifest(sample["halftone"].shape[1], planes, written, settings)
        manifest.save(draft)
        if folder.exists():
            folder.rmdir()
        draft.rename(folder)
    return manifest


def _write_split(
    folder: Path, split: str, groups: Iterable[Patches], shards: int
) -> tuple[list[Shard], Patches]:
    """Returns the shards, and the last group as a sample of what they hold."""
    paths = [folder / f"{split}-{index:05}-of-{shards:05}.tfrecord" for index in range(shards)]
    total = 0
    example = tf.train.Example()
    with contextlib.ExitStack() as stack:
        writers = [stack.enter_context(tf.io.TFRecordWriter(str(path))) for path in paths]
        for group in groups:
            size = group["halftone"].shape[:3]
            group = {name: np.broadcast_to(plane, (*size, plane.shape[3])) for name, plane in group.items()}
            for row in range(len(group["halftone"])):
                for name, plane in group.items():
                    example.features.feature[name].bytes_list.value[:] = [plane[row].tobytes()]
                writers[total % shards].write(example.SerializeToString(deterministic=True))
                total += 1
    if total < shards:
        raise RecordError(f"expected at least one {split} patch for each of {shards} shards, got {total}")
    return [
        Shard(path.name, len(range(index, total, shards)), path.stat().st_size)
        for index, path in enumerate(paths)
    ], group
