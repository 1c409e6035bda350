"""A Spark session as its user sees it: started or borrowed, asked whether it lives, and ended."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from paceline.actors.session.spec import SessionInfo, SessionSpec
from paceline.actors.spark.host import Host, SessionGone
from paceline.system.processes import is_running, kill_tree, spawn, wait_until

Answer = TypeVar("Answer")

_START_LIMIT = 300.0
_DOWNLOAD_LIMIT = 900.0
_STOP_LIMIT = 5.0


class Session:
    def __init__(self, info: SessionInfo) -> None:
        self.info = info
        self.host = Host(info.gateway)

    def kill(self) -> None:
        kill_tree(self.info.pid)


class SessionProcess:
    """Made before Ray is up, so that its imports overlap Ray's start."""

    def __init__(self, folder: str, log: Path, environ: Mapping[str, str] = os.environ) -> None:
        self._log = log
        self._limit = _START_LIMIT
        self._process, self._channel = spawn(
            "paceline.actors.session.raydp", log=log, cwd=folder, env=environ
        )

    def start(self, order: SessionSpec) -> Session:
        """Blocks until executors have registered."""
        self.order(order)
        return Session(self.answer(SessionInfo))

    def order(self, order: SessionSpec) -> None:
        self._limit = _DOWNLOAD_LIMIT if order.settings.packages else _START_LIMIT
        with contextlib.suppress(OSError):  # `answer` tells of its death
            self._channel.send(order)

    def answer(self, kind: type[Answer]) -> Answer:
        """Raises `SessionGone` with the cause."""
        try:
            came = self._channel.poll(self._limit)
            answer = self._channel.recv() if came else f"it took over {self._limit:.0f} s"
        except (EOFError, OSError):
            answer = "its process died"
        if isinstance(answer, kind):
            return answer
        kill_tree(self._process.pid)
        raise SessionGone(f"Spark did not start: {answer}{self._java_complaint()}. Its log is {self._log}")

    def stop(self, orderly: bool) -> None:
        """`orderly` lets Spark close its event log and clear its scratch folders on other hosts."""
        if orderly:
            with contextlib.suppress(OSError):
                self._channel.send(None)
            wait_until(lambda: not is_running(self._process.pid), _STOP_LIMIT)
        kill_tree(self._process.pid)

    def _java_complaint(self) -> str:
        """A JVM that never came up says why only in the log."""
        lines = self._log.read_text(errors="replace").splitlines()
        said = [line for line in lines if line.startswith(("Exception in thread", "Error", "Unrecognized"))]
        return f" ({said[0][:500]})" if said else ""
