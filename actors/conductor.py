"""One pass over the graph: tells the controller actor what happens, and does what it says."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from paceline.actors.application_handle import ApplicationHandle
from paceline.actors.attempt import SESSION_DIED, Attempt, Surroundings
from paceline.actors.controller_actor import ControllerLink
from paceline.actors.futures import Futures
from paceline.actors.layout import Layout
from paceline.actors.measuring import Stopwatch
from paceline.actors.recorder import Recorder
from paceline.actors.request import RunRequest
from paceline.actors.sessions import Sessions
from paceline.actors.spark.host import SessionGone
from paceline.controller import messages as m
from paceline.controller.timing import Observation, StartUp
from paceline.controller.workload import Workload

# How soon a controller actor that Ray has restarted gets its state back.
_HEARTBEAT = 1.0


class Conductor:
    def __init__(
        self,
        request: RunRequest,
        workload: Workload,
        *,
        layout: Layout,
        recorder: Recorder,
        sessions: Sessions,
        attempts_made: Counter[str],
        measured: Callable[[Observation | StartUp], None],
    ) -> None:
        self._request = request
        self._layout = layout
        self._recorder = recorder
        self._sessions = sessions
        self._attempts_made = attempts_made
        self._measured = measured
        # Applications reach the driver JVM over loopback, so they all live on this node.
        self._here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        self._controller = ControllerLink(workload, self._here)
        self._futures = Futures()
        self._around = Surroundings(request, layout, recorder, sessions, self._futures, self._post)
        self._stopwatch = Stopwatch(request)
        self._inbox: asyncio.Queue[m.Event | None] = asyncio.Queue()
        self._prepared: dict[str, ApplicationHandle] = {}
        self._running: dict[str, Attempt] = {}
        self._tasks = asyncio.TaskGroup()
        self._aborted = False

    async def conduct(self) -> m.Finish:
        async with self._tasks:
            finish = self._obey(await self._controller.tell(self._request.began))
            supply = self._tasks.create_task(self._supply_sessions())
            while finish is None:
                finish = self._obey(await self._controller.tell(await self._next_event()))
            supply.cancel()
        self._controller.close()
        return finish

    def abort(self, event: m.RunAborted) -> None:
        if not self._aborted:
            self._aborted = True
            self._inbox.put_nowait(event)

    async def _next_event(self) -> m.Event | None:
        """None when there is only mail to deliver."""
        clock, wake_at = self._request.clock, self._controller.wake_at
        if self._recorder.journal_error:
            self.abort(m.RunAborted(clock.now(), "failed", self._recorder.journal_error))
        event = None
        with contextlib.suppress(TimeoutError):
            patience = _HEARTBEAT if wake_at is None else min(_HEARTBEAT, max(0.001, wake_at - clock.now()))
            event = await asyncio.wait_for(self._inbox.get(), patience)
        now = clock.now()
        if event:
            return replace(event, now=now)
        return m.TimePassed(now) if wake_at is not None and now >= wake_at else None

    def _obey(self, instructions: list[m.Instruction]) -> m.Finish | None:
        for instruction in instructions:
            match instruction:
                case m.Prepare(application, attempt):
                    self._dismiss(application)
                    self._prepared[application] = self._make_actor(application, attempt)
                case m.Start():
                    self._start(instruction)
                case m.Kill(application, _, reason) if application in self._running:
                    self._running[application].stop(reason)
                case m.Settle():
                    self._settle(instruction)
                case m.Warn():
                    self._recorder.note(instruction)
                case m.Finish():
                    return instruction
        return None

    def _make_actor(self, application_id: str, attempt: int) -> ApplicationHandle:
        pipeline = self._request.pipeline
        return ApplicationHandle(
            pipeline,
            pipeline.by_id[application_id],
            attempt,
            controller=self._controller.actor,
            futures=self._futures,
            placement=self._here,
            own_session=self._layout.isolated.get(application_id),
        )

    def _start(self, start: m.Start) -> None:
        if self._prepared[start.application].died:
            self._dismiss(start.application)
        handle = self._prepared.pop(start.application, None) or self._make_actor(
            start.application, start.attempt
        )
        self._attempts_made[start.application] += 1
        attempt = Attempt(self._around, handle, start, self._attempts_made[start.application])
        self._running[start.application] = attempt
        self._stopwatch.started(start)
        self._tasks.create_task(self._perform(attempt))

    async def _perform(self, attempt: Attempt) -> None:
        session = self._sessions.current
        cores = session.info.cores if session else self._request.circumstances.cores or 1
        event = await attempt.perform()
        del self._running[event.application]
        finished = isinstance(event, m.AttemptSucceeded)
        seen = self._stopwatch.ended(event.application, cores=cores, finished=finished)
        # Being stopped for the deadline shows that it is slow; a timeout more likely shows that it hung.
        timeout = self._request.pipeline.by_id[event.application].timeout
        if finished or (
            attempt.cut_short and not self._aborted and (timeout is None or seen.seconds < timeout)
        ):
            self._measured(seen)
        self._inbox.put_nowait(event)

    def _settle(self, settle: m.Settle) -> None:
        self._dismiss(settle.application)
        self._stopwatch.settled(settle)
        self._recorder.note(settle)
        if settle.status == "reused" or settle.reason == "unselected":
            application = self._request.pipeline.by_id[settle.application]
            self._futures.fulfil(application.id, self._request.ledger.existing(application))

    def _dismiss(self, application_id: str) -> None:
        if handle := self._prepared.pop(application_id, None):
            self._tasks.create_task(handle.kill())

    def _post(self, key: str, letter: object | None) -> None:
        if letter is None:
            self._controller.mail.pop(key, None)
        else:
            self._controller.mail[key] = letter
            self._inbox.put_nowait(None)

    async def _supply_sessions(self) -> None:
        if self._layout.shared is None:
            await self._session_ready()
            return
        try:
            await self._sessions.supply(self._layout.shared, self._session_ready, self._session_lost)
        except SessionGone as error:
            self.abort(m.RunAborted(self._request.clock.now(), "failed", str(error)))

    async def _session_ready(self) -> None:
        if first := next(iter(self._prepared.values()), None):
            await first.warm()
        now = self._request.clock.now()
        if self._layout.shared and not self._attempts_made:
            self._measured(StartUp(now, time.time(), warm=self._request.session is not None))
        self._inbox.put_nowait(m.SessionReady(now))

    def _session_lost(self) -> None:
        self._inbox.put_nowait(m.SessionLost(self._request.clock.now()))
        for attempt in self._running.values():
            if attempt.shares_spark:
                attempt.stop(SESSION_DIED, lost=True)
