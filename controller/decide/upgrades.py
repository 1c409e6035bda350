"""Chooses which stored results to keep, and which to make again at a higher level.

A rerun makes every result downstream stale. Those run again too, at no less than their stored levels.
A memory port is gone with its run, so its producer runs again with any consumer. No effect is ever repeated.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from paceline.controller.decide.untimed import with_time_kept
from paceline.controller.policies.search import search
from paceline.controller.schedule.certificate import Certificate
from paceline.controller.state.remaining import TOLERANCE, RemainingWork, with_descendants
from paceline.controller.workload import Option, Task, Workload

# Counted in tasks planned.
WORK = 3000
FEWEST_TRIALS = 12

Upgrades = dict[int, Sequence[Option]]


def reusable(tasks: Sequence[Task]) -> dict[int, int]:
    """The stored level of each selected task that nothing upstream forces to run."""
    levels: dict[int, int] = {}
    for index, task in enumerate(tasks):
        stands = all(parent in levels or not tasks[parent].selected for parent in task.parents)
        if task.selected and task.stored is not None and (stands or task.stands_alone):
            levels[index] = task.stored
    return levels


def choose_upgrades(workload: Workload, remaining: RemainingWork, stored: Mapping[int, int]) -> Upgrades:
    """The stored tasks to run again, with the levels open to each. All are pending in `remaining`."""
    tasks = workload.tasks
    fresh = (task for task in remaining.pending if task not in stored)
    refills = any(parent in stored for task in fresh for parent in tasks[task].memory_parents)
    if refills or not workload.upgrade:  # The trials below leave no time for a refill.
        return {}
    roots = [task for task in stored if _higher(tasks[task], stored[task])]
    if not workload.paced:
        roots = [task for task in roots if _opened(tasks, stored, [task]) is not None]
        return _opened(tasks, stored, roots) or {}
    unknown = {task for task in stored if not tasks[task].timed}
    roots = [task for task in roots if unknown.isdisjoint(rerun_with(tasks, [task]))]
    if roots and not all(tasks[task].timed for task in remaining.pending if task not in stored):
        remaining = replace(remaining, options=with_time_kept(remaining.keeping(stored)).options)
    return _most_valuable(remaining, stored, roots) if roots else {}


def rerun_with(tasks: Sequence[Task], roots: Collection[int]) -> set[int]:
    """All that has to run if these do."""
    rerun: set[int] = set()
    while roots:
        rerun |= with_descendants(tasks, roots)
        roots = {parent for task in rerun for parent in tasks[task].memory_parents} - rerun
    return rerun


def _higher(task: Task, level: int) -> list[Option]:
    return [option for option in task.options if option.level > level and option.value > task.value_at(level)]


def _opened(tasks: Sequence[Task], stored: Mapping[int, int], roots: Sequence[int]) -> Upgrades | None:
    """None if some descendant would have to end lower than it is, or have its effects a second time."""
    reached = rerun_with(tasks, roots)
    rerun = reached.intersection(stored)
    done = (tasks[task] for task in reached if task in stored or tasks[task].unchanged)
    if any(task.appends or task.has_effects for task in done):
        return None
    improved = with_descendants(tasks, roots)
    upgrades: Upgrades = {}
    for task in sorted(rerun):
        if task in improved and improved.isdisjoint(tasks[task].parents):
            upgrades[task] = tuple(_higher(tasks[task], stored[task]))
        else:
            upgrades[task] = tuple(option for option in tasks[task].options if option.level >= stored[task])
    return upgrades if all(upgrades.values()) else None


def _most_valuable(remaining: RemainingWork, stored: Mapping[int, int], roots: Sequence[int]) -> Upgrades:
    """Try all the roots, then each half of them, and so on, keeping each group that adds value."""
    tasks = remaining.tasks
    chosen: list[int] = []
    best = _total_value(remaining, stored, {})
    if best is None:
        return {}
    trials = max(WORK // len(remaining.pending), FEWEST_TRIALS)
    ranked = sorted(roots, key=lambda root: -_gain_per_second(tasks, stored, root))
    groups = [ranked]
    while groups and trials:
        trials -= 1
        group = groups.pop()
        upgrades = _opened(tasks, stored, chosen + group)
        value = None if upgrades is None else _total_value(remaining, stored, upgrades)
        if value is not None and value > best + TOLERANCE:
            chosen, best = chosen + group, value
        elif len(group) > 1:
            groups += [group[len(group) // 2 :], group[: len(group) // 2]]
    # One rerun may be taking time that the others would use better.
    for root in chosen[::-1][:trials]:
        fewer = [other for other in chosen if other != root]
        upgrades = _opened(tasks, stored, fewer)
        value = None if upgrades is None else _total_value(remaining, stored, upgrades)
        if value is not None and value >= best:
            chosen, best = fewer, value
    return _opened(tasks, stored, chosen) or {}


def _gain_per_second(tasks: Sequence[Task], stored: Mapping[int, int], root: int) -> float:
    upgrades = _opened(tasks, stored, [root]) or {}
    cheapest = [(task, options[0]) for task, options in upgrades.items()]
    gain = sum(option.value - tasks[task].value_at(stored[task]) for task, option in cheapest)
    return gain / (sum(option.average for _, option in cheapest) + TOLERANCE)


def _total_value(remaining: RemainingWork, stored: Mapping[int, int], upgrades: Upgrades) -> float | None:
    """What the run can be expected to leave, kept results included; None if its worst case does not fit."""
    kept = {task for task in stored if task not in upgrades}
    value = sum(remaining.tasks[task].value_at(stored[task]) for task in sorted(kept))
    options = [upgrades.get(task, each) for task, each in enumerate(remaining.options)]
    remaining = replace(
        remaining.keeping(kept),
        options=options,
        optional=remaining.optional.difference(stored),
        usual=replace(remaining.usual, fallback=[each[0].average for each in options]),
        worst=replace(remaining.worst, fallback=[each[0].worst for each in options]),
    )
    if not remaining.pending:
        return value
    certificate = Certificate()
    if not certificate.cover(remaining.required()):
        return None
    return value + search(remaining, certificate, polish=False).value
