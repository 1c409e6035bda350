"""What a journal says of a run. Live progress and results are both read from these.

`at` is seconds from the run's start.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from paceline.controller.messages import RunStatus
from paceline.dsl.pipeline import Backfill, Source

# Stands in a journal for a source that was given as a dict, which may hold secrets.
UNSTORED_SOURCE: Mapping[str, Any] = {"unstored": True}


@dataclass(frozen=True)
class RunOpened:
    """`options` are the settings that the caller overrode; `deadline` is seconds from `started_at`.

    So are the `deadlines` of applications, by id.
    """

    run: str
    started_at: float
    sources: tuple[Source, ...]
    folder: str
    parameters: Mapping[str, str]
    secret_parameters: tuple[str, ...]
    today: str
    deadline: float | None
    options: Mapping[str, Any]
    applications: tuple[str, ...]
    selected: tuple[str, ...]
    resumes: str | None = None
    profiling: bool = False
    deadlines: Mapping[str, float] = field(default_factory=dict)

    @property
    def reloadable(self) -> bool:
        """False if a source was a dict: to resume, the pipeline must then be passed again."""
        return all(isinstance(source, str) for source in self.sources)

    @property
    def backfill(self) -> Backfill | None:
        stored = self.options.get("backfill")
        return Backfill(stored["parameter"], tuple(stored["values"]), stored["in_order"]) if stored else None


@dataclass(frozen=True)
class SessionStarted:
    at: float
    executors: int
    cores: int
    ui_url: str | None
    cluster: str = ""


@dataclass(frozen=True)
class RunPriced:
    """Where executors are a range or have a price. `executors` is the size of a session that keeps it.

    `bought` is the seconds that the budget buys, if those are fewer than the deadline leaves.
    """

    at: float
    per_hour: float
    per_executor_hour: float
    executors: int | None
    bought: float | None


@dataclass(frozen=True)
class ExecutorsAsked:
    at: float
    executors: int
    reason: str


@dataclass(frozen=True)
class ExecutorsHeld:
    at: float
    executors: int


@dataclass(frozen=True)
class AttemptStarted:
    """With a `pass_number` above 1 it is part of an improvement, and publishes nothing by itself."""

    at: float
    application: str
    attempt: int
    level: int
    reason: str
    log: str
    pass_number: int = 1
    cluster: str = ""


class ShareRead(TypedDict):
    """Of the input that is `{iN}` with N as `input`: the share `asked` for, and the `share` really read.

    `method` is whole, files, rows, or files and rows. In a plan, it and `share` are None if not yet known.
    """

    input: int
    asked: float
    share: float | None
    method: str | None
    reason: str


@dataclass(frozen=True)
class AttemptEnded:
    """`start` and `end` are those of the script's own code. `error` is None after success.

    With `nothing_to_do` it is no failure, and `error` tells why nothing was published.
    """

    at: float
    application: str
    attempt: int
    start: float | None
    end: float | None
    error: str | None
    metrics: Mapping[str, float] = field(default_factory=dict)
    nothing_to_do: bool = False
    shares: tuple[ShareRead, ...] = ()


@dataclass(frozen=True)
class InputAwaited:
    """An application begins to wait for late inputs, or they have all `arrived`."""

    at: float
    application: str
    message: str
    arrived: bool = False


@dataclass(frozen=True)
class ApplicationSettled:
    """`shares` are those that a reused result was made from.


    A `stale` one was `made_in` a run `age` seconds before this one. Its `followers` rest on it.
    """

    at: float
    application: str
    status: Literal["succeeded", "reused", "stale", "failed", "cancelled", "skipped"]
    level: int | None
    reason: str
    detail: str
    outputs: tuple[str, ...]
    shares: tuple[ShareRead, ...] = ()
    made_in: str = ""
    age: float = 0.0
    followers: tuple[str, ...] = ()


@dataclass(frozen=True)
class PassBegan:
    """An improvement, which means to run these `applications` again. The first has the `number` 2."""

    at: float
    number: int
    applications: tuple[str, ...]
    reason: str


@dataclass(frozen=True)
class PassEnded:
    """`published` has the attempt of each application that it replaced. `reason` is why any other was not."""

    at: float
    number: int
    published: Mapping[str, int]
    reason: str


@dataclass(frozen=True)
class Notice:
    """A warning, unless its kind is "download". `applications` are those whose own deadline it warns of."""

    at: float
    kind: str
    message: str
    applications: tuple[str, ...] = ()


@dataclass(frozen=True)
class EndPredicted:
    """The run is now expected to end at `end`."""

    at: float
    end: float


@dataclass(frozen=True)
class RunEnded:
    at: float
    status: RunStatus
    reason: str


Record = (
    RunOpened
    | SessionStarted
    | RunPriced
    | ExecutorsAsked
    | ExecutorsHeld
    | AttemptStarted
    | AttemptEnded
    | ApplicationSettled
    | Notice
    | RunEnded
    | InputAwaited
    | EndPredicted
    | PassBegan
    | PassEnded
)
