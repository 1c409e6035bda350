"""Notices a cluster that is slower than usual, from the applications that have just ended."""

import math
from collections import deque
from dataclasses import dataclass, replace
from statistics import median

from paceline.controller.outlook import TOLERANCE
from paceline.controller.workload import Option

WINDOW = 7
# The pace moves in steps, so that noise does not undo a plan at every event.
STEP = 1.15


@dataclass(frozen=True)
class Pace:
    """Worst times stretch only after one was passed: until then the promise rests on them as they are."""

    factor: float = 1.0
    beyond_worst: bool = False

    def applied(self, option: Option) -> Option:
        if self.factor == 1:
            return option
        worst = option.worst * self.factor if self.beyond_worst else option.worst
        return replace(
            option,
            average=min(option.average * self.factor, worst),
            worst=worst,
            spread=tuple(min(seconds * self.factor, worst) for seconds in option.spread),
        )


class PaceGauge:
    def __init__(self) -> None:
        self._recent: deque[tuple[float, bool]] = deque(maxlen=WINDOW)

    def record(self, option: Option, seconds: float) -> None:
        if option.average > 0 and seconds > 0:
            self._recent.append((math.log(seconds / option.average), seconds > option.worst + TOLERANCE))

    @property
    def pace(self) -> Pace:
        # A median, in which the usual pace has one vote: a single slow script says little of the cluster.
        steps = round(median([0.0, *(ratio for ratio, _ in self._recent)]) / math.log(STEP))
        return Pace(STEP**steps, self._overruns > 0) if steps > 0 else Pace()

    @property
    def clearly_slow(self) -> bool:
        return self.pace.factor > (1 if self._overruns > 1 else STEP**2) and len(self._recent) > 1

    @property
    def _overruns(self) -> int:
        return sum(overran for _, overran in self._recent)
