"""The sizes that a session may have, and how a time changes with them."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

from paceline.controller.timing import Timing

SECONDS_PER_HOUR = 3600


@dataclass(frozen=True)
class Scaling:
    """How many times as long one level takes at each of `sizes` as at the session's largest."""

    sizes: tuple[int, ...]
    usual: tuple[float, ...]
    worst: tuple[float, ...]

    def at(self, executors: float, *, worst: bool = False) -> float:
        return interpolated(self.sizes, self.worst if worst else self.usual, executors)


FLAT = Scaling((0,), (1.0,), (1.0,))


@dataclass(frozen=True)
class Prices:
    per_hour: float = 0.0
    per_executor_hour: float = 0.0

    def of(self, seconds: float, executor_seconds: float) -> float:
        return (self.per_hour * seconds + self.per_executor_hour * executor_seconds) / SECONDS_PER_HOUR


@dataclass(frozen=True)
class Sizing:
    """`sizes` may be asked for, smallest first. A session starts with `at_once` at most.

    The `budget` pays for holding `ceiling` until the workload's deadline. With none, that is the largest.
    """

    sizes: tuple[int, ...]
    ceiling: int
    at_once: int
    time_to_add: Timing
    prices: Prices = Prices()
    budget: float | None = None


def interpolated(sizes: Sequence[int], times: Sequence[float], executors: float) -> float:
    """By Amdahl's law between two sizes. Beyond them it takes the less hopeful view."""
    index = bisect_left(sizes, executors)
    if index == len(sizes):
        return times[-1]
    if index == 0 or sizes[index] == executors:
        return times[index] * sizes[index] / executors
    smaller, larger = sizes[index - 1], sizes[index]
    part = (1 / smaller - 1 / executors) / (1 / smaller - 1 / larger)
    return times[index - 1] + part * (times[index] - times[index - 1])
