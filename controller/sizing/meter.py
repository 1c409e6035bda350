"""Counts the executor-seconds that a run pays for."""

from dataclasses import asdict, dataclass
from typing import Any

# An executor counts from when it is asked for, since its machine is paid for as it starts. One that takes
# longer than this is waiting in a queue, and that is free.
LONGEST_CHARGED_WAIT = 120.0


@dataclass(frozen=True)
class SizeChange:
    at: float
    executors: int
    reason: str


@dataclass(frozen=True)
class Spending:
    """`sizes` are those that the controller asked for. There is a `cost` only with a price for executors."""

    sizes: tuple[SizeChange, ...]
    executor_seconds: float
    cost: float | None

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "sizes": [*map(asdict, self.sizes)]}


class Meter:
    """`coming` has the moment at which each missing executor was asked for, earliest first."""

    def __init__(self) -> None:
        self.asked = self.held = 0
        self.coming: list[float] = []
        self._seconds = self._since = 0.0

    def change(self, now: float, *, asked: int, held: int) -> None:
        arrived = max(held - self.held, 0)
        missing = max(asked - held, 0)
        self._seconds = self.seconds(now) - self._waits(self.coming[arrived:][:missing], now)
        self.coming = [*self.coming[arrived:], *[now] * missing][:missing]
        self.asked, self.held, self._since = asked, held, now

    def seconds(self, now: float) -> float:
        return self._seconds + self.held * (now - self._since) + self._waits(self.coming, now)

    def _waits(self, since: list[float], now: float) -> float:
        return sum(min(now - each, LONGEST_CHARGED_WAIT) for each in since)
