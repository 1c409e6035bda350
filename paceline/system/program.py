"""A program whose descendants are all known, however they detach themselves, and end with its owner."""

import contextlib
import marshal
import select
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

import psutil

_SUBREAPER = str(Path(__file__).with_name("subreaper.py"))
_KILL_LIMIT = 10.0


class SupervisorKilled(Exception):
    """Something killed the program's parent, so its status is unknown. The program has gone too."""


class Program:
    """No shell is involved. `supervisor` is the process at the other end of `channel`."""

    def __init__(self, channel: socket.socket, supervisor: "int | subprocess.Popen[bytes]") -> None:
        self.status: int | None = None
        self._channel = channel
        self._supervisor = supervisor
        self._left_any = True

    @classmethod
    def supervised(cls, *, keep_fds: Sequence[int] = (), output: IO[bytes] | None = None) -> "Program":
        """Starts the supervisor, so that `start` is quick.

        The program inherits the descriptors `keep_fds`, and writes to `output` unless `start` names a log.
        """
        channel, theirs = socket.socketpair()
        descriptors = (theirs.fileno(), *keep_fds)
        with theirs:
            supervisor = subprocess.Popen(
                [sys.executable, "-I", "-S", _SUBREAPER, *map(str, descriptors)],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=descriptors,
                process_group=0,  # Ray kills a dead worker's group, and this must stay to clear up
            )
        return cls(channel, supervisor)

    @classmethod
    def forked(cls, channel: socket.socket) -> "Program":
        """One that `subreaper.fork_supervised` starts. Raises EOFError if the channel closes instead."""
        with channel.makefile("rb", buffering=0) as answers:
            supervisor = marshal.load(answers)
        channel.settimeout(None)
        return cls(channel, supervisor)

    def start(self, command: Sequence[str], *, cwd: str, env: Mapping[str, str], log: str | None) -> None:
        with contextlib.suppress(ConnectionError):  # `wait` tells of it
            self._channel.sendall(marshal.dumps((list(command), cwd, dict(env), log)))

    def is_running(self) -> bool:
        """Between `start` and `wait`."""
        answers = select.poll()
        answers.register(self._channel, select.POLLIN)
        return not answers.poll(0)

    def wait(self) -> int:
        """The exit status, or minus the signal that killed it. Raises OSError if it could not start."""
        try:
            with self._channel.makefile("rb") as answers:
                answer = marshal.load(answers)
        except (EOFError, ConnectionError):
            raise SupervisorKilled("the process that supervised it was killed") from None
        if isinstance(answer, str):
            raise OSError(answer)
        self.status, self._left_any = answer
        return int(answer[0])

    def left_running(self) -> list[psutil.Process]:
        """After `wait`: what the program started and did not wait for."""
        if not self._left_any:
            return []
        pid = self._supervisor if isinstance(self._supervisor, int) else self._supervisor.pid
        with contextlib.suppress(psutil.Error):
            below = psutil.Process(pid).children(recursive=True)
            return below[1:]  # the first is the supervisor's other half
        return []

    def end(self) -> bool:
        """Kills whatever is left, and says whether all of it has gone."""
        with self._channel:
            self._channel.shutdown(socket.SHUT_WR)
            self._channel.settimeout(_KILL_LIMIT)
            try:
                while self._channel.recv(1024):
                    pass
            except TimeoutError:
                return False
            except ConnectionResetError:
                pass
        if not isinstance(self._supervisor, int):
            self._supervisor.wait()
        return True
