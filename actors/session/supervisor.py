"""Keeps a run supplied with a live Spark session, replacing one that dies. Each cluster has a supervisor."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial

from paceline.actors.backend import Backend
from paceline.actors.run.placement import Placement
from paceline.actors.run.recorder import Recorder
from paceline.actors.run.request import RunRequest
from paceline.actors.session.client import Session
from paceline.actors.session.master.hosts import require_fit_hosts
from paceline.actors.session.master.queue import NO_EXECUTOR
from paceline.actors.session.master.reach import answering
from paceline.actors.session.spec import SessionFailed, SessionSpec
from paceline.actors.spark.host import SessionGone, port_key, port_scope
from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import Application
from paceline.store.journal.records import SessionStarted
from paceline.wording import on_cluster

MOST_REPLACEMENTS = 5
_WATCH_INTERVAL = 0.1
_NODES_INTERVAL = 0.5


class SessionSupervisor:
    """`lost_because` is set once a named cluster is given up, which is for the rest of the run."""

    def __init__(
        self, request: RunRequest, placement: Placement, backend: Backend, recorder: Recorder
    ) -> None:
        self._request = request
        self._placement = placement
        self._in_thread = backend.in_thread
        self._connect = backend.connect
        self._recorder = recorder
        self._log = request.session_log
        self._replacements = 0
        self._on_lost: Callable[[], None]
        self.current: Session | None = None
        self.executors: int | None = None  # to start the next session with, where the controller chooses
        self.never_came = False
        self._was_ready = False
        self._on_cluster_lost: Callable[[str], None] = lambda _: None
        self.lost_because = request.job.lost.get(request.cluster)
        # Of the last start. It is not learned: after one busy night, `on-miss: stop` would refuse every run.
        self.queued = 0.0

    async def supply(
        self, spec: SessionSpec, on_ready: Callable[[Session], Awaitable[None]], on_lost: Callable[[], None]
    ) -> None:
        """Runs until cancelled. Raises `SessionFailed` when there is no session to be had."""
        self._on_lost = on_lost
        self.never_came = self.current is None and not self._replacements
        while True:
            session = self.current = self.current or await self._start(spec)
            await on_ready(session)
            while self.current is session and session.is_alive():
                await asyncio.sleep(_WATCH_INTERVAL)
            await self.give_up(session)
            if await self.look():
                return
            self._replacements += 1
            if self._replacements > MOST_REPLACEMENTS:
                raise SessionFailed(f"the Spark session died {self._replacements} times; see {self._log}")
            where = on_cluster(self._request.cluster)
            self._recorder.notice(
                "session-lost", f"The Spark session{where} died (see {self._log}). Starting another."
            )

    def note_ready(self) -> bool:
        """Whether this is the first time in the run."""
        is_first, self._was_ready = not self._was_ready, True
        return is_first

    async def watch(self, on_lost: Callable[[str], None]) -> None:
        """Returns when the cluster is lost, and nothing of its session runs."""
        self._on_cluster_lost = on_lost
        if self.lost_because:
            on_lost(self.lost_because)
        while not await self.look():
            await asyncio.sleep(_NODES_INTERVAL)
        if session := self.current:
            self.current = None
            await self._in_thread(session.kill)

    async def look(self) -> str | None:
        """Why the cluster is lost, if it is."""
        if self._placement.look and not self.lost_because:
            try:
                await self._in_thread(self._placement.look)
            except OSError as error:
                self.lose(error.strerror or str(error))
        return self.lost_because

    async def look_after_failure(self, application: Application, error: str) -> str | None:
        """As `look`. An isolated application's session may be the first to find that the master is gone."""
        own, master = (
            self._placement.isolated.get(application.id),
            self._request.pipeline.settings.spark.master,
        )
        if await self.look() or not (self._request.cluster and own and master == own.order.settings.master):
            return self.lost_because
        if master and f"{master} {NO_EXECUTOR}" in error and not self._placement.shared:
            self.lose(error)
        elif master and master.startswith("spark://"):
            driver = self._placement.driver
            try:
                await self._in_thread(
                    partial(driver.call, answering, master) if driver else partial(answering, master)
                )
            except (OSError, PipelineError) as refusal:
                self.lose(str(refusal))
        return self.lost_because

    def lose(self, reason: str) -> None:
        if not self.lost_because:
            self.lost_because = reason
            self._on_cluster_lost(reason)

    async def give_up(self, session: Session) -> None:
        """Returns when nothing of it runs."""
        if self.current is session:
            self.current = None
            self._on_lost()
        await self._in_thread(session.kill)

    async def free(
        self, session: Session, application: Application, ports: Sequence[int], pass_number: int
    ) -> None:
        """Lets go of memory ports. Those of a session that does not answer go with it."""
        run = port_scope(self._request.store.run, application)
        if keys := [port_key(run, application.outputs[port - 1].location, pass_number) for port in ports]:
            with contextlib.suppress(SessionGone):
                await self._in_thread(partial(session.host.free, keys))

    async def _start(self, spec: SessionSpec) -> Session:
        loop = asyncio.get_running_loop()

        now, queued_since = self._request.clock.now, []

        def tell(kind: str, text: str) -> None:
            if kind == "queued":
                queued_since.append(now())
            loop.call_soon_threadsafe(self._recorder.notice, kind, text)

        if self.executors:
            spec = replace(spec, size=replace(spec.size, executors=self.executors))
        provider, driver = self._request.provider, self._placement.driver
        if driver:
            session = await self._in_thread(partial(driver.start_session, provider, spec, tell))
        else:
            session = self._connect(await self._in_thread(partial(provider.start, spec, self._log, tell)))
            if spec.settings.is_remote:
                await self._in_thread(partial(require_fit_hosts, session.host, spec.needs, tell))
        info = session.info
        self.never_came = False
        self.queued = now() - min(queued_since, default=now())
        self._recorder.record(
            SessionStarted(
                self._request.clock.now(), info.executors, info.cores, info.ui_url, self._request.cluster
            )
        )
        return session
