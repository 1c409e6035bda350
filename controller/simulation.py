"""Drives the controller as a real run does, against a made-up clock."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from paceline.controller.core import Controller
from paceline.controller.messages import (
    AttemptFailed,
    AttemptSucceeded,
    AttemptUnderWay,
    Event,
    Finish,
    InputsArrived,
    Instruction,
    Kill,
    RunBegan,
    SessionReady,
    Settle,
    Start,
    TimePassed,
    Warn,
)
from paceline.controller.state.remaining import TOLERANCE
from paceline.controller.workload import Workload

# The seconds that an application takes at a level. The controller learns them only as they pass.
# For an elastic one they are those of its floor of rounds, and it goes on to fill its allowance.
Actual = Callable[[str, int], float]


@dataclass
class Span:
    """One attempt."""

    application: str
    level: int
    start: float
    end: float
    refill: bool = False


@dataclass
class Trace:
    spans: list[Span] = field(default_factory=list)
    settled: dict[str, Settle] = field(default_factory=dict)
    warnings: list[tuple[float, Warn]] = field(default_factory=list)
    finish: Finish = field(default_factory=lambda: Finish("cancelled"))
    elapsed: float = 0.0

    def value(self, workload: Workload) -> float:
        outcomes = ((task, self.settled[task.id]) for task in workload.tasks)
        return sum(
            task.values[settle.level - 1]
            for task, settle in outcomes
            if settle.level and settle.status in ("succeeded", "reused")
        )


def assumed(workload: Workload, *, worst: bool) -> Actual:
    """Every application takes its average time, or its worst."""
    tasks = {task.id: task for task in workload.tasks}

    def seconds(application: str, level: int) -> float:
        option = tasks[application].option_at(level)
        return option.worst if worst else option.average

    return seconds


def simulate(workload: Workload, actual: Actual, start_up: float = 0.0) -> Trace:
    simulation = Simulation(workload, actual, start_up)
    for _ in simulation.steps():
        pass
    return simulation.trace


class Simulation:
    """Late inputs arrive at once."""

    def __init__(self, workload: Workload, actual: Actual, start_up: float = 0.0) -> None:
        self.trace = Trace()
        self._controller = Controller(workload)
        self._actual = actual
        self._coming: dict[str | None, Event] = {None: SessionReady(start_up)}
        self._coming |= {task.id: InputsArrived(0.0, task.id) for task in workload.tasks if task.awaits}
        self._spans: dict[str, Span] = {}
        self._elastic = {task.id for task in workload.tasks if task.elastic}
        self._floor_ends: dict[str, float] = {}
        self._with_timeout = {task.id for task in workload.tasks if task.timeout is not None}
        self._under_way: list[AttemptUnderWay] = []

    def steps(self) -> Iterator[tuple[Event, list[Instruction]]]:
        """Each event with the controller's answer, until the run finishes."""
        event: Event = RunBegan(0.0)
        while True:
            self.trace.elapsed = event.now
            instructions = self._controller.handle(event)
            for instruction in instructions:
                self._obey(instruction, event.now)
            self._fill_allowances(event.now)
            yield event, instructions
            if instructions and isinstance(instructions[-1], Finish):
                return
            event = self._next_event()

    def _next_event(self) -> Event:
        if self._under_way:
            return self._under_way.pop(0)
        wake_at = self._controller.wake_at
        if wake_at is not None and all(wake_at < event.now for event in self._coming.values()):
            return TimePassed(wake_at)
        return self._coming.pop(min(self._coming, key=lambda key: self._coming[key].now))

    def _fill_allowances(self, now: float) -> None:
        for name, coming in self._coming.items():
            if name in self._elastic and isinstance(coming, AttemptSucceeded):
                end = max(self._floor_ends[name], self._controller.allowance(name, now) or now, now)
                self._spans[name].end = end
                self._coming[name] = replace(coming, now=end)

    def _obey(self, instruction: Instruction, now: float) -> None:
        match instruction:
            case Start(application=name, attempt=attempt, level=level, refill=refill):
                end = self._rounded_to_deadline(now + self._actual(name, level))
                self._floor_ends[name] = end
                self._spans[name] = Span(name, level, now, end, refill)
                self.trace.spans.append(self._spans[name])
                self._coming[name] = AttemptSucceeded(end, name, attempt)
                if name in self._with_timeout:
                    self._under_way.append(AttemptUnderWay(now, name, attempt))
            case Kill(application=name, attempt=attempt, reason=reason):
                self._spans[name].end = now
                self._coming[name] = AttemptFailed(
                    now + self._controller.workload.restart, name, attempt, reason
                )
            case Settle():
                self.trace.settled[instruction.application] = instruction
            case Warn():
                self.trace.warnings.append((now, instruction))
            case Finish():
                self.trace.finish = instruction

    def _rounded_to_deadline(self, end: float) -> float:
        """A sum such as 0.1 + 0.2 must not miss a deadline of 0.3."""
        deadline = self._controller.workload.deadline
        return deadline if deadline is not None and 0 < end - deadline <= TOLERANCE else end
