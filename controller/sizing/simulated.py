"""A made-up session whose size changes, for the simulator."""

from collections.abc import Callable
from dataclasses import dataclass

from paceline.controller.messages import ExecutorsCounted, Free, Resize
from paceline.controller.sizing.meter import Meter, SizeChange
from paceline.controller.sizing.scaling import Sizing


@dataclass
class _Work:
    """`seconds_on` gives its whole time at a size. It had the share `left` to do at the moment `since`."""

    seconds_on: Callable[[int], float]
    started: float
    since: float
    left: float = 1.0


class SimulatedSession:
    """As in a real one, no executor goes while an application is using it or a memory port is held."""

    def __init__(self, sizing: Sizing, time_to_add: float) -> None:
        self.meter = Meter()
        self.changes: list[SizeChange] = []
        self.ports: set[tuple[str, int]] = set()
        self._time_to_add = time_to_add
        self._at_once = sizing.at_once
        self._opened: float | None = None
        self._working: dict[str, _Work] = {}

    def obey(self, instruction: Resize | Free, now: float) -> None:
        if isinstance(instruction, Free):
            self.ports -= {(instruction.application, port) for port in instruction.ports}
        else:
            self._ask(instruction, now)

    def _ask(self, resize: Resize, now: float) -> None:
        if not self.changes:
            self._at_once = min(self._at_once, resize.executors)
        self.changes.append(SizeChange(now, resize.executors, resize.reason))
        self.meter.change(now, asked=resize.executors, held=self.meter.held)

    def open(self, now: float) -> None:
        self._opened = now
        self.meter.change(now, asked=self.meter.asked, held=self._at_once)

    def next_count(self, now: float) -> ExecutorsCounted | None:
        meter = self.meter
        if self._opened is None:
            return None
        if meter.coming:
            asked = max(meter.coming[0], self._opened)
            arrivals = sum(since <= asked for since in meter.coming)
            return ExecutorsCounted(asked + self._time_to_add, meter.held + arrivals)
        is_needed = self.ports or any(work.started < now for work in self._working.values())
        return ExecutorsCounted(now, meter.asked) if meter.held > meter.asked and not is_needed else None

    def count(self, event: ExecutorsCounted) -> dict[str, float]:
        """Gives the new end of each running application."""
        for work in self._working.values():
            work.left, work.since = self._left(work, event.now), event.now
        self.meter.change(event.now, asked=self.meter.asked, held=event.executors)
        return {
            name: event.now + work.left * work.seconds_on(event.executors)
            for name, work in self._working.items()
        }

    def start(self, name: str, seconds_on: Callable[[int], float], now: float) -> float:
        self._working[name] = _Work(seconds_on, now, now)
        return seconds_on(self.meter.held)

    def end(self, name: str) -> None:
        self._working.pop(name, None)

    def seconds_left(self, name: str, now: float) -> float | None:
        """At its mean pace so far, which is what progress tells. None outside the session."""
        if (work := self._working.get(name)) is None or (left := self._left(work, now)) >= 1:
            return None
        return (now - work.started) * left / (1 - left)

    def _left(self, work: _Work, now: float) -> float:
        whole = work.seconds_on(self.meter.held)
        return max(work.left - (now - work.since) / whole, 0.0) if whole else 0.0
