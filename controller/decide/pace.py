"""Notices a cluster that is slower than usual, from the applications that have just ended."""

import math
from collections import deque
from dataclasses import dataclass, replace
from itertools import accumulate
from statistics import NormalDist, median

from paceline.controller.state.remaining import TOLERANCE
from paceline.controller.workload import Option

WINDOW = 7
STREAK = 3
# The pace moves in steps, so that noise does not undo a plan at every event.
STEP = 1.15
# In standard deviations. Chance puts the latest times this far above their usual ones once in a hundred.
UNLIKELY = 2.33
_RAREST = 1e-4


@dataclass(frozen=True)
class Pace:
    """Worst times stretch only after one was passed: until then the promise rests on them as they are.

    A `tentative` pace rests on one application. It is enough to hold levels down, but it leaves the fallback
    times alone, so that it never drops work or warns of a miss.
    """

    factor: float = 1.0
    beyond_worst: bool = False
    tentative: bool = False

    def applied(self, option: Option, *, by_choice: bool) -> Option:
        if self.factor == 1 or (self.tentative and not by_choice):
            return option
        worst = option.worst * self.factor if self.beyond_worst else option.worst
        return replace(
            option,
            average=min(option.average * self.factor, worst),
            worst=worst,
            spread=tuple(min(seconds * self.factor, worst) for seconds in option.spread),
            distribution=option.distribution and option.distribution.scaled(self.factor),
        )


def stretched(option: Option, factor: float) -> Option:
    if factor == 1:
        return option
    return replace(
        option,
        average=option.average * factor,
        worst=option.worst * factor,
        spread=tuple(seconds * factor for seconds in option.spread),
        distribution=option.distribution and option.distribution.scaled(factor),
    )


def _deviation(option: Option, seconds: float) -> float:
    """How rare such a time is, on the scale of a normal distribution. Chance explains no stated time."""
    if option.distribution is None:
        return math.inf
    return NormalDist().inv_cdf(min(max(option.distribution.chance_within(seconds), _RAREST), 1 - _RAREST))


class PaceGauge:
    """If it `allows_for_chance`, it ignores what the spread of the measured times explains."""

    def __init__(self, *, allows_for_chance: bool) -> None:
        self._allows_for_chance = allows_for_chance
        self._deviations: deque[float] = deque(maxlen=WINDOW)
        self._recent: deque[tuple[float, bool]] = deque(maxlen=WINDOW)

    def record(self, option: Option, seconds: float) -> None:
        if option.average > 0 and seconds > 0:
            self._recent.append((math.log(seconds / option.average), seconds > option.worst + TOLERANCE))
            self._deviations.append(_deviation(option, seconds) if self._allows_for_chance else math.inf)

    @property
    def pace(self) -> Pace:
        sums = enumerate(accumulate(reversed(self._deviations)), 1)
        if all(total < UNLIKELY * math.sqrt(count) for count, total in sums):
            return Pace()
        ratios = [ratio for ratio, _ in self._recent]
        overran = any(overran for _, overran in self._recent)
        # The usual pace has one vote in the median: a single slow script says little of the cluster.
        slowness = median([0.0, *ratios])
        if not overran:  # Times within their bounds are noise, unless several in a row are slow.
            slowness = min(ratios[-STREAK:]) if len(ratios) >= STREAK else 0.0
        steps = round(slowness / math.log(STEP))
        return Pace(STEP**steps, overran, tentative=len(ratios) == 1) if steps > 0 else Pace()

    @property
    def clearly_slow(self) -> bool:
        return self.pace.factor > 1 and sum(ratio > math.log(STEP) for ratio, _ in self._recent) > 1
