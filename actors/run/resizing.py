"""Carries out the controller's changes of size, and tells it and the journal how many executors there are."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from paceline.actors.run.context import RunContext
from paceline.actors.run.controller_link import ControllerLink
from paceline.actors.session.client import Session
from paceline.actors.spark.host import SessionGone
from paceline.controller.messages import ExecutorsCounted, Resize
from paceline.controller.sizing.meter import Meter
from paceline.controller.sizing.scaling import Sizing
from paceline.controller.timing import ADDED_EXECUTOR, Observation, StartUp
from paceline.store.journal.records import ExecutorsAsked, ExecutorsHeld

# The seconds that a start may wait for executors to be given back.
_LONGEST_PAUSE = 2.0


class Resizer:
    def __init__(
        self, context: RunContext, link: ControllerLink, sizing: Sizing, tasks: asyncio.TaskGroup
    ) -> None:
        self._context = context
        self._link = link
        self._sizing = sizing
        self._tasks = tasks
        self._clock = context.request.clock
        self._supervisor = context.sessions[""]
        self._meter = Meter()
        self._session: Session | None = None
        self._opened = 0.0
        self._one_at_a_time = asyncio.Lock()
        self._wish: int | None = None
        # The executor-seconds that have been held so far, and as each running attempt began.
        self._held_seconds = self._since = 0.0
        self._starts: dict[str, tuple[float, float]] = {}

    async def obey(self, resize: Resize, frees: Sequence["asyncio.Task[None]"]) -> None:
        """`frees` let go of memory ports, which would keep their executors."""
        now = self._clock.now()
        self._meter.change(now, asked=resize.executors, held=self._meter.held)
        self._supervisor.executors = min(resize.executors, self._sizing.at_once)
        self._context.recorder.record(ExecutorsAsked(now, resize.executors, resize.reason))

        async def carry_out() -> None:
            if frees:
                await asyncio.wait(frees)
            await self.look()

        await asyncio.wait([self._tasks.create_task(carry_out())], timeout=_LONGEST_PAUSE)

    async def opened(self, session: Session) -> None:
        """Call before the controller is told that it is ready."""
        self._session, self._wish, self._opened = session, None, self._clock.now()
        self._count(session.info.executors, learn=False)
        await self.look()

    def lost(self) -> None:
        self._session = None
        self._count(0, learn=False)

    async def look(self) -> None:
        async with self._one_at_a_time:
            if not (session := self._session):
                return
            wish, host = self._meter.asked, session.host
            with contextlib.suppress(SessionGone):
                if wish and wish != self._wish:
                    await self._context.backend.in_thread(partial(host.resize, wish))
                count = await self._context.backend.in_thread(host.executors)
                if session is self._session:
                    self._wish = wish
                    self._count(count, learn=True)

    def started(self, application: str) -> None:
        now = self._clock.now()
        self._starts[application] = now, self._held_until(now)

    def with_size(self, application: str, seen: Observation) -> Observation:
        """For an attempt that has ended. One outside the session keeps the cores of the largest."""
        now, (began, before) = self._clock.now(), self._starts.pop(application)
        mean = (self._held_until(now) - before) / (now - began) if now > began else self._meter.held
        each, ran = self._context.request.conditions.executor_cores, self._context.request.pipeline
        if ran.by_id[application].isolated or not ran.by_id[application].uses_spark or not mean:
            return replace(seen, executor_cores=each)
        return replace(seen, cores=max(round(mean * each), 1), executors=round(mean, 2), executor_cores=each)

    def _held_until(self, now: float) -> float:
        return self._held_seconds + self._meter.held * (now - self._since)

    def _count(self, count: int, *, learn: bool) -> None:
        meter, now = self._meter, self._clock.now()
        if count == meter.held:
            return
        if learn and meter.coming and count >= meter.asked and count > meter.held:
            waited, at = now - max(meter.coming[-1], self._opened), self._context.backend.wall_time()
            self._context.send(StartUp(waited, at, cluster=ADDED_EXECUTOR))
        self._held_seconds, self._since = self._held_until(now), now
        meter.change(now, asked=meter.asked, held=count)
        self._context.recorder.record(ExecutorsHeld(now, count))
        self._link.report(ExecutorsCounted(0.0, count))
