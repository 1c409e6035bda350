"""Sets the instant until which each running elastic application may go on.

A script begins a round on the strength of its allowance, so one is shortened only when the worst case no
longer fits with it. One is lengthened only if the certificate covers the longer.
"""

from copy import copy

from paceline.controller.policies.base import shed
from paceline.controller.schedule.certificate import Certificate
from paceline.controller.schedule.slack import Slack
from paceline.controller.state.run_state import Board

# An allowance stops this far into a timeout, so that filling it is not fatal.
TIMEOUT_SHARE = 0.9


class Allowances:
    def __init__(self, board: Board, certificate: Certificate) -> None:
        self._board = board
        self._certificate = certificate

    def of(self, task: int, now: float) -> float:
        """Changes nothing."""
        attempt = self._board.running[task]
        if self._board.tasks[task].elastic:
            return max(attempt.allowance, attempt.began)
        outlook = self._board.outlook(now).required()
        return Slack(outlook, self._certificate.order(outlook)).latest_end(task)

    def shorten(self, now: float) -> None:
        """Call before anything is concluded from the outlook."""
        if self._elastic() and not self._covered(now):
            for task, end in self._fair_ends(now)[0].items():
                attempt = self._board.running[task]
                attempt.allowance = min(attempt.allowance, end)

    def lengthen(self, now: float) -> bool:
        """Call once this event's starts are on the board. Tells whether any allowance grew."""
        if not self._elastic():
            return False
        running, covered = self._board.running, self._covered(now)
        fair, slack = self._fair_ends(now)
        before = {task: running[task].allowance for task in fair}
        for task, end in fair.items():
            running[task].allowance = max(before[task], end)
        outlook = self._board.outlook(now)
        starts = slack.network.starts(outlook.worst, outlook.worst.fallback)
        hint = sorted(slack.network.order, key=starts.__getitem__)
        stands = self._certificate.cover(outlook.required(), hint) or not covered
        for task in fair:
            running[task].allow(running[task].allowance if stands else before[task])
        return any(running[task].allowance > before[task] for task in fair)

    def _elastic(self) -> list[int]:
        board = self._board
        if board.workload.deadline is None:
            return []
        return [
            task for task, each in board.running.items() if board.tasks[task].elastic and not each.killed_for
        ]

    def _covered(self, now: float) -> bool:
        return self._certificate.cover(self._board.outlook(now).required())

    def _fair_ends(self, now: float) -> tuple[dict[int, float], Slack]:
        board = self._board
        # On a copy: an order that fits these shorter times need not fit the allowances as they are.
        trial = copy(self._certificate)
        outlook = board.outlook(now, at_floor=True)
        kept = outlook.without(shed(outlook, trial, ()))
        trial.cover(kept)
        slack = Slack(kept, trial.order(kept))
        fair = {}
        for task in self._elastic():
            attempt, timeout = board.running[task], board.tasks[task].timeout
            fair[task] = slack.fair_end(task, attempt.floor_end)
            if timeout is not None:
                counts_from = max(min(attempt.under_way_from, now), attempt.unhindered_from)
                fair[task] = min(fair[task], counts_from + TIMEOUT_SHARE * timeout)
        return fair, slack
