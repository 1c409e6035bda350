"""From a forecast of log times to a `Timing`."""

import math
from statistics import NormalDist, fmean

from paceline.controller.timing import Timing

_POINTS = 9
_QUANTILES = [NormalDist().inv_cdf((index + 0.5) / _POINTS) for index in range(_POINTS)]


def log_normal_timing(average: float, deviation: float, worst: float, source: str) -> Timing:
    """With a spread of equally likely times around `average`, none above the worst."""
    worst = max(worst, average)
    shape = [math.exp(deviation * quantile) for quantile in _QUANTILES]
    scale = average / fmean(shape)
    return Timing(average, worst, source, tuple(min(worst, scale * each) for each in shape))
