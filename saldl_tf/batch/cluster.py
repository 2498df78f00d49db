"""Has the tasks of a batch done by a Dask cluster whose workers share the file system."""

import collections
import contextlib
import dataclasses
import logging
import pickle
import pkgutil
import queue
import secrets
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

import distributed

import saldl_tf
from saldl_tf.batch import remote
from saldl_tf.batch.task import Task
from saldl_tf.batch.work import Outcome, Work
from saldl_tf.errors import InputError
from saldl_tf.files.atomic import remove_drafts

_CONNECT_SECONDS, _QUIET_SECONDS = 10, 5
_TASKS_PER_THREAD = 4  # The scheduler knows only so many files at a time, however long the batch.
_GONE = "the scheduler has gone or dropped the work; the same command resumes the batch"
_VERSION = "saldl_tf:__version__"


@dataclasses.dataclass(frozen=True)
class Cluster:
    """An executor.

    Attributes:
        client: see `connect`.
        jobs: the most cores that each worker may use.
    """

    client: distributed.Client
    jobs: int | None = None

    def __call__(
        self, work: Work, tasks: Sequence[Task], page_done: Callable[[int], None]
    ) -> Generator[Outcome]:
        if not tasks:
            return
        name = secrets.token_hex(6)
        batch = remote.Batch(name, work, Path.cwd(), tasks[0].overwrite, self.jobs)
        self.client.subscribe_topic(name, lambda event: page_done(event[1]))
        dispatcher, ended = _Dispatcher(self.client, batch, tasks), False
        try:
            for task in tasks:
                outcome, ended = dispatcher.outcome(task), task is tasks[-1]
                yield outcome
        finally:
            if self.client.status == "running":
                dispatcher.cancel()
                self.client.unsubscribe_topic(name)
                self.client.run(remote.finish, name, on_error="ignore")
            if ended:  # A worker that dies cannot clear up.
                for folder in {task.target.paths()[0].parent for task in tasks}:
                    remove_drafts(folder, name)


@contextlib.contextmanager
def connect(address: str) -> Iterator[distributed.Client]:
    """To the scheduler at an address. Refuses a cluster that has a worker of another version."""
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from error
    with client:
        for worker, version in client.run(pkgutil.resolve_name, _VERSION, on_error="return").items():
            if version != saldl_tf.__version__:
                raise InputError(_refusal(worker, version))
        yield client


def _refusal(worker: str, version: object) -> str:
    has = f"saldl-tf {version}" if isinstance(version, str) else "no saldl-tf"
    return f"the worker {worker} has {has}; every worker needs {saldl_tf.__version__}"


def _checked() -> Callable[..., Any]:
    """What is submitted. A nested function travels as code, so it runs on any worker that joins later."""
    expected, where, function = saldl_tf.__version__, _VERSION, f"{remote.__name__}:perform"

    def perform(batch: bytes, arguments: bytes) -> Any:
        try:
            version = pkgutil.resolve_name(where)
        except ImportError:
            version = None
        if version != expected:
            return distributed.get_worker().address, version
        return pkgutil.resolve_name(function)(batch, *pickle.loads(arguments))

    return perform


class _Dispatcher:
    """Keeps the workers supplied.

    Dask runs the tasks of a dead worker again, and gives up on one that was present at several deaths. That
    may be the neighbour of the file at fault. So each is then tried with the cluster to itself.
    """

    def __init__(self, client: distributed.Client, batch: remote.Batch, tasks: Sequence[Task]) -> None:
        self._client, self._name, self._perform = client, batch.name, _checked()
        # As a task, and not as scattered data, it is made again if the workers that hold it die.
        self._batch = client.submit(bytes, pickle.dumps(batch), key=f"saldl-batch-{batch.name}")
        self._waiting, self._suspects = collections.deque(tasks), collections.deque[Task]()
        self._running: dict[distributed.Future, tuple[Task, bool]] = {}
        self._ended: queue.SimpleQueue[distributed.Future] = queue.SimpleQueue()
        self._outcomes: dict[int, Outcome] = {}
        self._threads, self._since_counted = -1, 0
        self._count_threads()

    def outcome(self, task: Task) -> Outcome:
        while task.number not in self._outcomes:
            self._supply()
            try:
                self._take(self._ended.get(timeout=_QUIET_SECONDS))
            except queue.Empty:
                self._count_threads()
        return self._outcomes.pop(task.number)

    def cancel(self) -> None:
        self._client.cancel([*self._running, self._batch])

    def _supply(self) -> None:
        if self._suspects or any(alone for _, alone in list(self._running.values())[:1]):
            if not self._running:
                self._submit(self._suspects.popleft(), alone=True)
            return
        while self._waiting and len(self._running) < _TASKS_PER_THREAD * max(1, self._threads):
            self._submit(self._waiting.popleft(), alone=False)

    def _submit(self, task: Task, *, alone: bool) -> None:
        arguments = pickle.dumps((task.number, task.name, task.pictures.path, task.target))
        key = f"saldl-{self._name}", task.number, int(alone)
        future = self._client.submit(self._perform, self._batch, arguments, key=key)
        self._running[future] = task, alone
        future.add_done_callback(self._ended.put)

    def _take(self, future: distributed.Future) -> None:
        task, alone = self._running.pop(future)
        try:
            outcome = future.result()
        except distributed.KilledWorker:
            if not alone:
                self._suspects.append(task)
                return
            error = InputError("every worker that took it died; it may need more memory than they have")
            outcome = Outcome(task.name, "failed", None, error=error)
        except CancelledError as error:
            raise InputError(_GONE) from error
        except Exception as error:  # A file's own errors are in its outcome.
            raise InputError(f"the cluster failed: {error}; the same command resumes the batch") from error
        if not isinstance(outcome, Outcome):
            raise InputError(_refusal(*outcome))
        self._outcomes[task.number] = outcome
        self._since_counted += 1
        if self._since_counted > 4 * _TASKS_PER_THREAD * self._threads:
            self._count_threads()

    def _count_threads(self) -> None:
        """Workers come and go."""
        try:
            threads = sum(self._client.nthreads().values())
        except Exception as error:  # What a lost connection raises depends on when it was lost.
            raise InputError(_GONE) from error
        if not threads and self._threads:
            logging.getLogger(__name__).warning("the cluster has no workers; waiting for one")
        self._threads, self._since_counted = threads, 0
