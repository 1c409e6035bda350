"""One attempt from the order to start to its end: stage, run, clear up after it, publish."""

import asyncio
import contextlib
import os
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

from paceline.actors.handle import ActorLost, ApplicationHandle
from paceline.actors.messages import AttemptSpec, Outcome, published_key, turn_key
from paceline.actors.run.placement import Placement
from paceline.actors.run.recorder import Recorder
from paceline.actors.run.request import RunRequest
from paceline.actors.session.client import Session
from paceline.actors.session.spec import shares_spark
from paceline.actors.session.supervisor import SessionSupervisor
from paceline.actors.spark.host import SessionGone
from paceline.actors.spark.workspace import lease_in
from paceline.controller.messages import AttemptUnderWay, Event, Start
from paceline.dsl.pipeline import Application
from paceline.store.journal.records import AttemptEnded, AttemptStarted
from paceline.store.run_store import OutputRecord, PublishError

SESSION_DIED = "The Spark session died."
T = TypeVar("T")


@dataclass(frozen=True)
class RunContext:
    """`post` leaves mail with the controller actor, or with None withdraws it. `tell` gives it an event."""

    request: RunRequest
    placement: Placement
    recorder: Recorder
    sessions: SessionSupervisor
    post: Callable[[str, object | None], None]
    tell: Callable[[Event], None]


class AttemptStopped(Exception):
    """The attempt goes no further. `lost` blames an actor, the session or a producer, not the script."""

    def __init__(self, reason: str, *, lost: bool) -> None:
        super().__init__(reason)
        self.lost = lost


class Attempt:
    """Only the driver publishes, and only once the script and its Spark work are over.

    `number` is unique in the run, unlike the controller's own. An attempt that is `for_memory_only` makes
    lost memory ports again and publishes nothing. `early_producers` were still running when it started.
    """

    def __init__(
        self,
        context: RunContext,
        handle: ApplicationHandle,
        start: Start,
        number: int,
        *,
        early_producers: Mapping[str, "Attempt"],
        for_memory_only: bool = False,
    ) -> None:
        self._context = context
        self._store = context.request.store
        self._clock = context.request.clock
        self._number = number
        self._early_producers = early_producers
        self._for_memory_only = for_memory_only
        self._stopped: asyncio.Future[AttemptStopped] = asyncio.get_running_loop().create_future()
        self._ended = asyncio.Event()
        self.handle = handle
        self.start = start
        self.application = context.request.pipeline.by_id[start.application]
        self.shares_spark = shares_spark(self.application)
        self.outcome = Outcome(None)
        self.lost = False
        self.cut_short = False
        self.waited = 0.0

    def stop(self, reason: str, *, lost: bool = False) -> None:
        if not self._stopped.done():
            self._stopped.set_result(AttemptStopped(reason, lost=lost))

    async def succeeded(self) -> bool:
        await self._ended.wait()
        return self.outcome.error is None

    async def perform(self, inputs_restored: Awaitable[None]) -> None:
        """Ends with `outcome` set, the actor gone, and nothing of the attempt running in Spark."""
        start, application, recorder = self.start, self.application, self._context.recorder
        log = str(self._store.log_path(application.id, self._number))
        began = self._clock.now()
        recorder.record(AttemptStarted(began, application.id, self._number, start.level, start.reason, log))
        try:
            await self._wait_for(inputs_restored)
            await self._carry_out(log)
        except (AttemptStopped, PublishError, OSError) as error:
            self.lost = isinstance(error, AttemptStopped) and error.lost
            self.outcome = replace(self.outcome, error=str(error))
        for key in (turn_key, published_key):
            self._context.post(key(self.handle.tag), None)
        await self.handle.kill()
        outcome, now, origin = self.outcome, self._clock.now(), self._clock.origin
        if outcome.error is not None or self._for_memory_only:
            await asyncio.to_thread(self._store.discard, application, self._number)
        began = began if outcome.start is None else outcome.start - origin
        ended = now if outcome.end is None else outcome.end - origin
        recorder.record(
            AttemptEnded(
                now, application.id, self._number, began, ended, outcome.error, outcome.notes.metrics
            )
        )
        self._ended.set()

    async def _carry_out(self, log: str) -> None:
        session = self._context.sessions.current if self.shares_spark else None
        if session is None and self.shares_spark:
            raise AttemptStopped(SESSION_DIED, lost=True)
        staged = await asyncio.to_thread(self._store.stage, self.application, self._number, self.start.level)
        spec = self._spec(session, staged, log)
        self._context.post(turn_key(self.handle.tag), spec)
        finished = False
        try:
            self.outcome = await self._unless_stopped(self.handle.outcome(self._start_timeout))
            finished = self.outcome.error is None
        except ActorLost as error:
            raise AttemptStopped(str(error), lost=True) from error
        finally:
            if not finished:
                await self.handle.kill()
            if session:
                await self._evict(session, spec.scratch)
        if finished and not self._for_memory_only:
            await self._wait_for(self._producers_succeed())
            await self._publish(staged)

    def _start_timeout(self) -> None:
        if (limit := self.application.timeout) is None:
            return
        if self._for_memory_only:  # the controller knows nothing of this attempt
            asyncio.get_running_loop().call_later(limit, self.stop, f"It passed its timeout of {limit:g} s.")
        else:
            self._context.tell(AttemptUnderWay(0.0, self.application.id, self.start.attempt))

    def _spec(self, session: Session | None, staged: tuple[str, ...], log: str) -> AttemptSpec:
        request, application = self._context.request, self.application
        return AttemptSpec(
            run=self._store.run,
            driver_pid=os.getpid(),
            clock=self._clock,
            level=self.start.level,
            gateway=session.info.gateway if session else None,
            sources=tuple(map(request.pipeline.source_of, application.inputs)),
            outputs=staged,
            log=log,
            scratch=str(self._store.scratch(application.id, self._number)),
            ship_code=self._context.placement.ship_code,
            ending=request.endings.get(application.id),
            environ=request.environ,
            executor_environ=request.executor_environ,
        )

    async def _evict(self, session: Session, scratch: str) -> None:
        try:
            await asyncio.to_thread(
                session.host.evict, self.handle.tag, lambda: lease_in(scratch).unlink(missing_ok=True)
            )
        except SessionGone as error:
            self._context.sessions.discard(session)
            await asyncio.to_thread(session.kill)
            # Even an exit with 0 is not trusted: the script may have swallowed Spark's errors.
            if not self.cut_short:
                raise AttemptStopped(session_died(self.application), lost=True) from error

    async def _producers_succeed(self) -> None:
        for name, producer in self._early_producers.items():
            if not await producer.succeeded():
                raise AttemptStopped(
                    f"It read an early output of {name}, whose attempt then failed.", lost=True
                )

    async def _publish(self, staged: tuple[str, ...]) -> None:
        application = self.application
        records = await asyncio.to_thread(self._store_outputs, staged)  # on S3 this can take minutes
        paths = [output.location for output in application.outputs if output.kind == "path" and output.check]
        if session := self._context.sessions.current:
            with contextlib.suppress(SessionGone):  # then there is no cache left to be stale
                await asyncio.to_thread(session.host.refresh, paths)
        self._context.post(published_key(self.handle.tag), records)
        await self.handle.resolve(records)

    def _store_outputs(self, staged: tuple[str, ...]) -> tuple[OutputRecord, ...]:
        if self._context.request.profiling:
            return self._store.inspect(self.application, staged)
        if self._early_producers:
            self._store.rebase(self.application, self._number)
        return self._store.publish(
            self.application, self._number, self.start.level, staged=staged, modules=self.outcome.modules
        )

    async def _wait_for(self, others: Awaitable[None]) -> None:
        """Time spent waiting on other applications says nothing of this one's own."""
        since = self._clock.now()
        try:
            await self._unless_stopped(others)
        finally:
            self.waited += self._clock.now() - since

    async def _unless_stopped(self, work: Awaitable[T]) -> T:
        working = asyncio.ensure_future(work)
        await asyncio.wait((working, self._stopped), return_when=asyncio.FIRST_COMPLETED)
        if working.done():
            return working.result()
        working.cancel()
        halted = self._stopped.result()
        self.cut_short = not halted.lost
        raise halted


def session_died(application: Application) -> str:
    if application.kind == "jar":
        return (
            f"{SESSION_DIED} This JAR may have stopped it, or ended its JVM, in a way that Paceline cannot "
            'intercept; remove `"isolated": false` to give it a session of its own.'
        )
    return SESSION_DIED
