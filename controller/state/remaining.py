"""The work that is left, seen from one moment. Times are seconds from the run's start."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import filterfalse

from paceline.controller.distribution import Distribution
from paceline.controller.state.ordering import Ordering
from paceline.controller.workload import Option, Task
from paceline.dsl.copying import replace

# Sums of the same times in another order differ in their last bits; that must not decide a fit.
TOLERANCE = 1e-7
# Seconds that no run takes, and that still leave sums more exact than the tolerance.
_FAR_OFF = 1e7


@dataclass(frozen=True)
class Scenario:
    """One guess at how things go: all as usual, or all at their worst.

    Nothing starts before `opens`. `ends` holds the running tasks, `held` those that wait out a
    back-off, and `fallback` the seconds that each task takes at the level it falls back on.
    """

    opens: float
    ends: Mapping[int, float]
    fallback: Sequence[float]
    held: Mapping[int, float] = field(default_factory=dict)

    def ending(self, task: int, end: float) -> "Scenario":
        return replace(self, ends={**self.ends, task: end})


@dataclass(frozen=True)
class RemainingWork:
    """`pending` is in dependency order. `parents` lists only those that are pending or running.

    It includes the edges that only order, which `tasks` leaves out of its `parents` and `children`.

    `optional` holds the pending tasks that may be dropped, and `early` those that may start while their
    parents run. A running task that has `parents` ends no sooner than `handover` after them.
    Those `awaiting` a late input or the final result are held, though only until this moment.
    `pools` has the slots of each `Task.pool`, where clusters are named.
    `running` has the distribution of each running task's end, where its times are measured.

    `due` has the instant by which a task must end, if it has a deadline of its own. Those that lead to one
    that may be late are `rushed` for it. If it `may_idle`, a slot is kept free for one whose input is late.
    """

    tasks: Sequence[Task]
    slots: int
    deadline: float
    pending: Sequence[int]
    parents: Sequence[Sequence[int]]
    options: Sequence[Sequence[Option]]
    optional: frozenset[int]
    usual: Scenario
    worst: Scenario
    early: frozenset[int] = frozenset()
    handover: float = 0.0
    ordering: Ordering | None = None
    awaiting: frozenset[int] = frozenset()
    pools: Mapping[str, int] = field(default_factory=dict)
    running: Mapping[int, Distribution] = field(default_factory=dict)
    due: Mapping[int, float] = field(default_factory=dict)
    rushed: Mapping[int, int] = field(default_factory=dict)
    may_idle: bool = False

    @cached_property
    def leads(self) -> Mapping[int, float]:
        """How long before the run's deadline each due task must end.

        Schedules count that as time which follows the task, so one that `fits` meets every deadline.
        """
        return {task: self.deadline - moment for task, moment in self.due.items() if moment < self.deadline}

    def without_run_deadline(self) -> "RemainingWork":
        return replace(self, deadline=max([self.worst.opens, *self.due.values()]) + _FAR_OFF)

    def leading_to(self, tasks: Collection[int]) -> set[int]:
        """Those of them that are pending, and the pending tasks that they wait for."""
        found = set(tasks)
        for task in reversed(self.pending):
            if task in found:
                found.update(self.parents[task])
        return found.intersection(self.pending)

    def fits(self, end: float) -> bool:
        return end <= self.deadline + TOLERANCE

    def has_measured_times(self) -> bool:
        return bool(self.running) or any(self.options[task][0].distribution for task in self.pending)

    def unblocked(self, tasks: Iterable[int]) -> Iterator[int]:
        """Those that wait for no other. Most of a large graph does, and this passes over it quickly."""
        return filterfalse(self.parents.__getitem__, tasks)

    def can_start(self, task: int) -> bool:
        return not self.parents[task] and self._has_room_for(task)

    def can_start_early(self, task: int) -> bool:
        return task in self.early and task not in self.usual.ends and self._has_room_for(task)

    def _has_room_for(self, task: int) -> bool:
        running = self.usual.ends
        if task in self.usual.held or len(running) >= self.slots:
            return False
        if self.pools and self.pools[pool := self.tasks[task].pool] <= sum(
            self.tasks[each].pool == pool for each in running
        ):
            return False
        return not any(
            lock in self.tasks[other].locks for lock in self.tasks[task].locks for other in running
        )

    def starting(self, task: int, option: Option) -> "RemainingWork":
        end = None if self.parents[task] else option.distribution
        pending = list(self.pending)
        with suppress(ValueError):
            pending.remove(task)
        return replace(
            self,
            running={**self.running, task: end.scaled(1.0, self.worst.opens)} if end else self.running,
            pending=pending,
            optional=self.optional - {task},
            usual=self._started(self.usual, task, option.average),
            worst=self._started(self.worst, task, option.worst),
        )

    def _started(self, scenario: Scenario, task: int, seconds: float) -> Scenario:
        running = (parent for parent in self.parents[task] if parent in scenario.ends)
        released = (scenario.ends[parent] + self.handover for parent in running)
        return scenario.ending(task, max([scenario.opens + seconds, *released]))

    def recalling(self, producer: int) -> "RemainingWork":
        """The remaining work once what started early on this running task is put back behind it."""
        recalled = with_descendants(self.tasks, [producer]).intersection(self.usual.ends) - {producer}
        if not recalled:
            return self
        usual, worst = (
            replace(each, ends={task: end for task, end in each.ends.items() if task not in recalled})
            for each in (self.usual, self.worst)
        )
        return replace(self, pending=sorted([*self.pending, *recalled]), usual=usual, worst=worst)

    def ending(self, task: int, end: float) -> "RemainingWork":
        return replace(self, usual=self.usual.ending(task, end), worst=self.worst.ending(task, end))

    def without(self, dropped: Collection[int]) -> "RemainingWork":
        """The remaining work once these tasks, and all that needs them, are dropped."""
        roots = self.optional.intersection(dropped)
        return self.without_descendants(*roots) if roots else self

    def without_descendants(self, *roots: int) -> "RemainingWork":
        """Roots that are pending go too."""
        gone = with_descendants(self.tasks, roots)
        pending = [task for task in self.pending if task not in gone]
        parents = self.ordering.bypassing(self.parents, self.pending, gone) if self.ordering else self.parents
        return replace(self, pending=pending, parents=parents, optional=self.optional - gone)

    def keeping(self, stored: Collection[int]) -> "RemainingWork":
        """The remaining work once these pending tasks are reused."""
        parents = (
            self.ordering.bypassing(self.parents, self.pending, stored) if self.ordering else self.parents
        )
        return replace(
            self,
            pending=[task for task in self.pending if task not in stored],
            parents=[[parent for parent in each if parent not in stored] for each in parents],
        )

    def ahead_of(self, task: int) -> set[int]:
        """The pending tasks that it waits for, directly or through each other."""
        found: set[int] = set()
        frontier = [task]
        while frontier:
            for parent in self.parents[frontier.pop()]:
                if parent not in found and parent not in self.usual.ends:
                    found.add(parent)
                    frontier.append(parent)
        return found

    def required(self) -> "RemainingWork":
        return self.without(self.optional)


def with_descendants(tasks: Sequence[Task], roots: Collection[int]) -> set[int]:
    """The run's order is broken at an unselected task: its consumers read what it left earlier."""
    found = set(roots)
    frontier = list(roots)
    while frontier:
        for child in tasks[frontier.pop()].children:
            if child not in found and tasks[child].selected:
                found.add(child)
                frontier.append(child)
    return found
