"""Times from the `samples` in the pipeline file."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import chain
from statistics import fmean

from paceline.controller.distribution import Distribution
from paceline.controller.estimation.belief import measured_timing
from paceline.controller.estimation.model import forecast, to_log, to_seconds
from paceline.controller.estimation.points import Point
from paceline.controller.estimation.scatter import deviations, freedom, limits, reach
from paceline.controller.estimation.settings import axis_of, setting_of
from paceline.controller.estimation.spread.mixture import (
    WORST_SHARE,
    Mode,
    distribution_of,
    merged,
    with_slow_runs,
)
from paceline.controller.estimation.spread.modes import slow_chances, usual_ceilings
from paceline.controller.estimation.spread.pooling import pooled
from paceline.controller.timing import Timing
from paceline.dsl.pipeline import Application
from paceline.wording import counted

_SAMPLES_TO_TRUST_SHAPE = 12
"""With this many, half of a level's scatter follows its samples, and half a smooth curve."""

_LEVELS_ALIKE = 12
"""What the job's scatter is worth to one of its levels, in repeats."""

Samples = Sequence[Sequence[float]]


class _Job:
    """The samples of each level that has any, parted into `usual` ones and the excesses of `slow` ones."""

    def __init__(self, samples: Samples) -> None:
        self.samples = {level: times for level, times in enumerate(samples, 1) if times}
        self.runs = sum(map(len, samples))
        self.usual: dict[int, list[float]] = {}
        self.slow: dict[int, list[tuple[float, float]]] = {}
        ceilings = usual_ceilings([list(map(to_log, times)) for times in self.samples.values()])
        for (level, times), ceiling in zip(self.samples.items(), ceilings, strict=True):
            self.usual[level] = [time for time in times if to_log(time) <= ceiling]
            centre = fmean(map(to_log, self.usual[level]))
            self.slow[level] = [(to_log(time) - centre, 1.0) for time in times if to_log(time) > ceiling]
        self.all_slow = list(chain(*self.slow.values()))
        self.scatter = deviations(list(self.usual.values()))

    def timings(self, deviation: float, lent: float, margin: float) -> dict[int, Timing]:
        """`deviation` is the job's, once the other jobs have `lent` it so many repeats."""
        repeats, timings = self.scatter.repeats + lent, {}
        for (level, times), limit in zip(
            self.samples.items(), limits(list(self.usual.values())), strict=True
        ):
            slow = slow_chances(self.slow[level], len(times), self.all_slow, self.runs)
            modes = with_slow_runs(_usual_modes(self.usual[level], deviation, repeats), slow)
            distribution = (
                distribution_of(modes, self.runs, freedom(repeats))
                if any(times)
                else Distribution.exactly(0.0)
            )
            worst = max(limit, *times, distribution.quantile(WORST_SHARE)) if slow else limit
            source = f"{counted(len(times), 'sample')} in the file"
            source += f", {len(self.slow[level])} much slower than the rest" if self.slow[level] else ""
            timings[level] = measured_timing(
                min(fmean(times), worst), worst, distribution, margin, source, times
            )
        return timings


def sampled_timings(applications: Sequence[Application], margin: float) -> dict[str, tuple[Timing, ...]]:
    """Each application has samples at some level. Copies and days with the same samples count once."""
    given = {each.id: tuple(map(tuple, each.samples or ())) for each in applications}
    jobs = {samples: _Job(samples) for samples in dict.fromkeys(given.values())}
    scatters = pooled([job.scatter for job in jobs.values()])
    sampled = {
        samples: job.timings(*scatter, margin)
        for (samples, job), scatter in zip(jobs.items(), scatters, strict=True)
    }

    @cache
    def completed(samples: tuple[tuple[float, ...], ...], settings: tuple[str, ...]) -> tuple[Timing, ...]:
        timings = sampled[samples]
        if len(timings) < len(settings):
            timings = _from_other_levels(settings, jobs[samples], margin) | timings
        return tuple(timings[level] for level in sorted(timings))

    return {
        each.id: completed(
            given[each.id], tuple(setting_of(each, level + 1) for level in range(each.level_count))
        )
        for each in applications
    }


def _usual_modes(times: Sequence[float], deviation: float, repeats: float) -> Sequence[Mode]:
    """A curve about each sample, drawn towards their mean so that the whole has the scatter expected."""
    log_times, count = list(map(to_log, times)), len(times)
    centre, own = fmean(log_times), (count - 1) / (count - 1 + _SAMPLES_TO_TRUST_SHAPE)
    squares = sum((each - centre) ** 2 for each in log_times)
    variance = (squares + _LEVELS_ALIKE * deviation**2) / (count - 1 + _LEVELS_ALIKE)
    width = reach(repeats) * math.sqrt(variance * (1 + 1 / count) - own * squares / count)
    return merged([Mode(1.0, centre + math.sqrt(own) * (each - centre), width) for each in log_times])


def _from_other_levels(settings: Sequence[str], job: _Job, margin: float) -> dict[int, Timing]:
    usual, slow = job.usual, slow_chances((), 0, job.all_slow, job.runs)
    axis = axis_of(settings, ())
    points = [Point(axis.work[setting]) for setting in settings]
    seen = [(points[level - 1], to_log(time)) for level, times in usual.items() for time in _thinned(times)]
    found = forecast([point for point, _ in seen], [time for _, time in seen], points, axis.numeric)
    timings = {}
    for index, (centre, limit) in enumerate(zip(found.centre, found.limit, strict=True)):
        distribution = distribution_of(with_slow_runs([Mode(1.0, centre, limit - centre)], slow), len(seen))
        average = distribution.mean if slow else to_seconds(centre)
        worst = distribution.quantile(WORST_SHARE) if slow else to_seconds(limit)
        source = "estimated from the samples of other levels"
        timings[index + 1] = measured_timing(average, worst, distribution, margin, source)
    return timings


def _thinned(times: Sequence[float], most: int = 15) -> Sequence[float]:
    """Evenly spaced quantiles of a long list, since the model's cost is cubic in its points."""
    ordered, count = sorted(times), min(most, len(times))
    return [ordered[int((index + 0.5) * len(times) / count)] for index in range(count)]
