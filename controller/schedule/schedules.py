"""Schedules, each written as the order in which tasks claim slots and locks.

An order is played without overtaking, so a task that ends early can make nothing later. A greedy
scheduler has no such property, and serves here only to suggest orders.
"""

from collections.abc import Iterator, Sequence
from heapq import heapify, heappop, heappush, heapreplace
from random import Random

from paceline.controller.state.remaining import TOLERANCE, Outlook, Scenario

# Work is counted in tasks placed, so that the same events always give the same decisions.
SHORTENING_WORK = 8000


def play(
    outlook: Outlook, scenario: Scenario, order: Sequence[int], seconds: Sequence[float]
) -> tuple[float, list[float]]:
    """When the last task ends, and when each task of `order` starts."""
    tasks, parents, held, opens = outlook.tasks, outlook.parents, scenario.held, scenario.opens
    ends = [0.0] * len(tasks)
    unlocked: dict[str, float] = {}
    free = [opens] * min(outlook.slots - len(scenario.ends), len(order))
    for task, end in scenario.ends.items():
        ends[task] = end
        free.append(max(end, opens))
        unlocked.update(dict.fromkeys(tasks[task].locks, end))
    heapify(free)
    starts = []
    for task in order:
        start = max(free[0], held[task]) if task in held else free[0]
        for parent in parents[task]:
            if ends[parent] > start:
                start = ends[parent]
        if locks := tasks[task].locks:
            start = max(start, *(unlocked.get(lock, start) for lock in locks))
            unlocked.update(dict.fromkeys(locks, start + seconds[task]))
        ends[task] = end = start + seconds[task]
        heapreplace(free, end)
        starts.append(start)
    return max(ends, default=0.0), starts


def fallback_end(outlook: Outlook, scenario: Scenario, order: Sequence[int]) -> float:
    return play(outlook, scenario, order, scenario.fallback)[0]


def by_start(outlook: Outlook, scenario: Scenario, order: Sequence[int]) -> list[int]:
    """The same schedule at the fallback levels, listed as it would start."""
    starts = dict(zip(order, play(outlook, scenario, order, scenario.fallback)[1], strict=True))
    return sorted(order, key=starts.__getitem__)


def path_lengths(outlook: Outlook, seconds: Sequence[float]) -> list[float]:
    """For each pending task, the longest path from its start to the end of the graph."""
    lengths = [0.0] * len(outlook.tasks)
    parents = outlook.parents
    for task in reversed(outlook.pending):
        lengths[task] = length = lengths[task] + seconds[task]
        for parent in parents[task]:
            if length > lengths[parent]:
                lengths[parent] = length
    return lengths


def longest_path_first(outlook: Outlook, scenario: Scenario, seconds: Sequence[float]) -> list[int]:
    return greedy(outlook, scenario, seconds, path_lengths(outlook, seconds))


def greedy(
    outlook: Outlook, scenario: Scenario, seconds: Sequence[float], urgency: Sequence[float]
) -> list[int]:
    """The order of a scheduler that gives each free slot to the most urgent task that can take it."""
    tasks, parents, now = outlook.tasks, outlook.parents, scenario.opens
    waits = {task: len(parents[task]) for task in outlook.pending}
    ready = [(-urgency[task], task) for task, count in waits.items() if not count]
    running = [(end, task) for task, end in scenario.ends.items()]
    heapify(ready)
    heapify(running)
    queues: dict[str, list[tuple[float, int]]] = {
        lock: [] for _, task in running for lock in tasks[task].locks
    }
    order: list[int] = []
    while ready or running:
        while ready and len(running) < outlook.slots:
            entry = heappop(ready)
            task = entry[1]
            if locks := tasks[task].locks:
                if taken := [lock for lock in locks if lock in queues]:
                    queues[taken[0]].append(entry)
                    continue
                queues.update({lock: [] for lock in locks})
            order.append(task)
            heappush(running, (now + seconds[task], task))
        now = max(now, running[0][0])
        while running and running[0][0] <= now:
            _release(outlook, heappop(running)[1], waits, queues, ready, urgency)
    return order


def _release(
    outlook: Outlook,
    task: int,
    waits: dict[int, int],
    queues: dict[str, list[tuple[float, int]]],
    ready: list[tuple[float, int]],
    urgency: Sequence[float],
) -> None:
    for lock in outlook.tasks[task].locks:
        for entry in queues.pop(lock):
            heappush(ready, entry)
    for child in outlook.tasks[task].children:
        if child in waits:
            waits[child] -= 1
            if not waits[child]:
                heappush(ready, (-urgency[child], child))


def shortest(outlook: Outlook, scenario: Scenario) -> list[int]:
    """The order with the earliest end at the fallback levels that a bounded search finds."""
    if outlook.slots == 1 or len(outlook.pending) < 2:
        return list(outlook.pending)
    order = min(_suggestions(outlook, scenario), key=lambda each: fallback_end(outlook, scenario, each))
    end = fallback_end(outlook, scenario, order)
    work = sum(scenario.fallback[task] for task in order) / outlook.slots
    bound = scenario.opens + max(work, *path_lengths(outlook, scenario.fallback))
    random = Random(0)
    wandering = order
    for _ in range(min(SHORTENING_WORK // len(order), 10 * len(order) ** 2)):
        if end <= bound + TOLERANCE:
            break
        other = shifted(outlook, wandering, random)
        other_end = fallback_end(outlook, scenario, other)
        if other_end < end - TOLERANCE:
            order, end = other, other_end
        if other_end <= end + TOLERANCE:
            wandering = other
    return by_start(outlook, scenario, order)


def _suggestions(outlook: Outlook, scenario: Scenario) -> Iterator[list[int]]:
    seconds = scenario.fallback
    lengths = path_lengths(outlook, seconds)
    yield greedy(outlook, scenario, seconds, lengths)
    yield greedy(
        outlook, scenario, seconds, [length - own for length, own in zip(lengths, seconds, strict=True)]
    )
    yield greedy(outlook, scenario, seconds, seconds)
    yield greedy(outlook, scenario, seconds, [0.0] * len(seconds))


def shifted(outlook: Outlook, order: Sequence[int], random: Random) -> list[int]:
    """The order with one task moved to a place that is still after its parents and before its children."""
    others = list(order)
    first = last = random.randrange(len(others))
    task = others.pop(first)
    while first and others[first - 1] not in outlook.parents[task]:
        first -= 1
    while last < len(others) and task not in outlook.parents[others[last]]:
        last += 1
    others.insert(random.randint(first, last), task)
    return others
