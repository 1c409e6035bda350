"""A run, or one level of a profile: tells the controller actor what happens, and has done what it says."""

import asyncio
import contextlib
from dataclasses import replace

from paceline.actors.run.attempt import Attempt
from paceline.actors.run.context import RunContext
from paceline.actors.run.controller_link import ControllerLink
from paceline.actors.run.improvement import Improvement
from paceline.actors.run.late_inputs import LateInputs
from paceline.actors.run.measuring import AttemptTimer
from paceline.actors.run.pool import ActorPool
from paceline.actors.run.progress import ProgressMonitor
from paceline.actors.session.client import Session
from paceline.actors.session.master.queue_notices import QueueNotices
from paceline.actors.session.spec import SessionFailed
from paceline.actors.spark.host import SessionGone
from paceline.controller import messages as m
from paceline.controller.timing import StartUp
from paceline.controller.workload import Workload

_PROGRESS_INTERVAL = 0.5


class RunLoop:
    def __init__(self, context: RunContext, workload: Workload) -> None:
        request = context.request
        self._context = context
        self._clock = request.clock
        self._recorder = context.recorder
        self._sessions = context.sessions
        self._link = ControllerLink(context.backend.start_controller(workload), request.clock)
        self._tasks = asyncio.TaskGroup()
        self._pool = self._first_pool = ActorPool(context, self._link, self._tasks)
        self._improvement: Improvement
        self._timer = AttemptTimer(context)
        self._queued = QueueNotices(context)
        self._progress = ProgressMonitor(context, workload, self._link)
        self._late = LateInputs(context, workload, self._link)
        self._session_needed = asyncio.Event()
        if not self._late:
            self._session_needed.set()
        self._starts_at_once = True
        self._head_start = None if request.profiling else request.first
        self._losses_untold = 0
        self._share = 1.0
        self._aborted = False

    async def run(self) -> m.Finish:
        async with self._tasks:
            if self._head_start:  # its actor starts beside the controller's, and not after it
                self._pool.prepare(self._head_start)
            finish = await self._consult(self._context.request.began)
            self._starts_at_once = self._session_needed.is_set()
            watches = (
                self._supply_sessions(),
                self._relay_early_outputs(),
                self._report_progress(),
                self._late.watch(),
            )
            watching = [self._tasks.create_task(watch) for watch in watches]
            while finish is None:
                if error := self._recorder.journal_error:
                    self.abort(m.RunAborted(0.0, "failed", error))
                finish = await self._consult(await self._link.next_event())
            for task in watching:
                task.cancel()
        self._link.actor.kill()
        return finish

    def abort(self, event: m.RunAborted) -> None:
        if not self._aborted:
            self._aborted = True
            self._link.report(event)

    async def _consult(self, event: m.Event | None) -> m.Finish | None:
        instructions = await self._link.tell(event)
        self._losses_untold -= isinstance(event, m.SessionLost)
        # What the controller decided for one session is never done in the next, which lacks its memory ports.
        session = None if self._losses_untold else self._sessions.current
        for instruction in instructions:
            if isinstance(instruction, m.Finish):
                return instruction
            self._obey(instruction, session)
        return None

    def _obey(self, instruction: m.Instruction, session: Session | None) -> None:
        match instruction:
            case m.Prepare(application) if application == self._head_start:
                self._head_start = None
            case m.Prepare(application):
                self._pool.prepare(application)
            case m.Start(application):
                self._timer.started(application)
                self._progress.started(application, instruction.level)
                self._pool.start(instruction, session, self._attempt_ended)
            case m.Kill(application, _, reason) if application in self._pool.running:
                self._pool.running[application].stop(reason)
            case m.BeginPass() | m.EndPass():
                self._change_pass(instruction)
            case m.Settle():
                self._settle(instruction)
            case m.HeldUp(application):
                self._late.hold_up(application)
            case m.SessionNeeded():
                self._session_needed.set()
            case m.Free(application, ports):
                self._pool.free(application, ports, session)
            case m.Warn():
                self._recorder.note(instruction)

    def _change_pass(self, instruction: m.BeginPass | m.EndPass) -> None:
        if isinstance(instruction, m.BeginPass):
            self._improvement = Improvement(self._context, self._link, self._first_pool, instruction)
            self._pool = self._improvement.pool
        else:
            self._pool = self._first_pool
            self._tasks.create_task(self._improvement.conclude(instruction))

    def _settle(self, settle: m.Settle) -> None:
        if settle.application == self._head_start:
            self._head_start = None
        self._late.forget(settle.application)
        if not settle.provisional:
            self._recorder.note(settle)
        self._pool.settle(settle)

    def _attempt_ended(self, attempt: Attempt) -> None:
        start, error = attempt.start, attempt.outcome.error
        seen = self._timer.ended(attempt, self._pool.levels, self._share)
        seen = replace(seen, shape=self._progress.ended(attempt, seen.seconds))
        # Being stopped for the deadline shows that it is slow; a timeout more likely shows that it hung.
        timeout = attempt.application.timeout
        too_slow = attempt.cut_short and not self._aborted and (timeout is None or seen.seconds < timeout)
        if not start.refill and (error is None or (too_slow and not attempt.application.elastic)):
            self._context.send(seen)
        if error is None:
            self._link.report(
                m.AttemptSucceeded(0.0, start.application, start.attempt, attempt.effect, attempt.publishing)
            )
        else:
            summary = self._recorder.summary(error)
            self._link.report(
                m.AttemptFailed(
                    0.0,
                    start.application,
                    start.attempt,
                    summary,
                    attempt.lost,
                    attempt.final,
                    attempt.nothing_to_do,
                )
            )

    async def _supply_sessions(self) -> None:
        if (spec := self._context.placement.shared) is None:
            await self._pool.first_is_warm()
            self._link.report(m.SessionReady(0.0))
            return
        await self._session_needed.wait()
        try:
            await self._sessions.supply(spec, self._session_ready, self._session_lost)
        except SessionFailed as error:
            self.abort(m.RunAborted(0.0, "failed", str(error)))

    async def _session_ready(self, session: Session) -> None:
        context = self._context
        await self._pool.first_is_warm()
        if session is not self._sessions.current:
            return
        self._note_executors(session.info.executors)
        if self._starts_at_once and not context.attempts_made:
            warm = context.request.provider.is_warm
            context.send(StartUp(self._clock.now(), context.backend.wall_time(), warm))
        self._link.report(m.SessionReady(0.0))

    def _session_lost(self) -> None:
        self._losses_untold += 1
        self._link.report(m.SessionLost(0.0))
        self._pool.session_lost()

    async def _relay_early_outputs(self) -> None:
        while True:
            if event := self._pool.output_ready(await self._link.actor.next_announcement()):
                self._link.report(event)

    async def _report_progress(self) -> None:
        in_thread = self._context.backend.in_thread
        while True:
            await asyncio.sleep(_PROGRESS_INTERVAL)
            if session := self._sessions.current:
                with contextlib.suppress(SessionGone):
                    self._note_executors(await in_thread(session.host.executors))
            self._queued.look(self._pool.running.values())
            await self._progress.look(self._pool.running)

    def _note_executors(self, count: int) -> None:
        """With none left, RayDP is about to replace them, or else the session ends."""
        assert self._context.placement.shared
        asked = self._context.placement.shared.size.executors
        share = min(1.0, count / asked)
        if count and share != self._share:
            self._share = share
            self._link.report(m.SessionResized(0.0, share))
            self._recorder.notice("executors", f"The session has {count} of its {asked} executors.")
