"""What progress says of a running attempt's end, how often it is said, and how far it is trusted."""

import math
from dataclasses import dataclass
from itertools import accumulate, pairwise

from paceline.controller.distribution import Distribution

# The standard deviation of the logarithm of the time left, where nothing suggests a larger one.
USUAL_ERROR = 0.12
# `least` and `most` are this many standard deviations from `likely`.
DEVIATIONS = 2.0
# As shares of the usual time: about when the first report comes, and the time between reports.
FIRST_REPORT = 0.25
REPORT_STEP = 0.1
# The least of each, in seconds.
SOONEST_REPORT = 3.0
SHORTEST_STEP = 1.0
# Progress is now and then far off, so its error has Student's tails.
_DEGREES_OF_FREEDOM = 6
_LEAST_ERROR = 0.01
_LEAST_SECONDS = 1e-3
_WIDEST_ERRORS = 6


@dataclass(frozen=True)
class TimeLeft:
    """In seconds. `least` gives the attempt the benefit of every doubt."""

    least: float
    likely: float
    most: float

    @classmethod
    def about(cls, seconds: float, error: float = USUAL_ERROR) -> "TimeLeft":
        reach = math.exp(DEVIATIONS * error)
        return cls(seconds / reach, seconds, seconds * reach)


@dataclass(frozen=True)
class Forecast:
    """The whole time of an attempt in seconds, by its latest report."""

    least: float
    likely: float
    most: float

    @classmethod
    def after(cls, elapsed: float, left: TimeLeft) -> "Forecast":
        return cls(
            *(max(elapsed + seconds, _LEAST_SECONDS) for seconds in (left.least, left.likely, left.most))
        )

    def revise(self, before: Distribution | None) -> Distribution:
        """With nothing believed before, or nothing that explains the report, the report stands alone."""
        below, above = self._error(above=False), self._error(above=True)
        revised = before and before.given(self._likelihood, self.likely * (below + above) / 2)
        if revised:
            return revised
        steps = range(-_WIDEST_ERRORS, _WIDEST_ERRORS + 1)
        times = [self.likely * math.exp(step * (above if step > 0 else below)) for step in steps]
        weights = (self._likelihood(math.sqrt(low * high)) for low, high in pairwise(times))
        sums = list(accumulate(weights, initial=0.0))
        return Distribution(tuple(times), tuple(each / sums[-1] for each in sums))

    def _error(self, *, above: bool) -> float:
        ratio = self.most / self.likely if above else self.likely / self.least
        return max(math.log(ratio) / DEVIATIONS, _LEAST_ERROR)

    def _likelihood(self, seconds: float) -> float:
        """Of this report, if the whole time is `seconds`; up to a constant."""
        if seconds <= 0:
            return 0.0
        off = math.log(seconds / self.likely) / self._error(above=seconds > self.likely)
        return float((1 + off**2 / _DEGREES_OF_FREEDOM) ** (-(_DEGREES_OF_FREEDOM + 1) / 2))


def progress_error(fraction: float) -> float:
    """The standard deviation of the logarithm of the whole time, once this fraction of it has passed."""
    return max(USUAL_ERROR * (1 - fraction), _LEAST_ERROR)


def next_report(elapsed: float, usual: float) -> float:
    """Reports thin out as an attempt drags on, since each is kept for as long as the run lasts."""
    return elapsed + max(REPORT_STEP * max(usual, elapsed), SHORTEST_STEP)
