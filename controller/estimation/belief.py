"""From what is forecast of a measured time to a `Timing`."""

from collections.abc import Sequence

from paceline.controller.distribution import Distribution
from paceline.controller.estimation.scatter import DEFAULT_MARGIN
from paceline.controller.timing import Timing

_POINTS = 9


def measured_timing(
    average: float,
    limit: float,
    distribution: Distribution | None,
    margin: float,
    source: str,
    samples: Sequence[float] = (),
) -> Timing:
    """The distribution has its own allowance for a hiccup, so only a margin above the default moves it."""
    worst = max(limit * (1 + margin), average)
    if distribution is None:
        return Timing(average, worst, source)
    spread = samples or [
        min(distribution.quantile((index + 0.5) / _POINTS), worst) for index in range(_POINTS)
    ]
    caution = max((1 + margin) / (1 + DEFAULT_MARGIN), 1.0)
    return Timing(average, worst, source, tuple(sorted(spread)), distribution.scaled(caution))
