"""Times from the `samples` in the pipeline file."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

from paceline.controller.distribution import Distribution
from paceline.controller.estimation.belief import measured_timing
from paceline.controller.estimation.model import forecast, to_log, to_seconds
from paceline.controller.estimation.points import Point
from paceline.controller.estimation.scatter import deviations, limits, reach
from paceline.controller.estimation.settings import axis_of, setting_of
from paceline.controller.estimation.spread.mixture import (
    WORST_SHARE,
    Mode,
    distribution_of,
    merged,
    with_slow_runs,
)
from paceline.controller.estimation.spread.modes import slow_chances, usual_ceilings
from paceline.controller.timing import Timing
from paceline.dsl.pipeline import Application
from paceline.wording import counted

_SAMPLES_TO_TRUST_SHAPE = 12
"""With this many, half of a level's scatter follows its samples, and half a smooth curve."""


def sampled_timings(application: Application, margin: float) -> tuple[Timing, ...]:
    """At least one level has samples."""
    samples = {level: times for level, times in enumerate(application.samples or (), 1) if times}
    ceilings = usual_ceilings([list(map(to_log, times)) for times in samples.values()])
    usual, slow = {}, {}
    for (level, times), ceiling in zip(samples.items(), ceilings, strict=True):
        usual[level] = [time for time in times if to_log(time) <= ceiling]
        centre = fmean(map(to_log, usual[level]))
        slow[level] = [(to_log(time) - centre, 1.0) for time in times if to_log(time) > ceiling]
    runs, all_slow = sum(map(len, samples.values())), [each for level in slow.values() for each in level]
    scatter = deviations(list(usual.values()))
    timings = {}
    for level, deviation, limit in zip(samples, scatter.each, limits(list(usual.values())), strict=True):
        times = samples[level]
        modes = _usual_modes(usual[level], deviation, scatter.repeats)
        modes = with_slow_runs(modes, slow_chances(slow[level], len(times), all_slow, runs))
        distribution = distribution_of(modes, runs) if any(times) else Distribution.exactly(0.0)
        if all_slow:
            limit = max(limit, *times, distribution.quantile(WORST_SHARE))
        source = f"{counted(len(times), 'sample')} in the file"
        source += f", {len(slow[level])} much slower than the rest" if slow[level] else ""
        average = min(fmean(times), limit)
        timings[level] = measured_timing(average, limit, distribution, margin, source, times)
    if len(timings) < application.level_count:
        chances = slow_chances((), 0, all_slow, runs)
        timings = _from_other_levels(application, usual, chances, margin) | timings
    return tuple(timings[level] for level in sorted(timings))


def _usual_modes(times: Sequence[float], deviation: float, repeats: int) -> Sequence[Mode]:
    """A curve about each sample, drawn towards their mean so that the whole has the scatter expected."""
    log_times = list(map(to_log, times))
    centre, own = fmean(log_times), len(times) / (len(times) + _SAMPLES_TO_TRUST_SHAPE)
    explained = own * fmean((each - centre) ** 2 for each in log_times)
    width = reach(repeats) * math.sqrt(max(deviation**2 * (1 + 1 / len(times)) - explained, 0.0))
    return merged([Mode(1.0, centre + math.sqrt(own) * (each - centre), width) for each in log_times])


def _from_other_levels(
    application: Application,
    usual: Mapping[int, Sequence[float]],
    slow: Sequence[tuple[float, float]],
    margin: float,
) -> dict[int, Timing]:
    settings = [setting_of(application, level) for level in range(1, application.level_count + 1)]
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
