"""Keeps a run supplied with a live Spark session, replacing one that dies."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

from paceline.actors.run.recorder import Recorder
from paceline.actors.run.request import RunRequest, session_log
from paceline.actors.session.client import Session, SessionProcess
from paceline.actors.session.spec import SessionSpec
from paceline.actors.spark.host import SessionGone
from paceline.store.journal.records import SessionStarted
from paceline.system.processes import is_running

MOST_REPLACEMENTS = 5
_WATCH_INTERVAL = 0.1


class SessionSupervisor:
    def __init__(self, request: RunRequest, recorder: Recorder) -> None:
        self._request = request
        self._recorder = recorder
        self._process = self._new_process() if request.shares_spark and not request.session else None
        self._replacements = 0
        self._on_lost: Callable[[], None]
        self.current: Session | None = None
        self.ever_started = not request.shares_spark

    async def supply(
        self, order: SessionSpec, on_ready: Callable[[], Awaitable[None]], on_lost: Callable[[], None]
    ) -> None:
        """Runs until cancelled. Raises `SessionGone` when there is no session to be had."""
        self._on_lost = on_lost
        while True:
            session = self.current = self.current or await self._start(order)
            await on_ready()
            while self.current is session and is_running(session.info.pid):
                await asyncio.sleep(_WATCH_INTERVAL)
            self.discard(session)
            await asyncio.to_thread(session.kill)
            self._replacements += 1
            if self._replacements > MOST_REPLACEMENTS:
                raise SessionGone(f"the Spark session died {self._replacements} times; see {self._log}")
            self._recorder.notice(
                "session-lost", f"The Spark session died (see {self._log}). Starting another."
            )
            self._process = self._new_process()

    def discard(self, session: Session) -> None:
        if self.current is session:
            self.current = None
            self._on_lost()

    def close(self) -> None:
        """A borrowed session is left as it is."""
        if self._process:
            logs_events = self._request.spark.conf.get("spark.eventLog.enabled") == "true"
            shared_cluster = self._request.cluster is not None
            self._process.stop(orderly=self.current is not None and (logs_events or shared_cluster))

    async def _start(self, order: SessionSpec) -> Session:
        if self._process:
            session = await asyncio.to_thread(self._process.start, order)
        else:
            assert self._request.session
            session = Session(self._request.session)
        self.ever_started = True
        info = session.info
        self._recorder.record(
            SessionStarted(self._request.clock.now(), info.executors, info.cores, info.ui_url)
        )
        return session

    def _new_process(self) -> SessionProcess:
        return SessionProcess(self._request.pipeline.folder, self._log)

    @property
    def _log(self) -> Path:
        return session_log(self._request.store)
