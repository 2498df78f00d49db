"""A source of patches as the tf.data dataset that a strategy deals out to its replicas."""

import contextlib
import itertools
import threading
from collections.abc import Iterator

import tensorflow as tf

from pipelines.reader import Records
from pipelines.schema import Patches
from saldl_tf.training.engine import Order, Source


@contextlib.contextmanager
def replica_batches(source: Source, order: Order, replicas: int) -> Iterator[tf.data.Dataset]:
    """Each of this worker's batches as `replicas` elements. Within it, a failed read gives its own error."""
    if isinstance(source, Records):
        with source.naming_damage():
            yield source.training(*order, replicas)
        return
    batches = source.batches(*order)
    first = next(batches)
    rest: Iterator[Patches] = itertools.chain([first], batches)
    failures: list[Exception] = []  # tf.data would turn each into text.
    reading = threading.Lock()

    def drawn() -> Iterator[Patches]:
        while True:
            try:
                with reading:
                    batch = next(rest)
            except StopIteration:
                return
            except Exception as error:
                failures.append(error)
                return
            yield batch

    signature = {name: tf.TensorSpec(plane.shape, plane.dtype) for name, plane in first.items()}
    dataset = tf.data.Dataset.from_generator(drawn, output_signature=signature)
    try:
        yield dataset.rebatch(order.batch_size // replicas, drop_remainder=True)
    except tf.errors.OutOfRangeError as error:
        raise failures[0] if failures else error from None
    finally:
        with reading:  # Dropping the generator ends the threads and processes that draw for it.
            rest = batches = iter(())
