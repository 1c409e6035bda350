"""Which tasks may start on the ports that their running parents have offered."""

from collections.abc import Collection, Mapping, Sequence

from paceline.controller.state.attempt import RunningAttempt
from paceline.controller.state.ordering import Ordering
from paceline.controller.workload import Task


class EarlyStarts:
    """It is given the run's own collections, and sees them change."""

    def __init__(
        self,
        tasks: Sequence[Task],
        parents: Sequence[Sequence[int]],
        running: Mapping[int, RunningAttempt],
        attempts: Sequence[int],
    ) -> None:
        self._tasks = tasks
        self._parents = parents
        self._running = running
        self._attempts = attempts
        self._ready: dict[int, set[int]] = {}
        # A task starts early on one attempt of a parent only once, so that a failure cannot repeat unchecked.
        self._served: set[tuple[int, int, int]] = set()

    def offer(self, task: int, port: int) -> None:
        self._ready.setdefault(task, set()).add(port)

    def withdraw(self, task: int) -> None:
        self._ready.pop(task, None)

    def note_start(self, task: int) -> None:
        self._served.update((task, parent, self._attempts[parent]) for parent in self._parents[task])

    def possible(self, pending: Collection[int], ordering: Ordering) -> frozenset[int]:
        def is_served(task: int, parent: int) -> bool:
            ports = self._tasks[task].early_ports.get(parent)
            ready = self._ready.get(parent, ())
            return (
                ports is not None
                and ports.issubset(ready)
                and not self._running[parent].killed_for
                and (task, parent, self._attempts[parent]) not in self._served
            )

        children = {child for parent in self._ready for child in self._tasks[parent].children}
        return frozenset(
            task
            for task in children
            if task in pending
            and not ordering.holds_back(task)
            and all(is_served(task, parent) for parent in self._parents[task])
        )
