"""How long a late input can be waited for. Everywhere else it is taken to arrive at this moment."""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace

from paceline.controller import wording
from paceline.controller.messages import Warn
from paceline.controller.schedule.certificate import Certificate
from paceline.controller.schedule.schedules import fallback_end, longest_path_first
from paceline.controller.state.remaining import RemainingWork, Scenario
from paceline.controller.state.run_state import RunState

# In seconds: how closely the last moment is found, and how long before it something is done.
PRECISION = 0.05
LEAD = 0.25
REQUIRED = -1


def latest_start(
    remaining: RemainingWork, scenario: Scenario, certificate: Certificate, tasks: Collection[int]
) -> float | None:
    """Until when these tasks can be held back, with all the rest fitting at the fallback levels."""

    def fits(moment: float) -> bool:
        late = replace(scenario, held={**scenario.held, **dict.fromkeys(tasks, moment)})
        return remaining.fits(fallback_end(remaining, late, certificate.order(remaining))) or remaining.fits(
            fallback_end(remaining, late, longest_path_first(remaining, late, late.fallback))
        )

    low, high = scenario.opens, remaining.deadline
    if not fits(low):
        return None
    while high - low > PRECISION:
        middle = (low + high) / 2
        low, high = (middle, high) if fits(middle) else (low, middle)
    return low


class Waiting:
    """Call once this event's starts are recorded. `alarms` holds the times at which it wants another look."""

    def __init__(self, state: RunState, certificate: Certificate) -> None:
        self._state = state
        self._certificate = certificate
        # When to act, for each optional task that waits, and for all the required ones together.
        self._moments: dict[int, float] = {}

    @property
    def alarms(self) -> list[float]:
        return list(self._moments.values()) if self._state.awaiting else []

    def warn(self, now: float) -> Iterator[Warn]:
        """By worst times if the promise held, and otherwise by the usual ones."""
        state = self._state
        remaining = state.remaining(now).required()
        if not (tasks := sorted(state.awaiting.intersection(remaining.pending))):
            self._moments.pop(REQUIRED, None)
            return
        moment = self._moment(remaining, remaining.worst, tasks, now)
        if moment is None and now < self._moments.get(REQUIRED, math.inf):
            moment = self._moment(remaining, remaining.usual, tasks, now)
        if moment is not None and moment > now + LEAD:
            self._moments[REQUIRED] = moment
            return
        yield Warn(
            "likely-miss",
            f"{wording.awaited([state.tasks[task] for task in tasks])}; from now on "
            f"{wording.limit(state.workload)} is likely to be missed",
        )

    def out_of_time(self, now: float) -> list[int]:
        """The optional tasks that can wait no longer. One with no room yet may get some as others end."""
        state, late = self._state, []
        whole = state.remaining(now)
        for task in sorted(state.awaiting & whole.optional):
            remaining = whole.without(whole.optional - whole.ahead_of(task) - {task})
            moment = self._moment(remaining, remaining.worst, [task], now)
            is_idle = not state.running and (state.starting_since is None or state.start_deferred)
            if moment is not None and moment > now + LEAD:
                self._moments[task] = moment
            elif moment is not None or is_idle or now >= self._moments.get(task, math.inf):
                late.append(task)
        return late

    def _moment(
        self, remaining: RemainingWork, scenario: Scenario, tasks: Collection[int], now: float
    ) -> float | None:
        start = latest_start(remaining, scenario, self._certificate, tasks)
        start_up = scenario.opens - now if self._state.start_deferred else 0.0
        return None if start is None else start - start_up - LEAD
