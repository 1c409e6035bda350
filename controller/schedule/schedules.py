"""Schedules, each written as the order in which tasks claim slots and locks.

An order is played without overtaking, so a task that ends early can make nothing later. A greedy
scheduler has no such property, and serves here only to suggest orders.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import heapify, heappop, heappush, heapreplace
from random import Random

from paceline.controller.state.remaining import TOLERANCE, RemainingWork, Scenario

# Work is counted in tasks placed, so that the same events always give the same decisions.
SHORTENING_WORK = 8000
NOBODY = -1
# Stands for the whole run among the tasks that have deadlines.
RUN = -1


def play(
    remaining: RemainingWork, scenario: Scenario, order: Sequence[int], seconds: Sequence[float]
) -> tuple[float, list[float]]:
    """When the last task ends, each one's lead added, and when each task of `order` starts."""
    tasks, parents, held, opens = remaining.tasks, remaining.parents, scenario.held, scenario.opens
    ends = [0.0] * len(tasks)
    unlocked: dict[str, float] = {}
    free = [opens] * min(remaining.slots - len(scenario.ends), len(order))
    for task, end in scenario.ends.items():
        ends[task] = end
        free.append(max(end, opens))
        unlocked.update(dict.fromkeys(tasks[task].locks, end))
    heapify(free)
    pools = pool_slots(remaining, scenario) if remaining.pools else None
    starts = []
    for task in order:
        start = max(free[0], held[task]) if task in held else free[0]
        for parent in parents[task]:
            if ends[parent] > start:
                start = ends[parent]
        if pools:
            start = max(start, pools[tasks[task].pool][0][0])
        if locks := tasks[task].locks:
            start = max(start, *(unlocked.get(lock, start) for lock in locks))
            unlocked.update(dict.fromkeys(locks, start + seconds[task]))
        ends[task] = end = start + seconds[task]
        heapreplace(free, end)
        if pools:
            heapreplace(pools[tasks[task].pool], (end, task))
        starts.append(start)
    if leads := remaining.leads:
        ends += [ends[task] + leads[task] for task in (*scenario.ends, *order) if task in leads]
    return max(ends, default=0.0), starts


def ends_in(remaining: RemainingWork, scenario: Scenario, order: Sequence[int]) -> dict[int, float]:
    """When each due task ends at the fallback levels, and when the `RUN` does."""
    starts = play(remaining, scenario, order, scenario.fallback)[1]
    ends = {task: start + scenario.fallback[task] for task, start in zip(order, starts, strict=True)}
    ends |= scenario.ends
    return {RUN: max(ends.values(), default=0.0)} | {
        task: ends[task] for task in remaining.due if task in ends
    }


def pool_slots(remaining: RemainingWork, scenario: Scenario) -> dict[str, list[tuple[float, int]]]:
    """For each pool, when each of its slots falls free and who holds it until then, soonest first."""
    taken: dict[str, list[tuple[float, int]]] = {pool: [] for pool in remaining.pools}
    for task, end in scenario.ends.items():
        taken[remaining.tasks[task].pool].append((max(end, scenario.opens), task))
    return {
        pool: sorted([*each, *[(scenario.opens, NOBODY)] * (remaining.pools[pool] - len(each))])
        for pool, each in taken.items()
    }


def fallback_end(remaining: RemainingWork, scenario: Scenario, order: Sequence[int]) -> float:
    return play(remaining, scenario, order, scenario.fallback)[0]


def by_start(remaining: RemainingWork, scenario: Scenario, order: Sequence[int]) -> list[int]:
    """The same schedule at the fallback levels, listed as it would start."""
    starts = dict(zip(order, play(remaining, scenario, order, scenario.fallback)[1], strict=True))
    return sorted(order, key=starts.__getitem__)


def path_lengths(remaining: RemainingWork, seconds: Sequence[float]) -> list[float]:
    """For each pending task, the longest path from its start to the end of the graph."""
    lengths = [0.0] * len(remaining.tasks)
    for task, lead in remaining.leads.items():
        lengths[task] = lead
    parents = remaining.parents
    for task in reversed(remaining.pending):
        lengths[task] = length = lengths[task] + seconds[task]
        for parent in parents[task]:
            if length > lengths[parent]:
                lengths[parent] = length
    return lengths


def longest_path_first(remaining: RemainingWork, scenario: Scenario, seconds: Sequence[float]) -> list[int]:
    return greedy(remaining, scenario, seconds, path_lengths(remaining, seconds))


def inherited_leads(remaining: RemainingWork) -> list[float]:
    """For each task, the longest lead among it and all that waits for it."""
    return path_lengths(remaining, [0.0] * len(remaining.tasks))


def by_deadline(remaining: RemainingWork, order: Sequence[int]) -> list[int]:
    """What leads to a sooner deadline is moved to the front. On one slot, no order does better."""
    if not remaining.leads:
        return list(order)
    leads = inherited_leads(remaining)
    return sorted(order, key=lambda task: -leads[task])


def quick_orders(remaining: RemainingWork, scenario: Scenario) -> Iterator[list[int]]:
    """Those worth a try where there is no time for a search."""
    order = longest_path_first(remaining, scenario, scenario.fallback)
    yield order
    if remaining.leads:
        urgency = [0.0] * len(remaining.tasks)
        for place, task in enumerate(by_deadline(remaining, order)):
            urgency[task] = -place
        yield greedy(remaining, scenario, scenario.fallback, urgency)


def greedy(
    remaining: RemainingWork, scenario: Scenario, seconds: Sequence[float], urgency: Sequence[float]
) -> list[int]:
    """The order of a scheduler that gives each free slot to the most urgent task that can take it."""
    tasks, parents, now = remaining.tasks, remaining.parents, scenario.opens
    waits = {task: len(parents[task]) for task in remaining.pending}
    children = _children(remaining)
    ready = [(-urgency[task], task) for task, count in waits.items() if not count]
    running = [(end, task) for task, end in scenario.ends.items()]
    heapify(ready)
    heapify(running)
    queues, pools = _Queues(remaining, scenario), remaining.pools
    order: list[int] = []
    held: list[tuple[float, int]] = []
    while ready or running or held:
        while ready and len(running) < remaining.slots:
            entry = heappop(ready)
            task = entry[1]
            if scenario.held and scenario.held.get(task, now) > now:
                heappush(held, (scenario.held[task], task))
                continue
            if (tasks[task].locks or pools) and not queues.admit(entry):
                continue
            order.append(task)
            heappush(running, (now + seconds[task], task))
        now = max(now, min(running[:1] + held[:1])[0])
        while held and held[0][0] <= now:
            task = heappop(held)[1]
            heappush(ready, (-urgency[task], task))
        while running and running[0][0] <= now:
            task = heappop(running)[1]
            if tasks[task].locks or pools:
                queues.release(task, ready)
            for child in children.get(task, ()):
                waits[child] -= 1
                if not waits[child]:
                    heappush(ready, (-urgency[child], child))
    return order


class _Queues:
    """The ready tasks that wait for a lock, or for a slot of their pool."""

    def __init__(self, remaining: RemainingWork, scenario: Scenario) -> None:
        self._tasks = remaining.tasks
        self._free = dict(remaining.pools)
        self._for_lock: dict[str, list[tuple[float, int]]] = {}
        self._for_slot: dict[str, list[tuple[float, int]]] = {pool: [] for pool in remaining.pools}
        for task in scenario.ends:
            self._take(task)

    def admit(self, entry: tuple[float, int]) -> bool:
        """Gives the task what it needs, or else queues it."""
        task = self._tasks[entry[1]]
        if self._free and self._free[task.pool] <= 0:
            heappush(self._for_slot[task.pool], entry)
            return False
        for lock in task.locks:
            if lock in self._for_lock:
                self._for_lock[lock].append(entry)
                return False
        self._take(entry[1])
        return True

    def release(self, task: int, ready: list[tuple[float, int]]) -> None:
        for lock in self._tasks[task].locks:
            for entry in self._for_lock.pop(lock):
                heappush(ready, entry)
        if self._free:
            pool = self._tasks[task].pool
            self._free[pool] += 1
            for _ in range(min(self._free[pool], len(self._for_slot[pool]))):
                heappush(ready, heappop(self._for_slot[pool]))

    def _take(self, task: int) -> None:
        for lock in self._tasks[task].locks:
            self._for_lock[lock] = []
        if self._free:
            self._free[self._tasks[task].pool] -= 1


def _children(remaining: RemainingWork) -> dict[int, list[int]]:
    children: defaultdict[int, list[int]] = defaultdict(list)
    for task in remaining.pending:
        for parent in remaining.parents[task]:
            children[parent].append(task)
    return children


def shortest(remaining: RemainingWork, scenario: Scenario) -> list[int]:
    """The order with the earliest end at the fallback levels that a bounded search finds."""
    if remaining.slots == 1 or len(remaining.pending) < 2:
        return by_deadline(remaining, remaining.pending)
    order = min(_suggestions(remaining, scenario), key=lambda each: fallback_end(remaining, scenario, each))
    end = fallback_end(remaining, scenario, order)
    work = sum(scenario.fallback[task] for task in order) / remaining.slots
    bound = scenario.opens + max(work, *path_lengths(remaining, scenario.fallback))
    random = Random(0)
    wandering = order
    for _ in range(min(SHORTENING_WORK // len(order), 10 * len(order) ** 2)):
        if end <= bound + TOLERANCE:
            break
        other = shifted(remaining, wandering, random)
        other_end = fallback_end(remaining, scenario, other)
        if other_end < end - TOLERANCE:
            order, end = other, other_end
        if other_end <= end + TOLERANCE:
            wandering = other
    return by_start(remaining, scenario, order)


def _suggestions(remaining: RemainingWork, scenario: Scenario) -> Iterator[list[int]]:
    seconds = scenario.fallback
    lengths = path_lengths(remaining, seconds)
    yield from quick_orders(remaining, scenario)
    if remaining.leads:
        yield by_deadline(remaining, longest_path_first(remaining, scenario, seconds))
    yield greedy(
        remaining, scenario, seconds, [length - own for length, own in zip(lengths, seconds, strict=True)]
    )
    yield greedy(remaining, scenario, seconds, seconds)
    yield greedy(remaining, scenario, seconds, [0.0] * len(seconds))


def shifted(remaining: RemainingWork, order: Sequence[int], random: Random) -> list[int]:
    """The order with one task moved to a place that is still after its parents and before its children."""
    others = list(order)
    first = last = random.randrange(len(others))
    task = others.pop(first)
    while first and others[first - 1] not in remaining.parents[task]:
        first -= 1
    while last < len(others) and task not in remaining.parents[others[last]]:
        last += 1
    others.insert(random.randint(first, last), task)
    return others
