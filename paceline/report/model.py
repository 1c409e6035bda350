"""What a page shows, whether of a run or of a plan. Times are seconds from the run's start."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from paceline.api.planning.plan_document import Plan
from paceline.api.result import DELIVERED, Result
from paceline.controller.workload import Option
from paceline.store.journal.outline import Outline
from paceline.wording import counted


@dataclass(frozen=True)
class Bar:
    """A bar of the timeline: an attempt, from the order to start until its outputs were published.

    `outcome` is `succeeded`, `failed`, `running` or `planned`. It is `abandoned` if it was part of an
    improvement that did not publish it.
    """

    application: str
    level: int
    start: float
    end: float
    outcome: str
    number: int = 1
    error: str | None = None
    log_end: str | None = None
    abandoned: bool = False

    @property
    def seconds(self) -> float:
        return self.end - self.start


@dataclass(frozen=True)
class Step:
    """One application. `values` is empty if the run's outline is lost.

    `margin` is how long before its own `deadline` it was delivered, or is expected to be.
    """

    id: str
    status: str
    level: int | None
    attempts: Sequence[Bar] = ()
    planned: Bar | None = None
    parents: Sequence[int] = ()
    values: Sequence[float] = ()
    settings: Sequence[str] = ()
    options: Sequence[Option] = ()
    counts: bool = True
    deadline: float | None = None
    margin: float | None = None
    missed: bool = False
    is_transfer: bool = False
    cluster: str | None = None
    stale_value: float = 0.0

    @property
    def value(self) -> float:
        if self.status == "stale":
            return self.stale_value
        return self.values[self.level - 1] if self.values and self.level and self.status in DELIVERED else 0.0

    @property
    def seconds(self) -> float:
        return sum(attempt.seconds for attempt in self.attempts)

    def setting(self, level: int) -> str:
        return self.settings[level - 1] if level <= len(self.settings) else ""

    def times_at(self, setting: str) -> list[float]:
        """Of the attempts that succeeded. By a level's setting, since `levels` may be edited between runs."""
        good = (each for each in self.attempts if each.outcome == "succeeded" and self.status != "skipped")
        return [each.seconds for each in good if self.setting(each.level) == setting]

    def option(self, level: int) -> Option | None:
        return next((option for option in self.options if option.level == level), None)


@dataclass(frozen=True)
class Decision:
    """`action` is `start`, `stop`, `warning`, `waiting`, `arrived`, `sampled`, or else a status.

    For an improvement as a whole it is `began`, `published` or `abandoned`. For a change of the
    session's size, it is the number of executors in words.
    """

    at: float | None
    application: str | None
    action: str
    reason: str
    level: int | None = None
    attempt: int = 1
    why_it_runs: str = ""
    pass_number: int = 1
    cluster: str | None = None


@dataclass(frozen=True)
class Pass:
    """`outcome` is `first`, or for an improvement `running`, `published` or `abandoned`."""

    number: int
    start: float
    end: float
    outcome: str


@dataclass(frozen=True)
class Report:
    """A run's result, or a plan, with the detail that the page draws. `past` holds earlier runs.

    `passes` is empty unless the run tried to improve its result. `predictions` pair a moment with the end
    that was then expected.
    """

    outcome: Result | Plan
    name: str
    made_at: float
    steps: Sequence[Step]
    decisions: Sequence[Decision] = ()
    planned_end: float | None = None
    facts: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()
    past: Sequence["Report"] = ()
    outlined: bool = True
    profiling: bool = False
    passes: Sequence[Pass] = ()
    predictions: Sequence[tuple[float, float]] = ()
    executors: Sequence[tuple[float, int]] = ()  # from each moment on, where the session's size may change

    @property
    def run(self) -> str | None:
        """None for a plan."""
        return self.outcome.run if isinstance(self.outcome, Result) else None

    @cached_property
    def position(self) -> Mapping[str, int]:
        return {step.id: index for index, step in enumerate(self.steps)}

    @cached_property
    def bars(self) -> Sequence[Bar]:
        """What happened; for a plan, what is expected to."""
        if self.run is None:
            return [step.planned for step in self.steps if step.planned]
        return [attempt for step in self.steps for attempt in step.attempts]

    @property
    def late(self) -> bool:
        return self.outcome.deadline is not None and self.outcome.elapsed > self.outcome.deadline

    @cached_property
    def due(self) -> Sequence[Step]:
        """Those with deadlines of their own, the soonest first."""
        return sorted(
            (step for step in self.steps if step.deadline is not None), key=lambda step: step.deadline or 0.0
        )

    @property
    def missed(self) -> Sequence[Step]:
        return [step for step in self.due if step.missed]

    @property
    def quality(self) -> float | None:
        """The value delivered, as a share of the most that the selected applications could deliver."""
        counted = [step for step in self.steps if step.counts and step.values]
        most = sum(max(step.values) for step in counted)
        return sum(step.value for step in counted) / most if most > 0 and not self.profiling else None

    def step(self, application: str) -> Step:
        return self.steps[self.position[application]]


def resizing(at: float, executors: int, reason: str) -> Decision:
    return Decision(at, None, counted(executors, "executor"), reason)


def steps_in(outline: Outline) -> dict[str, Step]:
    """Each application as it stood before the run."""
    position = {task.id: index for index, task in enumerate(outline.workload.tasks)}
    transfers = {name for names in outline.transfers.values() for name in names}
    return {
        task.id: Step(
            task.id,
            "waiting",
            None,
            parents=(*task.parents, *map(position.__getitem__, outline.transfers.get(task.id, ()))),
            values=task.values,
            settings=outline.settings[task.id],
            options=sorted(task.options, key=lambda option: option.level) if task.timed else (),
            counts=task.selected and task.id not in transfers,
            is_transfer=task.id in transfers,
            stale_value=max(task.stale_value, 0.0),
        )
        for task in outline.workload.tasks
    }
