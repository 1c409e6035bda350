"""A run's time."""

import time
from dataclasses import dataclass

# Linux's monotonic clock stops while the machine sleeps, and a deadline does not.
_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


def instant() -> float:
    """Seconds on a clock that never runs back, and is the same for every process of a machine."""
    return time.clock_gettime(_CLOCK)


@dataclass(frozen=True)
class Clock:
    """Seconds from the run's start, which was at the `instant` called `origin`."""

    origin: float

    def now(self) -> float:
        return instant() - self.origin
