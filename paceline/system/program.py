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
    """Making one starts its supervisor, so that `start` is quick. No shell is involved.

    The program inherits the descriptors `keep_fds`, and writes to `output` unless `start` names a log.
    """

    def __init__(self, *, keep_fds: Sequence[int] = (), output: IO[bytes] | None = None) -> None:
        self.status: int | None = None
        self._channel, theirs = socket.socketpair()
        descriptors = (theirs.fileno(), *keep_fds)
        with theirs:
            self._supervisor = subprocess.Popen(
                [sys.executable, "-I", "-S", _SUBREAPER, *map(str, descriptors)],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=descriptors,
                process_group=0,  # Ray kills a dead worker's group, and this must stay to clear up
            )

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
        self.status = int(answer)
        return self.status

    def left_running(self) -> list[psutil.Process]:
        """After `wait`: what the program started and did not wait for."""
        with contextlib.suppress(psutil.Error):
            below = psutil.Process(self._supervisor.pid).children(recursive=True)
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
        self._supervisor.wait()
        return True
