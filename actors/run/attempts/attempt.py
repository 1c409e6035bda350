"""One attempt from the instruction to start until its end: stage, run, clear up after it, publish."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TypeVar

from paceline.actors.backend import ActorLost
from paceline.actors.messages import AttemptSpec, Outcome
from paceline.actors.run.attempts.handle import ApplicationHandle
from paceline.actors.run.context import RunContext
from paceline.actors.run.controller_link import ControllerLink
from paceline.actors.runners.ending import say
from paceline.actors.session.client import Session
from paceline.actors.session.spec import shares_spark
from paceline.actors.spark.host import SessionGone
from paceline.actors.spark.workspace import lease_in
from paceline.controller.messages import AttemptUnderWay, Start
from paceline.dsl.clusters.transfers import copies_read
from paceline.dsl.pipeline import Application
from paceline.dsl.repeating import is_watched_for_effects
from paceline.dsl.selection import with_ancestors
from paceline.store.journal.records import AttemptEnded, AttemptStarted
from paceline.store.outputs.write_notes import Effects
from paceline.store.run_store import OutputRecord, PublishError, WriteRefused

SESSION_DIED = "The Spark session died."
_OUT_OF_MEMORY = "The Spark driver ran out of memory"
_SUSPECTED = f"{_OUT_OF_MEMORY}. Each application that was using it runs again alone."
_GUILTY = (
    f"{_OUT_OF_MEMORY} while this application alone was using it. "
    "Bring fewer rows to the driver, or raise `driver-memory` in the `spark` block."
)
T = TypeVar("T")


class AttemptStopped(Exception):
    """The attempt goes no further. `lost` blames an actor, the session or a producer, not the script."""

    def __init__(self, reason: str, *, lost: bool) -> None:
        super().__init__(reason)
        self.lost = lost


class Attempt:
    """Only the coordinator publishes, and only once the script and its Spark work are over.

    `session` is the one that the controller counted on, or None if that is lost. `early_producers` were
    still running when it started. `passes` has the pass that last made each application's memory ports.
    `effect` and `publishing` are for `AttemptSucceeded`.
    """

    def __init__(
        self,
        context: RunContext,
        link: ControllerLink,
        handle: ApplicationHandle,
        start: Start,
        session: Session | None,
        early_producers: Mapping[str, "Attempt"],
        passes: Mapping[str, int],
    ) -> None:
        self._context = context
        self._link = link
        self._in_thread = context.backend.in_thread
        self._store = context.request.store
        self._clock = context.request.clock
        context.attempts_made[start.application] += 1
        self._number = context.attempts_made[start.application]
        self._early_producers = early_producers
        self._passes = passes
        self._improving = start.pass_number > 1
        self._stopped: asyncio.Future[AttemptStopped] = asyncio.get_running_loop().create_future()
        self._ended = asyncio.Event()
        self.handle = handle
        self.start = start
        self.application = context.request.pipeline.by_id[start.application]
        self.cluster = handle.cluster
        self._supervisor = context.sessions[self.cluster]
        self._placement = context.placement.on(self.cluster)
        self.session = session if shares_spark(self.application) else None
        self.outcome = Outcome(None)
        self.lost = False
        self.final = False
        self.cut_short = False
        self.nothing_to_do = False
        self.waited = self.queued = self.publishing = 0.0
        self.effect = ""
        self.scratch = ""
        if reason := self._supervisor.lost_because:
            self.stop(cluster_gone(self.cluster, reason), lost=True)
        if shares_spark(self.application) and not session:
            self.stop(SESSION_DIED, lost=True)

    def stop(self, reason: str, *, lost: bool = False) -> None:
        if not self._stopped.done():
            self._stopped.set_result(AttemptStopped(reason, lost=lost))

    async def succeeded(self) -> bool:
        await self._ended.wait()
        return self.outcome.error is None

    async def perform(self) -> None:
        """Ends with `outcome` set, and nothing of the attempt running. The caller kills an idle actor."""
        start, application, recorder = self.start, self.application, self._context.recorder
        log = str(self._store.log_path(application.id, self._number))
        began = self._clock.now()
        recorder.record(
            AttemptStarted(
                began,
                application.id,
                self._number,
                start.level,
                start.reason,
                log,
                start.pass_number,
                self.cluster,
            )
        )
        try:
            await self._carry_out(log)
        except (AttemptStopped, ActorLost, PublishError, OSError) as error:
            self.lost = error.lost if isinstance(error, AttemptStopped) else isinstance(error, ActorLost)
            self.final = isinstance(error, WriteRefused)
            self.outcome = replace(self.outcome, error=str(error))
            recorder.keep_whole(str(error), log)
        if self.outcome.error and any(each.outcome.error for each in self._early_producers.values()):
            self.lost = True  # the ports of a failed producer go before the controller hears of its end
        if (
            self.outcome.error
            and not (self.cut_short or self.nothing_to_do)
            and (why := await self._supervisor.look_after_failure(application, self.outcome.error))
        ):
            self.outcome, self.lost = replace(self.outcome, error=cluster_gone(self.cluster, why)), True
        self._link.withdraw_mail(self.handle.tag)
        if self.outcome.error or application.cpus or application.gpus:
            await self.handle.kill()
        failure = None if self.final or self.nothing_to_do else self.outcome.error
        if failure and (
            cure := self._store.cure_for(application, self._number, failure, improving=self._improving)
        ):
            self.outcome = replace(self.outcome, error=cure)  # the log has the script's own error
            self.final = True
        outcome, now, origin = self.outcome, self._clock.now(), self._clock.origin
        if outcome.error is not None or start.refill:
            await self._in_thread(partial(self._store.discard, application, self._number))
        if outcome.error is not None and self.session:
            await self._supervisor.free(
                self.session, application, application.memory_ports, self._passes.get(application.id, 1)
            )
        began = began if outcome.start is None else outcome.start - origin
        ended = now if outcome.end is None else outcome.end - origin
        recorder.record(
            AttemptEnded(
                now,
                application.id,
                self._number,
                began,
                ended,
                outcome.error,
                outcome.notes.metrics,
                self.nothing_to_do,
                outcome.shares,
            )
        )
        for warning in outcome.warnings:
            recorder.notice("sample", warning)
        self._ended.set()

    async def _carry_out(self, log: str) -> None:
        self._leave_if_stopped()
        stage = partial(
            self._store.stage, self.application, self._number, self.start.level, self._effects(), self.cluster
        )
        staged = await self._in_thread(stage)
        spec = replace(self._spec(staged, log, await self._sample_folders()), copies=await self._copies(log))
        self.scratch = spec.scratch
        driver, there = self._placement.driver, self._context.request.pipeline.on_cluster(self.cluster)
        given = (
            await self._in_thread(partial(driver.send_out, there, self.application, spec)) if driver else spec
        )
        # An actor whose process is not yet known could not be stopped for certain.
        await self._unless_stopped(self.handle.started())
        async with self._place_in_session():
            await self._run(spec, given)
        if self.outcome.status in self.application.skip_codes and not self.start.refill:
            await self._wait_for_producers()
            await self._in_thread(partial(self._store.require_untouched, self.application, self._number))
            self.nothing_to_do = True
            self.outcome = replace(
                self.outcome, error=f"it had nothing to do (exit code {self.outcome.status})"
            )
        elif self.outcome.error is None and not self.start.refill:
            await self._wait_for_producers()
            await self._publish(await self._delivered(staged, log))

    async def _run(self, spec: AttemptSpec, given: AttemptSpec) -> None:
        """`given` is `spec` as the driver's node has it."""
        self._leave_if_stopped()
        self._link.post_turn(self.handle.tag, given)
        finished = False
        try:
            self.outcome = await self._unless_stopped(self.handle.outcome(self._start_timeout))
            finished, self.lost = self.outcome.error is None, self.outcome.lost
            self.final = self.outcome.final
        finally:
            if not finished:
                await self.handle.kill()
            if self.session:
                await self._evict(self.session, given.scratch)
            if driver := self._placement.driver:
                self.outcome = await self._in_thread(partial(driver.bring_back, spec, self.outcome))

    @contextlib.asynccontextmanager
    async def _place_in_session(self) -> AsyncIterator[None]:
        if not self.session:
            yield
            return
        suspects, name, since = self._context.suspects[self.cluster], self.application.id, self._clock.now()
        await suspects.enter(name, self._unless_stopped)
        self.waited += self._clock.now() - since
        try:
            yield
        except AttemptStopped as stopped:
            if stopped.lost and (note := self.session.info.out_of_memory) and os.path.exists(note):
                is_guilty = suspects.accuse(name)
                raise AttemptStopped(_GUILTY if is_guilty else _SUSPECTED, lost=not is_guilty) from stopped
            raise
        finally:
            suspects.leave(name)

    async def _sample_folders(self) -> Mapping[int, str]:
        application, level, placement = self.application, self.start.level, self._placement
        if not application.sampled_at(level):
            return {}
        all_see_state = not (placement.ship_code or placement.driver)
        return await self._in_thread(
            partial(self._store.sample_folders, application, self._number, level, self.cluster, all_see_state)
        )

    def _effects(self) -> Effects:
        if not (self._context.request.workloads[0].improves and is_watched_for_effects(self.application)):
            return "ignore"
        return "refuse" if self._improving else "note"

    def _port_passes(self) -> dict[str, int]:
        application, pipeline = self.application, self._context.request.pipeline
        owners = map(pipeline.by_id.__getitem__, (*pipeline.memory_producers(application), application.id))
        return {
            each.outputs[port - 1].location: self._passes.get(each.id, 1)
            for each in owners
            for port in each.memory_ports
        }

    def _start_timeout(self) -> None:
        if self.application.timeout is not None:
            self._link.report(AttemptUnderWay(0.0, self.application.id, self.start.attempt))

    def _spec(self, staged: tuple[str, ...], log: str, sample_folders: Mapping[int, str]) -> AttemptSpec:
        request, application = self._context.request, self.application
        return AttemptSpec(
            run=self._store.run,
            driver_pid=os.getpid(),
            clock=self._clock,
            level=self.start.level,
            gateway=self.session.info.gateway if self.session else None,
            sources=tuple(map(request.pipeline.source_of, application.inputs)),
            outputs=staged,
            log=log,
            scratch=str(self._store.scratch(application.id, self._number)),
            ship_code=self._placement.ship_code,
            sample_folders=sample_folders,
            storages=self._store.storages if application.kind == "transfer" or sample_folders else None,
            ending=request.endings.get(application.plain_id),
            environ=request.environ,
            executor_environ=request.executor_environ,
            upstream=tuple(
                with_ancestors(request.pipeline, set(application.upstream)) if self.session else ()
            ),
            port_passes=self._port_passes(),
            functions_in_jvm=application.id in request.functions_in_jvm,
        )

    async def _evict(self, session: Session, scratch: str) -> None:
        end_lease = partial(lease_in(scratch).unlink, missing_ok=True)
        try:
            await self._in_thread(partial(session.host.evict, self.handle.tag, end_lease))
        except SessionGone as error:
            await self._supervisor.give_up(session)
            # Even an exit with 0 is not trusted: the script may have swallowed Spark's errors.
            if not self.cut_short:
                raise AttemptStopped(f"{session_died(self.application)} ({error})", lost=True) from error

    async def _wait_for_producers(self) -> None:
        """Time spent waiting on other applications says nothing of this one's own."""
        since = self._clock.now()
        try:
            for name, producer in self._early_producers.items():
                if not await self._unless_stopped(producer.succeeded()):
                    why = f"It read an early output of {name}, whose attempt then failed."
                    raise AttemptStopped(why, lost=True)
        finally:
            self.waited += self._clock.now() - since

    async def _delivered(self, written: tuple[str, ...], log: str) -> tuple[str, ...]:
        if not self.cluster:
            return written
        return await self._copy(partial(self._store.deliver, self.application, self._number, written), log)

    async def _copies(self, log: str) -> Mapping[int, str]:
        context, application = self._context, self.application
        if context.request.profiling or not application.transfers:
            return copies_read(context.request.pipeline, application, self.cluster, context.copies)
        async with contextlib.AsyncExitStack() as turns:
            for name in self._store.outdated_copies(application, self._number):
                await turns.enter_async_context(context.copying[name])
            return await self._copy(partial(self._store.copies_for, application, self._number), log)

    async def _copy(self, work: Callable[[Callable[[str], None], Callable[[], bool]], T], log: str) -> T:
        """A copy needs no session, so only the controller's word stops it."""

        def is_stopped() -> bool:
            return self._stopped.done() and not self._stopped.result().lost

        try:
            return await self._in_thread(partial(work, partial(say, log), is_stopped))
        except PublishError:
            self._leave_if_stopped()
            raise

    async def _publish(self, staged: tuple[str, ...]) -> None:
        since = self._clock.now()
        records = await self._in_thread(partial(self._store_outputs, staged))  # on S3 this can take minutes
        self.publishing = self._clock.now() - since
        if self.application.kind == "transfer":
            self._context.copies[self.application.id] = records[0].location
        self._link.post_published(self.handle.tag, records)
        await self.handle.resolve(records)

    def _store_outputs(self, staged: tuple[str, ...]) -> tuple[OutputRecord, ...]:
        if self._context.request.profiling:
            return self._store.inspect(self.application, staged)
        if self._early_producers:
            self._store.rebase(self.application, self._number)
        if self._effects() == "note":
            self.effect = self._store.effect_of(self.application, self._number)
        return (self._store.hold if self._improving else self._store.publish)(
            self.application,
            self._number,
            self.start.level,
            staged=staged,
            modules=self.outcome.modules,
            shares=self.outcome.shares,
        )

    async def _unless_stopped(self, work: Awaitable[T]) -> T:
        working = asyncio.ensure_future(work)
        await asyncio.wait((working, self._stopped), return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            working.cancel()
            self._leave_if_stopped()
        return working.result()

    def _leave_if_stopped(self) -> None:
        if self._stopped.done():
            stopped = self._stopped.result()
            self.cut_short = not stopped.lost
            raise stopped


def cluster_gone(cluster: str, reason: str) -> str:
    return f"The cluster {cluster} was lost: {reason}"


def session_died(application: Application) -> str:
    if application.kind == "jar":
        return (
            f"{SESSION_DIED} This JAR may have stopped it, or ended its JVM, in a way that Paceline cannot "
            'intercept; remove `"isolated": false` to give it a session of its own.'
        )
    return SESSION_DIED
