"""What the user has changed, with undo."""

import dataclasses
from collections.abc import Hashable, Mapping

from saldl_tf.restoring.plan import Plan


@dataclasses.dataclass(frozen=True)
class Changes:
    """All of them, at one time.

    Attributes:
        plans: of the pictures that were corrected, by their ids.
        smooth: by the id of the file.
        closed: the ids of files that were taken off the list.
    """

    plans: Mapping[int, Plan] = dataclasses.field(default_factory=dict)
    smooth: Mapping[int, float] = dataclasses.field(default_factory=dict)
    closed: frozenset[int] = frozenset()


@dataclasses.dataclass(frozen=True)
class _Step:
    changes: Changes
    picture: int | None = None
    gesture: Hashable = None


class History:
    def __init__(self) -> None:
        self._done = [_Step(Changes())]
        self._undone: list[_Step] = []

    @property
    def now(self) -> Changes:
        return self._done[-1].changes

    @property
    def can(self) -> dict[str, bool]:
        return {"undo": len(self._done) > 1, "redo": bool(self._undone)}

    def add(self, changes: Changes, picture: int | None, gesture: Hashable = None) -> None:
        """The changes of one gesture, such as a drag of the slider, are undone as one."""
        if changes == self.now:
            return
        if gesture is not None and gesture == self._done[-1].gesture:
            self._done.pop()
        self._done.append(_Step(changes, picture, gesture))
        self._undone.clear()

    def undo(self) -> int | None:
        """Returns the picture on which the step was made, as `redo` does."""
        return _move(self._done, self._undone) if self.can["undo"] else None

    def redo(self) -> int | None:
        return _move(self._undone, self._done) if self.can["redo"] else None


def _move(source: list[_Step], target: list[_Step]) -> int | None:
    target.append(source.pop())
    return target[-1].picture
