"""PySpark's worker daemon on an executor, serving one attempt and ending with it.

Spark starts a daemon for each distinct environment and never stops one; it does start another on demand.
"""

import os
import signal
import sys
from socket import socket
from types import FrameType

from paceline.actors.spark.workspace import Workspace

_TICK = 0.25
_IDLE_TICKS = 40


class _Watch:
    """Ends the daemon when the attempt's lease is gone or, on a host that cannot see it, when idle."""

    def __init__(self, workspace: Workspace) -> None:
        self._lease = workspace.lease if workspace.lease.exists() else None
        self._idle_ticks = 0

    def __call__(self, _signal: int, _frame: FrameType | None) -> None:
        self._idle_ticks = 0 if _has_children() else self._idle_ticks + 1
        if self._idle_ticks > _IDLE_TICKS or (self._lease and not self._lease.exists()):
            os.killpg(os.getpid(), signal.SIGKILL)


def _has_children() -> bool:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


def main() -> None:
    # The zipped copy has no bytecode, and the installed one is the same version.
    sys.path[:] = [entry for entry in sys.path if not entry.endswith(("pyspark.zip", "-src.zip"))]
    from pyspark import daemon

    workspace = Workspace.from_environment()
    serve = daemon.worker

    def worker(connection: socket, authenticated: bool) -> int:
        if not authenticated:
            _move_in(workspace)
        return serve(connection, authenticated)  # type: ignore[no-untyped-call,no-any-return]

    daemon.worker = worker
    os.setpgid(0, 0)
    signal.signal(signal.SIGALRM, _Watch(workspace))
    signal.setitimer(signal.ITIMER_REAL, _TICK, _TICK)
    daemon.manager()  # type: ignore[no-untyped-call]


def _move_in(workspace: Workspace) -> None:
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    workspace.adopt()
    if os.path.isdir(workspace.cwd):
        os.chdir(workspace.cwd)
        sys.path.append(workspace.cwd)
    if os.path.exists(workspace.log):
        log = os.open(workspace.log, os.O_WRONLY | os.O_APPEND)
        os.dup2(log, 1)
        os.dup2(log, 2)
        os.close(log)
        # The daemon's own stdout must stay referenced: collecting it would close descriptor 1.
        sys.stdout = sys.stderr


if __name__ == "__main__":
    main()
