"""A run's time."""

import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Clock:
    """Seconds from the run's start. The monotonic clock is the same for every process of a machine."""

    origin: float

    def now(self) -> float:
        return time.monotonic() - self.origin
