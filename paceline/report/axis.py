"""A scale from zero, with round ticks."""

import math
from dataclasses import dataclass

MOST_TICKS = 6
_ROUND_SECONDS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 21600, 43200)
_DAY = 86400


@dataclass(frozen=True)
class Axis:
    end: float
    ticks: tuple[float, ...]

    def percent(self, seconds: float) -> float:
        return round(100 * min(max(seconds / self.end, 0.0), 1.0), 3)


def time_axis(longest: float, most_ticks: int = MOST_TICKS) -> Axis:
    end = max(longest, _ROUND_SECONDS[0]) * 1.04
    least = end / most_ticks
    step = next((each for each in _ROUND_SECONDS if each >= least), math.ceil(least / _DAY) * _DAY)
    return Axis(end, tuple(step * count for count in range(int(end / step) + 1)))
