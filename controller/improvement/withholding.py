"""Keeps back what must run on the final result, for as long as there is time for it afterwards."""

import math
from collections.abc import Sequence
from dataclasses import replace

from paceline.controller.decide.untimed import unbounded, with_time_kept
from paceline.controller.improvement.candidates import Candidates
from paceline.controller.policies.sweeps import most_valuable
from paceline.controller.schedule.certificate import Certificate
from paceline.controller.schedule.schedules import RUN, ends_in, inherited_leads, play
from paceline.controller.state.remaining import RemainingWork, Scenario
from paceline.controller.state.run_state import RunState

# What waits keeps room for its best level, at this many times its average.
BEST_LEVEL_MARGIN = 1.25


class Withholding:
    """`alarms` has the last moment to let them go."""

    def __init__(self, state: RunState, candidates: Candidates, certificate: Certificate) -> None:
        self._state = state
        self._candidates = candidates
        self._certificate = certificate
        self._released: set[int] = set()
        self._kept: dict[int, float] = {}
        self.alarms: list[float] = []

    def review(self, now: float) -> bool:
        """Call before and after this event's starts. Tells whether any task was let go."""
        state, self.alarms = self._state, []
        before, state.withheld = state.withheld, self._candidates.waiting() - self._released
        urgent = {task for task in state.withheld if state.tasks[task].serves is not None}
        if urgent and (self._may_lose_its_slot(now) or not self._has_room(now)):
            self._released |= urgent
            state.withheld -= urgent
        # A late input may take hours, and until then the result is not complete.
        if state.withheld and ((state.awaiting and not state.running) or not self._has_room(now)):
            self.release()
        return bool(before - state.withheld)

    def release(self) -> None:
        self._released |= self._state.withheld
        self._state.withheld, self._kept, self.alarms = set(), {}, []

    def latest_end(self, now: float) -> float:
        """When improvements must be over. Later tasks that can use spare time are left their part of it."""
        state, remaining = self._state, self._state.remaining(now)
        spare = remaining.deadline - now - self._length(remaining, self._certificate.order(remaining))
        later = (state.tasks[task] for task in remaining.pending)
        others = sum(each.elastic or (each.repeatable and len(each.values) > 1) for each in later)
        roots = len(self._candidates.roots())
        return now + spare * roots / max(roots + others, 1)

    def _may_lose_its_slot(self, now: float) -> bool:
        """To other work, whose end cannot be foreseen."""
        remaining = self._state.remaining(now)
        others = self._others(remaining)
        return bool(others and unbounded(remaining, [*others, *remaining.usual.ends]))

    def _others(self, remaining: RemainingWork) -> set[int]:
        """The pending tasks that are neither withheld nor wait for one that is."""
        behind = set(self._state.withheld)
        for task in remaining.pending:
            if not behind.isdisjoint(remaining.parents[task]):
                behind.add(task)
        return set(remaining.pending) - behind

    def _has_room(self, now: float) -> bool:
        """For the other work at its worst, then the least improvement, and then these."""
        state, remaining = self._state, self._state.remaining(now)
        others, order = self._others(remaining), self._certificate.order(remaining)
        first, last = (
            [task for task in order if task in others],
            [task for task in order if task not in others],
        )
        others_end = max(ends_in(remaining, remaining.worst, first)[RUN], now)
        least = min(min(self._candidates.measured[task].values()) for task in self._candidates.roots())
        latest = remaining.deadline - self._length(remaining, last) - least
        self.alarms = [latest]
        held = {**remaining.worst.held, **dict.fromkeys(state.withheld, others_end)}
        delayed = replace(remaining, worst=replace(remaining.worst, held=held))
        return others_end < latest and self._certificate.cover(delayed.required(), [*first, *last])

    def _length(self, remaining: RemainingWork, order: Sequence[int]) -> float:
        """The time to keep for these tasks."""
        seconds = list(remaining.worst.fallback)
        for task in order:
            best = most_valuable(remaining.options[task])
            if best is not remaining.options[task][0]:
                seconds[task] = max(seconds[task], best.average * BEST_LEVEL_MARGIN)
        untimed = unbounded(remaining, order)
        if not self._kept.keys() >= set(untimed):  # Worked out once, so that waiting does not wear it away.
            shares = with_time_kept(remaining).worst.fallback
            self._kept = {task: shares[task] for task in untimed} | self._kept
        leads = inherited_leads(remaining)
        for task in untimed:
            # A timeout that did not fit when the run began may fit by now.
            timeout = (remaining.tasks[task].timeout or math.inf) + self._state.workload.handover
            fits = remaining.fits(remaining.worst.opens + timeout + leads[task])
            seconds[task] = timeout if fits else max(self._kept[task], self._candidates.longest)
        return play(remaining, Scenario(0.0, {}, seconds), order, seconds)[0]
