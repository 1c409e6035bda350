"""The outcome of a run or a simulation."""

from dataclasses import asdict, dataclass, field
from typing import Any

RESULT_VERSION = 1


@dataclass(frozen=True)
class ApplicationResult:
    """`start` and `end` are those of the script's own code in its last attempt."""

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
        }
