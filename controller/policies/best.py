"""`best`: the most expected value, with the worst case still fitting at every start."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from paceline.controller.policies import annealing
from paceline.controller.policies.base import Intent
from paceline.controller.policies.candidates import Assessor, Candidate
from paceline.controller.policies.chain import ChainSolver, Link
from paceline.controller.policies.search import search
from paceline.controller.schedule.certificate import Certificate, arranged
from paceline.controller.schedule.schedules import greedy
from paceline.controller.state.remaining import TOLERANCE, RemainingWork
from paceline.controller.workload import Option

# Each event pays for planning this many tasks. A larger graph saves up, and follows its last plan meanwhile.
TASKS_PER_EVENT = 100


class Best:
    rationale = "gives the whole run the most expected value"

    def __init__(self, task_count: int, deadline: float) -> None:
        self._solver = ChainSolver(task_count, deadline)
        self._series: Sequence[int] = ()
        self._plan: Candidate | None = None
        self._hint: Sequence[int] = ()
        self._savings = 0

    def intend(self, remaining: RemainingWork, certificate: Certificate) -> Intent:
        self._series = self._in_series(remaining)
        if self._series:
            self._plan = None
            return Intent(self._worth_running(remaining), remaining.optional, self._series)
        self._savings += TASKS_PER_EVENT
        waiting: list[int] = []
        if self._plan is None or self._should_search(remaining, self._plan):
            self._savings = 0
            self._plan = search(remaining, certificate, self._plan)
            self._hint = Assessor(remaining).certifying_order(self._plan)
            if len(remaining.pending) <= annealing.LARGEST:
                starts, now = self._plan.starts, remaining.usual.opens
                waiting = [task for task in self._plan.choices if starts[task] > now + TOLERANCE]
        pending = set(remaining.pending)
        order = [task for task in self._plan.by_start() if task in pending]
        return Intent(order, remaining.optional, self._hint, waiting)

    def preferences(self, remaining: RemainingWork, certificate: Certificate, task: int) -> Iterator[Option]:
        if self._plan is None:
            order = [task, *(other for other in arranged(remaining, self._series) if other != task)]
            yield from filter(None, self._solver.ranking(_chain(remaining, order), _left(remaining)))
            return
        options = remaining.options[task]
        level = self._plan.choices[task].level if task in self._plan.choices else None
        planned = next((option for option in options if option.level == level), options[0])
        yield planned
        quicker = (option for option in options if option.worst < planned.worst)
        yield from sorted(quicker, key=lambda option: -option.value)

    def _should_search(self, remaining: RemainingWork, plan: Candidate) -> bool:
        required = remaining.required().pending
        if not all(task in plan.choices for task in required) or plan.choices.keys().isdisjoint(
            remaining.pending
        ):
            return True
        return self._savings >= len(remaining.pending) and any(map(remaining.can_start, remaining.pending))

    def _in_series(self, remaining: RemainingWork) -> Sequence[int]:
        """The order of the pending tasks if no two of what is left can overlap; otherwise empty."""
        pending, tasks = remaining.pending, remaining.tasks
        if remaining.ordering and any(tasks[task].children for task in remaining.optional):
            return ()  # Dropping one would take some of the rest with it, and not all.
        after_running = all(task in remaining.parents[pending[0]] for task in remaining.usual.ends)
        if after_running and all(first in remaining.parents[second] for first, second in pairwise(pending)):
            return pending
        left = (*remaining.usual.ends, *pending)
        one_lock = any(all(lock in tasks[task].locks for task in left) for lock in tasks[pending[0]].locks)
        if not (remaining.slots == 1 or one_lock) or any(tasks[task].children for task in remaining.optional):
            return ()
        if self._series:
            return arranged(remaining, self._series)
        return max(_serial_orders(remaining), key=lambda order: round(self._value(remaining, order), 9))

    def _value(self, remaining: RemainingWork, order: Sequence[int]) -> float:
        return self._solver.value(_chain(remaining, order), _left(remaining))

    def _worth_running(self, remaining: RemainingWork) -> Sequence[int]:
        """The series without those at its head that are better dropped."""
        chain = _chain(remaining, self._series) if self._series[0] in remaining.optional else []
        for index, link in enumerate(chain):
            if not link.drop or self._solver.ranking(chain[index:], _left(remaining))[0]:
                return self._series[index:]
            if link.drop == "the rest":
                break
        return () if chain else self._series


def _left(remaining: RemainingWork) -> float:
    return remaining.deadline - max([remaining.usual.opens, *remaining.usual.ends.values()])


def _chain(remaining: RemainingWork, order: Sequence[int]) -> list[Link]:
    def link(task: int) -> Link:
        if task not in remaining.optional:
            return Link(remaining.options[task], None)
        needed = any(remaining.tasks[child].selected for child in remaining.tasks[task].children)
        return Link(remaining.options[task], "the rest" if needed else "itself")

    return list(map(link, order))


def _serial_orders(remaining: RemainingWork) -> Iterator[Sequence[int]]:
    """As configured, and with the least certain first: what those leave over can then be spent."""
    yield remaining.pending
    for position in (0, -1):
        doubt = [options[position].worst - options[position].average for options in remaining.options]
        for task in remaining.optional:
            doubt[task] = -1.0
        yield greedy(remaining, remaining.usual, remaining.usual.fallback, doubt)
