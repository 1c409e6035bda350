"""A run, or one level of a profile: tells the controller actor what happens, and has done what it says."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace

from paceline.actors.multicluster.supply import SessionSupply
from paceline.actors.run.attempts.attempt import Attempt
from paceline.actors.run.attempts.improvement import Improvement
from paceline.actors.run.attempts.pool import ActorPool
from paceline.actors.run.context import RunContext
from paceline.actors.run.controller_link import ControllerLink
from paceline.actors.run.monitors.late_inputs import LateInputs
from paceline.actors.run.monitors.measuring import AttemptTimer
from paceline.actors.run.monitors.progress import ProgressMonitor
from paceline.actors.run.resizing import Resizer
from paceline.actors.session.client import Session
from paceline.actors.session.master.queue_notices import QueueNotices
from paceline.controller import messages as m
from paceline.controller.workload import Workload

_PROGRESS_INTERVAL = 0.5


class RunLoop:
    def __init__(self, context: RunContext, workload: Workload) -> None:
        request = context.request
        context.copies.clear()
        self._context = context
        self._clock = request.clock
        self._recorder = context.recorder
        self._link = ControllerLink(context.backend.start_controller(workload), request.clock)
        self._tasks = asyncio.TaskGroup()
        self._pool = self._first_pool = ActorPool(context, self._link, self._tasks)
        self._improvement: Improvement
        self._timer = AttemptTimer(context)
        self._queued = QueueNotices(context)
        self._progress = ProgressMonitor(context, workload, self._link)
        self._late = LateInputs(context, workload, self._link)
        sizing = workload.sizing
        self._resizer = Resizer(context, self._link, sizing, self._tasks) if sizing else None
        self._supply = SessionSupply(context, self._link, self._pool, self.abort, self._resizer)
        if not self._late:
            self._supply.needed.set()
        self._head_start = None if request.profiling else request.first
        self._aborted = False

    async def run(self) -> m.Finish:
        async with self._tasks:
            if self._head_start:  # its actor starts beside the controller's, and not after it
                self._pool.prepare(self._head_start)
            finish = await self._consult(self._context.request.began)
            watches = (
                self._supply.run(),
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
            await self._pool.idle.end()
        self._link.actor.kill()
        return finish

    def abort(self, event: m.RunAborted) -> None:
        if not self._aborted:
            self._aborted = True
            self._link.report(event)

    async def _consult(self, event: m.Event | None) -> m.Finish | None:
        instructions = await self._link.tell(event)
        sessions = self._supply.told(event)
        frees: list[asyncio.Task[None]] = []
        for instruction in instructions:
            match instruction:
                case m.Finish():
                    return instruction
                case m.Free(application, ports):
                    frees += self._pool.free(application, ports, sessions)
                case m.Resize() if self._resizer:
                    await self._resizer.obey(instruction, frees)
                    sessions = self._supply.told(None)
                case _:
                    self._obey(instruction, sessions)
        return None

    def _obey(self, instruction: m.Instruction, sessions: Mapping[str, Session]) -> None:
        match instruction:
            case m.Prepare(application) if application == self._head_start:
                self._head_start = None
            case m.Prepare(application):
                self._pool.prepare(application, instruction.cluster)
            case m.Start(application):
                self._timer.started(instruction)
                if self._resizer:
                    self._resizer.started(application)
                self._progress.started(instruction)
                self._pool.start(instruction, sessions, self._attempt_ended)
            case m.Kill(application, _, reason) if application in self._pool.running:
                self._pool.running[application].stop(reason)
            case m.BeginPass() | m.EndPass():
                self._change_pass(instruction)
            case m.Settle():
                self._settle(instruction)
            case m.HeldUp(application):
                self._late.hold_up(application)
            case m.SessionNeeded():
                self._supply.needed.set()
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
        seen = self._timer.ended(attempt, self._pool.levels, self._supply.share_of(attempt.cluster))
        seen = replace(seen, shape=self._progress.ended(attempt, seen.seconds))
        seen = self._resizer.with_size(start.application, seen) if self._resizer else seen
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

    async def _relay_early_outputs(self) -> None:
        while True:
            if event := self._pool.output_ready(await self._link.actor.next_announcement()):
                self._link.report(event)

    async def _report_progress(self) -> None:
        while True:
            await asyncio.sleep(_PROGRESS_INTERVAL)
            await self._supply.count_executors()
            self._queued.look(self._pool.running.values())
            await self._progress.look(self._pool.running)
