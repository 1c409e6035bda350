"""What every part of the run loop shares, for as long as the run lasts."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from paceline.actors.backend import Backend
from paceline.actors.run.placement import Placement
from paceline.actors.run.recorder import Recorder
from paceline.actors.run.request import News, RunRequest
from paceline.actors.session.client import Session
from paceline.actors.session.supervisor import SessionSupervisor


@dataclass(frozen=True)
class RunContext:
    """`send` reaches the `paceline` process. `attempts_made` counts through all the passes of a profile.

    `sessions` are by cluster. `copies` has where each transfer of this pass has left its copy.
    """

    request: RunRequest
    placement: Placement
    backend: Backend
    recorder: Recorder
    sessions: Mapping[str, SessionSupervisor]
    send: Callable[[News], None]
    attempts_made: Counter[str] = field(default_factory=Counter)
    copies: dict[str, str] = field(default_factory=dict)

    @property
    def current_sessions(self) -> dict[str, Session]:
        return {cluster: each.current for cluster, each in self.sessions.items() if each.current}
