"""The run loop's back end on Ray. Every Ray call that the loop makes is here.

The coordinator makes the actors and calls them, so it owns their futures, which outlive any actor.
"""

import asyncio
import functools
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import ray
from ray.exceptions import OutOfMemoryError, RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from paceline.actors.application import ApplicationActor
from paceline.actors.backend import ActorLost, Future, Process, RemoteApplication, RemoteController
from paceline.actors.controller import ControllerActor
from paceline.actors.messages import Announcement, Answer, Mail, Outcome
from paceline.actors.runners.submit import OwnSession
from paceline.actors.session.client import Session
from paceline.actors.session.spec import SessionInfo
from paceline.controller.messages import Event
from paceline.controller.workload import Workload
from paceline.dsl.pipeline import Pipeline

T = TypeVar("T")

_WAITING_CALLS = 10_000
# They only wait, on storage or the JVM, and a kill must never queue behind them.
_MOST_THREADS = 256


class RayBackend:
    """For a process that has joined Ray."""

    def __init__(self) -> None:
        self.event_loop = asyncio.new_event_loop()
        self._threads = ThreadPoolExecutor(_MOST_THREADS)

    def start_controller(self, workload: Workload) -> RemoteController:
        return _Controller(workload)

    def connect(self, info: SessionInfo) -> Session:
        return Session(info)

    def resolved(self, value: T) -> Future[T]:
        return ray.put(value)

    async def result(self, future: Future[T]) -> T:
        try:
            return await future
        except OutOfMemoryError as error:
            raise ActorLost("Ray killed its actor because the machine ran out of memory.") from error
        except RayTaskError as error:
            raise ActorLost(f"Its Ray actor failed: {error}") from error
        except RayError as error:
            raise ActorLost("Its Ray actor died: the process was killed or crashed.") from error

    async def in_thread(self, work: Callable[[], T]) -> T:
        return await self.event_loop.run_in_executor(self._threads, work)

    def wall_time(self) -> float:
        return time.time()


class _Controller:
    def __init__(self, workload: Workload) -> None:
        self._actor = _on_node(
            ControllerActor, None, max_restarts=-1, max_task_retries=-1, max_concurrency=_WAITING_CALLS
        ).remote(workload)

    async def handle(self, seen: int, events: Sequence[Event], mail: Mail) -> Answer | None:
        return cast(Answer | None, await self._actor.handle.remote(seen, events, mail))

    async def predicted_end(self, now: float) -> float | None:
        return cast(float | None, await self._actor.predicted_end.remote(now))

    async def next_announcement(self) -> Announcement:
        return cast(Announcement, await self._actor.next_announcement.remote())

    def start_application(self, alone: Pipeline, tag: str, node: str | None) -> RemoteApplication:
        return _Application(_on_node(ApplicationActor, node).remote(alone, tag, self._actor))

    def kill(self) -> None:
        ray.kill(self._actor)


class _Application:
    def __init__(self, actor: Any) -> None:
        self._actor = actor

    def assign(self, alone: Pipeline, tag: str) -> None:
        self._actor.assign.remote(alone, tag)

    def pid(self) -> Future[Process]:
        return cast(Future[Process], self._actor.pid.remote())

    def warm_up(self, own_session: OwnSession | None, environ: Mapping[str, str]) -> Future[None]:
        return cast(Future[None], self._actor.warm_up.remote(own_session, environ))

    def take_turn(self, upstream: Sequence[Future[object]]) -> Future[Outcome | None]:
        return cast(Future[Outcome | None], self._actor.take_turn.remote(*upstream))

    def run(self, turn: Future[Outcome | None]) -> Future[Outcome]:
        return cast(Future[Outcome], self._actor.run.remote(turn))

    def resolve(self, outcome: Future[Outcome], count: int) -> Sequence[Future[object]]:
        returned = self._actor.resolve.options(num_returns=count).remote(outcome)
        return list(returned) if count > 1 else [returned]

    def kill(self) -> None:
        ray.kill(self._actor)


def _on_node(kind: type, node: str | None, **options: int) -> Any:
    """Applications reach the Spark driver over loopback, so they live beside it. None is this node."""
    there = NodeAffinitySchedulingStrategy(node or ray.get_runtime_context().get_node_id(), soft=False)
    return _actor_class(kind).options(num_cpus=0, scheduling_strategy=there, **options)


@functools.cache
def _actor_class(kind: type) -> Any:
    return ray.remote(kind)
