"""What the run loop needs of the system under it: actors, futures, sessions, threads and timers.

The loop imports no Ray. `ray_backend` is the real back end, and the tests have one with virtual time and
seeded faults. Sessions are started by the request's `SessionProvider`, and instants come from its `Clock`.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Protocol, TypeVar

from paceline.actors.messages import Announcement, Answer, Mail, Outcome
from paceline.actors.runners.submit import OwnSession
from paceline.actors.session.client import Session
from paceline.actors.session.spec import SessionInfo
from paceline.controller.messages import Event
from paceline.controller.workload import Workload
from paceline.dsl.pipeline import Pipeline

T = TypeVar("T")

# Resolves once, outlives the actor that resolved it, and is waited for with `Backend.result`.
Future = Awaitable


class ActorLost(Exception):
    """An actor died or broke down, which is no fault of its script."""


class Process(Protocol):
    def is_running(self) -> bool: ...

    def kill_tree(self) -> None:
        """Blocks until it and all that it started are gone, even if it is frozen."""


class RemoteApplication(Protocol):
    """An application actor. Calls run in order, each once the futures given to it have resolved.

    A call that is given a future which fails, fails too.
    """

    def assign(self, alone: Pipeline, tag: str) -> None:
        """Gives it another application, once its last one is over."""

    def pid(self) -> Future[Process]: ...

    def warm_up(self, own_session: OwnSession | None, environ: Mapping[str, str]) -> Future[None]: ...

    def take_turn(self, upstream: Sequence[Future[object]]) -> Future[Outcome | None]: ...

    def run(self, turn: Future[Outcome | None]) -> Future[Outcome]: ...

    def resolve(self, outcome: Future[Outcome], count: int) -> Sequence[Future[object]]: ...

    def kill(self) -> None:
        """Does not wait."""


class RemoteController(Protocol):
    """The controller actor. If it dies it is restarted blank, and its calls are made again."""

    async def handle(self, seen: int, events: Sequence[Event], mail: Mail) -> Answer | None: ...

    async def predicted_end(self, now: float) -> float | None: ...

    async def next_announcement(self) -> Announcement: ...

    def start_application(self, alone: Pipeline, tag: str, node: str | None) -> RemoteApplication:
        """A new actor for the one application of `alone`, which asks this controller for its turn.

        It is on this node, unless `node` gives the id of another.
        """

    def kill(self) -> None: ...


class Backend(Protocol):
    """The run loop runs on `event_loop`, whose clock times every sleep and every limit."""

    event_loop: asyncio.AbstractEventLoop

    def start_controller(self, workload: Workload) -> RemoteController: ...

    def connect(self, info: SessionInfo) -> Session: ...

    def resolved(self, value: T) -> Future[T]: ...

    async def result(self, future: Future[T]) -> T:
        """Raises `ActorLost` if the future has failed."""

    async def in_thread(self, work: Callable[[], T]) -> T:
        """For what blocks, on storage or on the JVM. The work goes on if the caller is cancelled."""

    def wall_time(self) -> float:
        """Seconds since the epoch, to date measurements with."""
