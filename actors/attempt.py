"""One attempt from the order to start to its end: stage, run, clear up after it, publish."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace

from paceline.actors.application_actor import Briefing, Outcome, published_key, turn_key
from paceline.actors.application_handle import ActorLost, ApplicationHandle
from paceline.actors.futures import Futures
from paceline.actors.layout import Layout
from paceline.actors.recorder import Recorder, gist
from paceline.actors.request import RunRequest
from paceline.actors.session import Session
from paceline.actors.session_spec import shares_spark
from paceline.actors.sessions import Sessions
from paceline.actors.spark.host import SessionGone
from paceline.actors.spark.workspace import lease_in
from paceline.controller.messages import AttemptFailed, AttemptSucceeded, Start
from paceline.dsl.graph import Application
from paceline.store.ledger import OutputRecord, PublishError
from paceline.store.records import AttemptEnded, AttemptStarted

SESSION_DIED = "The Spark session died."


@dataclass(frozen=True)
class Surroundings:
    """`post` leaves mail with the controller actor, or with None withdraws it."""

    request: RunRequest
    layout: Layout
    recorder: Recorder
    sessions: Sessions
    futures: Futures
    post: Callable[[str, object | None], None]


class Attempt:
    """Only the driver publishes, and only once the script and its Spark work are over."""

    def __init__(self, around: Surroundings, handle: ApplicationHandle, start: Start, number: int) -> None:
        """`number` is unique in the run; the controller's own starts again with each pass of a profile."""
        self._around = around
        self._ledger = around.request.ledger
        self._clock = around.request.clock
        self._handle = handle
        self._application: Application = around.request.pipeline.by_id[start.application]
        self._start = start
        self._number = number
        self._stopped: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._began: float | None = None
        self._lost = False
        self.cut_short = False
        self.shares_spark = shares_spark(self._application)

    def stop(self, reason: str, *, lost: bool = False) -> None:
        if not self._stopped.done():
            self._lost = lost
            self._stopped.set_result(reason)

    async def perform(self) -> AttemptSucceeded | AttemptFailed:
        start, application = self._start, self._application
        log = str(self._ledger.log_path(application.id, self._number))
        self._around.recorder.record(
            AttemptStarted(self._clock.now(), application.id, self._number, start.level, start.reason, log)
        )
        outcome = await self._try(log)
        self._around.post(turn_key(self._handle.tag), None)
        self._around.post(published_key(self._handle.tag), None)
        await self._handle.kill()
        if outcome.error is not None:
            self._ledger.discard(application, self._number)
        now, origin = self._clock.now(), self._clock.origin
        began = self._began if outcome.start is None else outcome.start - origin
        ended = now if outcome.end is None else outcome.end - origin
        self._around.recorder.record(
            AttemptEnded(now, application.id, self._number, began, ended, outcome.error)
        )
        if outcome.error is None:
            return AttemptSucceeded(now, application.id, start.attempt)
        return AttemptFailed(now, application.id, start.attempt, gist(outcome.error), self._lost)

    async def _try(self, log: str) -> Outcome:
        session = self._around.sessions.current
        if session is None and self.shares_spark:
            self._lost = True
            return Outcome(SESSION_DIED)
        outcome = Outcome(None)
        try:
            staged = self._ledger.stage(self._application, self._number, self._start.level)
            outcome = await self._run(session, staged, log)
            if outcome.error is None:
                await self._publish(staged, outcome)
        except (PublishError, OSError) as error:
            return replace(outcome, error=str(error))
        return outcome

    async def _run(self, session: Session | None, staged: tuple[str, ...], log: str) -> Outcome:
        request = self._around.request
        scratch = str(self._ledger.scratch(self._application.id, self._number))
        briefing = Briefing(
            session.info.gateway if session else None,
            staged,
            log,
            scratch,
            self._around.layout.ship_code,
            request.environ,
            request.executor_environ,
        )
        self._around.post(turn_key(self._handle.tag), briefing)
        self._began = self._clock.now()
        outcome = await self._outcome()
        if outcome.error is not None:
            await self._handle.kill()
        if session is None or not self.shares_spark:
            return outcome
        try:
            await asyncio.to_thread(
                session.host.evict, self._handle.tag, lambda: lease_in(scratch).unlink(missing_ok=True)
            )
        except SessionGone:
            # Even an exit with 0 is not trusted: the script may have swallowed Spark's errors.
            self._around.sessions.condemn(session)
            await asyncio.to_thread(session.kill)
            if not self.cut_short:
                self._lost = True
                return replace(outcome, error=SESSION_DIED)
        return outcome

    async def _outcome(self) -> Outcome:
        running = asyncio.ensure_future(self._handle.outcome())
        await asyncio.wait((running, self._stopped), return_when=asyncio.FIRST_COMPLETED)
        if not running.done():
            running.cancel()
            self.cut_short = not self._lost
            return Outcome(self._stopped.result())
        try:
            return running.result()
        except ActorLost as error:
            self._lost = True
            return Outcome(str(error))

    async def _publish(self, staged: tuple[str, ...], outcome: Outcome) -> None:
        application = self._application
        records: tuple[OutputRecord, ...]
        if self._around.request.profiling:
            records = self._ledger.inspect(application, staged)
        else:
            records = self._ledger.publish(
                application, self._number, self._start.level, staged=staged, modules=outcome.modules
            )
        paths = [output.location for output in application.outputs if output.kind == "path" and output.check]
        if session := self._around.sessions.current:
            with contextlib.suppress(SessionGone):  # then there is no cache left to be stale
                await asyncio.to_thread(session.host.refresh, paths)
        self._around.post(published_key(self._handle.tag), records)
        if not await self._handle.resolved():
            self._around.futures.fulfil(application.id, records)
