"""Draws patches from folders of pictures, for records and for training straight from them."""

import dataclasses
import hashlib
import itertools
from collections.abc import Collection, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from pipelines.schema import Patches
from saldl_tf.errors import InputError
from saldl_tf.files.originals import find_originals, read_original
from saldl_tf.runtime.cores import CORES
from saldl_tf.synthesis.examples import Examples
from saldl_tf.synthesis.mixed_pages import RealPictures

_VIEWS_PER_GROUP = 128
_PIXELS_PER_VIEW = 2**16
_VALIDATION_SHARE = 0.1


@dataclasses.dataclass(frozen=True)
class Sampler:
    """Cuts random patches from examples. A group depends only on its seed, so any can be drawn again."""

    pictures: Sequence[np.ndarray]
    examples: Examples
    patch_size: int
    threads: int | None = CORES

    @property
    def group_size(self) -> int:
        return self._views * self._patches_per_view

    def group(self, *seed: int) -> Patches:
        """`group_size` patches from many pictures, shuffled."""
        rng = np.random.default_rng(seed)
        chosen = np.resize(rng.permutation(len(self.pictures)), self._views)
        with ThreadPoolExecutor(self.threads) as pool:
            views = list(pool.map(self._view, chosen, rng.spawn(self._views)))
        order = rng.permutation(self.group_size)
        return {name: np.concatenate([view[name] for view in views])[order] for name in views[0]}

    def draw(self, count: int, seed: int) -> Iterator[Patches]:
        """Groups that hold `count` patches in all."""
        for number, first in enumerate(range(0, count, self.group_size)):
            yield {name: plane[: count - first] for name, plane in self.group(seed, number).items()}

    @property
    def _views(self) -> int:
        return min(_VIEWS_PER_GROUP, 8 * len(self.pictures))

    @property
    def _patches_per_view(self) -> int:
        return max(1, _PIXELS_PER_VIEW // self.patch_size**2)

    def _view(self, index: int, rng: np.random.Generator) -> Patches:
        planes, size = self.examples.make(self.pictures[index], rng), self.patch_size
        height, width = planes["halftone"].shape[:2]
        if size > min(height, width):
            raise InputError(
                f"this model's examples are {width}x{height}, smaller than a {size}x{size} patch"
            )
        tops, lefts = (
            rng.integers(length - size + 1, size=self._patches_per_view) for length in (height, width)
        )
        windows = np.lib.stride_tricks.sliding_window_view
        patches = {}
        for name, plane in planes.items():
            if plane.shape[:2] == (1, 1):
                patches[name] = plane[None].repeat(len(tops), 0)
                continue
            cut = windows(np.atleast_3d(plane), (size, size), (0, 1))[tops, lefts].transpose(0, 2, 3, 1)
            patches[name] = cut.astype(np.float16 if cut.dtype.kind == "f" else cut.dtype, order="C")
        return patches


class ImageSource:
    """Training and validation patches from separate pictures, which are all held in memory.

    Args:
        validation: folders of validation pictures. Without any, a tenth of `images` is set aside.
        seed: decides that split.
        screened: with `unscreened`, real pictures that the detector trains on as they are.
    """

    def __init__(
        self,
        images: Sequence[Path],
        validation: Sequence[Path],
        examples: Examples,
        patch_size: int,
        seed: int,
        screened: Sequence[Path] = (),
        unscreened: Sequence[Path] = (),
    ) -> None:
        held_out = _read(validation, examples, patch_size)
        pictures = _read(images, examples, patch_size)
        if not validation:
            count = max(1, round(_VALIDATION_SHARE * len(pictures)))
            held_out = {
                key: pictures[key]
                for key in np.random.default_rng(seed).permutation(sorted(pictures))[:count]
            }
        pictures = {key: picture for key, picture in pictures.items() if key not in held_out}
        if not pictures:
            raise InputError(
                f"{images[0]}: no picture is left to train on; validation needs others of its own"
            )
        self.held_out = Sampler(list(held_out.values()), examples, patch_size)
        real = [_read(folders, examples, patch_size) for folders in (screened, unscreened)]
        if any(real):
            examples = examples.with_real(RealPictures(*(list(part.values()) for part in real)))
        self.train = Sampler(list(pictures.values()), examples, patch_size)
        keys = [*pictures, "|", *held_out, *(key for part in real if any(real) for key in ("|", *part))]
        self.identity: dict[str, Any] = {
            "train_images": len(pictures),
            "validation_images": len(held_out),
            "digest": hashlib.sha256(" ".join(keys).encode()).hexdigest()[:16],
        }

    def validation(self, limit: int) -> Patches:
        return next(self.held_out.draw(limit, seed=0))

    def batches(
        self,
        planes: Collection[str],
        batch_size: int,
        seed: int,
        start: int = 0,
        worker: int = 0,
        workers: int = 1,
    ) -> Generator[Patches]:
        """This worker's part of each batch, from number `start` on. The next group is drawn meanwhile."""
        per_group = self.train.group_size // (batch_size * workers)
        if not per_group:
            raise InputError(
                f"expected a batch of at most {self.train.group_size}, got {batch_size * workers}"
            )
        first, skipped = divmod(start, per_group)
        with ThreadPoolExecutor(1) as pool:
            coming = pool.submit(self.train.group, seed, first)
            for number in itertools.count(first + 1):
                group, coming = coming.result(), pool.submit(self.train.group, seed, number)
                for step in range(skipped, per_group):
                    row = (step * workers + worker) * batch_size
                    yield {name: group[name][row : row + batch_size] for name in planes}
                skipped = 0


def _read(folders: Sequence[Path], examples: Examples, patch_size: int) -> dict[str, np.ndarray]:
    """Pictures by a digest of their pixels, so that a copy cannot be in both splits."""

    def read(path: Path) -> tuple[str, np.ndarray]:
        picture = read_original(path, colour=examples.colour)
        height, width = picture.shape[:2]
        if examples.keeps_size and min(height, width) < patch_size:
            raise InputError(f"{path}: is {width}x{height}, smaller than a {patch_size}x{patch_size} patch")
        return hashlib.sha256(picture.tobytes()).hexdigest(), picture

    with ThreadPoolExecutor(CORES) as pool:
        return dict(pool.map(read, find_originals(folders)))
