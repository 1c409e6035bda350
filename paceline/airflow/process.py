"""One `paceline` command as a child process: its progress, its cancellation and its JSON document."""

import ctypes
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TextIO

# Paceline gives a cancelled run 30 s, and then kills what is left of it.
_SECONDS_TO_STOP = 60
_POLL_SECONDS = 0.2
_PR_SET_PDEATHSIG = 1


class PacelineProcess:
    def __init__(self, command: Sequence[str], cwd: str | None, env: Mapping[str, str]) -> None:
        self._command, self._cwd, self._env = command, cwd, env
        self._child: subprocess.Popen[bytes] | None = None
        self._kill_at: float | None = None
        self._unfinished_line = ""

    def run(self, log: Callable[[str], None]) -> tuple[int, str]:
        """The exit code and the standard output. Each line of progress goes to `log` as it comes."""
        with tempfile.TemporaryDirectory(prefix="paceline-") as folder:
            # Files, because pipes would break under a run that is still stopping when its task is gone.
            output, progress = Path(folder, "output"), Path(folder, "progress")
            with output.open("wb") as stdout, progress.open("wb") as stderr:
                child = self._child = subprocess.Popen(
                    self._command,
                    cwd=self._cwd,
                    env=self._env,
                    stdin=subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=stderr,
                    # A signal to the task's group would be a second one, which cuts the clean-up short.
                    start_new_session=True,
                    preexec_fn=_stopping_with_parent(),
                )
            with progress.open(encoding="utf-8", errors="replace") as lines:
                try:
                    self._follow(child, lines, log)
                except BaseException:  # Airflow's execution_timeout arrives as an exception.
                    self.cancel()
                    self._follow(child, lines, log)
                    raise
            return child.returncode, output.read_text(encoding="utf-8", errors="replace")

    def cancel(self) -> None:
        """Ask the run to stop. It does not wait, because Airflow calls it in a signal handler."""
        if self._child and self._kill_at is None:
            self._kill_at = time.monotonic() + _SECONDS_TO_STOP
            self._child.terminate()

    def _follow(self, child: subprocess.Popen[bytes], lines: TextIO, log: Callable[[str], None]) -> None:
        while True:
            ended = child.poll() is not None
            *whole, self._unfinished_line = (self._unfinished_line + lines.read()).split("\n")
            for line in filter(None, (*whole, self._unfinished_line if ended else "")):
                log(line)
            if ended:
                return
            if self._kill_at is not None and time.monotonic() > self._kill_at:
                child.kill()
            time.sleep(_POLL_SECONDS)


def _stopping_with_parent() -> Callable[[], None] | None:
    """A task that is killed outright cannot cancel its run, so Linux is asked to."""
    if sys.platform != "linux":
        return None
    prctl, parent = ctypes.CDLL(None).prctl, os.getpid()

    def ask() -> None:
        prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
        if os.getppid() != parent:
            os._exit(1)

    return ask
