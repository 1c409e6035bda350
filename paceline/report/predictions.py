"""How the predicted end moved, as a line over the time line."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from paceline.report.model import Report

# The scale spans at least this share of its top, so that a steady prediction looks steady.
LEAST_SPAN = 0.2
PADDING = 0.15


@dataclass(frozen=True)
class PredictionChart:
    """`corners` are pairs of a moment and the end predicted then. The scale is from `low` to `high`."""

    corners: Sequence[tuple[float, float]]
    low: float
    high: float
    earliest: float
    latest: float
    deadline: float | None

    def depth(self, end: float) -> float:
        """In percent from the top."""
        return round(100 * (self.high - end) / (self.high - self.low), 2)


def chart_of(report: Report, axis_end: float) -> PredictionChart | None:
    """The deadline is drawn only if it is on the time line too."""
    if not report.predictions:
        return None
    outcome, (_, last) = report.outcome, report.predictions[-1]
    final = (outcome.elapsed, last if outcome.status == "running" else outcome.elapsed)
    corners = [report.predictions[0]]
    for (_, before), (at, end) in pairwise([*report.predictions, final]):
        corners += [(at, before), (at, end)]
    deadline = outcome.deadline if outcome.deadline and 0 < outcome.deadline <= axis_end else None
    ends = [end for _, end in corners]
    low, high = min(*ends, deadline or ends[0]), max(*ends, deadline or 0.0, 1.0)
    span = max(high - low, LEAST_SPAN * high)
    return PredictionChart(
        corners, high - span * (1 + PADDING), high + span * PADDING, min(ends), max(ends), deadline
    )
