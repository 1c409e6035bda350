"""What every part of the run loop shares, for as long as the run lasts."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from paceline.actors.backend import Backend
from paceline.actors.run.attempts.suspects import Suspects
from paceline.actors.run.placement import Placement
from paceline.actors.run.recorder import Recorder
from paceline.actors.run.request import News, RunRequest
from paceline.actors.session.client import Session
from paceline.actors.session.supervisor import SessionSupervisor


@dataclass(frozen=True)
class RunContext:
    """`send` reaches the `paceline` process. `attempts_made` counts through all the passes of a profile.

    `sessions` and `suspects` are by cluster. `copies` has where each transfer of a profile's pass has left
    its copy. `copying` is held, by the transfer's id, while an attempt brings that one's copy up to date.
    """

    request: RunRequest
    placement: Placement
    backend: Backend
    recorder: Recorder
    sessions: Mapping[str, SessionSupervisor]
    send: Callable[[News], None]
    attempts_made: Counter[str] = field(default_factory=Counter)
    copies: dict[str, str] = field(default_factory=dict)
    copying: dict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))
    suspects: dict[str, Suspects] = field(default_factory=lambda: defaultdict(Suspects))

    @property
    def current_sessions(self) -> dict[str, Session]:
        return {cluster: each.current for cluster, each in self.sessions.items() if each.current}
