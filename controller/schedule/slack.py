"""Shares out the time that the worst case leaves over.

On each path every elastic task gets the same share above its floor. So does a task with no times, whose need
is unknown, and a task with levels gets as much of a share as its best level within that takes.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from paceline.controller.decide.rescue import likely_end
from paceline.controller.policies.base import shed
from paceline.controller.policies.sweeps import most_valuable
from paceline.controller.schedule.certificate import Certificate, arranged
from paceline.controller.schedule.graph import ScheduleGraph, lay_out
from paceline.controller.schedule.schedules import play
from paceline.controller.state.remaining import RemainingWork
from paceline.controller.workload import Option

BISECTIONS = 24


class Slack:
    """What the running tasks may take, in one order of the pending ones."""

    def __init__(self, remaining: RemainingWork, order: Sequence[int]) -> None:
        self._outlook = remaining
        self.network: ScheduleGraph = lay_out(remaining, remaining.worst, order, remaining.worst.fallback)[0]

    def latest_end(self, task: int) -> float:
        """For a running task: the last that leaves the worst case of what follows it."""
        return self._outlook.deadline - self._tail(task, self._outlook.worst.fallback)

    def fair_end(self, task: int, floor_end: float) -> float:
        """For a running elastic task: its share, and whatever more keeps nobody waiting."""
        remaining = self._outlook

        def fits(share: float) -> bool:
            return floor_end + share + self._tail(task, _claims(remaining, share)) <= remaining.deadline

        end = remaining.deadline - self._tail(task, _claims(remaining, _largest(fits, remaining.deadline)))
        starts = self.network.starts(remaining.usual, remaining.usual.fallback)
        unnoticed = min((starts[each] for each in self._followers(task)), default=end)
        # Its own end is among what they wait for, and is no reason to go on.
        if unnoticed > max(end, remaining.usual.opens, remaining.usual.ends[task] + remaining.handover):
            return min(unnoticed, self.latest_end(task))
        return end

    def _followers(self, task: int) -> list[int]:
        ahead = self._waiting_for(task).keys()
        return [each for each in self.network.order if not ahead.isdisjoint(self.network.before[each])]

    def _waiting_for(self, task: int) -> dict[int, float]:
        """The task and its early consumers, each with how long after the task it ends at the soonest."""
        remaining, delays = self._outlook, {task: 0.0}
        for other in sorted(remaining.worst.ends):
            if ahead := [delays[parent] for parent in remaining.parents[other] if parent in delays]:
                delays[other] = max(ahead) + remaining.handover
        return delays

    def _tail(self, task: int, seconds: Sequence[float]) -> float:
        tails = self.network.tails(seconds)
        return max(delay + tails[other] for other, delay in self._waiting_for(task).items())


def with_shares(remaining: RemainingWork, certificate: Certificate) -> RemainingWork:
    """What is left, with each pending elastic task as long as its share, which others must then leave it.

    The certificate covers the required work, and covers it in the result too.
    """
    elastic = [task for task in remaining.pending if remaining.tasks[task].elastic]
    if not elastic:
        return remaining
    kept = remaining.without(shed(remaining, certificate, ()))
    order = certificate.order(kept)
    share = _largest(
        lambda share: play(kept, kept.worst, order, _claims(kept, share))[0] <= remaining.deadline,
        remaining.deadline,
    )
    options = list(remaining.options)
    averages, worsts = list(remaining.usual.fallback), list(remaining.worst.fallback)
    for task in set(elastic).intersection(kept.pending) if share else ():
        options[task] = tuple(_lasting(option, worsts[task] + share) for option in options[task])
        averages[task], worsts[task] = options[task][0].average, options[task][0].worst
    usual, worst = replace(remaining.usual, fallback=averages), replace(remaining.worst, fallback=worsts)
    return replace(remaining, options=options, usual=usual, worst=worst)


def level_in_slack(remaining: RemainingWork, order: Sequence[int], task: int) -> Option:
    """Where the worst case does not fit: the best level that still fits on every path through `task`."""
    fallback = remaining.options[task][0]
    if len(remaining.options[task]) == 1:
        return fallback
    started = remaining.starting(task, fallback)
    tail = max(
        lay_out(started, scenario, arranged(started, order), scenario.fallback)[0].tails(
            started.worst.fallback
        )[task]
        for scenario in (started.usual, started.worst)
    )
    fitting = (
        each for each in remaining.options[task] if remaining.fits(remaining.worst.opens + each.worst + tail)
    )
    return most_valuable([fallback, *(each for each in fitting if each.value > fallback.value)])


def predicted_end(remaining: RemainingWork, certificate: Certificate) -> float | None:
    """At usual times, with the slack spent as far as something can spend it. None if rounds have no limit."""
    left = [remaining.tasks[task] for task in (*remaining.usual.ends, *remaining.pending)]
    if math.isinf(remaining.deadline) and any(task.elastic for task in left):
        return None
    seconds = list(remaining.usual.fallback)
    for task in remaining.pending:
        seconds[task] = (
            math.inf if remaining.tasks[task].elastic else most_valuable(remaining.options[task]).average
        )
    order = certificate.order(remaining)
    at_best = play(remaining, remaining.usual, order, seconds)[0]
    if remaining.due:  # What the best levels are too late for an application's deadline is not spent.
        seconds = [min(each, remaining.deadline) for each in seconds]
        excess = max(play(remaining, remaining.usual, order, seconds)[0] - remaining.deadline, 0.0)
        remaining = replace(remaining, due={})
        at_best = play(remaining, remaining.usual, order, seconds)[0] - excess
    return max(
        likely_end(remaining.required(), certificate), min(at_best, remaining.deadline), remaining.usual.opens
    )


def _lasting(option: Option, seconds: float) -> Option:
    spread = tuple(max(each, seconds) for each in option.spread)
    return replace(
        option,
        average=max(option.average, seconds),
        worst=max(option.worst, seconds),
        spread=spread,
        distribution=None,
    )


def _claims(remaining: RemainingWork, share: float) -> list[float]:
    """The seconds that each pending task takes at worst, with a share of this size."""
    seconds = list(remaining.worst.fallback)
    for task in remaining.pending if share else ():
        most = seconds[task] + share
        if remaining.tasks[task].elastic or not remaining.tasks[task].timed:
            seconds[task] = most
        else:
            within = (option for option in remaining.options[task] if option.worst <= most)
            best = max(within, key=lambda option: (option.value, -option.worst))
            seconds[task] = max(seconds[task], best.worst)
    return seconds


def _largest(fits: Callable[[float], bool], most: float) -> float:
    """The largest share that fits, from below; 0 if none does."""
    low, high = 0.0, max(most, 0.0)
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if fits(middle) else (low, middle)
    return low
