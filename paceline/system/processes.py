"""Starting Paceline's own child processes, and making sure that nothing outlives them."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn

import psutil

Channel = Connection
_KILL_LIMIT = 10.0


def spawn(
    module: str,
    *,
    log: Path,
    cwd: str | Path,
    env: Mapping[str, str],
    new_session: bool = False,
    keep_fds: Sequence[int] = (),
) -> tuple["subprocess.Popen[bytes]", "Channel[Any, Any]"]:
    """Calls `main(channel)` of a module in a new interpreter. The channel closes if either side dies."""
    ours, theirs = socket.socketpair()
    # Not -m: Ray would put the module's folder on the path of every worker, and so of every script.
    program = f"import {module} as m, {__name__} as p; m.main(p.adopt({theirs.fileno()}, {list(keep_fds)}))"
    with theirs, open(os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab") as output:
        process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-c", program],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=cwd,
            env=env,
            pass_fds=(theirs.fileno(), *keep_fds),
            start_new_session=new_session,
        )
    return process, Connection(ours.detach())


def adopt(channel_fd: int, kept_fds: Sequence[int]) -> "Channel[Any, Any]":
    for descriptor in (channel_fd, *kept_fds):
        os.set_inheritable(descriptor, False)
    return Connection(channel_fd)


def is_running(pid: int) -> bool:
    try:
        process = psutil.Process(pid)
        # A killed JVM counts as a zombie while its other threads are still ending.
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    except psutil.Error:
        return False


def kill_tree(pid: int) -> None:
    """Kills a process, its descendants, and the group that it leads. Returns when they are gone."""
    with contextlib.suppress(psutil.Error):
        _kill([pid, *(child.pid for child in psutil.Process(pid).children(recursive=True))])
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def kill_session(leader: int) -> None:
    """Kills all that `leader` started, however it was orphaned, but never the caller."""

    def members() -> list[int]:
        return [
            pid
            for pid in psutil.pids()
            if pid != os.getpid() and _session_of(pid) == leader and is_running(pid)
        ]

    limit = time.monotonic() + _KILL_LIMIT
    while (found := members()) and time.monotonic() < limit:
        _kill(found)


def exec_clean_up(workdir: Path | None) -> NoReturn:
    """Replaces this process with one that kills the rest of its session and removes `workdir`.

    It cannot do that itself: Ray ends a process whose raylet has died, perhaps half-way through.
    """
    program = f"import sys, {__name__} as p; p.sweep(sys.argv[1])"
    os.execv(sys.executable, [sys.executable, "-P", "-c", program, str(workdir or "")])


def sweep(workdir: str) -> None:
    kill_session(os.getsid(0))
    shutil.rmtree(workdir, ignore_errors=True)


def _session_of(pid: int) -> int | None:
    try:
        return os.getsid(pid)
    except OSError:
        return None


def _kill(pids: Sequence[int]) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not any(map(is_running, pids)), _KILL_LIMIT)


def wait_until(condition: Callable[[], bool], limit: float) -> bool:
    end = time.monotonic() + limit
    while not condition():
        if time.monotonic() > end:
            return False
        time.sleep(0.01)
    return True
