"""Reads records with tf.data, in an order that depends only on the seed and the step."""

import contextlib
import itertools
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import tensorflow as tf

from pipelines.schema import Manifest, Patches, RecordError, Shard

_SHUFFLED_RECORDS = 4096  # The writer's input is shuffled already; this varies the batches.
_BATCHES_PER_READ = 16  # Each read costs a fixed time, which a small batch would notice.


class Records:
    """A folder of records.

    Args:
        folder: as `tools/make_tfrecords.py` wrote it.

    Example:
        >>> records = Records(Path("records"))
        >>> for patches in records.dataset("validation").take(1):
        ...     print(patches["laplacian"].shape)
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = Manifest.load(folder)

    def dataset(self, split: str, batch_size: int = 64) -> tf.data.Dataset:
        """One pass over a split in stored order, as batches of all its planes."""
        files = [str(self.folder / shard.file) for shard in self.manifest.splits[split]]
        return self._parse(tf.data.TFRecordDataset(files).batch(batch_size), self.manifest.planes)

    def validation(self, limit: int) -> Patches:
        """The first `limit` validation patches."""
        with self._naming_damage(self.manifest.splits["validation"]):
            return next(self.dataset("validation", limit).as_numpy_iterator())

    def batches(
        self,
        planes: Collection[str],
        batch_size: int,
        seed: int,
        start: int = 0,
        worker: int = 0,
        workers: int = 1,
    ) -> Iterator[Patches]:
        """Endless training batches from number `start` on.

        A worker reads every `workers`-th shard, one record from each in turn. So where `workers`
        divides the number of shards, the workers' batches together are the batch of one reader.

        Args:
            batch_size: of this worker.
        """
        every_shard = self.manifest.splits["train"]
        if len(every_shard) < workers:
            raise RecordError(f"{self.folder}: {len(every_shard)} shards are too few for {workers} workers")
        mine = range(worker, len(every_shard), workers)
        per_shard = min(shard.records for shard in every_shard)
        per_pass = per_shard * len(every_shard) // (batch_size * workers)
        per_pass = min(per_pass, per_shard * len(mine) // batch_size)
        if not per_pass:
            raise RecordError(f"{self.folder}: holds fewer patches than one batch of {batch_size * workers}")

        def shuffled(index: int, number: int) -> tf.data.Dataset:
            records = tf.data.TFRecordDataset(str(self.folder / every_shard[index].file))
            buffer = max(2, _SHUFFLED_RECORDS // len(every_shard))
            return records.shuffle(buffer, hash((seed, number, index)) % 2**31, False)

        first_pass, skipped = divmod(start, per_pass)
        for number in itertools.count(first_pass):
            turns = tf.data.Dataset.range(len(mine)).repeat()
            records = tf.data.Dataset.choose_from_datasets([shuffled(i, number) for i in mine], turns)
            records = records.take(per_pass * batch_size).skip(skipped * batch_size)
            reads = self._parse(records.batch(batch_size * _BATCHES_PER_READ), planes).prefetch(2)
            with self._naming_damage([every_shard[index] for index in mine]):
                for read in reads.as_numpy_iterator():
                    for row in range(0, len(read[min(read)]), batch_size):
                        yield {name: plane[row : row + batch_size] for name, plane in read.items()}
            skipped = 0

    def _parse(self, batches: tf.data.Dataset, names: Collection[str]) -> tf.data.Dataset:
        size, planes = self.manifest.patch_size, self.manifest.planes
        features = {name: tf.io.FixedLenFeature([], tf.string) for name in names}

        def parse(serialized: tf.Tensor) -> dict[str, tf.Tensor]:
            return {
                name: tf.reshape(
                    tf.io.decode_raw(raw, planes[name].dtype), [-1, size, size, planes[name].channels]
                )
                for name, raw in tf.io.parse_example(serialized, features).items()
            }

        return batches.map(tf.autograph.experimental.do_not_convert(parse))

    @contextlib.contextmanager
    def _naming_damage(self, shards: Sequence[Shard]) -> Iterator[None]:
        """TensorFlow reports a failed checksum without the file, so look for it."""
        try:
            yield
        except tf.errors.DataLossError:
            for shard in shards:
                path = self.folder / shard.file
                try:
                    tf.data.TFRecordDataset(str(path)).reduce(0, lambda count, _: count + 1)
                except tf.errors.DataLossError as error:
                    raise RecordError(f"{path}: holds a damaged record") from error
            raise
