"""Keeps a run supplied with a live Spark session, replacing one that dies."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from paceline.actors.backend import Backend
from paceline.actors.run.recorder import Recorder
from paceline.actors.run.request import RunRequest, session_log
from paceline.actors.session.client import Session
from paceline.actors.session.master.hosts import require_fit_hosts
from paceline.actors.session.spec import SessionFailed, SessionSpec
from paceline.actors.spark.host import SessionGone, port_key, port_scope
from paceline.dsl.pipeline import Application
from paceline.store.journal.records import SessionStarted

MOST_REPLACEMENTS = 5
_WATCH_INTERVAL = 0.1


class SessionSupervisor:
    def __init__(self, request: RunRequest, backend: Backend, recorder: Recorder) -> None:
        self._request = request
        self._in_thread = backend.in_thread
        self._connect = backend.connect
        self._recorder = recorder
        self._log = session_log(request.store)
        self._replacements = 0
        self._on_lost: Callable[[], None]
        self.current: Session | None = None
        self.never_came = False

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
            self._replacements += 1
            if self._replacements > MOST_REPLACEMENTS:
                raise SessionFailed(f"the Spark session died {self._replacements} times; see {self._log}")
            self._recorder.notice(
                "session-lost", f"The Spark session died (see {self._log}). Starting another."
            )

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

        def tell(kind: str, text: str) -> None:
            loop.call_soon_threadsafe(self._recorder.notice, kind, text)

        info = await self._in_thread(partial(self._request.provider.start, spec, self._log, tell))
        session = self._connect(info)
        if spec.settings.is_remote:
            await self._in_thread(partial(require_fit_hosts, session.host, spec.needs, tell))
        self.never_came = False
        self._recorder.record(
            SessionStarted(self._request.clock.now(), info.executors, info.cores, info.ui_url)
        )
        return session
