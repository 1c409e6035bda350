"""What the controller is told, which are facts, and what it answers, which are instructions.

Times are seconds from the run's start. Attempts and levels count from 1.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from paceline.controller.progress.time_left import TimeLeft

RunStatus = Literal["succeeded", "failed", "refused", "cancelled"]
ApplicationStatus = Literal["succeeded", "reused", "failed", "cancelled", "skipped"]
SkipCause = Literal["dropped", "upstream", "unselected", "nothing-to-do", "not-needed"]


@dataclass(frozen=True)
class RunBegan:
    """Always first. Nothing starts until `SessionReady`."""

    now: float


@dataclass(frozen=True)
class SessionReady:
    """`cluster` is "" for a pipeline that names none. In one that does, "" says that Ray is up."""

    now: float
    cluster: str = ""


@dataclass(frozen=True)
class SessionLost:
    """Every memory port is lost, and so are those of the attempts now running, even if they succeed.

    Nothing starts until the next `SessionReady`. Each running attempt is reported by itself.
    """

    now: float
    cluster: str = ""


@dataclass(frozen=True)
class ClusterLost:
    """For the rest of the run. It may never have been ready. Each running attempt is reported by itself."""

    now: float
    cluster: str
    reason: str


@dataclass(frozen=True)
class SessionResized:
    """`share` is the fraction of the planned cores that the session now has: 1.0 when it is whole."""

    now: float
    share: float
    cluster: str = ""


@dataclass(frozen=True)
class ExecutorsCounted:
    """In place of `SessionResized`, for a session whose size the controller chooses."""

    now: float
    executors: int


@dataclass(frozen=True)
class AttemptUnderWay:
    """It has its actor, its inputs and its resources, so its timeout starts. Needed only if it has one."""

    now: float
    application: str
    attempt: int


@dataclass(frozen=True)
class AttemptProgressed:
    """Its progress tells how long it has left. None takes back what was said before."""

    now: float
    application: str
    attempt: int
    left: TimeLeft | None


@dataclass(frozen=True)
class OutputReady:
    """One output of a running attempt can be read already. Ports count from 1."""

    now: float
    application: str
    attempt: int
    port: int


@dataclass(frozen=True)
class AttemptSucceeded:
    """Its outputs are published, or in an improvement held. May cross a `Kill`, and then it still counts.

    `effect` is the first thing that it was seen to do outside its staged outputs, as in "wrote to /a".
    `publishing` is the seconds that its outputs took to move into place.
    """

    now: float
    application: str
    attempt: int
    effect: str = ""
    publishing: float = 0.0


@dataclass(frozen=True)
class AttemptFailed:
    """The attempt and its Spark jobs are gone. Also the answer to a `Kill`.

    `lost` blames an actor or the session, not the script. A `final` failure would only happen again.
    `nothing_to_do` is the script's own word, and no failure.
    """

    now: float
    application: str
    attempt: int
    error: str
    lost: bool = False
    final: bool = False
    nothing_to_do: bool = False


@dataclass(frozen=True)
class InputsArrived:
    """All that it `awaits` is there. `stored` has the results that stand if nothing before them runs."""

    now: float
    application: str
    stored: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class InputsOverdue:
    """The wait has reached its limit."""

    now: float
    application: str
    reason: str


@dataclass(frozen=True)
class PassConcluded:
    """The answer to `EndPass`. After an `error` the outputs are as before, unless it stopped `half_way`."""

    now: float
    error: str = ""
    half_way: bool = False


@dataclass(frozen=True)
class TimePassed:
    """Sent at or after `Controller.wake_at`."""

    now: float


@dataclass(frozen=True)
class RunAborted:
    """Ctrl-C or a signal (`cancelled`), or the run cannot go on (`failed`)."""

    now: float
    status: Literal["cancelled", "failed"]
    reason: str


Event = (
    RunBegan
    | SessionReady
    | SessionLost
    | ClusterLost
    | SessionResized
    | ExecutorsCounted
    | AttemptUnderWay
    | AttemptProgressed
    | OutputReady
    | AttemptSucceeded
    | AttemptFailed
    | InputsArrived
    | InputsOverdue
    | PassConcluded
    | TimePassed
    | RunAborted
)


@dataclass(frozen=True)
class Prepare:
    """Make an actor for this attempt ahead of need. Comes once, before its `Start`.

    Every upstream application has by then been settled or had a `Prepare` of its own.
    `cluster` is where it is likely to start.
    """

    application: str
    attempt: int
    cluster: str = ""


@dataclass(frozen=True)
class Start:
    """A `refill` makes the memory ports of a finished application again, and must publish nothing.

    With a `pass_number` above 1, its outputs are held until `EndPass`.
    """

    application: str
    attempt: int
    level: int
    reason: str
    refill: bool = False
    cluster: str = ""
    pass_number: int = 1


@dataclass(frozen=True)
class Kill:
    """The attempt holds its resources until its end is reported."""

    application: str
    attempt: int
    reason: str


@dataclass(frozen=True)
class Settle:
    """An application's last word: given once, and again after each `Reopen` or published improvement.

    Only a skip has a `cause`. One that is `provisional` holds only within an improvement.
    One that is reused though it is out of date is `stale`.
    """

    application: str
    status: ApplicationStatus
    level: int | None
    reason: str
    cause: SkipCause | None = None
    provisional: bool = False
    stale: bool = False


@dataclass(frozen=True)
class Reopen:
    """A finished application is to be refilled. Its published outputs stand, whatever comes of that."""

    application: str


@dataclass(frozen=True)
class Free:
    """Nothing will read these memory ports again."""

    application: str
    ports: tuple[int, ...]


@dataclass(frozen=True)
class HeldUp:
    """It now waits for nothing but its late inputs. Comes once."""

    application: str


@dataclass(frozen=True)
class SessionNeeded:
    """Only in a run with late inputs, which starts no session while everything waits for them."""


@dataclass(frozen=True)
class Resize:
    """The session should have this many executors. The first gives the size to start it with.

    It comes before the starts of its answer, since an executor that an application has used must stay.
    """

    executors: int
    reason: str


@dataclass(frozen=True)
class BeginPass:
    """An improvement will run these again. Nothing else runs until it is concluded. The first is number 2."""

    number: int
    applications: tuple[str, ...]
    reason: str


@dataclass(frozen=True)
class EndPass:
    """No attempt is running. `publish` these together, and discard the others, for this `reason`."""

    number: int
    publish: tuple[str, ...]
    reason: str


@dataclass(frozen=True)
class Warn:
    """A miss that is not the whole run's names the `applications` whose deadline it is."""

    kind: Literal[
        "likely-miss",
        "no-times",
        "overrun",
        "slow-cluster",
        "retry",
        "estimate",
        "runs-once",
        "improvement",
        "stale",
        "cluster",
        "executors",
    ]
    message: str
    applications: tuple[str, ...] = ()


@dataclass(frozen=True)
class Finish:
    """Always last: every application is settled and none is running."""

    status: RunStatus
    reason: str = ""


Instruction = (
    Prepare
    | Start
    | Kill
    | Settle
    | Reopen
    | Free
    | HeldUp
    | SessionNeeded
    | Resize
    | BeginPass
    | EndPass
    | Warn
    | Finish
)
