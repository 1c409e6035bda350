"""The outcome of a run or a simulation."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from paceline.controller.sizing.meter import Spending
from paceline.dsl.pipeline import Backfill
from paceline.store.journal.records import ShareRead
from paceline.wording import percent

RESULT_VERSION = 1
# The statuses of an application whose outputs can be used.
DELIVERED = ("succeeded", "reused", "stale")
# A day has the first of these that one of its applications has. A plan has actions in place of statuses.
_MOST_TELLING = (
    *("failed", "cancelled", "running", "retrying", "waiting", "succeeded", "skipped", "reused"),
    *("fail", "cancel", "run", "drop", "skip", "reuse"),
)


@dataclass(frozen=True)
class ApplicationResult:
    """`start` and `end` are those of the script's own code in its last attempt that was not abandoned.

    With a `deadline` of its own, `delivered` is when its first result was in place, at 0 if it was reused.
    `met` is None while that is open, and if it was dropped or had nothing to do.
    """

    id: str
    status: str
    level: int | None = None
    reason: str = ""
    start: float | None = None
    end: float | None = None
    attempts: int = 0
    outputs: tuple[str, ...] = ()
    log: str | None = None
    error: str | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    deadline: float | None = None
    delivered: float | None = None
    met: bool | None = None
    cluster: str | None = None  # of its last attempt, if the pipeline names clusters
    sampled_inputs: list[ShareRead] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        document = {**asdict(self), "outputs": list(self.outputs)}
        unused = ("deadline", "delivered", "met") if self.deadline is None else ()
        return {name: value for name, value in document.items() if name not in unused}


def samples_in(shares: Iterable[ShareRead]) -> list[str]:
    """Words for each input that is not asked for whole, as in "10% of input 1: 4 of its 40 files"."""
    return [
        f"{percent(each['asked'] if each['share'] is None else each['share'])} of input {each['input']}: "
        f"{each['reason']}"
        for each in shares
        if each["asked"] < 1
    ]


def held_to(
    result: ApplicationResult, deadline: float | None, delivered: float | None, cause: str, elapsed: float
) -> ApplicationResult:
    """With its deadline, if it has one. `cause` is why it was skipped, if it was."""
    if deadline is None:
        return result
    met: bool | None = delivered is not None and delivered <= max(deadline, 0.0)
    is_open = result.status in ("running", "waiting") and elapsed <= deadline
    if delivered is None and (is_open or cause in ("dropped", "nothing-to-do")):
        met = None
    return replace(result, deadline=deadline, delivered=delivered, met=met)


@dataclass(frozen=True)
class ImprovementResult:
    """One further pass; the first has the `number` 2. `published` has the new level of each that it replaced.

    `reason` says why any other of its `applications` was not. `end` is None if it was cut short or goes on.
    """

    number: int
    start: float
    end: float | None
    applications: tuple[str, ...]
    published: dict[str, int]
    reason: str

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "applications": list(self.applications)}


@dataclass(frozen=True)
class StaleOutputs:
    """An application that was left as an earlier `run` made it, `age` seconds before this one began.

    The results of those that it `affects` rest on these `outputs`.
    """

    application: str
    run: str
    age: float
    outputs: tuple[str, ...]
    affects: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "outputs": list(self.outputs), "affects": list(self.affects)}


@dataclass(frozen=True)
class DayResult:
    """One value of a backfill. `applications` has each one's status, by its id in the file."""

    value: str
    status: str
    applications: dict[str, str]


def days_of(backfill: Backfill | None, statuses: Mapping[str, str]) -> tuple[DayResult, ...]:
    """`statuses` are by the ids of the copies. A day with none is served wholly by an earlier one's."""
    if backfill is None:
        return ()
    rows: dict[str, dict[str, str]] = {value: {} for value in backfill.values}
    for copy, status in statuses.items():
        name, value = backfill.day_of(copy)
        rows[value][name] = status
    return tuple(
        DayResult(value, next((each for each in _MOST_TELLING if each in row.values()), "reused"), row)
        for value, row in rows.items()
    )


@dataclass(frozen=True)
class Result:
    """Times are seconds from the run's start. Secrets in `parameters` are masked."""

    run: str
    status: str
    deadline: float | None
    elapsed: float
    applications: tuple[ApplicationResult, ...]
    reason: str = ""
    warnings: tuple[str, ...] = ()
    parameters: dict[str, str] = field(default_factory=dict)
    days: tuple[DayResult, ...] = ()  # of a backfill
    improvements: tuple[ImprovementResult, ...] = ()
    stale: tuple[StaleOutputs, ...] = ()
    spending: Spending | None = None  # with a range of executors, or a price for them

    @property
    def met(self) -> bool | None:
        """Whether the work was done in time for every deadline, the applications' too; None with none."""
        if self.deadline is None and all(each.deadline is None for each in self.applications):
            return None
        in_time = self.deadline is None or self.elapsed <= self.deadline
        return self.status == "succeeded" and in_time and not self.missed

    @property
    def missed(self) -> tuple[ApplicationResult, ...]:
        """The applications that missed deadlines of their own."""
        return tuple(each for each in self.applications if each.met is False)

    def to_dict(self) -> dict[str, Any]:
        return {
            "version": RESULT_VERSION,
            "run": self.run,
            "status": self.status,
            "reason": self.reason,
            "parameters": dict(self.parameters),
            "deadline": self.deadline,
            "elapsed": self.elapsed,
            "met": self.met,
            "warnings": list(self.warnings),
            "applications": [each.to_dict() for each in self.applications],
            **({"days": [*map(asdict, self.days)]} if self.days else {}),
            **({"improvements": [each.to_dict() for each in self.improvements]} if self.improvements else {}),
            **({"stale": [each.to_dict() for each in self.stale]} if self.stale else {}),
            **({"spending": self.spending.to_dict()} if self.spending else {}),
        }
