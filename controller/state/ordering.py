"""Edges that only order: a task starts once those that it waits for have ended, however they ended.

A task that is settled without running hands on what it still waited for, so the order outlasts it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from paceline.controller.workload import Task


class Ordering:
    """Keeps these edges in `parents`, beside those that carry data. False if the graph has none."""

    def __init__(self, tasks: Sequence[Task], parents: list[list[int]]) -> None:
        self._tasks = tasks
        self._parents = parents
        self._waits: defaultdict[int, set[int]] = defaultdict(set)
        self._followers: defaultdict[int, set[int]] = defaultdict(set)
        self._settled: set[int] = set()
        # For each task, as the bits of an integer, those that are sure to have ended before it has.
        self._earlier: list[int] = []
        for index, task in enumerate(tasks) if any(task.waits_for for task in tasks) else ():
            self._add(index, task.waits_for)
            bits = 0
            for other in (*task.waits_for, *(each for each in task.parents if tasks[each].selected)):
                bits |= self._earlier[other] | 1 << other
            self._earlier.append(bits)

    def __bool__(self) -> bool:
        return bool(self._earlier)

    def holds_back(self, task: int) -> bool:
        return bool(self._waits.get(task))

    def settle(self, task: int, running: Collection[int], refilling: Collection[int]) -> None:
        """Nothing is ordered after a refill, which publishes nothing, or after a transfer."""
        self._settled.add(task)
        ahead = (each for each in self._parents[task] if not self._tasks[each].is_transfer)
        unfinished = self._latest(each for each in ahead if each not in refilling)
        for follower in self._followers.pop(task, ()):
            self._remove(follower, task)
            self._add(follower, unfinished)
        waits = self._latest(self._waits.get(task, ()))
        for reader in self._readers(task) if waits else ():
            if reader not in running and (reader not in self._settled or self._may_be_refilled(reader)):
                self._add(reader, waits)
        for other in () if self._may_be_refilled(task) else self._waits.pop(task, ()):
            self._followers[other].discard(task)

    def bypassing(
        self, parents: Sequence[Sequence[int]], pending: Sequence[int], gone: Collection[int]
    ) -> list[Sequence[int]]:
        """`parents` as it would be if the pending tasks in `gone` were settled now."""
        bypassed = list(parents)
        handed_on: dict[int, list[int]] = {}
        for task in pending:
            if task in gone:
                reached = (each for parent in parents[task] for each in handed_on.get(parent, (parent,)))
                handed_on[task] = self._latest(reached)
            elif not handed_on.keys().isdisjoint(parents[task]):
                own = [parent for parent in parents[task] if parent not in handed_on]
                inherited = (each for parent in parents[task] for each in handed_on.get(parent, ()))
                bypassed[task] = list(dict.fromkeys((*own, *self._latest(inherited))))
        return bypassed

    def _latest(self, tasks: Iterable[int]) -> list[int]:
        """Without those that another of them waits for. Otherwise a chain would hand on ever more."""
        latest, implied = [], 0
        for task in sorted(set(tasks), reverse=True):
            if not implied >> task & 1:
                latest.append(task)
                implied |= self._earlier[task]
        return latest

    def _readers(self, task: int) -> Iterator[int]:
        """Its children, and theirs wherever those are settled."""
        seen, frontier = set(), [task]
        while frontier:
            for child in self._tasks[frontier.pop()].children:
                if child not in seen:
                    seen.add(child)
                    yield child
                    if child in self._settled:
                        frontier.append(child)

    def _may_be_refilled(self, task: int) -> bool:
        return bool(self._tasks[task].memory_outputs)

    def _add(self, task: int, others: Iterable[int]) -> None:
        for other in others:
            self._waits[task].add(other)
            self._followers[other].add(task)
            if other not in self._parents[task]:
                self._parents[task].append(other)

    def _remove(self, task: int, other: int) -> None:
        self._waits[task].discard(other)
        if other in self._parents[task]:
            self._parents[task].remove(other)
