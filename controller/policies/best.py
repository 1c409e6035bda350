"""`best`: the most expected value, with the worst case still fitting at every start."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from paceline.controller.policies import annealing
from paceline.controller.policies.base import Intent
from paceline.controller.policies.candidates import Assessor, Plan
from paceline.controller.policies.chain import ChainSolver, Link
from paceline.controller.policies.search import search
from paceline.controller.schedule.certificate import Certificate, arranged
from paceline.controller.schedule.schedules import greedy
from paceline.controller.state.remaining import TOLERANCE, Outlook
from paceline.controller.workload import Option

# Each event pays for planning this many tasks. A larger graph saves up, and follows its last plan meanwhile.
TASKS_PER_EVENT = 100


class Best:
    rationale = "gives the whole run the most expected value"

    def __init__(self, task_count: int, deadline: float) -> None:
        self._solver = ChainSolver(task_count, deadline)
        self._series: Sequence[int] = ()
        self._plan: Plan | None = None
        self._hint: Sequence[int] = ()
        self._savings = 0

    def intend(self, outlook: Outlook, certificate: Certificate) -> Intent:
        self._series = self._in_series(outlook)
        if self._series:
            self._plan = None
            return Intent(self._worth_running(outlook), outlook.optional, self._series)
        self._savings += TASKS_PER_EVENT
        waiting: list[int] = []
        if self._plan is None or self._should_search(outlook, self._plan):
            self._savings = 0
            self._plan = search(outlook, certificate, self._plan)
            self._hint = Assessor(outlook).certifying_order(self._plan)
            if len(outlook.pending) <= annealing.LARGEST:
                starts, now = self._plan.starts, outlook.usual.opens
                waiting = [task for task in self._plan.choices if starts[task] > now + TOLERANCE]
        pending = set(outlook.pending)
        order = [task for task in self._plan.by_start() if task in pending]
        return Intent(order, outlook.optional, self._hint, waiting)

    def preferences(self, outlook: Outlook, certificate: Certificate, task: int) -> Iterator[Option]:
        if self._plan is None:
            order = [task, *(other for other in arranged(outlook, self._series) if other != task)]
            yield from filter(None, self._solver.ranking(_chain(outlook, order), _left(outlook)))
            return
        options = outlook.options[task]
        level = self._plan.choices[task].level if task in self._plan.choices else None
        planned = next((option for option in options if option.level == level), options[0])
        yield planned
        quicker = (option for option in options if option.worst < planned.worst)
        yield from sorted(quicker, key=lambda option: -option.value)

    def _should_search(self, outlook: Outlook, plan: Plan) -> bool:
        required = outlook.required().pending
        if not all(task in plan.choices for task in required) or plan.choices.keys().isdisjoint(
            outlook.pending
        ):
            return True
        return self._savings >= len(outlook.pending) and any(map(outlook.can_start, outlook.pending))

    def _in_series(self, outlook: Outlook) -> Sequence[int]:
        """The order of the pending tasks if no two of what is left can overlap; otherwise empty."""
        pending, tasks = outlook.pending, outlook.tasks
        after_running = all(task in outlook.parents[pending[0]] for task in outlook.usual.ends)
        if after_running and all(first in outlook.parents[second] for first, second in pairwise(pending)):
            return pending
        left = (*outlook.usual.ends, *pending)
        one_lock = any(all(lock in tasks[task].locks for task in left) for lock in tasks[pending[0]].locks)
        if not (outlook.slots == 1 or one_lock) or any(tasks[task].children for task in outlook.optional):
            return ()
        if self._series:
            return arranged(outlook, self._series)
        return max(_serial_orders(outlook), key=lambda order: round(self._value(outlook, order), 9))

    def _value(self, outlook: Outlook, order: Sequence[int]) -> float:
        return self._solver.value(_chain(outlook, order), _left(outlook))

    def _worth_running(self, outlook: Outlook) -> Sequence[int]:
        """The series without those at its head that are better dropped."""
        chain = _chain(outlook, self._series) if self._series[0] in outlook.optional else []
        for index, link in enumerate(chain):
            if not link.drop or self._solver.ranking(chain[index:], _left(outlook))[0]:
                return self._series[index:]
            if link.drop == "the rest":
                break
        return () if chain else self._series


def _left(outlook: Outlook) -> float:
    return outlook.deadline - max([outlook.usual.opens, *outlook.usual.ends.values()])


def _chain(outlook: Outlook, order: Sequence[int]) -> list[Link]:
    def link(task: int) -> Link:
        if task not in outlook.optional:
            return Link(outlook.options[task], None)
        needed = any(outlook.tasks[child].selected for child in outlook.tasks[task].children)
        return Link(outlook.options[task], "the rest" if needed else "itself")

    return list(map(link, order))


def _serial_orders(outlook: Outlook) -> Iterator[Sequence[int]]:
    """As configured, and with the least certain first: what those leave over can then be spent."""
    yield outlook.pending
    for position in (0, -1):
        doubt = [options[position].worst - options[position].average for options in outlook.options]
        for task in outlook.optional:
            doubt[task] = -1.0
        yield greedy(outlook, outlook.usual, outlook.usual.fallback, doubt)
