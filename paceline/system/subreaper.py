"""Runs one program, and makes sure that nothing which it started outlives the process that asked.

This file is run with `python -I -S`, so it uses the standard library alone. Its argument is a socket. From
there it reads what to start, and there it writes the status. It kills every descendant when that closes.

A process may also import it, to go on as a supervised fork of itself.

It is two processes, each the subreaper of all below it, so that the death of either lets nothing escape.
"""

import ctypes
import marshal
import os
import select
import signal
import sys
from _collections_abc import Callable  # `collections` is slow to import

_PR_SET_CHILD_SUBREAPER, _PR_GET_CHILD_SUBREAPER = 36, 37
_MOST_BYTES = 1 << 16


def main(channel: int, *kept: int) -> None:
    """`kept` are descriptors for the program."""
    os.set_inheritable(channel, False)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    _supervise(channel, kept, lambda: _start_requested(channel))


def fork_supervised(channel: int, kept: int, *, owner: int) -> None:
    """Returns only in the program, which is a fork. It first writes this process's pid to `channel`.

    This process joins the group of `owner`, where `kill_tree` finds it like a child of the owner's.
    """
    try:
        os.setpgid(0, os.getpgid(owner))
        os.write(channel, marshal.dumps(os.getpid()))
    except OSError:  # the owner has gone
        os._exit(0)

    def start() -> int:
        os.setpgid(0, 0)  # Ray kills a dead worker's group, and one half must stay to clear up
        return os.fork()

    _supervise(channel, (kept,), start)
    os.close(channel)
    os.setpgid(0, 0)


def adopts_orphans() -> bool:
    answer = ctypes.c_int()
    ctypes.CDLL(None).prctl(_PR_GET_CHILD_SUBREAPER, ctypes.byref(answer), 0, 0, 0)
    return bool(answer)


def has_living_children() -> bool:
    _reap()
    return _has_children()


def _supervise(channel: int, kept: tuple[int, ...], start: Callable[[], int | None]) -> None:
    """`start` gives the program's pid, or None if there is none. Where it gives 0, this returns."""
    try:
        _adopt_orphans()
        if inner := os.fork():
            _close(kept)
            _wait(channel, inner)
        else:
            _adopt_orphans()
            if (program := start()) == 0:
                return
            _close(kept)
            if program and (status := _wait(channel, program)) is not None:
                os.write(channel, marshal.dumps((status, has_living_children())))
                _wait(channel, None)
    except OSError:  # whoever asked has gone, or there is no room for another process
        pass
    _kill_descendants()
    os._exit(0)


def _start_requested(channel: int) -> int | None:
    with open(channel, "rb", closefd=False) as requests:
        try:
            command, cwd, env, log = marshal.load(requests)
        except EOFError:
            return None
    try:
        return _start(command, cwd, env, log)
    except (OSError, ValueError) as error:
        reason = f"{error.strerror}: {error.filename}" if isinstance(error, OSError) else str(error)
        os.write(channel, marshal.dumps(reason))
        return None


def _start(command: list[str], cwd: str, env: dict[str, str], log: str | None) -> int:
    if log:
        output = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        os.dup2(output, 1)
        os.dup2(output, 2)
    os.chdir(cwd)
    os.environ["PATH"] = env.get("PATH", os.defpath)
    # It leads a group, so that its `kill 0` spares this process.
    catchable = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
    return os.posix_spawnp(command[0], command, env, setpgroup=0, setsigdef=catchable)


def _wait(channel: int, child: int | None) -> int | None:
    """The child's status, or None once the channel has closed. Orphans that end meanwhile are reaped."""
    wake_up, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    events = select.poll()
    events.register(channel, select.POLLRDHUP)
    events.register(wake_up, select.POLLIN)
    while True:
        if child in (ended := _reap()):
            return ended[child]
        if channel in dict(events.poll()):
            return None
        os.read(wake_up, _MOST_BYTES)


def _reap() -> dict[int | None, int]:
    ended: dict[int | None, int] = {}
    while _has_children() and (found := os.waitpid(-1, os.WNOHANG))[0]:
        ended[found[0]] = os.waitstatus_to_exitcode(found[1])
    return ended


def _kill_descendants() -> None:
    """The children of those that are killed become this process's own, and go in the next round."""
    while _has_children():
        for child in _children():
            try:
                os.kill(child, signal.SIGKILL)
            except PermissionError:  # it runs as another user, so all that can be done is to wait
                continue
        os.wait()
        _reap()


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _children() -> list[int]:
    children = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{pid}/stat", "rb") as stat:
                parent = int(stat.read().rpartition(b")")[2].split()[1])
        except (OSError, IndexError):
            continue
        if parent == os.getpid():
            children.append(int(pid))
    return children


def _close(descriptors: tuple[int, ...]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


def _adopt_orphans() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
