"""A schedule as a graph: each task follows its parents, and whichever tasks held its slot and locks before.

Sharing is then settled, so starts, slack and the critical path are all longest paths.
"""

from bisect import bisect_right, insort
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from paceline.controller.schedule.schedules import NOBODY, pool_slots
from paceline.controller.state.remaining import RemainingWork, Scenario


@dataclass(frozen=True)
class ScheduleGraph:
    order: Sequence[int]
    before: Mapping[int, Sequence[int]]
    leads: Mapping[int, float]

    def starts(self, scenario: Scenario, seconds: Sequence[float]) -> list[float]:
        starts, ends = [0.0] * len(seconds), [0.0] * len(seconds)
        for task, end in scenario.ends.items():
            ends[task] = end
        before, held, opens = self.before, scenario.held, scenario.opens
        for task in self.order:
            start = max(opens, held[task]) if task in held else opens
            for other in before[task]:
                if ends[other] > start:
                    start = ends[other]
            starts[task], ends[task] = start, start + seconds[task]
        return starts

    def tails(self, seconds: Sequence[float]) -> list[float]:
        """For each task, pending or running, the time that what follows it needs, leads included."""
        tails, before = [0.0] * len(seconds), self.before
        for task, lead in self.leads.items():
            tails[task] = lead
        for task in reversed(self.order):
            tail = tails[task] + seconds[task]
            for other in before[task]:
                if tail > tails[other]:
                    tails[other] = tail
        return tails


def lay_out(
    remaining: RemainingWork, scenario: Scenario, order: Sequence[int], seconds: Sequence[float]
) -> tuple[ScheduleGraph, list[float]]:
    """An order's network and starts. A task takes the slot that fell free last before it is ready."""
    tasks, parents, held, opens = remaining.tasks, remaining.parents, scenario.held, scenario.opens
    starts, ends = [0.0] * len(tasks), [0.0] * len(tasks)
    free = [(opens, NOBODY)] * min(remaining.slots - len(scenario.ends), len(order))
    holders: dict[str, int] = {}
    for task, end in scenario.ends.items():
        ends[task] = end
        insort(free, (max(end, opens), task))
        holders.update(dict.fromkeys(tasks[task].locks, task))
    pools = pool_slots(remaining, scenario) if remaining.pools else None
    before = {}
    for task in order:
        others = list(parents[task])
        if locks := tasks[task].locks:
            others += [holders[lock] for lock in locks if lock in holders]
            holders.update(dict.fromkeys(locks, task))
        start = max(opens, held[task]) if task in held else opens
        for other in others:
            if ends[other] > start:
                start = ends[other]
        if pools:
            pool = pools[tasks[task].pool]
            freed, previous = pool.pop((bisect_right(pool, (start, len(tasks))) or 1) - 1)
            others += [previous] * (previous != NOBODY)
            start = max(start, freed)
        freed, previous = free.pop((bisect_right(free, (start, len(tasks))) or 1) - 1)
        if previous != NOBODY:
            others.append(previous)
        before[task] = others
        starts[task] = start = freed if freed > start else start
        ends[task] = end = start + seconds[task]
        insort(free, (end, task))
        if pools:
            insort(pool, (end, task))
    return ScheduleGraph(order, before, remaining.leads), starts
