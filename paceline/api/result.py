"""The outcome of a run or a simulation."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from paceline.dsl.pipeline import Backfill

RESULT_VERSION = 1
# A day has the first of these that one of its applications has. A plan has actions in place of statuses.
_MOST_TELLING = (
    *("failed", "cancelled", "running", "retrying", "waiting", "succeeded", "skipped", "reused"),
    *("fail", "cancel", "run", "drop", "skip", "reuse"),
)


@dataclass(frozen=True)
class ApplicationResult:
    """`start` and `end` are those of the script's own code in its last attempt that was not abandoned."""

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

    @property
    def met(self) -> bool | None:
        """Whether the work was done in time; None with no deadline."""
        if self.deadline is None:
            return None
        return self.status == "succeeded" and self.elapsed <= self.deadline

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
            "applications": [{**asdict(each), "outputs": list(each.outputs)} for each in self.applications],
            **({"days": [*map(asdict, self.days)]} if self.days else {}),
            **({"improvements": [each.to_dict() for each in self.improvements]} if self.improvements else {}),
        }
