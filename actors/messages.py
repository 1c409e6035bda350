"""What passes between the run's driver and an application actor."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from paceline.actors.spark.gateway import Gateway
from paceline.dsl.pipeline import DirectInput, Output
from paceline.system.clock import Clock


@dataclass(frozen=True)
class AttemptSpec:
    """What an attempt learns only when its turn comes.

    `sources` are what its inputs read. `ending` is how long it has needed after its last round.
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


@dataclass(frozen=True)
class Notes:
    """What the script said of itself. `extra_seconds` went on rounds beyond its floor."""

    metrics: Mapping[str, float] = field(default_factory=dict)
    extra_seconds: float = 0.0
    rounds_ended: float | None = None


@dataclass(frozen=True)
class Outcome:
    """Instants are those of `clock.instant`. `modules` are the local files that it used."""

    error: str | None
    start: float | None = None
    end: float | None = None
    modules: tuple[str, ...] = ()
    notes: Notes = field(default_factory=Notes)


def turn_key(tag: str) -> str:
    return f"turn {tag}"


def published_key(tag: str) -> str:
    return f"published {tag}"
