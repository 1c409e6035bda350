"""The executors that the session has and awaits, and what they mean for the times of its attempts.

An attempt is taken to do its work at the speed of whatever size the session has at each moment. Work is
counted in seconds at the largest size.
"""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from paceline.controller.distribution import Distribution
from paceline.controller.progress.time_left import Forecast, TimeLeft
from paceline.controller.sizing.meter import Meter
from paceline.controller.sizing.scaling import FLAT, Scaling, Sizing
from paceline.controller.state.attempt import RunningAttempt
from paceline.controller.state.remaining import TOLERANCE
from paceline.controller.workload import Option, Task

# From each moment on, this many executors.
Steps = Sequence[tuple[float, int]]


@dataclass
class _Followed:
    """`option` has its times at the largest size, and `work` its whole work by its latest report."""

    option: Option
    scaling: Scaling
    work: Forecast | None = None


class Executors:
    """Pending work is planned for `basis` executors, and only from when those could all be there.

    Until a session `is_launched`, its size is only a wish, and costs nothing.
    """

    def __init__(self, sizing: Sizing) -> None:
        self.sizing = sizing
        self.meter = Meter()
        self.asked = self.basis = sizing.ceiling
        self.is_launched = False
        self._opened = -math.inf
        self._is_up = False
        self._at_once = sizing.at_once
        self._history: list[tuple[float, int]] = []
        self._followed: dict[int, _Followed] = {}

    @property
    def held(self) -> int:
        """While the session starts, those that it will start with."""
        if self._is_up:
            return max(self.meter.held, 1)
        return self._at_once if self.is_launched else min(self.asked, self._at_once)

    def ask(self, executors: int, now: float) -> None:
        self.asked = executors
        if self.is_launched:
            self.meter.change(now, asked=executors, held=self.meter.held)

    def launch(self, now: float) -> None:
        self.is_launched, self._is_up = True, False
        self._at_once = min(self.asked, self.sizing.at_once)
        self.meter.change(now, asked=self.asked, held=self.meter.held)

    def lose(self, now: float) -> None:
        """Its successor starts with the size that was last asked for."""
        self.meter.change(now, asked=self.meter.asked, held=0)
        if self.is_launched:
            self.launch(now)

    def open(self, now: float) -> None:
        if not self._is_up:
            self.count(self.meter.held or self._at_once, now)
            self._is_up, self._opened = True, now

    def count(self, held: int, now: float) -> None:
        self.meter.change(now, asked=self.asked, held=held)
        self._history.append((now, max(held, 1)))

    def ready(self, executors: int, opens: float, *, worst: bool) -> float:
        """When there would be so many, if they were asked for at `opens`: now, or when the session is up."""
        return self._future(executors, opens, worst)[-1][0]

    def overdue(self, now: float) -> int:
        longest = self.sizing.time_to_add.worst + TOLERANCE
        return sum(now - since > longest for since in self._waiting_since())

    def begin(self, task: int, application: Task, attempt: RunningAttempt, now: float) -> None:
        self._followed[task] = _Followed(attempt.option, scaling_of(application, attempt.option.level))
        self.retime(task, attempt, max(self.basis, self.asked), now)

    def retime(self, task: int, attempt: RunningAttempt, executors: int, now: float) -> None:
        """Gives the attempt the times that it has if this many executors are asked for now."""
        followed = self._followed[task]
        if followed.scaling is FLAT:
            return
        usual, worst = (self._steps(attempt.started, executors, now, each) for each in (False, True))
        attempt.option = with_seconds(
            followed.option,
            _seconds_for(followed.option.average, usual, followed.scaling, False),
            _seconds_for(followed.option.worst, worst, followed.scaling, True),
        )
        if work := followed.work:
            whole = (work.least, work.likely, work.most)
            attempt.foresee(Forecast(*(_seconds_for(each, usual, followed.scaling, False) for each in whole)))

    def hear(self, task: int, attempt: RunningAttempt, left: TimeLeft | None, now: float) -> None:
        """A report goes by the pace of the whole attempt so far, whatever sizes that has run on."""
        followed, elapsed = self._followed[task], now - attempt.started
        followed.work = None
        if left and elapsed > 0 and not attempt.early:
            speed = self._work_by(task, attempt, now, now, worst=False) / elapsed
            whole = Forecast.after(elapsed, left)
            followed.work = Forecast(whole.least * speed, whole.likely * speed, whole.most * speed)
        self.retime(task, attempt, self.asked, now)

    def work_left(self, task: int, attempt: RunningAttempt, end: float, now: float, *, worst: bool) -> float:
        """What an attempt has still to do, if it ends at `end` on the executors that are asked for."""
        return self._work_by(task, attempt, end, now, worst) - self._work_by(task, attempt, now, now, worst)

    def slowness(self, task: int, attempt: RunningAttempt, now: float) -> float:
        """How many times as long it has taken for not having the largest size."""
        work = self._work_by(task, attempt, now, now, worst=False)
        return (now - attempt.started) / work if work else 1.0

    def _work_by(self, task: int, attempt: RunningAttempt, end: float, now: float, worst: bool) -> float:
        steps, scaling = self._steps(attempt.started, self.asked, now, worst), self._followed[task].scaling
        return sum(
            max(min(until, end) - since, 0.0) / scaling.at(count, worst=worst)
            for since, until, count in _periods(steps)
        )

    def _steps(self, started: float, executors: int, now: float, worst: bool) -> Steps:
        first = max(bisect_right(self._history, (started, math.inf)) - 1, 0)
        past = [(max(at, started), count) for at, count in self._history[first:]]
        return [*past, *self._future(executors, now, worst)]

    def _future(self, executors: int, now: float, worst: bool) -> Steps:
        """One that is overdue is expected to take as long again, or at worst twice as long."""
        timing, count = self.sizing.time_to_add, min(self.held, executors)
        steps = [(now, count)]
        for since in [*self._waiting_since(), *[now] * executors][: executors - count]:
            waited, count = now - since, count + 1
            if waited > timing.worst + TOLERANCE:
                at = now + waited * (2 if worst else 1)
            else:
                at = max(since + (timing.worst if worst else timing.average), now)
            at = max(at, steps[-1][0])
            if at == steps[-1][0] and len(steps) > 1:
                steps.pop()
            steps.append((at, count))
        return steps

    def _waiting_since(self) -> list[float]:
        return [max(since, self._opened) for since in self.meter.coming] if self._is_up else []


def scaling_of(task: Task, level: int) -> Scaling:
    return task.scaling[level - 1] if task.scaling else FLAT


def at_size(task: Task, option: Option, executors: int) -> Option:
    """From its times at the largest size."""
    scaling = scaling_of(task, option.level)
    return with_seconds(
        option, option.average * scaling.at(executors), option.worst * scaling.at(executors, worst=True)
    )


def with_seconds(option: Option, average: float, worst: float) -> Option:
    """Its spread and its distribution keep their shape, on each side of the average."""
    if (average, worst) == (option.average, option.worst):
        return option
    average = average if option.distribution else min(average, worst)
    worst, below = max(worst, average), average / option.average if option.average else 1.0
    margin = option.worst - option.average
    above = (worst - average) / margin if margin > TOLERANCE else below

    def moved(times: Sequence[float]) -> tuple[float, ...]:
        return tuple(
            each * below if each < option.average else average + (each - option.average) * above
            for each in times
        )

    whole = option.distribution and Distribution(moved(option.distribution.times), option.distribution.shares)
    return replace(option, average=average, worst=worst, spread=moved(option.spread), distribution=whole)


def _periods(steps: Steps) -> Iterator[tuple[float, float, int]]:
    return ((since, until, count) for (since, count), (until, _) in pairwise([*steps, (math.inf, 0)]))


def _seconds_for(work: float, steps: Steps, scaling: Scaling, worst: bool) -> float:
    for since, until, count in _periods(steps):
        slowness = scaling.at(count, worst=worst)
        if work * slowness <= until - since:
            return since + work * slowness - steps[0][0]
        work -= (until - since) / slowness
    raise AssertionError("the last period has no end")
