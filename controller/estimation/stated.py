"""Times that the pipeline file states: `average` and `worst`, or `samples`."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from paceline.controller.estimation.belief import log_normal_timing
from paceline.controller.estimation.scatter import limits
from paceline.controller.estimation.settings import axis_of, setting_of
from paceline.controller.timing import Timing
from paceline.dsl.pipeline import Application
from paceline.wording import counted

_WORST_OVER_AVERAGE = 1.5
"""Near what four samples of the typical scatter would give."""


def stated_timings(application: Application, margin: float) -> tuple[Timing, ...] | None:
    """None if the file states no time for the application."""
    average, worst = application.average, application.worst
    if average is not None and worst is not None:
        return tuple(Timing(*pair, "given in the file") for pair in zip(average, worst, strict=True))
    if average is not None:
        source = f"average given in the file; worst taken as {_WORST_OVER_AVERAGE} times that"
        return tuple(Timing(time, time * _WORST_OVER_AVERAGE, source) for time in average)
    if worst is not None:
        source = f"worst given in the file; average taken as that over {_WORST_OVER_AVERAGE}"
        return tuple(Timing(time / _WORST_OVER_AVERAGE, time, source) for time in worst)
    samples = {level: times for level, times in enumerate(application.samples or (), 1) if times}
    return _from_samples(application, samples, margin) if samples else None


def _from_samples(
    application: Application, samples: Mapping[int, Sequence[float]], margin: float
) -> tuple[Timing, ...]:
    timings = {
        level: Timing(
            average=min(fmean(times), limit),
            worst=limit * (1 + margin),
            source=f"{counted(len(times), 'sample')} in the file",
            spread=tuple(sorted(times)),
        )
        for (level, times), limit in zip(samples.items(), limits(list(samples.values())), strict=True)
    }
    if len(timings) < application.level_count:
        timings = _from_other_levels(application, samples, margin) | timings
    return tuple(timings[level] for level in sorted(timings))


def _from_other_levels(
    application: Application, samples: Mapping[int, Sequence[float]], margin: float
) -> dict[int, Timing]:
    # Imported late: a pipeline that needs no model does not wait for numpy.
    from paceline.controller.estimation.model import forecast, to_log, to_seconds
    from paceline.controller.estimation.points import Point

    settings = [setting_of(application, level) for level in range(1, application.level_count + 1)]
    axis = axis_of(settings, ())
    points = [Point(axis.work[setting]) for setting in settings]
    seen = [(points[level - 1], to_log(time)) for level, times in samples.items() for time in _thinned(times)]
    found = forecast([point for point, _ in seen], [time for _, time in seen], points, axis.numeric)
    source = "estimated from the samples of other levels"
    return {
        level: log_normal_timing(to_seconds(centre), deviation, to_seconds(limit) * (1 + margin), source)
        for level, (centre, deviation, limit) in enumerate(
            zip(found.centre, found.deviation, found.limit, strict=True), 1
        )
    }


def _thinned(times: Sequence[float], most: int = 15) -> Sequence[float]:
    """Evenly spaced quantiles of a long list, since the model's cost is cubic in its points."""
    ordered, count = sorted(times), min(most, len(times))
    return [ordered[int((index + 0.5) * len(times) / count)] for index in range(count)]
