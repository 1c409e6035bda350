"""Decides when to kill an interruptible application, to run it at its fallback level or drop it.

A kill throws work away, so it waits for the last moment at which it can still save the deadline. It comes
sooner only if the attempt's progress shows that waiting is of no use.
"""

from collections.abc import Mapping
from dataclasses import replace

from paceline.controller.schedule.certificate import Certificate
from paceline.controller.schedule.graph import lay_out
from paceline.controller.schedule.schedules import fallback_end, quick_orders
from paceline.controller.state.attempt import RunningAttempt
from paceline.controller.state.remaining import RemainingWork, Scenario

# Whatever slows an attempt may slow the next. The further it is past its worst time, the more is set aside
# for the rerun: the fallback's worst time at first, and this many times that at 40% over.
MOST_SUSPICION = 3.0
SUSPICION_GROWTH = 5.0
BISECTIONS = 40


def likely_end(remaining: RemainingWork, certificate: Certificate) -> float:
    """When the run ends at the fallback levels and usual times. Searches only until the deadline is met."""
    end = fallback_end(remaining, remaining.usual, certificate.order(remaining))
    if remaining.fits(end):
        return end
    orders = quick_orders(remaining, remaining.usual)
    return min(end, *(fallback_end(remaining, remaining.usual, order) for order in orders))


def kill_time(
    remaining: RemainingWork,
    certificate: Certificate,
    task: int,
    attempt: RunningAttempt,
    restart: float,
    droppable: bool,
) -> float | None:
    """When to kill this running task if it has not ended; None if a kill would save nothing.

    `remaining` holds the required work only.
    """
    now, fallback = remaining.usual.opens, remaining.options[task][0]
    if not droppable and (
        fallback.level >= attempt.option.level or fallback.average >= attempt.option.average
    ):
        return None
    usual, worst = (0.0, 0.0) if droppable else (fallback.average, fallback.worst)
    rerun = remaining.recalling(task).ending(task, now + restart + usual)
    if droppable:
        rerun = rerun.without_descendants(task)
    if not remaining.fits(likely_end(rerun, certificate)):
        return None
    if attempt.will_overrun(now):
        return _by_progress(remaining, rerun, certificate, task, attempt, restart, (usual, worst))
    if not attempt.overruns(now):
        remaining = at_soonest(remaining, {task: attempt})
        return None if remaining.fits(likely_end(remaining, certificate)) else now

    safe = _latest_end(rerun, rerun.worst, certificate, task) - restart
    if attempt.worst_end + worst <= safe:
        return _last_safe_moment(attempt, worst, safe)
    # No rerun is certain to fit. Share what room there is between this attempt and the next.
    likely = _latest_end(rerun, rerun.usual, certificate, task) - restart - usual
    return (attempt.worst_end + likely) / 2


def at_soonest(remaining: RemainingWork, running: Mapping[int, RunningAttempt]) -> RemainingWork:
    """With the benefit of the doubt for each end that progress has put later."""
    usual, now = remaining.usual, remaining.usual.opens
    for task, attempt in running.items():
        if task in usual.ends and not attempt.killed_for and (forecast := attempt.forecast(now)):
            soonest = max(attempt.began + max(forecast.least, attempt.option.average), now)
            usual = usual.ending(task, min(usual.ends[task], soonest))
    return replace(remaining, usual=usual)


def _by_progress(
    remaining: RemainingWork,
    rerun: RemainingWork,
    certificate: Certificate,
    task: int,
    attempt: RunningAttempt,
    restart: float,
    rerun_seconds: tuple[float, float],
) -> float | None:
    now, (usual, worst) = remaining.usual.opens, rerun_seconds
    if not remaining.fits(likely_end(at_soonest(remaining, {task: attempt}), certificate)):
        return now
    last = _latest_end(rerun, rerun.usual, certificate, task)
    if remaining.worst.ends[task] <= last:
        return None
    suspicion = min(attempt.slowdown(now), MOST_SUSPICION)
    moment = _latest_end(rerun, rerun.worst, certificate, task) - restart - suspicion * worst
    if moment > now or remaining.usual.ends[task] > last or now + restart + suspicion * usual <= last:
        return moment
    return None  # It will probably end in time, and a rerun as slow as this attempt would not.


def _latest_end(remaining: RemainingWork, scenario: Scenario, certificate: Certificate, task: int) -> float:
    network, _ = lay_out(remaining, scenario, certificate.order(remaining), scenario.fallback)
    return remaining.deadline - network.tails(scenario.fallback)[task]


def _last_safe_moment(attempt: RunningAttempt, rerun_worst: float, latest_end: float) -> float:
    early, late = attempt.worst_end, latest_end
    for _ in range(BISECTIONS):
        moment = (early + late) / 2
        over = (moment - attempt.worst_end) / attempt.option.worst if attempt.option.worst else 0.0
        suspicion = min(1 + SUSPICION_GROWTH * over, MOST_SUSPICION)
        early, late = (moment, late) if moment + suspicion * rerun_worst <= latest_end else (early, moment)
    return early
