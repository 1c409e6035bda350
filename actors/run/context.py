"""What every part of the run loop shares, for as long as the run lasts."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from paceline.actors.backend import Backend
from paceline.actors.run.placement import Placement
from paceline.actors.run.recorder import Recorder
from paceline.actors.run.request import News, RunRequest
from paceline.actors.session.supervisor import SessionSupervisor


@dataclass(frozen=True)
class RunContext:
    """`send` reaches the `paceline` process. `attempts_made` counts through all the passes of a profile."""

    request: RunRequest
    placement: Placement
    backend: Backend
    recorder: Recorder
    sessions: SessionSupervisor
    send: Callable[[News], None]
    attempts_made: Counter[str] = field(default_factory=Counter)
