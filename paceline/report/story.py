"""What a page tells, whether of a run or of a plan. Times are seconds from the run's start."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from paceline.controller.workload import Option
from paceline.store.journal.outline import Outline

DELIVERED = ("succeeded", "reused")


@dataclass(frozen=True)
class Stretch:
    """An attempt, from the order to start until its outputs were published, or the plan for one.

    `outcome` is `succeeded`, `failed`, `running` or `planned`.
    """

    application: str
    level: int
    start: float
    end: float
    outcome: str
    number: int = 1
    error: str | None = None
    log_end: str | None = None

    @property
    def seconds(self) -> float:
        return self.end - self.start


@dataclass(frozen=True)
class Step:
    """One application. `values` is empty if the run's outline is lost."""

    id: str
    status: str
    level: int | None
    attempts: Sequence[Stretch] = ()
    planned: Stretch | None = None
    parents: Sequence[int] = ()
    values: Sequence[float] = ()
    settings: Sequence[str] = ()
    options: Sequence[Option] = ()
    counts: bool = True

    @property
    def value(self) -> float:
        return self.values[self.level - 1] if self.values and self.level and self.status in DELIVERED else 0.0

    @property
    def seconds(self) -> float:
        return sum(attempt.seconds for attempt in self.attempts)

    def setting(self, level: int) -> str:
        return self.settings[level - 1] if level <= len(self.settings) else ""

    def option(self, level: int) -> Option | None:
        return next((option for option in self.options if option.level == level), None)


@dataclass(frozen=True)
class Decision:
    """`action` is `start`, `stop`, `warning`, or the status of an application that was not started."""

    at: float | None
    application: str | None
    action: str
    reason: str
    level: int | None = None
    attempt: int = 1
    why_it_runs: str = ""


@dataclass(frozen=True)
class PastRun:
    """`times` holds the seconds of each attempt that succeeded, by application and level's setting."""

    run: str
    started_at: float
    status: str
    elapsed: float
    deadline: float | None
    quality: float | None
    times: Mapping[tuple[str, str], Sequence[float]]
    profiling: bool = False


@dataclass(frozen=True)
class RunAccount:
    """A plan has no `run`. `status` and `elapsed` are then those at average times."""

    run: str | None
    name: str
    made_at: float
    status: str
    elapsed: float
    deadline: float | None
    steps: Sequence[Step]
    decisions: Sequence[Decision]
    reason: str = ""
    planned_end: float | None = None
    facts: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()
    past: Sequence[PastRun] = ()
    outlined: bool = True
    profiling: bool = False

    @cached_property
    def position(self) -> Mapping[str, int]:
        return {step.id: index for index, step in enumerate(self.steps)}

    @cached_property
    def stretches(self) -> Sequence[Stretch]:
        """What happened; for a plan, what is expected to."""
        if self.run is None:
            return [step.planned for step in self.steps if step.planned]
        return [attempt for step in self.steps for attempt in step.attempts]

    @property
    def late(self) -> bool:
        return self.deadline is not None and self.elapsed > self.deadline

    @property
    def quality(self) -> float | None:
        return None if self.profiling else quality_of(self.steps)

    def step(self, application: str) -> Step:
        return self.steps[self.position[application]]


def quality_of(steps: Sequence[Step]) -> float | None:
    """The value delivered, as a share of the most that the selected applications could deliver."""
    counted = [step for step in steps if step.counts and step.values]
    most = sum(max(step.values) for step in counted)
    return sum(step.value for step in counted) / most if most > 0 else None


def steps_in(outline: Outline) -> dict[str, Step]:
    """Each application as it stood before the run."""
    return {
        task.id: Step(
            task.id,
            "waiting",
            None,
            parents=task.parents,
            values=task.values,
            settings=outline.settings[task.id],
            options=sorted(task.options, key=lambda option: option.level) if task.timed else (),
            counts=task.selected,
        )
        for task in outline.workload.tasks
    }
