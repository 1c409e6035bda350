"""Sees a program to its end: its status, the processes that it left, and why it failed."""

import contextlib
import os
import signal
from collections.abc import Callable, Sequence

import psutil

from paceline.actors.runners.process.findings import shortened
from paceline.dsl.locations import local_path
from paceline.system.processes import wait_until
from paceline.system.program import Program

# How long a process that was left behind may go on: while it is busy, and while it is writing an output.
BUSY_LIMIT = 1.0
WRITING_LIMIT = 10.0

_TAIL_BYTES = 64 * 1024
_TAIL_LINES = 15
_MOST_TRACE_LINES = 60
_TRACE_STARTS = ("Traceback (", 'Exception in thread "main"')


class Exited(str):
    """Why a program failed, when that is its exit `status`."""

    status: int


def run_to_end(
    program: Program,
    name: str,
    log: str,
    outputs: Sequence[str],
    stated_error: Callable[[], str | None] = lambda: None,
) -> str | None:
    """Why it failed, or None. The status decides; `stated_error` can only explain a failure."""
    try:
        if error := failure_of(program, name, log, stated_error):
            return error
        if error := _let_background_work_finish(program, name, log, outputs):
            return error
    finally:
        all_gone = program.end()
    return None if all_gone else f"{name} left a process running that could not be killed."


def failure_of(
    program: Program, name: str, log: str, stated_error: Callable[[], str | None] = lambda: None
) -> str | None:
    try:
        status = program.wait()
    except OSError as error:
        return f"{name} could not start: {error}"
    if status == 0:
        return None
    if status == 1 and (stated := stated_error()):
        return stated
    ending = f"exited with status {status}" if status > 0 else f"was killed by {_signal_name(-status)}"
    exited = Exited(shortened("\n".join([f"{name} {ending}.", *_last_output(log)])))
    exited.status = status
    return exited


def say(log: str, message: str) -> None:
    """Puts a line of Paceline's own in an attempt's log."""
    with open(log, "a") as file:
        print(f"paceline: {message}", file=file)


def _signal_name(number: int) -> str:
    return next((each.name for each in signal.Signals if each == number), f"signal {number}")


def _last_output(log: str) -> list[str]:
    """The last Python or Java trace in the log, or else its end."""
    with open(log, "rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
        lines = file.read(_TAIL_BYTES).decode(errors="replace").splitlines()
    starts = [at for at, line in enumerate(lines) if line.startswith(_TRACE_STARTS)]
    return lines[starts[-1] :][:_MOST_TRACE_LINES] if starts else lines[-_TAIL_LINES:]


def _let_background_work_finish(program: Program, name: str, log: str, outputs: Sequence[str]) -> str | None:
    """To kill a process in the middle of a write, as in `tee >(gzip > OUT)`, would publish half a file."""
    if not program.left_running():
        return None
    paths = [os.path.realpath(path) for path in map(local_path, outputs) if path and os.path.isabs(path)]

    def writers() -> list[psutil.Process]:
        return [each for each in program.left_running() if _is_writing(each, paths)]

    wait_until(lambda: not any(map(_is_busy, program.left_running())), BUSY_LIMIT)
    if not wait_until(lambda: not writers(), WRITING_LIMIT, interval=0.05):
        return (
            f"{name} ended, but {_names(writers())}, which it had started, was still writing an output "
            f"{WRITING_LIMIT:g} s later. Make it wait for that process."
        )
    if left := program.left_running():
        say(log, f"killed what was left running: {_names(left)}.")
    return None


def _is_busy(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
    return False


def _is_writing(process: psutil.Process, outputs: Sequence[str]) -> bool:
    with contextlib.suppress(psutil.Error):
        written = [file.path for file in process.open_files() if file.mode != "r"]
        return any(f"{path}/".startswith(f"{output}/") for path in written for output in outputs)
    return False


def _names(processes: Sequence[psutil.Process]) -> str:
    """Not their arguments, which may hold secrets."""
    names = set()
    for process in processes:
        with contextlib.suppress(psutil.Error):
            names.add(process.name())
    return ", ".join(sorted(names)) or "a process"
