"""A source of patches as the tf.data dataset that a strategy deals out to its replicas."""

import contextlib
import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import tensorflow as tf

from pipelines.reader import Records
from pipelines.schema import Patches
from saldl_tf.training.engine import Order, Source

_QUEUED_BATCHES = 4


@contextlib.contextmanager
def replica_batches(source: Source, order: Order, replicas: int) -> Iterator[tf.data.Dataset]:
    """Each of this worker's batches as `replicas` elements. Within it, a failed read gives its own error."""
    if isinstance(source, Records):
        with source.naming_damage():
            yield source.training(*order, replicas)
    else:
        with contextlib.closing(source.batches(*order)) as batches, _queued(batches) as dataset:
            yield dataset.rebatch(order.batch_size // replicas, drop_remainder=True)


@contextlib.contextmanager
def _queued(batches: Iterator[Patches]) -> Iterator[tf.data.Dataset]:
    """A thread of ours fills a queue that the dataset reads.

    With `Dataset.from_generator`, TensorFlow's threads would go on calling Python after the stage, and an
    error would come back as text.
    """
    first = next(batches)
    with tf.device("CPU:0"):
        dtypes, shapes = zip(*((plane.dtype, plane.shape) for plane in first.values()), strict=True)
        queue = tf.queue.FIFOQueue(_QUEUED_BATCHES, list(map(tf.as_dtype, dtypes)), shapes, names=list(first))

    def fill() -> None:
        try:
            with contextlib.suppress(tf.errors.CancelledError), tf.device("CPU:0"):
                for batch in itertools.chain([first], batches):
                    queue.enqueue(batch)
        finally:
            with contextlib.suppress(tf.errors.CancelledError):  # It is closed already.
                queue.close()

    with ThreadPoolExecutor(1) as pool:
        filling = pool.submit(fill)
        try:
            take = tf.autograph.experimental.do_not_convert(lambda _: queue.dequeue())
            yield tf.data.Dataset.from_tensors(0).repeat().map(take)
        finally:
            queue.close(cancel_pending_enqueues=True)
            filling.result()  # Its failure is the cause of the reader's.
