"""How long a late input can be waited for. Everywhere else it is taken to arrive at this moment."""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain

from paceline.controller import wording
from paceline.controller.decide.pace import stretched
from paceline.controller.messages import Warn
from paceline.controller.schedule.certificate import Certificate
from paceline.controller.schedule.schedules import fallback_end, quick_orders
from paceline.controller.state.remaining import RemainingWork, Scenario
from paceline.controller.state.run_state import RunState

# In seconds: how closely the last moment is found, and how long before it something is done.
PRECISION = 0.05
LEAD = 0.25


def latest_start(
    remaining: RemainingWork, scenario: Scenario, certificate: Certificate, tasks: Collection[int]
) -> float | None:
    """Until when these tasks can be held back, with all the rest fitting at the fallback levels."""

    def fits(moment: float) -> bool:
        late = replace(scenario, held={**scenario.held, **dict.fromkeys(tasks, moment)})
        orders = chain([certificate.order(remaining)], quick_orders(remaining, late))
        return any(remaining.fits(fallback_end(remaining, late, order)) for order in orders)

    low, high = scenario.opens, remaining.deadline
    if not fits(low):
        return None
    while high - low > PRECISION:
        middle = (low + high) / 2
        low, high = (middle, high) if fits(middle) else (low, middle)
    return low


def refreshing(state: RunState, remaining: RemainingWork, task: int) -> RemainingWork:
    """With the time that the task takes if it is not left stale."""
    if task not in state.leavable:
        return remaining
    option = stretched(state.tasks[task].options[0], state.stretch(task))
    averages, worsts = list(remaining.usual.fallback), list(remaining.worst.fallback)
    averages[task], worsts[task] = option.average, option.worst
    usual, worst = replace(remaining.usual, fallback=averages), replace(remaining.worst, fallback=worsts)
    return replace(remaining, usual=usual, worst=worst)


class Waiting:
    """Call once this event's starts are recorded. `alarms` holds the times at which it wants another look."""

    def __init__(self, state: RunState, certificate: Certificate) -> None:
        self._state = state
        self._certificate = certificate
        # When to drop each optional task that waits, and when to warn of each deadline. None is the run's.
        self._moments: dict[int, float] = {}
        self._warnings: dict[float | None, float] = {}

    @property
    def alarms(self) -> list[float]:
        return [*self._moments.values(), *self._warnings.values()] if self._state.awaiting else []

    def warn(self, now: float) -> Iterator[Warn]:
        """Of the run's deadline."""
        state = self._state
        remaining = replace(state.remaining(now).required(), due={})
        if news := self._too_late(remaining, state.awaiting.intersection(remaining.pending), None, now):
            limit = wording.run_limit(state.workload)
            yield Warn("likely-miss", f"{news}; from now on {limit} is likely to be missed")

    def warn_of_each(self, now: float) -> Iterator[Warn]:
        """Of the applications' deadlines."""
        state = self._state
        required = state.still_hoped(state.remaining(now).required())
        behind = {
            task: at
            for task, at in required.due.items()
            if not state.awaiting.isdisjoint(required.leading_to([task]))
        }
        for moment in sorted(set(behind.values())):
            due = {task: at for task, at in behind.items() if at == moment}
            remaining = replace(required, due=due).without_run_deadline()
            if news := self._too_late(remaining, state.awaiting & remaining.leading_to(due), moment, now):
                state.deadlines.warned.update(due)
                tasks = [state.tasks[task] for task in due]
                message = f"{news}; from now on {wording.own_limit(tasks)} is likely to be missed"
                yield Warn("likely-miss", message, tuple(task.id for task in tasks))

    def _too_late(
        self, remaining: RemainingWork, tasks: Collection[int], deadline: float | None, now: float
    ) -> str:
        """By worst times if the promise held, and otherwise by the usual ones. Empty while there is time."""
        if not tasks:
            self._warnings.pop(deadline, None)
            return ""
        moment = self._moment(remaining, remaining.worst, tasks, now)
        if moment is None and now < self._warnings.get(deadline, math.inf):
            moment = self._moment(remaining, remaining.usual, tasks, now)
        if moment is not None and moment > now + LEAD:
            self._warnings[deadline] = moment
            return ""
        return wording.awaited([self._state.tasks[task] for task in sorted(tasks)])

    def out_of_time(self, now: float) -> list[int]:
        """The optional tasks that can wait no longer. One with no room yet may get some as others end."""
        state, late = self._state, []
        whole = state.remaining(now)
        for task in sorted(state.awaiting & whole.optional - state.leavable):
            remaining = whole.without(whole.optional - whole.ahead_of(task) - {task})
            moment = self._moment(remaining, remaining.worst, [task], now)
            is_idle = not state.running and (state.starting_since is None or state.start_deferred)
            if moment is not None and moment > now + LEAD:
                self._moments[task] = moment
            elif moment is not None or is_idle or now >= self._moments.get(task, math.inf):
                late.append(task)
        return late

    def of_no_use(self, now: float) -> list[int]:
        """The tasks that may be left stale, and would have no time to run even if their input came now."""
        state, late = self._state, []
        if not (state.workload.paced and (tasks := sorted(state.awaiting & state.leavable))):
            return []
        required = state.remaining(now).required()
        last = self._moment(required, required.worst, set(tasks).intersection(required.pending), now)
        for task in tasks:
            whole = refreshing(state, state.remaining(now), task)
            remaining = whole.without(whole.optional - whole.ahead_of(task) - {task})
            moment = self._moment(remaining, remaining.worst, [task], now)
            if moment is None and now < self._moments.get(task, math.inf):
                moment = self._moment(remaining, remaining.usual, [task], now)
            if moment is not None and (moment := min(moment, moment if last is None else last)) > now + LEAD:
                self._moments[task] = moment
            else:
                late.append(task)
        return late

    def _moment(
        self, remaining: RemainingWork, scenario: Scenario, tasks: Collection[int], now: float
    ) -> float | None:
        start = latest_start(remaining, scenario, self._certificate, tasks)
        start_up = scenario.opens - now if self._state.start_deferred else 0.0
        return None if start is None else start - start_up - LEAD
