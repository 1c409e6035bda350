"""A run as its records describe it. Results, reports and the views in a terminal are all read from this."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from paceline.dsl.errors import PipelineError
from paceline.store.journal.records import (
    ApplicationSettled,
    AttemptEnded,
    AttemptStarted,
    InputAwaited,
    Notice,
    PassBegan,
    PassEnded,
    Record,
    RunEnded,
    RunOpened,
    RunPriced,
    SessionStarted,
    ShareRead,
)


@dataclass(frozen=True)
class RecordedAttempt:
    """An attempt in an improvement is `provisional` unless its pass has published it."""

    started: AttemptStarted
    ended: AttemptEnded | None = None
    provisional: bool = False


@dataclass(frozen=True)
class RecordedPass:
    """One improvement."""

    began: PassBegan
    ended: PassEnded | None = None


@dataclass(frozen=True)
class RecordedApplication:
    """`settled` is None again when a new attempt starts, and `settled_before` then has what it was.

    An improvement changes neither, nor `started` and `ended`, until it is published.
    """

    attempts: tuple[RecordedAttempt, ...] = ()
    settled: ApplicationSettled | None = None
    settled_before: ApplicationSettled | None = None
    awaiting: str = ""

    @property
    def started(self) -> AttemptStarted | None:
        """Of its latest attempt that is not provisional, as is `ended`."""
        return self._standing.started if self._standing else None

    @property
    def ended(self) -> AttemptEnded | None:
        return self._standing.ended if self._standing else None

    @property
    def improving(self) -> AttemptStarted | None:
        """The provisional attempt that is running."""
        latest = self.attempts[-1] if self.attempts else None
        return latest.started if latest and latest.provisional and not latest.ended else None

    @property
    def _standing(self) -> RecordedAttempt | None:
        return next((each for each in reversed(self.attempts) if not each.provisional), None)

    @property
    def level(self) -> int | None:
        if self.settled:
            return self.settled.level
        return self.started.level if self.started else None

    @property
    def shares(self) -> tuple[ShareRead, ...]:
        """Of the sampled inputs that its result was made from."""
        if self.ended and self.ended.error is None:
            return self.ended.shares
        return self.settled.shares if self.settled else ()

    @property
    def state(self) -> str:
        """Its final status; before that `waiting`, `running`, `retrying` or `succeeded`."""
        if self.settled:
            return self.settled.status
        if self.ended:
            return "succeeded" if self.ended.error is None else "retrying"
        return "running" if self.attempts else "waiting"

    def after(
        self, record: AttemptStarted | AttemptEnded | ApplicationSettled | InputAwaited
    ) -> "RecordedApplication":
        if isinstance(record, InputAwaited):
            return replace(self, awaiting="" if record.arrived else record.message)
        if isinstance(record, AttemptStarted) and record.pass_number > 1:
            return replace(self, attempts=(*self.attempts, RecordedAttempt(record, provisional=True)))
        if isinstance(record, AttemptStarted):
            attempt = RecordedAttempt(record)
            return RecordedApplication((*self.attempts, attempt), None, self.settled or self.settled_before)
        if isinstance(record, ApplicationSettled):
            return replace(self, settled=record)
        attempts = (
            replace(each, ended=record) if each.started.attempt == record.attempt else each
            for each in self.attempts
        )
        return replace(self, attempts=tuple(attempts))

    def improved_by(self, attempt: int, at: float) -> "RecordedApplication":
        attempts = (
            replace(each, provisional=False) if each.started.attempt == attempt else each
            for each in self.attempts
        )
        improved = replace(self, attempts=tuple(attempts))
        if not (self.settled and (started := improved.started)):
            return improved
        settled = replace(self.settled, at=at, status="succeeded", level=started.level, reason=started.reason)
        return replace(improved, settled=settled)


class RecordedRun:
    """`alive` says whether one of its processes is still there.

    `delivered` has when each application's first result was in place: at 0 if it was reused.
    """

    def __init__(self, records: Sequence[Record], *, alive: bool = False) -> None:
        if not records or not isinstance(opened := records[0], RunOpened):
            raise PipelineError("the journal does not begin with the opening of a run")
        self.opened = opened
        self.records = records
        self.alive = alive
        self.applications = dict.fromkeys(opened.applications, RecordedApplication())
        self.session: SessionStarted | None = None
        self.warnings: list[str] = []
        self.passes: list[RecordedPass] = []
        self.ended: RunEnded | None = None
        self.delivered: dict[str, float] = {}
        for record in records:
            self._add(record)

    @property
    def elapsed(self) -> float:
        """Until its end, or else until its latest record."""
        times = (record.at for record in self.records if not isinstance(record, RunOpened))
        return self.ended.at if self.ended else max(times, default=0.0)

    def _add(self, record: Record) -> None:
        match record:
            case SessionStarted():
                self.session = record
            case RunPriced(bought=float(bought)):
                self.opened = replace(self.opened, deadline=bought)
            case Notice() if record.kind != "download":
                self.warnings.append(record.message)
            case PassBegan():
                self.passes.append(RecordedPass(record))
            case PassEnded():
                self.passes[-1:] = [replace(each, ended=record) for each in self.passes[-1:]]
                for name, attempt in record.published.items():
                    self.applications[name] = self.applications[name].improved_by(attempt, record.at)
            case RunEnded():
                self.ended = record
            case AttemptStarted() | AttemptEnded() | ApplicationSettled() | InputAwaited():
                before = self.applications.get(record.application, RecordedApplication())
                self.applications[record.application] = before.after(record)
                if isinstance(record, ApplicationSettled) and record.status in (
                    "succeeded",
                    "reused",
                    "stale",
                ):
                    moment = record.at if record.status == "succeeded" else 0.0
                    self.delivered.setdefault(record.application, moment)
