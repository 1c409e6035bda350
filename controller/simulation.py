"""Drives the controller as a real run does, against a made-up clock."""

import math
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from random import Random

from paceline.controller.core import Controller
from paceline.controller.messages import (
    AttemptFailed,
    AttemptProgressed,
    AttemptSucceeded,
    AttemptUnderWay,
    BeginPass,
    EndPass,
    Event,
    ExecutorsCounted,
    Finish,
    Free,
    InputsArrived,
    Instruction,
    Kill,
    PassConcluded,
    Resize,
    RunBegan,
    SessionReady,
    Settle,
    Start,
    TimePassed,
    Warn,
)
from paceline.controller.progress.time_left import FIRST_REPORT, SOONEST_REPORT, TimeLeft, next_report
from paceline.controller.sizing.executors import at_size
from paceline.controller.sizing.meter import SizeChange
from paceline.controller.sizing.simulated import SimulatedSession
from paceline.controller.state.remaining import TOLERANCE
from paceline.controller.workload import LEFT, Cluster, Workload

# The seconds that an application takes at a level. The controller learns them only as they pass.
# For an elastic one they are those of its floor of rounds, and it goes on to fill its allowance.
# Where clusters are named, it is given the cluster too, and where the session's size changes, `executors`.
Actual = Callable[..., float]


@dataclass
class Span:
    """One attempt. In an improvement it is `provisional`, unless its pass has published it."""

    application: str
    level: int
    start: float
    end: float
    refill: bool = False
    cluster: str = ""
    pass_number: int = 1
    provisional: bool = False
    killed: bool = False
    executors: int | None = None  # as it ended


@dataclass
class Trace:
    """`delivered` has when each first result was in place: at 0 if it was reused."""

    spans: list[Span] = field(default_factory=list)
    settled: dict[str, Settle] = field(default_factory=dict)
    warnings: list[tuple[float, Warn]] = field(default_factory=list)
    finish: Finish = field(default_factory=lambda: Finish("cancelled"))
    elapsed: float = 0.0
    passes: list[tuple[float, BeginPass | EndPass]] = field(default_factory=list)
    delivered: dict[str, float] = field(default_factory=dict)
    sizes: list[SizeChange] = field(default_factory=list)
    executor_seconds: float | None = None

    @property
    def standing(self) -> dict[str, Span]:
        """Each application's last attempt that is not provisional."""
        return {span.application: span for span in self.spans if not span.provisional}

    def value(self, workload: Workload) -> float:
        outcomes = ((task, self.settled[task.id]) for task in workload.tasks)
        return sum(
            task.value_at(LEFT if settle.stale else settle.level)
            for task, settle in outcomes
            if settle.level and settle.status in ("succeeded", "reused")
        )


def assumed(workload: Workload, *, worst: bool) -> Actual:
    """Every application takes its average time, or its worst."""
    tasks = {task.id: task for task in workload.tasks}

    def seconds(application: str, level: int, cluster: str = "", executors: int | None = None) -> float:
        option = tasks[application].on(cluster).option_at(level)
        option = at_size(tasks[application], option, executors) if executors else option
        return option.worst if worst else option.average

    return seconds


def simulate(
    workload: Workload,
    actual: Actual,
    start_up: float = 0.0,
    *,
    progress_error: float = 0.0,
    seed: int = 0,
    time_to_add: float | None = None,
) -> Trace:
    simulation = Simulation(
        workload, actual, start_up, progress_error=progress_error, seed=seed, time_to_add=time_to_add
    )
    for _ in simulation.steps():
        pass
    return simulation.trace


def _ready_at(cluster: Cluster, workload: Workload, start_up: float) -> float:
    """A cluster's start-up is as far from its average, towards its worst, as Ray's is."""
    own, ray = cluster.start_up, workload.start_up
    if not (own and ray):
        return start_up
    lateness = (start_up - ray.average) / (ray.worst - ray.average) if ray.worst > ray.average else 0.0
    return max(own.average + lateness * (own.worst - own.average), start_up)


class Simulation:
    """Late inputs arrive at once. An attempt at a `watched` level reports the time that it has left.

    Each report is off by a log-normal factor, with `progress_error` as its deviation. The factor is drawn
    once for each attempt, so more reports do not average it away. An executor takes its usual `time_to_add`,
    unless that is given.
    """

    def __init__(
        self,
        workload: Workload,
        actual: Actual,
        start_up: float = 0.0,
        *,
        progress_error: float = 0.0,
        seed: int = 0,
        time_to_add: float | None = None,
    ) -> None:
        self._session: SimulatedSession | None = None
        if sizing := workload.sizing:
            usual = sizing.time_to_add.average
            self._session = SimulatedSession(sizing, usual if time_to_add is None else time_to_add)
        self._attempts: dict[str, int] = {}
        self._progress_error = progress_error
        self._seed = seed
        self._reports: dict[str, Iterator[AttemptProgressed]] = {}
        self._next_reports: dict[str, AttemptProgressed] = {}
        self._tasks = {task.id: task for task in workload.tasks}
        self.trace = Trace()
        self._controller = Controller(workload)
        self._actual = actual
        self._coming: dict[Hashable, Event] = {None: SessionReady(start_up)}
        self._coming |= {
            each: SessionReady(_ready_at(each, workload, start_up), each.name) for each in workload.clusters
        }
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
            if self._session:
                self._follow_session(self._session, event)
            instructions = self._controller.handle(event)
            for instruction in instructions:
                self._obey(instruction, event.now)
            self._fill_allowances(event.now)
            yield event, instructions
            if instructions and isinstance(instructions[-1], Finish):
                return
            event = self._next_event()

    def _follow_session(self, session: SimulatedSession, event: Event) -> None:
        self.trace.sizes, self.trace.executor_seconds = session.changes, session.meter.seconds(event.now)
        match event:
            case SessionReady() if session.changes:
                session.open(event.now)
            case AttemptSucceeded(application=name) | AttemptFailed(application=name):
                self._spans[name].executors = session.meter.held
                session.end(name)
                if isinstance(event, AttemptSucceeded):
                    session.ports.update((name, port) for port in self._tasks[name].memory_outputs)
            case ExecutorsCounted():
                for name, end in session.count(event).items():
                    if isinstance(coming := self._coming.get(name), AttemptSucceeded):
                        self._floor_ends[name] = self._spans[name].end = self._rounded_to_deadline(end, name)
                        self._coming[name] = replace(coming, now=self._spans[name].end)
                        self._watch(name, event.now)

    def _watch(self, name: str, now: float) -> None:
        span = self._spans[name]
        if (option := self._tasks[name].on(span.cluster).option_at(span.level)).watched:
            self._reports[name] = self._reports_of(span, self._attempts[name], option.average, now)
            self._queue_report(name)

    def _next_event(self) -> Event:
        if self._under_way:
            return self._under_way.pop(0)
        wake_at = self._controller.wake_at
        counted = self._session.next_count(self.trace.elapsed) if self._session else None
        coming = (*filter(None, [counted]), *self._coming.values(), *self._next_reports.values())
        if wake_at is not None and all(wake_at < event.now for event in coming):
            return TimePassed(wake_at)
        if isinstance(first := min(coming, key=lambda event: event.now), AttemptProgressed):
            self._queue_report(first.application)
            return first
        if first is counted:
            return first
        return self._coming.pop(min(self._coming, key=lambda key: self._coming[key].now))

    def _queue_report(self, name: str) -> None:
        self._next_reports.pop(name, None)
        if report := next(self._reports[name], None):
            self._next_reports[name] = report

    def _reports_of(
        self, span: Span, attempt: int, usual: float, after: float
    ) -> Iterator[AttemptProgressed]:
        # Seeded by the attempt too, so that other runs with this seed do not all share one error.
        random = Random(f"{self._seed} {span.application} {span.start} {span.end}")
        off = math.exp(random.gauss(0.0, self._progress_error))
        elapsed = max(FIRST_REPORT * usual, SOONEST_REPORT)
        while (now := span.start + elapsed) < span.end:
            if now >= after:
                left = (self._session and self._session.seconds_left(span.application, now)) or span.end - now
                yield AttemptProgressed(now, span.application, attempt, TimeLeft.about(left * off))
            elapsed = next_report(elapsed, usual)

    def _fill_allowances(self, now: float) -> None:
        for coming in self._coming.values():
            if isinstance(coming, AttemptSucceeded) and (name := coming.application) in self._elastic:
                end = max(self._floor_ends[name], self._controller.allowance(name, now) or now, now)
                self._spans[name].end = end
                self._coming[name] = replace(coming, now=end)

    def _obey(self, instruction: Instruction, now: float) -> None:
        match instruction:
            case Start(application=name, attempt=attempt, level=level, refill=refill, cluster=cluster):
                end = self._rounded_to_deadline(now + self._begin(instruction, now), name)
                self._floor_ends[name] = end
                self._spans[name] = Span(
                    name,
                    level,
                    now,
                    end,
                    refill,
                    cluster=cluster,
                    pass_number=instruction.pass_number,
                    provisional=instruction.pass_number > 1,
                )
                self.trace.spans.append(self._spans[name])
                self._coming[name] = AttemptSucceeded(end, name, attempt)
                self._attempts[name] = attempt
                self._watch(name, now)
                if name in self._with_timeout:
                    self._under_way.append(AttemptUnderWay(now, name, attempt))
            case Kill(application=name, attempt=attempt, reason=reason):
                self._spans[name].end, self._spans[name].killed = now, True
                self._next_reports.pop(name, None)
                self._coming[name] = AttemptFailed(
                    now + self._controller.workload.restart, name, attempt, reason
                )
            case Resize() | Free() if self._session:
                self._session.obey(instruction, now)
            case BeginPass():
                self.trace.passes.append((now, instruction))
            case EndPass(publish=names):
                self.trace.passes.append((now, instruction))
                self._coming[None] = PassConcluded(now)
                for name in names:
                    self._spans[name].provisional = False
            case Settle(provisional=False):
                self.trace.settled[instruction.application] = instruction
                if instruction.status in ("succeeded", "reused"):
                    moment = now if instruction.status == "succeeded" else 0.0
                    self.trace.delivered.setdefault(instruction.application, moment)
            case Warn():
                self.trace.warnings.append((now, instruction))
            case Finish():
                self.trace.finish = instruction

    def _begin(self, start: Start, now: float) -> float:
        """The seconds that it takes, unless the session's size changes."""
        seconds = partial(self._actual, start.application, start.level)
        if self._session and self._tasks[start.application].in_session:
            on_size = cache(lambda executors: seconds(executors=executors))
            return self._session.start(start.application, on_size, now)
        return seconds(start.cluster) if start.cluster else seconds()

    def _rounded_to_deadline(self, end: float, name: str) -> float:
        """A sum such as 0.1 + 0.2 must not miss a deadline of 0.3."""
        deadlines = (self._controller.workload.deadline, self._tasks[name].deadline)
        return next((each for each in deadlines if each is not None and 0 < end - each <= TOLERANCE), end)
