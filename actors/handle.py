"""The driver's hold on one application actor: every Ray call about it is here."""

import asyncio
import contextlib
import functools
import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import ray
from ray.exceptions import RayError

from paceline.actors import reservation
from paceline.actors.application import ApplicationActor
from paceline.actors.futures import Futures
from paceline.actors.messages import Outcome
from paceline.actors.runners.submit import OwnSession
from paceline.dsl.pipeline import Application, Pipeline
from paceline.store.run_store import OutputRecord
from paceline.system.processes import ProcessId

_START_LIMIT = 120.0
_RESOLVE_LIMIT = 5.0


class ActorLost(Exception):
    pass


@functools.cache
def _actor_class() -> Any:
    return ray.remote(ApplicationActor)


class ApplicationHandle:
    """Making one starts the actor and calls it with its producers' futures."""

    def __init__(
        self,
        pipeline: Pipeline,
        application: Application,
        *,
        controller: Any,
        futures: Futures,
        strategy: object,
        own_session: OwnSession | None,
        early: bool,
    ) -> None:
        self.tag = f"paceline-{uuid.uuid4().hex[:16]}"
        self._application = application
        self._futures = futures
        self._early = early
        alone = replace(pipeline, applications=(application,), sources=())
        options = _actor_class().options(num_cpus=0, scheduling_strategy=strategy)
        self._actor = options.remote(alone, self.tag, controller)
        self._pid = asyncio.ensure_future(_pid_from(self._actor.pid.remote()))
        self._warm = self._actor.warm_up.remote(own_session)
        self._call()

    @property
    def died(self) -> bool:
        return self._pid.done() and not ((pid := self._pid.result()) and pid.is_running())

    async def warm(self) -> None:
        with contextlib.suppress(RayError, TimeoutError):
            await asyncio.wait_for(self._warm, _START_LIMIT)

    async def outcome(self, on_under_way: Callable[[], None]) -> Outcome:
        if await asyncio.shield(self._pid) is None:
            raise ActorLost(f"Its Ray actor died while starting, or took over {_START_LIMIT:.0f} s to start.")
        while True:
            try:
                await self._has_its_turn()
                on_under_way()
                outcome: Outcome = await self._outcome
                return outcome
            except RayError as error:
                # A future resolves once: after a producer's retry, the call is made again with the new ones.
                if self._early or self._awaited == self._futures.awaited_by(self._application, early=False):
                    raise ActorLost(_explain(error)) from error
                self._call()

    async def resolve(self, records: Sequence[OutputRecord]) -> None:
        """Waits for the actor to resolve its futures, and does it in its place if it has died."""
        try:
            await asyncio.wait_for(self._done, _RESOLVE_LIMIT)
        except (RayError, TimeoutError):
            self._futures.fulfil(self._application.id, records)

    async def kill(self) -> None:
        """Returns when the process and all that it started are gone, even if it was frozen."""
        if self._pid.done() and (pid := self._pid.result()):
            await asyncio.to_thread(pid.kill_tree)
        ray.kill(self._actor)

    async def _has_its_turn(self) -> None:
        reserves = self._application.cpus or self._application.gpus
        limit = _START_LIMIT + (reservation.WAIT_LIMIT if reserves else 0.0)
        try:
            await asyncio.wait_for(self._turn, limit)
        except TimeoutError as error:
            raise ActorLost(f"Its Ray actor took over {limit:.0f} s to get ready.") from error

    def _call(self) -> None:
        self._awaited = self._futures.awaited_by(self._application, early=self._early)
        self._turn = self._actor.take_turn.remote(*self._awaited)
        self._outcome = self._actor.run.remote(self._turn)
        count = len(self._application.outputs) + 1
        returned = self._actor.resolve.options(num_returns=count).remote(self._outcome)
        futures = returned if count > 1 else [returned]
        self._done = futures[-1]
        self._futures.promise(self._application.id, futures)


async def _pid_from(answer: Any) -> ProcessId | None:
    try:
        process: ProcessId = await asyncio.wait_for(answer, _START_LIMIT)
        return process
    except (RayError, TimeoutError):
        return None


def _explain(error: RayError) -> str:
    if isinstance(error, ray.exceptions.OutOfMemoryError):
        return "Ray killed its actor because the machine ran out of memory."
    if isinstance(error, ray.exceptions.RayTaskError):
        return f"Its Ray actor failed: {error}"
    return "Its Ray actor died: the process was killed or crashed."
