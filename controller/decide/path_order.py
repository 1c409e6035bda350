"""The order of work where no plan decides it: the longest path first."""

from collections.abc import Iterable, Sequence

from paceline.controller.schedule.schedules import by_deadline, path_lengths
from paceline.controller.state.remaining import RemainingWork
from paceline.controller.workload import Task


class PathOrder:
    """A start changes no other task's path, so the order is worked out again only after other changes."""

    def __init__(self) -> None:
        self._order: list[int] = []
        self._pending: list[int] = []
        self._tasks: Sequence[Task] = ()
        self._seconds: Sequence[float] = ()

    def of(self, remaining: RemainingWork) -> list[int]:
        if not self._stands(remaining):
            self._order, self._pending = _by_path(remaining), list(remaining.pending)
            # With leads, the order is of no use at the next event.
            self._tasks = () if remaining.leads else list(remaining.tasks)
            self._seconds = list(remaining.usual.fallback)
        return list(self._order)

    def note_starts(self, tasks: Iterable[int]) -> None:
        for task in tasks:
            self._order.remove(task)
            self._pending.remove(task)

    def _stands(self, remaining: RemainingWork) -> bool:
        """Leads move with the deadlines, and a move to another cluster may add edges."""
        return (
            not (remaining.leads or remaining.pools)
            and remaining.pending == self._pending
            and remaining.tasks == self._tasks
            and remaining.usual.fallback == self._seconds
        )


def _by_path(remaining: RemainingWork) -> list[int]:
    # A task with no times still counts for something, so that depth decides among such tasks.
    known = zip(remaining.tasks, remaining.usual.fallback, strict=True)
    lengths = path_lengths(remaining, [seconds if task.timed else 1.0 for task, seconds in known])
    return by_deadline(remaining, sorted(remaining.pending, key=lambda task: -lengths[task]))
