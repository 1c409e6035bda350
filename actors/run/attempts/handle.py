"""The coordinator's hold on one application actor."""

import asyncio
import contextlib
import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace

from paceline.actors.backend import ActorLost, Future, Process, RemoteController
from paceline.actors.messages import RESERVATION_LIMIT, Outcome
from paceline.actors.run.attempts.futures import Futures
from paceline.actors.run.attempts.idle_actors import IdleActor, IdleActors
from paceline.actors.run.context import RunContext
from paceline.dsl.pipeline import Application
from paceline.store.run_store import OutputRecord

_START_LIMIT = 120.0
_RESOLVE_LIMIT = 5.0


class ApplicationHandle:
    """Making one starts the actor, or takes an idle one, and calls it with its producers' futures."""

    def __init__(
        self,
        context: RunContext,
        controller: RemoteController,
        application: Application,
        cluster: str,
        futures: Futures,
        idle: IdleActors,
        *,
        early: bool,
    ) -> None:
        self.tag = f"paceline-{uuid.uuid4().hex[:16]}"
        self._backend = context.backend
        self._application = application
        self._futures = futures
        self._early = early
        self.cluster = cluster
        placement = context.placement.on(cluster)
        self._driver = placement.driver
        there = replace(application, clusters=(cluster,))
        alone = replace(context.request.pipeline, applications=(there,), sources=())
        has_own_place = application.cpus or application.gpus or self._driver
        self._idle = idle if application.kind == "command" and not has_own_place else None
        self._has_resolved = self._is_released = False
        self._process: asyncio.Future[Process | None]
        if self._idle and (reused := self._idle.take()):
            self._actor, self._process = reused.actor, asyncio.get_running_loop().create_future()
            self._process.set_result(reused.process)
            self._actor.assign(alone, self.tag)
        else:
            node = self._driver.node if self._driver else None
            self._actor = controller.start_application(alone, self.tag, node)
            self._process = asyncio.ensure_future(self._once_started(self._actor.pid()))
        own_session = placement.isolated.get(application.id)
        self._warm = self._actor.warm_up(own_session, context.request.environ)
        self._call()

    @property
    def died(self) -> bool:
        return self._process.done() and not ((process := self._process.result()) and process.is_running())

    async def warm(self) -> None:
        with contextlib.suppress(ActorLost, TimeoutError):
            await asyncio.wait_for(self._backend.result(self._warm), _START_LIMIT)

    async def started(self) -> None:
        """From then on, `kill` waits for its end."""
        if await asyncio.shield(self._process) is None:
            raise ActorLost(f"Its Ray actor died while starting, or took over {_START_LIMIT:.0f} s to start.")

    async def outcome(self, on_under_way: Callable[[], None]) -> Outcome:
        while True:
            try:
                await self._has_its_turn()
                on_under_way()
                return await self._backend.result(self._outcome)
            except ActorLost:
                # A future resolves once: after a producer's retry, the call is made again with the new ones.
                if self._early or self._awaited == self._futures.awaited_by(self._application, early=False):
                    raise
                self._call()

    async def resolve(self, records: Sequence[OutputRecord]) -> None:
        """Waits for the actor to resolve its futures, and does it in its place if it has died."""
        try:
            await asyncio.wait_for(self._backend.result(self._done), _RESOLVE_LIMIT)
            self._has_resolved = True
        except (ActorLost, TimeoutError):
            self._futures.fulfil(self._application.id, records)

    def release(self) -> None:
        """After a success: lets a later command have the actor, if it has done all that it was asked."""
        if self._idle and self._has_resolved and (process := self._process.result()):
            self._is_released = self._idle.keep(IdleActor(self._actor, process))

    async def kill(self) -> None:
        """Returns when the process and all that it started are gone, even if it was frozen."""
        if self._is_released:
            return
        if self._process.done() and (process := self._process.result()):
            await self._backend.in_thread(process.kill_tree)
        self._actor.kill()

    async def _once_started(self, process: Future[Process]) -> Process | None:
        try:
            found = await asyncio.wait_for(self._backend.result(process), _START_LIMIT)
        except (ActorLost, TimeoutError):
            return None
        return self._driver.process(found) if self._driver else found

    async def _has_its_turn(self) -> None:
        reserves = self._application.cpus or self._application.gpus
        limit = _START_LIMIT + (RESERVATION_LIMIT if reserves else 0.0)
        try:
            await asyncio.wait_for(self._backend.result(self._turn), limit)
        except TimeoutError as error:
            raise ActorLost(f"Its Ray actor took over {limit:.0f} s to get ready.") from error

    def _call(self) -> None:
        self._awaited = self._futures.awaited_by(self._application, early=self._early)
        self._turn = self._actor.take_turn(self._awaited)
        self._outcome = self._actor.run(self._turn)
        futures = self._actor.resolve(self._outcome, len(self._application.outputs) + 1)
        self._done = futures[-1]
        self._futures.promise(self._application.id, futures)
