"""The process that holds a Spark session, as its parent sees it. Imports neither Ray nor Spark."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from paceline.actors.session.spec import (
    FromSession,
    Queued,
    SessionFailed,
    SessionSpec,
    Stop,
    Tell,
    ToSession,
)
from paceline.system.processes import Channel, is_running, kill_tree, spawn, wait_until

Answer = TypeVar("Answer")

_START_LIMIT = 300.0
_DOWNLOAD_LIMIT = 900.0
_STOP_LIMIT = 5.0
_LONGEST_POLL = 2e6  # the system call takes no more


class SessionProcess:
    """Made before Ray is up, so that its imports overlap Ray's start."""

    def __init__(
        self, folder: str, log: Path, master: str | None, environ: Mapping[str, str] = os.environ
    ) -> None:
        self._log = log
        self._limit = _START_LIMIT
        self._channel: Channel[ToSession, FromSession]
        holder = "paceline.actors.session.master.holder" if master else "paceline.actors.session.raydp"
        self._process, self._channel = spawn(holder, log=log, cwd=folder, env=environ)

    def request(self, spec: SessionSpec) -> None:
        self._limit = _DOWNLOAD_LIMIT if spec.settings.packages else _START_LIMIT
        with contextlib.suppress(OSError):  # `answer` tells of its death
            self._channel.send(spec)

    def answer(self, kind: type[Answer], tell: Tell = lambda _kind, _text: None) -> Answer:
        """Blocks until the session is up. Raises `SessionFailed` with the cause."""
        answer = self._next(self._limit)
        while isinstance(answer, Queued):
            tell("queued", answer.message)
            answer = self._next(answer.limit + self._limit)
        if isinstance(answer, kind):
            return answer
        kill_tree(self._process.pid)
        raise SessionFailed(f"Spark did not start: {answer}{self._java_complaint()}. Its log is {self._log}")

    def stop(self, orderly: bool) -> None:
        """`orderly` lets Spark close its event log and clear its scratch folders on other hosts."""
        if orderly:
            with contextlib.suppress(OSError):
                self._channel.send(Stop())
            wait_until(lambda: not is_running(self._process.pid), _STOP_LIMIT)
        kill_tree(self._process.pid)

    def _next(self, limit: float) -> FromSession:
        try:
            came = self._channel.poll(min(limit, _LONGEST_POLL))
            return self._channel.recv() if came else SessionFailed(f"it took over {limit:.0f} s")
        except (EOFError, OSError):
            return SessionFailed("its process died")

    def _java_complaint(self) -> str:
        """A JVM that never came up says why only in the log."""
        lines = self._log.read_text(errors="replace").splitlines()
        said = [line for line in lines if line.startswith(("Exception in thread", "Error", "Unrecognized"))]
        return f" ({said[0][:500]})" if said else ""
