"""Starting Paceline's own child processes, and making sure that nothing outlives them."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple, NoReturn, TypeVar

import psutil

Channel = Connection
Sent = TypeVar("Sent")
Received = TypeVar("Received")
_KILL_LIMIT = 10.0


def spawn(
    module: str,
    *,
    log: Path,
    cwd: str | Path,
    env: Mapping[str, str],
    new_session: bool = False,
    keep_fds: Sequence[int] = (),
) -> tuple["subprocess.Popen[bytes]", "Channel[Sent, Received]"]:
    """Calls `main(channel)` of a module in a new interpreter. The channel closes if either side dies."""
    ours, theirs = socket.socketpair()
    # Not -m: Ray would put the module's folder on the path of every worker, and so of every script.
    # Imports make many objects and little garbage, so the collector is kept from them.
    imports = f"import gc; gc.disable(); import {module} as m, {__name__} as p; gc.freeze(); gc.enable()"
    program = f"{imports}; m.main(p.adopt({theirs.fileno()}, {list(keep_fds)}))"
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


def adopt(channel_fd: int, kept_fds: Sequence[int]) -> "Channel[object, object]":
    for descriptor in (channel_fd, *kept_fds):
        os.set_inheritable(descriptor, False)
    return Connection(channel_fd)


@dataclass(frozen=True)
class ProcessId:
    """Names one process for ever, unlike a pid, which the system uses again. `started` counts from boot."""

    pid: int
    started: float

    @classmethod
    def of(cls, pid: int | None = None) -> "ProcessId":
        """By default the caller. A process that has gone gets an id that is never running."""
        pid = pid or os.getpid()
        try:
            return cls(pid, _started(psutil.Process(pid)))
        except psutil.Error:
            return cls(pid, -1.0)

    def is_running(self) -> bool:
        process = self._find()
        return process is not None and _is_alive(process)

    def kill_tree(self) -> None:
        """Kills it, its descendants, and the group that it leads. Returns when they are gone."""
        if self._find():
            _kill_with_descendants(lambda each: self.pid in (each.pid, each.group))

    def kill_session(self) -> None:
        """Kills all that this session leader started, even after its death, but never the caller."""
        # The system does not use a pid again while a session of that number has members.
        if self._find() or not psutil.pid_exists(self.pid):
            kill_session(self.pid)

    def _find(self) -> psutil.Process | None:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(self.pid)
            if _started(process) == self.started:
                return process
        return None


def is_running(pid: int) -> bool:
    return ProcessId.of(pid).is_running()


def kill_tree(child: int) -> None:
    """For a child that has not been waited for, whose pid therefore still names it."""
    ProcessId.of(child).kill_tree()


def kill_session(leader: int) -> None:
    """For the caller's own session, or that of a child that has not been waited for."""
    _kill_with_descendants(lambda each: each.session == leader)


def exec_clean_up(workdir: Path | None) -> NoReturn:
    """Replaces this process with one that kills the rest of its session and removes `workdir`.

    It cannot do that itself: Ray ends a process whose raylet has died, perhaps half-way through.
    """
    program = f"import sys, {__name__} as p; p.clean_up(sys.argv[1])"
    os.execv(sys.executable, [sys.executable, "-P", "-c", program, str(workdir or "")])


def clean_up(workdir: str) -> None:
    kill_session(os.getsid(0))
    shutil.rmtree(workdir, ignore_errors=True)


def _started(process: psutil.Process) -> float:
    boot = psutil.boot_time()  # it moves whenever the wall clock is set
    return round(process.create_time() - boot, 2)


def _is_alive(process: psutil.Process) -> bool:
    try:
        # A killed JVM counts as a zombie while its other threads are still ending.
        return process.is_running() and (
            process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        )
    except psutil.Error:
        return False


class _Entry(NamedTuple):
    pid: int
    parent: int
    group: int
    session: int


def _process_table() -> Iterator[_Entry]:
    """Read directly, since this is done twice for each attempt, and psutil is far slower."""
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, TypeError), open(f"/proc/{name}/stat", "rb", buffering=0) as stat:
            yield _Entry(int(name), *map(int, stat.read(256).rpartition(b")")[2].split()[1:4]))


def _kill_with_descendants(is_root: Callable[[_Entry], bool]) -> None:
    """All are stopped before any is killed, so that none can fork, or lose its parent, unseen."""
    limit = time.monotonic() + _KILL_LIMIT
    stopped: set[psutil.Process] = set()
    while (found := _with_descendants(is_root) - stopped) and time.monotonic() < limit:
        _signal_all(found, signal.SIGSTOP)
        stopped |= found
    _signal_all(stopped | found, signal.SIGKILL)
    wait_until(lambda: not any(map(_is_alive, stopped)), _KILL_LIMIT, interval=0.002)


def _with_descendants(is_root: Callable[[_Entry], bool]) -> set[psutil.Process]:
    found: list[int] = []
    children: defaultdict[int, list[int]] = defaultdict(list)
    for entry in _process_table():
        if entry.pid != os.getpid():
            (found if is_root(entry) else children[entry.parent]).append(entry.pid)
    processes = set()
    for pid in found:  # the list grows meanwhile
        found += children.pop(pid, [])
        with contextlib.suppress(psutil.Error):
            processes.add(psutil.Process(pid))
    return processes


def _signal_all(processes: Iterable[psutil.Process], number: int) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):  # psutil refuses a pid that has been used again
            process.send_signal(number)


def wait_until(condition: Callable[[], bool], limit: float, interval: float = 0.01) -> bool:
    end = time.monotonic() + limit
    while not condition():
        if time.monotonic() > end:
            return False
        time.sleep(interval)
    return True
