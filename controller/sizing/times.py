"""Each application's times at the largest size, and how they change at the others."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from statistics import median

from paceline.controller.estimation.estimator import Estimator
from paceline.controller.estimation.scatter import DEFAULT_MARGIN
from paceline.controller.estimation.stated import stated_timings
from paceline.controller.sizing.scaling import Scaling, interpolated
from paceline.controller.timing import Observation, Timing
from paceline.dsl.pipeline import Application, Pipeline
from paceline.wording import counted

# The share of a time that is assumed to divide among the executors, usually and at worst.
ASSUMED_USUAL, ASSUMED_WORST = 0.85, 0.5
# The model is asked about this many sizes, evenly spread, and about as many of those lately measured.
_ANCHORS = 4
_LEAST_SECONDS = 1e-3

Timings = Mapping[str, Sequence[Timing] | None]
Curve = Callable[[int], float]


@dataclass(frozen=True)
class SizedTimes:
    """`timing` is for the largest size, as is the 1 of its `scaling`."""

    timing: Timing
    scaling: Scaling


class TimesBySize:
    """`sizes` are the session's, smallest first. `extra` is added to every time that the file states."""

    def __init__(self, estimator: Estimator, sizes: Sequence[int], extra: float) -> None:
        self._estimator = estimator
        self._sizes = tuple(sizes)
        self._extra = extra
        margin = estimator.pipeline.settings.margin
        self._margin = DEFAULT_MARGIN if margin is None else margin

    def timings_and_scalings(self) -> tuple[Timings, Mapping[str, tuple[Scaling, ...]]]:
        """An application outside the shared session has no scalings."""
        pipeline = self._estimator.pipeline
        timings: dict[str, Sequence[Timing] | None] = dict(self._estimator.timings())
        sharing = [each for each in pipeline.applications if each.uses_spark and not each.isolated]
        pooled = stated_timings([_pooled(each) for each in sharing if _has_samples(each)], self._margin)
        scalings = {}
        for each in sharing:
            if (known := timings[each.id]) is None:
                assumed = _amdahl(self._sizes[0], ASSUMED_USUAL)
                scalings[each.id] = (self._scaling(assumed, assumed),) * each.level_count
                continue
            if len(each.size_times) > 1:
                found = self._from_samples(each, pooled[each.id]) if each.id in pooled else self._stated(each)
            elif (each.average, each.worst, each.samples) != (None, None, None):
                found = self._from_one_size(each, known)
            else:
                found = self._learned(each, known)
            timings[each.id] = [level.timing for level in found]
            scalings[each.id] = tuple(level.scaling for level in found)
        return timings, scalings

    def _stated(self, application: Application) -> list[SizedTimes]:
        sizes = sorted(application.size_times)
        versions = [
            replace(application, id=str(size), **vars(application.size_times[size])) for size in sizes
        ]
        by_size = list(stated_timings(versions, self._margin).values())
        levels = zip(*filter(None, by_size), strict=True)
        return [self._sized(timings[-1], *_curves(sizes, timings), self._extra) for timings in levels]

    def _from_samples(self, application: Application, pooled: Sequence[Timing] | None) -> list[SizedTimes]:
        """All sizes share one scatter. A handful of samples tells a median well, and a worst time poorly."""
        assert pooled
        found, sizes = [], sorted(application.size_times)
        for level, timing in enumerate(pooled):
            medians = [_centre(each) for each in _samples(application, level)]

            def curve(seconds: float, medians: Sequence[float] = medians) -> Curve:
                return lambda size: seconds * interpolated(sizes, medians, size) / medians[-1]

            found.append(self._sized(timing, curve(timing.average), curve(timing.worst), self._extra))
        return found

    def _from_one_size(self, application: Application, stated: Sequence[Timing]) -> list[SizedTimes]:
        """Times that name no size are those on the fewest executors."""
        (at,) = application.size_times or self._sizes[:1]
        measured = {each.cores for each in self._estimator.history.observations if _is_of(each, application)}
        found = []
        for level, timing in enumerate(stated):
            usual, worst = _amdahl(at, ASSUMED_USUAL), _amdahl(at, ASSUMED_WORST)
            how = "assumed"
            if len(measured) > 1 and (learned := self._by_anchor(application.id, level)):
                usual, worst = (_relative(curve, at) for curve in _curves(self._anchors, learned))
                how = "as its history shows"
            note = (
                f"; for {counted(at, 'executor')}, and its scaling is {how}" if self._sizes != (at,) else ""
            )
            found.append(
                self._sized(
                    replace(timing, source=timing.source + note),
                    _times(timing.average, usual),
                    _times(timing.worst, usual, worst),
                    self._extra,
                )
            )
        return found

    def _learned(self, application: Application, largest: Sequence[Timing]) -> list[SizedTimes]:
        return [
            self._sized(timing, *_curves(self._anchors, self._by_anchor(application.id, level)), 0.0)
            for level, timing in enumerate(largest)
        ]

    def _sized(self, timing: Timing, usual: Curve, worst: Curve, extra: float) -> SizedTimes:
        """A bound must hold on more executors too, since those may be there when fewer are asked for."""
        if timing.distribution is None:
            bounds = list(accumulate(map(worst, reversed(self._sizes)), max))[::-1]
            worst = dict(zip(self._sizes, bounds, strict=True)).__getitem__
        average, longest = (max(curve(self._sizes[-1]), _LEAST_SECONDS) for curve in (usual, worst))
        factor = average / max(timing.average, _LEAST_SECONDS)
        return SizedTimes(
            Timing(
                average,
                longest,
                timing.source,
                tuple(seconds * factor for seconds in timing.spread),
                timing.distribution and timing.distribution.scaled(factor),
            ),
            self._scaling(lambda size: usual(size) + extra, lambda size: worst(size) + extra),
        )

    def _scaling(self, usual: Curve, worst: Curve) -> Scaling:
        ratios = []
        for curve in (usual, worst):
            times = [max(curve(size), _LEAST_SECONDS) for size in self._sizes]
            ratios.append(tuple(seconds / times[-1] for seconds in times))
        return Scaling(self._sizes, *ratios)

    def _by_anchor(self, name: str, level: int) -> list[Timing]:
        return [timings[level] for each in self._at_anchors if (timings := each[name])]

    @cached_property
    def _anchors(self) -> list[int]:
        sizes, cores = self._sizes, self._estimator.conditions.executor_cores
        spread = (sizes[0] * (sizes[-1] / sizes[0]) ** (step / (_ANCHORS - 1)) for step in range(_ANCHORS))
        lately = (round(each.cores / cores) for each in reversed(self._estimator.history.observations))
        measured = [size for size in dict.fromkeys(lately) if sizes[0] < size < sizes[-1]]
        return sorted({*map(round, spread), *measured[:_ANCHORS]})

    @cached_property
    def _at_anchors(self) -> list[Timings]:
        estimator, conditions = self._estimator, self._estimator.conditions
        unstated = replace(estimator, pipeline=_without_stated_times(estimator.pipeline))
        return [
            replace(
                unstated, conditions=replace(conditions, cores=size * conditions.executor_cores)
            ).timings()
            for size in self._anchors
        ]


def _amdahl(at: int, parallel: float) -> Curve:
    return lambda size: 1 - parallel + parallel * at / size


def _relative(curve: Curve, at: int) -> Curve:
    return lambda size: curve(size) / max(curve(at), _LEAST_SECONDS)


def _times(seconds: float, *shares: Curve) -> Curve:
    return lambda size: seconds * max(share(size) for share in shares)


def _curves(sizes: Sequence[int], timings: Sequence[Timing]) -> tuple[Curve, Curve]:
    averages, worsts = [each.average for each in timings], [each.worst for each in timings]
    return (lambda size: interpolated(sizes, averages, size)), lambda size: interpolated(sizes, worsts, size)


def _is_of(observation: Observation, application: Application) -> bool:
    return observation.finished and observation.entry == application.entry


def _has_samples(application: Application) -> bool:
    return len(application.size_times) > 1 and all(each.samples for each in application.size_times.values())


def _samples(application: Application, level: int) -> list[Sequence[float]]:
    return [(application.size_times[size].samples or ())[level] for size in sorted(application.size_times)]


def _centre(samples: Sequence[float]) -> float:
    return max(median(samples), _LEAST_SECONDS)


def _pooled(application: Application) -> Application:
    """With the samples of every size as if they were of the last. Each is set against the others of its size.

    That is how far it would have been from a forecast, so the doubt about a median is in the scatter.
    """
    levels = []
    for level in range(application.level_count):
        by_size = _samples(application, level)
        relative = [
            seconds / _centre([*samples[:at], *samples[at + 1 :]])
            for samples in by_size
            if len(samples) > 1
            for at, seconds in enumerate(samples)
        ]
        levels.append(tuple(each * _centre(by_size[-1]) for each in relative or [1.0]))
    return replace(application, samples=tuple(levels))


def _without_stated_times(pipeline: Pipeline) -> Pipeline:
    bare = (replace(each, average=None, worst=None, samples=None) for each in pipeline.applications)
    return replace(pipeline, applications=tuple(bare))
