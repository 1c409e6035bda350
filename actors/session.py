"""A Spark session as its user sees it: started or borrowed, asked whether it lives, and ended."""

import contextlib
import os
from pathlib import Path

from paceline.actors.processes import is_running, kill_tree, spawn, wait_until
from paceline.actors.session_spec import SessionInfo, SessionOrder
from paceline.actors.spark.host import Host, SessionGone

_START_LIMIT = 300.0
_DOWNLOAD_LIMIT = 900.0
_STOP_LIMIT = 5.0


class Session:
    def __init__(self, info: SessionInfo) -> None:
        self.info = info
        self.host = Host(info.gateway)

    def answers(self) -> bool:
        try:
            self.host.executors()
        except SessionGone:
            return False
        return is_running(self.info.pid)

    def kill(self) -> None:
        kill_tree(self.info.pid)


class SessionProcess:
    """Made before Ray is up, so that its imports overlap Ray's start."""

    def __init__(self, folder: str, log: Path) -> None:
        self._log = log
        self._process, self._channel = spawn(
            "paceline.actors.session_job", log=log, cwd=folder, env=os.environ
        )

    def start(self, order: SessionOrder) -> Session:
        """Blocks until executors have registered. Raises `SessionGone` with the cause."""
        limit = _DOWNLOAD_LIMIT if order.settings.packages else _START_LIMIT
        try:
            self._channel.send(order)
            answer = self._channel.recv() if self._channel.poll(limit) else f"it took over {limit:.0f} s"
        except (EOFError, OSError):
            answer = "its process died"
        if isinstance(answer, SessionInfo):
            return Session(answer)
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
