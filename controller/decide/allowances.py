"""Sets the instant until which each running elastic application may go on.

A script begins a round on the strength of its allowance, so one is shortened only when the worst case no
longer fits with it. One is lengthened only if the certificate covers the longer.
"""

from copy import copy

from paceline.controller.policies.base import shed
from paceline.controller.schedule.certificate import Certificate
from paceline.controller.schedule.slack import Slack
from paceline.controller.state.run_state import RunState

# An allowance stops this far into a timeout, so that filling it is not fatal.
TIMEOUT_SHARE = 0.9


class Allowances:
    def __init__(self, state: RunState, certificate: Certificate) -> None:
        self._state = state
        self._certificate = certificate

    def of(self, task: int, now: float) -> float:
        """Changes nothing."""
        attempt = self._state.running[task]
        if self._state.tasks[task].elastic:
            return max(attempt.allowance, attempt.began)
        remaining = self._state.remaining(now).required()
        return Slack(remaining, self._certificate.order(remaining)).latest_end(task)

    def shorten(self, now: float) -> None:
        """Call before anything is concluded from the remaining work."""
        if self._elastic() and not self._covered(now):
            for task, end in self._fair_ends(now)[0].items():
                attempt = self._state.running[task]
                attempt.allowance = min(attempt.allowance, end)

    def lengthen(self, now: float) -> bool:
        """Call once this event's starts are recorded. Tells whether any allowance grew."""
        if not self._elastic():
            return False
        running, covered = self._state.running, self._covered(now)
        fair, slack = self._fair_ends(now)
        before = {task: running[task].allowance for task in fair}
        for task, end in fair.items():
            running[task].allowance = max(before[task], end)
        remaining = self._state.remaining(now)
        starts = slack.network.starts(remaining.worst, remaining.worst.fallback)
        hint = sorted(slack.network.order, key=starts.__getitem__)
        stands = self._certificate.cover(remaining.required(), hint) or not covered
        for task in fair:
            running[task].allow(running[task].allowance if stands else before[task])
        return any(running[task].allowance > before[task] for task in fair)

    def _elastic(self) -> list[int]:
        state = self._state
        if state.workload.deadline is None:
            return []
        return [
            task for task, each in state.running.items() if state.tasks[task].elastic and not each.killed_for
        ]

    def _covered(self, now: float) -> bool:
        return self._certificate.cover(self._state.remaining(now).required())

    def _fair_ends(self, now: float) -> tuple[dict[int, float], Slack]:
        state = self._state
        # On a copy: an order that fits these shorter times need not fit the allowances as they are.
        trial = copy(self._certificate)
        remaining = state.remaining(now, at_floor=True)
        kept = remaining.without(shed(remaining, trial, ()))
        trial.cover(kept)
        slack = Slack(kept, trial.order(kept))
        fair = {}
        for task in self._elastic():
            attempt, timeout = state.running[task], state.tasks[task].timeout
            fair[task] = slack.fair_end(task, attempt.floor_end)
            if timeout is not None:
                counts_from = max(min(attempt.under_way_from, now), attempt.unhindered_from)
                fair[task] = min(fair[task], counts_from + TIMEOUT_SHARE * timeout)
        return fair, slack
