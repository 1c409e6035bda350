"""The time that is kept for applications with no times: their `timeout`, or else a share of what is spare."""

from bisect import bisect_left
from collections.abc import Sequence
from copy import copy
from dataclasses import replace

from paceline.controller.policies.base import shed
from paceline.controller.schedule.certificate import Certificate
from paceline.controller.schedule.schedules import inherited_leads, play
from paceline.controller.state.remaining import RemainingWork
from paceline.controller.state.run_state import RunState

# Of the time that the lowest levels leave over at worst. Untimed applications in a row divide it.
SHARE_OF_SPARE_TIME = 0.5
_FRACTIONS = [0.9**step for step in range(128)]


def forgo_long_timeouts(state: RunState, now: float) -> None:
    """A timeout that does not fit the deadline is only a guard against a hang, and is no worst time."""
    capped = [task for task in state.pending if state.tasks[task].bounded and not state.tasks[task].timed]
    options = {task: state.permitted(task) for task in capped}

    def fits_below(limit: float, tasks: Sequence[int], whole: bool) -> bool:
        for task in tasks:
            forgone = options[task][0].worst >= limit
            state.permit(
                task, tuple(replace(each, worst=0.0) for each in options[task]) if forgone else options[task]
            )
        remaining = state.remaining(now)
        return Certificate().search(remaining if whole else remaining.required())

    for whole in (False, True):
        tasks = [task for task in capped if (task in state.optional) == whole]
        limits = [float("inf"), *sorted({options[task][0].worst for task in tasks}, reverse=True)]
        if tasks and not fits_below(limits[0], tasks, whole):
            first = bisect_left(limits, True, key=lambda limit: fits_below(limit, tasks, whole))
            fits_below(limits[min(first, len(limits) - 1)], tasks, whole)


def unbounded(remaining: RemainingWork, tasks: Sequence[int]) -> list[int]:
    """Those that might take any time. Not the elastic ones, which take the time that they are given."""
    untimed = (task for task in tasks if not (remaining.tasks[task].timed or remaining.tasks[task].elastic))
    return [task for task in untimed if not remaining.worst.fallback[task]]


class Reserve:
    """The share is worked out once, so that the levels chosen before them do not wear it away."""

    def __init__(self) -> None:
        self._seconds = self._later_seconds = 0.0
        self._shared_by = self._deadlines = 0

    def applied(self, remaining: RemainingWork, certificate: Certificate) -> RemainingWork:
        """With each pending task that might take any time as long as its share. The certificate covers it."""
        if not (tasks := unbounded(remaining, remaining.pending)):
            return remaining
        left_out = shed(remaining, certificate, ())
        if len(remaining.due) != self._deadlines:
            self._seconds, self._later_seconds, self._deadlines = 0.0, 0.0, len(remaining.due)
        is_current = self._seconds and len(tasks) * 2 > self._shared_by
        reserved = _lasting(remaining, tasks, self._seconds)
        if not (is_current and certificate.cover(reserved.without(left_out))):
            self._seconds, self._shared_by = (
                _share(remaining.without(left_out), tasks, certificate),
                len(tasks),
            )
            reserved = _lasting(remaining, tasks, self._seconds)
        return self._with_more(reserved, tasks, left_out, certificate) if remaining.leads else reserved

    def _with_more(
        self,
        reserved: RemainingWork,
        tasks: Sequence[int],
        left_out: frozenset[int],
        certificate: Certificate,
    ) -> RemainingWork:
        """Those that lead to no application's deadline have their share of what the run's leaves over."""
        leads = inherited_leads(reserved)
        if not (later := [task for task in tasks if not leads[task]]):
            return reserved
        kept = replace(reserved.without(left_out), due={})
        self._later_seconds = self._later_seconds or _share(kept, later, copy(certificate))
        longer = _lasting(reserved, later, max(self._later_seconds, self._seconds))
        if certificate.cover(longer.without(left_out)):
            return longer
        self._later_seconds = 0.0
        return reserved


def with_time_kept(remaining: RemainingWork) -> RemainingWork:
    """For a plan that is made apart from the run: each untimed task's worst is the time kept for it."""
    certificate = Certificate()
    if not certificate.cover(remaining.required()):
        untimed = [task for task in remaining.pending if not remaining.tasks[task].timed]
        remaining = _lasting(remaining, untimed, 0.0)
    return Reserve().applied(remaining, certificate)


def _share(remaining: RemainingWork, tasks: Sequence[int], certificate: Certificate) -> float:
    certificate.cover(remaining)
    order, seconds = certificate.order(remaining), list(remaining.worst.fallback)

    def end(share: float) -> float:
        for task in tasks:
            seconds[task] = share
        return max(play(remaining, remaining.worst, order, seconds)[0], remaining.worst.opens)

    least = end(0.0)
    kept = max(remaining.deadline - least, 0.0) * SHARE_OF_SPARE_TIME
    step = bisect_left(_FRACTIONS, True, key=lambda part: end(kept * part) <= least + kept * (1 + 1e-9))
    return kept * _FRACTIONS[step] if step < len(_FRACTIONS) else 0.0


def _lasting(remaining: RemainingWork, tasks: Sequence[int], seconds: float) -> RemainingWork:
    options = list(remaining.options)
    averages, worsts = list(remaining.usual.fallback), list(remaining.worst.fallback)
    for task in tasks:
        options[task] = tuple(replace(each, average=seconds, worst=seconds) for each in options[task])
        averages[task] = worsts[task] = seconds
    usual, worst = replace(remaining.usual, fallback=averages), replace(remaining.worst, fallback=worsts)
    return replace(remaining, options=options, usual=usual, worst=worst)
