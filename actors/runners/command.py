"""Runs a program as an application, and says why it failed."""

import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

_TAIL_BYTES = 64 * 1024
_TAIL_LINES = 15
_MOST_TRACE_LINES = 60
_PR_SET_PDEATHSIG = 1


def run_program(
    command: Sequence[str], *, cwd: str, env: Mapping[str, str], log: str, name: str
) -> str | None:
    """Why it failed, or None. No shell is involved."""
    with open(log, "ab") as output:
        try:
            status = subprocess.call(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=cwd,
                env=env,
                preexec_fn=_die_with_parent if sys.platform == "linux" else None,
            )
        except OSError as error:
            return f"{name} could not start: {error.strerror}: {error.filename}"
    if status == 0:
        return None
    ending = f"exited with status {status}" if status > 0 else f"was killed by {signal.Signals(-status).name}"
    return "\n".join([f"{name} {ending}.", *_last_words(Path(log))])


def _die_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _last_words(log: Path) -> list[str]:
    """The last Python or Java trace in the log, or else its end."""
    with log.open("rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
        lines = file.read().decode(errors="replace").splitlines()
    starts = [
        at for at, line in enumerate(lines) if line.startswith(("Traceback (", 'Exception in thread "main"'))
    ]
    return lines[starts[-1] :][:_MOST_TRACE_LINES] if starts else lines[-_TAIL_LINES:]
