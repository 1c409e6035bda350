"""An application's history and its coming run, in the terms of the model."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from paceline.controller.estimation.model import to_log
from paceline.controller.estimation.points import Point
from paceline.controller.estimation.settings import axis_of, setting_of
from paceline.controller.timing import Conditions, Observation
from paceline.dsl.pipeline import Application, Pipeline

_HINTS_FOR_EACH_SETTING = 2
_EDITS_ONCE_REPLACED = 16
"""Once the present script has been timed, older ones are moved this far off: they lend only their shape."""


class Measurement(NamedTuple):
    """`level` is None unless it was taken with the present script at one of the present settings."""

    point: Point
    log_time: float
    level: int | None
    observation: Observation


@dataclass(frozen=True)
class Evidence:
    """`measurements` is oldest first. `coming` has a point for each level, run alone."""

    measurements: Sequence[Measurement]
    coming: Sequence[Point]
    numeric: bool
    upstream_range: tuple[float, float]
    """The lowest and highest `Point.upstream` that the worst time allows for."""


def gather(
    pipeline: Pipeline, application: Application, observations: Sequence[Observation], now: Conditions
) -> Evidence:
    """What `now` leaves unknown is taken to be as in the latest observation."""
    settings = [setting_of(application, level) for level in range(1, application.level_count + 1)]
    level_of = {setting: level for level, setting in enumerate(settings, 1)}
    axis = axis_of(settings, (each.setting for each in observations))
    code = now.code.get(application.id, observations[-1].code)
    sizes = [each.input_bytes for each in observations if each.input_bytes is not None]
    size = now.input_bytes.get(application.id, sizes[-1] if sizes else 0)
    producers = map(pipeline.by_id.__getitem__, application.plain_upstream.values())
    upstream = [each for each in producers if each.level_count > 1]

    # A setting that has no place among the present ones is as much a stranger as another script.
    versions = [(each.code, each.setting in axis.work) for each in observations]
    present = (code, True)
    edits_ago = _ranks([*versions, present])
    replaced = any(
        version == present and each.finished for version, each in zip(versions, observations, strict=True)
    )
    runs_ago = _ranks(each.run for each in observations)

    measurements = []
    hints: Counter[tuple[str, bool]] = Counter()
    for each, version in zip(reversed(observations), reversed(versions), strict=True):
        edits = edits_ago[version]
        if edits:
            hints[each.setting, each.finished] += 1
            if hints[each.setting, each.finished] > _HINTS_FOR_EACH_SETTING:
                continue
        setting = each.setting if version[1] else settings[min(each.level, len(settings)) - 1]
        point = Point(
            axis.work[setting],
            max(1, each.mean_cores),
            (sizes[0] if sizes else size) if each.input_bytes is None else each.input_bytes,
            max(1.0, each.concurrency),
            _upstream_height(upstream, each),
            runs_ago[each.run] + 1,
            edits + _EDITS_ONCE_REPLACED if edits and replaced else edits,
        )
        measurements.append(
            Measurement(point, to_log(each.seconds), None if edits else level_of.get(setting), each)
        )
    latest = measurements[0].point
    coming = [Point(axis.work[s], now.cores or latest.cores, size, 1.0, latest.upstream) for s in settings]
    return Evidence(measurements[::-1], coming, axis.numeric, _upstream_range(upstream, measurements))


def _upstream_range(
    upstream: Sequence[Application], measurements: Sequence[Measurement]
) -> tuple[float, float]:
    """The upstream levels seen, and one more either way, as that is how levels climb and fall."""
    if not upstream:
        return 0.0, 0.0
    heights = [each.point.upstream for each in measurements]
    step = fmean(1 / (each.level_count - 1) for each in upstream)
    return max(0.0, min(heights) - step), min(1.0, max(heights) + step)


def _ranks(oldest_first: Iterable[object]) -> dict[object, int]:
    """How many other values have appeared since each one last did."""
    return {value: rank for rank, value in enumerate(dict.fromkeys(reversed(list(oldest_first))))}


def _upstream_height(upstream: Sequence[Application], observation: Observation) -> float:
    if not upstream:
        return 0.0
    levels = observation.upstream_levels
    return sum(min(1.0, max(0, levels.get(a.plain_id, 1) - 1) / (a.level_count - 1)) for a in upstream) / len(
        upstream
    )
