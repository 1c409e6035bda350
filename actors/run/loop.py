"""One pass over the graph: tells the controller actor what happens, and has done what it says."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from paceline.actors.controller import ControllerLink
from paceline.actors.run.attempt import Attempt, RunContext
from paceline.actors.run.measuring import AttemptTimer
from paceline.actors.run.placement import Placement
from paceline.actors.run.pool import ActorPool
from paceline.actors.run.recorder import Recorder, error_summary
from paceline.actors.run.request import Progress, RunRequest
from paceline.actors.session.supervisor import SessionSupervisor
from paceline.actors.spark.host import SessionGone
from paceline.controller import messages as m
from paceline.controller.timing import Observation, StartUp
from paceline.controller.workload import Workload

# How soon a controller actor that Ray has restarted gets its state back.
_HEARTBEAT = 1.0
_PROGRESS_INTERVAL = 0.5


class RunLoop:
    def __init__(
        self,
        request: RunRequest,
        workload: Workload,
        *,
        placement: Placement,
        recorder: Recorder,
        sessions: SessionSupervisor,
        attempts_made: Counter[str],
        send: Callable[[Observation | StartUp | Progress], None],
    ) -> None:
        self._request = request
        self._clock = request.clock
        self._placement = placement
        self._recorder = recorder
        self._sessions = sessions
        self._attempts_made = attempts_made
        self._send = send
        # Applications reach the driver JVM over loopback, so they all live on this node.
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        self._controller = ControllerLink(workload, here)
        self._tasks = asyncio.TaskGroup()
        self._inbox: asyncio.Queue[m.Event | None] = asyncio.Queue()
        self._pool = ActorPool(
            RunContext(request, placement, recorder, sessions, self._post, self._inbox.put_nowait),
            controller=self._controller.actor,
            strategy=here,
            tasks=self._tasks,
            attempts_made=attempts_made,
        )
        self._timer = AttemptTimer(request)
        self._head_start = None if request.profiling else request.first
        self._share = 1.0
        self._aborted = False

    async def run(self) -> m.Finish:
        async with self._tasks:
            if self._head_start:  # its actor starts beside the controller's, and not after it
                self._pool.prepare(self._head_start)
            finish = self._obey(await self._controller.tell(self._request.began))
            watches = (self._supply_sessions(), self._relay_early_outputs(), self._report_progress())
            watching = [self._tasks.create_task(watch) for watch in watches]
            while finish is None:
                finish = self._obey(await self._controller.tell(await self._next_event()))
            for task in watching:
                task.cancel()
            await self._pool.close()
        self._controller.close()
        return finish

    def abort(self, event: m.RunAborted) -> None:
        if not self._aborted:
            self._aborted = True
            self._inbox.put_nowait(event)

    async def _next_event(self) -> m.Event | None:
        """None when there is only mail to deliver. Events are stamped here, so that time never runs back."""
        wake_at = self._controller.wake_at
        if self._recorder.journal_error:
            self.abort(m.RunAborted(self._clock.now(), "failed", self._recorder.journal_error))
        patience = _HEARTBEAT if wake_at is None else min(_HEARTBEAT, max(0.001, wake_at - self._clock.now()))
        event = None
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(patience):
                event = await self._inbox.get()
        now = self._clock.now()
        if event:
            return replace(event, now=now)
        return m.TimePassed(now) if wake_at is not None and now >= wake_at else None

    def _obey(self, instructions: list[m.Instruction]) -> m.Finish | None:
        for instruction in instructions:
            match instruction:
                case m.Prepare(application) if application == self._head_start:
                    self._head_start = None
                case m.Prepare():
                    self._pool.prepare(instruction.application)
                case m.Start():
                    self._timer.started(instruction.application)
                    self._pool.start(instruction, self._attempt_ended)
                case m.Kill(application, _, reason) if application in self._pool.running:
                    self._pool.running[application].stop(reason)
                case m.Settle():
                    self._recorder.note(instruction)
                    self._pool.settle(instruction)
                case m.Warn():
                    self._recorder.note(instruction)
                case m.Finish():
                    return instruction
        return None

    def _attempt_ended(self, attempt: Attempt) -> None:
        start, error = attempt.start, attempt.outcome.error
        seen = self._timer.ended(attempt, self._pool.levels, self._share)
        # Being stopped for the deadline shows that it is slow; a timeout more likely shows that it hung.
        timeout = attempt.application.timeout
        too_slow = attempt.cut_short and not self._aborted and (timeout is None or seen.seconds < timeout)
        if error is None or (too_slow and not attempt.application.elastic):
            self._send(seen)
        if error is None:
            self._inbox.put_nowait(m.AttemptSucceeded(0.0, start.application, start.attempt))
        else:
            self._inbox.put_nowait(
                m.AttemptFailed(0.0, start.application, start.attempt, error_summary(error), attempt.lost)
            )

    def _post(self, key: str, letter: object | None) -> None:
        if letter is None:
            self._controller.mail.pop(key, None)
        else:
            self._controller.mail[key] = letter
            self._inbox.put_nowait(None)

    async def _supply_sessions(self) -> None:
        if self._placement.shared is None:
            await self._session_ready()
            return
        try:
            await self._sessions.supply(self._placement.shared, self._session_ready, self._session_lost)
        except SessionGone as error:
            self.abort(m.RunAborted(self._clock.now(), "failed", str(error)))

    async def _session_ready(self) -> None:
        await self._pool.first_is_warm()
        now = self._clock.now()
        if session := self._sessions.current:
            self._note_executors(session.info.executors)
            if not self._attempts_made:
                self._send(StartUp(now, time.time(), warm=self._request.session is not None))
        self._inbox.put_nowait(m.SessionReady(now))

    def _session_lost(self) -> None:
        self._inbox.put_nowait(m.SessionLost(self._clock.now()))
        self._pool.session_lost()

    async def _relay_early_outputs(self) -> None:
        while True:
            if event := self._pool.output_ready(*await self._controller.actor.next_announcement.remote()):
                self._inbox.put_nowait(event)

    async def _report_progress(self) -> None:
        while True:
            await asyncio.sleep(_PROGRESS_INTERVAL)
            by_tag: dict[str, tuple[int, int]] = {}
            if session := self._sessions.current:
                with contextlib.suppress(SessionGone):
                    self._note_executors(await asyncio.to_thread(session.host.executors))
                    by_tag = await asyncio.to_thread(session.host.progress)
            running = self._pool.running.items()
            tasks = {name: by_tag[each.handle.tag] for name, each in running if each.handle.tag in by_tag}
            end = await self._controller.actor.predicted_end.remote(self._clock.now())
            self._send(Progress(self._clock.now(), end, tasks))

    def _note_executors(self, count: int) -> None:
        """With none left, RayDP is about to replace them, or else the session ends."""
        assert self._placement.shared
        asked = self._placement.shared.size.executors
        share = min(1.0, count / asked)
        if count and share != self._share:
            self._share = share
            self._inbox.put_nowait(m.SessionResized(0.0, share))
            self._recorder.notice("executors", f"The session has {count} of its {asked} executors.")
