"""What a Dask worker runs for a batch. It has another working directory, but the same file system."""

import dataclasses
import functools
import pickle
import threading
from pathlib import Path

import distributed

from saldl_tf.batch.targets import Target
from saldl_tf.batch.task import Performer, Task
from saldl_tf.batch.work import Outcome, Work
from saldl_tf.errors import InputError
from saldl_tf.files.reading import open_pictures, take_over_decoders
from saldl_tf.runtime import cores

_starting = threading.Lock()


@dataclasses.dataclass(frozen=True, eq=False)
class Batch:
    """What the tasks of a batch share. A worker gets it once, pickled, so that only its own version opens it.

    Attributes:
        name: tells it from every other batch.
        folder: the caller's working directory.
        jobs: the most cores that a worker may use; by default one for each of its threads.
    """

    name: str
    work: Work
    folder: Path
    overwrite: bool
    jobs: int | None


_performers: dict[str, Performer] = {}


def perform(pickled: bytes, number: int, name: str, source: Path, target: Target) -> Outcome:
    """Paths are as the caller spelled them, here and in the outcome."""
    batch, worker = _opened(pickled), distributed.get_worker()
    with _starting:
        if batch.name not in _performers:
            take_over_decoders()
            cores.limit(min(worker.state.nthreads, batch.jobs or cores.CORES))
            _performers[batch.name] = Performer(batch.work)
        performer = _performers[batch.name]
    try:
        pictures = open_pictures(batch.folder / source)
    except (InputError, OSError) as unreadable:
        outcome = Outcome(name, "failed", None, error=unreadable)
    else:
        here = dataclasses.replace(target, place=str(batch.folder / str(target.place)))
        task = Task(number, name, pictures, here, batch.overwrite, batch.name)
        tell = functools.partial(worker.log_event, batch.name, number)
        outcome = performer.perform(task, tell if pictures.count > 1 else lambda: None)

    def as_given(text: str) -> str:
        for path in (source, Path(str(target.place))):
            text = text.replace(str(batch.folder / path), str(path))
        return text

    error = outcome.error
    if isinstance(error, OSError) and error.filename:
        error = OSError(error.errno, error.strerror, as_given(str(error.filename)))
    elif error and not isinstance(error, MemoryError):  # A library's own error may not survive pickling.
        error = InputError(as_given(str(error)))
    return dataclasses.replace(
        outcome, target=outcome.target and Path(as_given(str(outcome.target))), error=error
    )


@functools.lru_cache(4)
def _opened(pickled: bytes) -> Batch:
    return pickle.loads(pickled)


def finish(name: str) -> None:
    """Stops what is left of a batch on this worker, and forgets it."""
    if performer := _performers.pop(name, None):
        performer.cancel()
