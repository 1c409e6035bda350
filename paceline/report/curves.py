"""Quality against time for one application: what was expected of each level, and what was measured."""

from collections.abc import Sequence
from dataclasses import dataclass

from paceline.report.axis import Axis, time_axis
from paceline.report.model import Report, Step

MOST_MARKS_FOR_A_LEVEL = 10


@dataclass(frozen=True)
class Curve:
    """`earlier` and `measured` are levels with their seconds, in other runs and in this one."""

    step: Step
    axis: Axis
    top: float
    earlier: Sequence[tuple[int, float]]
    measured: Sequence[tuple[int, float]]


def curves(report: Report) -> list[Curve]:
    found = (_curve(report, step) for step in report.steps if step.values)
    return [curve for curve in found if curve.step.options or curve.earlier or curve.measured]


def _curve(report: Report, step: Step) -> Curve:
    others = [
        past.step(step.id) for past in report.past if past.run != report.run and step.id in past.position
    ]
    earlier = []
    for level in range(1, len(step.values) + 1):
        times = [seconds for other in others for seconds in other.times_at(step.setting(level))]
        earlier += [(level, seconds) for seconds in times[-MOST_MARKS_FOR_A_LEVEL:]]
    measured = [(each.level, each.seconds) for each in step.attempts if each.outcome == "succeeded"]
    times = [*(option.worst for option in step.options), *(seconds for _, seconds in (*earlier, *measured))]
    return Curve(step, time_axis(max(times, default=0.0), 4), max(step.values) or 1.0, earlier, measured)
