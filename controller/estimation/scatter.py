"""How far above its usual time a run may go, judged from the scatter of a few measurements.

The largest time seen is no bound: of n + 1 like runs, the last is the slowest once in n + 1. So the
worst time is a prediction limit, which grows with the scatter and with the doubt about the scatter.
"""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

DEFAULT_MARGIN = 0.02
"""Added on top of the limit, for the hiccup that a steady record gives no sign of."""

TYPICAL_SCATTER = 0.15
"""The relative standard deviation assumed until repeats show another."""

LEAST_SCATTER = 0.005
"""Equal measurements show a coarse clock, not a job that never varies."""

NORMAL_REACH = 2.0
"""Standard deviations from the centre to the limit, were the scatter known exactly."""

_PRIOR_REPEATS = 4
"""What an assumed or borrowed scatter is worth, in degrees of freedom."""


def freedom(repeats: float) -> float:
    return repeats + _PRIOR_REPEATS


def reach(repeats: float) -> float:
    """Student's t in place of `NORMAL_REACH`, to first order, for a scatter from so many repeats."""
    return NORMAL_REACH + (NORMAL_REACH**3 + NORMAL_REACH) / (4 * freedom(repeats))


class Scatter(NamedTuple):
    """Standard deviations of log time: the one that groups share, and each group's own."""

    shared: float
    each: list[float]
    repeats: int


def deviations(groups: Sequence[Sequence[float]]) -> Scatter:
    """Groups of like times, none empty, lend each other their scatter."""
    evidence = [_relative_squares(group) for group in groups]
    repeats = sum(count for _, count in evidence)
    seen = max(LEAST_SCATTER, math.sqrt(sum(squares for squares, _ in evidence) / max(1, repeats)))
    # Scatters differ by orders of magnitude between jobs, so the assumed one is mixed in geometrically.
    shared = max(seen, seen * (TYPICAL_SCATTER / seen) ** (1 / (1 + repeats)))
    variances = [
        (squares + _PRIOR_REPEATS * shared**2) / (count + _PRIOR_REPEATS) for squares, count in evidence
    ]
    # The log-normal with this relative variance. Taking logs instead would fail on a zero.
    return Scatter(shared, [math.sqrt(math.log1p(variance)) for variance in variances], repeats)


def limits(groups: Sequence[Sequence[float]]) -> list[float]:
    """The limit for the next time in each group."""
    scatter, found = deviations(groups), []
    for group, deviation in zip(groups, scatter.each, strict=True):
        above_median = reach(scatter.repeats) * deviation * math.sqrt(1 + 1 / len(group))
        found.append(max(*group, fmean(group) * math.exp(above_median - deviation**2 / 2)))
    return found


def _relative_squares(times: Sequence[float]) -> tuple[float, int]:
    """The sum of squared relative deviations, and its degrees of freedom."""
    mean = fmean(times)
    if mean == 0:
        return 0.0, 0
    return sum((time / mean - 1) ** 2 for time in times), len(times) - 1
