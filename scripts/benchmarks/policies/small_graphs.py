"""Sets the policies against an exhaustive search, on graphs that are small enough for that."""

import argparse
from collections.abc import Sequence
from functools import cache
from random import Random

from comparison import Tally, deadline_between, random_graph, report, workload_of

from paceline.controller.simulation import assumed, simulate
from paceline.controller.workload import Workload


def exhaustive(workload: Workload) -> float:
    """The most value at average times, over every order and level whose worst case fits at each start."""
    tasks, deadline = workload.tasks, (workload.deadline or 0.0) + 1e-9
    Running = tuple[tuple[float, float, int], ...]

    @cache
    def orders(pending: frozenset[int]) -> list[tuple[int, ...]]:
        ready = [task for task in pending if pending.isdisjoint(tasks[task].parents)]
        return [(task, *rest) for task in ready for rest in orders(pending - {task})] or [()]

    def fits(order: Sequence[int], running: Running, now: float) -> bool:
        ends = {task: worst for _, worst, task in running}
        free = [*ends.values(), *[now] * (workload.slots - len(running))]
        for task in order:
            free.sort()
            start = max([free[0], *(ends.get(parent, now) for parent in tasks[task].parents)])
            free[0] = ends[task] = start + tasks[task].options[0].worst
        return max(free) <= deadline

    @cache
    def most(pending: frozenset[int], running: Running, now: float) -> float:
        if not pending:
            return 0.0
        values = [-float("inf")]
        if running:
            values.append(most(pending, running[1:], running[0][0]))
        unfinished = pending.union(task for _, _, task in running)
        for task in pending if len(running) < workload.slots else ():
            for option in tasks[task].options if unfinished.isdisjoint(tasks[task].parents) else ():
                more = tuple(sorted([*running, (now + option.average, now + option.worst, task)]))
                if any(fits(order, more, now) for order in orders(pending - {task})):
                    values.append(option.value + most(pending - {task}, more, now))
        return max(values)

    return most(frozenset(range(len(tasks))), (), 0.0)


def small(options: argparse.Namespace) -> None:
    random, tallies = Random(options.seed), {policy: Tally() for policy in options.policies}
    for _ in range(options.trials or 200):
        applications, slots = random_graph(random, random.randint(4, 6), 3), random.randint(1, 3)
        deadline = deadline_between(applications, slots, random.random())
        optimum = exhaustive(workload_of(applications, "best", slots, deadline))
        for policy, tally in tallies.items():
            workload = workload_of(applications, policy, slots, deadline)
            tally.add(workload, simulate(workload, assumed(workload, worst=False)), optimum)
    report("Random graphs of 4 to 6: value against exhaustive search", tallies)
