"""`best`: the most expected value, with the worst case still fitting at every start."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Protocol

from paceline.controller.policies import annealing
from paceline.controller.policies.base import Intent
from paceline.controller.policies.candidates import Assessor, Candidate
from paceline.controller.policies.chain import Link
from paceline.controller.policies.search import search
from paceline.controller.schedule.certificate import Certificate, arranged
from paceline.controller.schedule.schedules import by_deadline, greedy
from paceline.controller.state.remaining import TOLERANCE, RemainingWork
from paceline.controller.workload import Option

# Each event pays for planning this many tasks. A larger graph saves up, and follows its last plan meanwhile.
TASKS_PER_EVENT = 100


class Solver(Protocol):
    def value(self, chain: Sequence[Link], left: float) -> float: ...

    def ranking(self, chain: Sequence[Link], left: float) -> list[Option | None]: ...


class Best:
    """`series` is the order of the pending tasks if no two of what is left can overlap; otherwise empty."""

    rationale = "gives the whole run the most expected value"

    def __init__(self, solver: Solver) -> None:
        self._solver = solver
        self.series: Sequence[int] = ()
        self._plan: Candidate | None = None
        self._hint: Sequence[int] = ()
        self._savings = 0

    def intend(self, remaining: RemainingWork, certificate: Certificate) -> Intent:
        self.series = self._in_series(remaining)
        if self.series:
            self._plan = None
            return Intent(self._worth_running(remaining), remaining.optional, self.series)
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
            order = [task, *(other for other in arranged(remaining, self.series) if other != task)]
            yield from filter(None, self._solver.ranking(chain_of(remaining, order), _left(remaining)))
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
        if not is_series(remaining):
            return ()
        if _is_chain(remaining):
            return remaining.pending
        if self.series:
            return by_deadline(remaining, arranged(remaining, self.series))
        orders = (by_deadline(remaining, order) for order in _serial_orders(remaining))
        return max(orders, key=lambda order: round(self._value(remaining, order), 9))

    def _value(self, remaining: RemainingWork, order: Sequence[int]) -> float:
        return self._solver.value(chain_of(remaining, order), _left(remaining))

    def _worth_running(self, remaining: RemainingWork) -> Sequence[int]:
        """The series without those at its head that are better dropped."""
        chain = chain_of(remaining, self.series) if self.series[0] in remaining.optional else []
        for index, link in enumerate(chain):
            if not link.drop or self._solver.ranking(chain[index:], _left(remaining))[0]:
                return self.series[index:]
            if link.drop == "the rest":
                break
        return () if chain else self.series


def _left(remaining: RemainingWork) -> float:
    return remaining.deadline - max([remaining.usual.opens, *remaining.usual.ends.values()])


def is_series(remaining: RemainingWork) -> bool:
    """Whether no two of what is left can overlap. Something is pending."""
    pending, tasks = remaining.pending, remaining.tasks
    is_needed = any(tasks[task].children for task in remaining.optional)
    if remaining.ordering and is_needed:
        return False  # Dropping one would take some of the rest with it, and not all.
    if _is_chain(remaining):
        return True
    left = (*remaining.usual.ends, *pending)
    one_lock = any(all(lock in tasks[task].locks for task in left) for lock in tasks[pending[0]].locks)
    return (remaining.slots == 1 or one_lock) and not is_needed


def _is_chain(remaining: RemainingWork) -> bool:
    pending = remaining.pending
    after_running = all(task in remaining.parents[pending[0]] for task in remaining.usual.ends)
    return after_running and all(first in remaining.parents[second] for first, second in pairwise(pending))


def chain_of(remaining: RemainingWork, order: Sequence[int]) -> list[Link]:
    return [link_of(remaining, task) for task in order]


def link_of(remaining: RemainingWork, task: int) -> Link:
    options, interruptible = remaining.options[task], remaining.tasks[task].interruptible
    lead = remaining.leads.get(task, 0.0)
    if task not in remaining.optional:
        return Link(options, None, interruptible, lead)
    needed = any(remaining.tasks[child].selected for child in remaining.tasks[task].children)
    return Link(options, "the rest" if needed else "itself", interruptible, lead)


def _doubt(option: Option) -> float:
    if option.distribution is None:
        return option.worst - option.average
    return option.distribution.quantile(0.98) - option.distribution.mean


def _serial_orders(remaining: RemainingWork) -> Iterator[Sequence[int]]:
    """As configured, and with the least certain first: what those leave over can then be spent."""
    yield remaining.pending
    for position in (0, -1):
        doubt = [_doubt(options[position]) for options in remaining.options]
        for task in remaining.optional:
            doubt[task] = -1.0
        yield greedy(remaining, remaining.usual, remaining.usual.fallback, doubt)
