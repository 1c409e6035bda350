"""What passes between the coordinator, the controller actor and the application actors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from paceline.actors.spark.gateway import Gateway
from paceline.controller.messages import Instruction
from paceline.dsl.pipeline import DirectInput, Output
from paceline.store.backends.registry import Storages
from paceline.store.journal.records import ShareRead
from paceline.store.run_store import OutputRecord
from paceline.system.clock import Clock

# How long an application actor may wait for its `cpus` and `gpus`, in seconds.
RESERVATION_LIMIT = 1800.0


@dataclass(frozen=True)
class AttemptSpec:
    """What an attempt learns only when its turn comes.

    `sources` are what its inputs read. `ending` is how long it has needed after its last round.
    `port_passes` tells, by name, which pass's memory ports it reads and writes.
    `copies` are given in place of the inputs at those positions. `sample_folders` are where it draws
    samples of those at others. Only that, and a transfer, needs `storages`.
    """

    run: str
    driver_pid: int
    clock: Clock
    level: int
    gateway: Gateway | None
    sources: tuple[DirectInput | Output, ...]
    outputs: tuple[str, ...]
    log: str
    scratch: str
    ship_code: bool
    ending: float | None
    environ: Mapping[str, str] = field(repr=False)
    executor_environ: Mapping[str, str] = field(repr=False)
    upstream: tuple[str, ...] = ()
    port_passes: Mapping[str, int] = field(default_factory=dict)
    copies: Mapping[int, str] = field(default_factory=dict)
    sample_folders: Mapping[int, str] = field(default_factory=dict)
    storages: Storages | None = field(default=None, repr=False)
    functions_in_jvm: bool = False


@dataclass(frozen=True)
class Notes:
    """What the script said of itself. `extra_seconds` went on rounds beyond its floor."""

    metrics: Mapping[str, float] = field(default_factory=dict)
    extra_seconds: float = 0.0
    rounds_ended: float | None = None
    has_movable_functions: bool = False


@dataclass(frozen=True)
class Outcome:
    """Instants are those of `clock.instant`. `modules` are the local files that it used.

    If it was `lost`, something else is to blame for the error, and it gets another attempt for free.
    `status` is the application's own exit status, where that is the `error`. After a `final` error, another
    attempt would end the same way.
    """

    error: str | None
    start: float | None = None
    end: float | None = None
    modules: tuple[str, ...] = ()
    notes: Notes = field(default_factory=Notes)
    lost: bool = False
    status: int | None = None
    final: bool = False
    shares: tuple[ShareRead, ...] = ()
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Mail:
    """What the coordinator leaves with the controller actor for the application actors, by their tags."""

    turns: Mapping[str, AttemptSpec] = field(default_factory=dict)
    published: Mapping[str, tuple[OutputRecord, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class Answer:
    """What the controller said to the last event, and when it wants `TimePassed`."""

    instructions: Sequence[Instruction]
    wake_at: float | None


@dataclass(frozen=True)
class Announcement:
    """An output that can be read at `location` while its attempt still runs."""

    tag: str
    port: int
    location: str
