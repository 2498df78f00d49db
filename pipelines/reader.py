"""Reads records with tf.data, in an order that depends only on the seed and the step."""

import contextlib
import itertools
from collections.abc import Collection, Generator, Iterator
from pathlib import Path

import tensorflow as tf

from pipelines.schema import Manifest, Patches, RecordError

_SHUFFLED_RECORDS = 4096  # The writer's input is shuffled already; this varies the batches.
_RECORDS_PER_READ = 64  # Of each shard. A read costs a fixed time, which a small batch would notice.
_PASSES = 2**31

_as_written = tf.autograph.experimental.do_not_convert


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
        with self.naming_damage():
            return next(self.dataset("validation", limit).as_numpy_iterator())

    def training(
        self,
        planes: Collection[str],
        batch_size: int,
        seed: int,
        start: int = 0,
        worker: int = 0,
        workers: int = 1,
        replicas: int = 1,
    ) -> tf.data.Dataset:
        """Endless training batches from number `start` on.

        A worker reads every `workers`-th shard, one record from each in turn. So where `workers`
        divides the number of shards, the workers' batches together are the batch of one reader.

        Args:
            batch_size: of this worker.
            replicas: of this worker. Each batch comes as that many elements, one for each.
        """
        every_shard = self.manifest.splits["train"]
        if len(every_shard) < workers:
            raise RecordError(f"{self.folder}: {len(every_shard)} shards are too few for {workers} workers")
        mine = range(worker, len(every_shard), workers)
        per_shard = min(shard.records for shard in every_shard)
        per_pass = per_shard * len(every_shard) // (batch_size * workers)
        per_pass = min(per_pass, per_shard * (len(every_shard) // workers) // batch_size)
        if not per_pass:
            raise RecordError(f"{self.folder}: holds fewer patches than one batch of {batch_size * workers}")

        def read(index: int, number: tf.Tensor) -> tf.data.Dataset:
            records = tf.data.TFRecordDataset(str(self.folder / every_shard[index].file)).take(per_shard)
            buffer = max(2, _SHUFFLED_RECORDS // len(every_shard))
            shuffled = _shuffle(records, buffer, hash((seed, index)), number + 1)
            return self._parse(shuffled.batch(_RECORDS_PER_READ), planes).prefetch(1)

        def one_pass(number: tf.Tensor) -> tf.data.Dataset:
            reads = tf.data.Dataset.zip(*(read(index, number) for index in mine)).map(_as_written(_in_turn))
            return reads.rebatch(batch_size // replicas, drop_remainder=True).take(per_pass * replicas)

        first_pass, skipped = divmod(start, per_pass)
        passes = tf.data.Dataset.range(first_pass, _PASSES).flat_map(_as_written(one_pass))
        options = tf.data.Options()
        options.autotune.enabled = False  # It would time every record at every stage.
        # Workers that know it to be endless need not ask each other at every step whether it has ended.
        endless = tf.data.experimental.assert_cardinality(tf.data.INFINITE_CARDINALITY)
        return passes.skip(skipped * replicas).apply(endless).with_options(options)

    def batches(self, planes: Collection[str], *order: int, **named: int) -> Generator[Patches]:
        """What `training` gives for the same arguments, as NumPy arrays."""
        with self.naming_damage():
            yield from self.training(planes, *order, **named).as_numpy_iterator()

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

        return batches.map(_as_written(parse))

    @contextlib.contextmanager
    def naming_damage(self) -> Iterator[None]:
        """TensorFlow reports a failed checksum without the file, so look for it."""
        try:
            yield
        except tf.errors.DataLossError:
            for shard in itertools.chain(*self.manifest.splits.values()):
                path = self.folder / shard.file
                try:
                    tf.data.TFRecordDataset(str(path)).reduce(0, lambda count, _: count + 1)
                except tf.errors.DataLossError as error:
                    raise RecordError(f"{path}: holds a damaged record") from error
            raise


def _in_turn(*reads: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    """The first patch of each read, then the second of each, and so on."""
    return {
        name: tf.reshape(tf.stack([read[name] for read in reads], 1), [-1, *plane.shape[1:]])
        for name, plane in reads[0].items()
    }


def _shuffle(records: tf.data.Dataset, buffer: int, seed: int, second_seed: tf.Tensor) -> tf.data.Dataset:
    """`Dataset.shuffle` mixes in the global seed, and fails on a tensor's seed when that one is 0."""
    variant = tf.raw_ops.ShuffleDataset(
        input_dataset=tf.data.experimental.to_variant(records),
        buffer_size=buffer,
        seed=seed,
        seed2=second_seed,
        output_types=[tf.string],
        output_shapes=[[]],
        reshuffle_each_iteration=False,
    )
    return tf.data.experimental.from_variant(variant, records.element_spec)
