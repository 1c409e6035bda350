"""Runs a script in this process the way `python script.py` would, from start-up to exit handlers."""

import atexit
import builtins
import contextlib
import gc
import logging
import multiprocessing.util
import os
import site
import sys
import sysconfig
import threading
import time
import traceback
import types
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

_PACKAGE = str(Path(__file__).parent)


def take_over_process(log: str, cwd: str, environment: Mapping[str, str]) -> None:
    """Output goes to the log from here on, that of child processes and C libraries too."""
    with open(os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    sys.stdout, sys.stderr = (
        open(descriptor, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False)  # noqa: SIM115
        for descriptor in (1, 2)
    )
    for name in [name for name in os.environ if not name.startswith("RAY_")]:
        del os.environ[name]
    os.environ.update(environment)
    time.tzset()
    os.chdir(cwd)


def run_script(path: str, arguments: Sequence[str]) -> tuple[str | None, list[str]]:
    """Why it failed, or None; and the files of the local modules that it imported."""
    main = types.ModuleType("__main__")
    main.__dict__.update(__file__=path, __builtins__=builtins, __cached__=None)
    sys.modules["__main__"] = main
    sys.argv = [path, *arguments]
    immediate_exits = _intercept_immediate_exit()
    threads_before = set(threading.enumerate())
    packages_before = {name.partition(".")[0] for name in sys.modules} - {"__main__"}
    streams = sys.stdout, sys.stderr
    _forget_rays_exit_handlers()
    error = _execute(path, main)
    if immediate_exits:  # even if a bare `except` has swallowed it
        error = _exit_error(immediate_exits[0])
    else:
        _finish_threads(threads_before)
        atexit._run_exitfuncs()
    modules = _local_modules(packages_before)
    # Files that the script left open are written out only when they are collected.
    for module in modules.values():
        module.__dict__.clear()
    gc.collect()
    for stream in streams:
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    return error, list(modules)


def _execute(path: str, main: types.ModuleType) -> str | None:
    try:
        exec(compile(Path(path).read_bytes(), path, "exec", dont_inherit=True), main.__dict__)
    except SystemExit as request:
        return _exit_error(request.code)
    except BaseException as error:
        report = traceback.TracebackException.from_exception(error)
        report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(_PACKAGE)]
        text = "".join(report.format())
        print(text, end="", file=sys.stderr)
        return text.rstrip()
    return None


def _exit_error(code: object) -> str | None:
    if code is None or code == 0:
        return None
    if isinstance(code, int):
        return f"The script exited with status {int(code)}."
    print(code, file=sys.stderr)
    return f"The script exited with status 1: {code}"


def _forget_rays_exit_handlers() -> None:
    """These two are registered on import, which for the script has already happened."""
    atexit._clear()
    atexit.register(logging.shutdown)
    atexit.register(multiprocessing.util._exit_function)  # type: ignore[attr-defined]


def _intercept_immediate_exit() -> list[int]:
    """The statuses that `os._exit` is called with: for real it would take the actor with it."""
    real_exit, actor = os._exit, os.getpid()
    statuses: list[int] = []

    def exit_script(status: int) -> NoReturn:
        if os.getpid() == actor and threading.current_thread() is threading.main_thread():
            statuses.append(status)
            raise SystemExit(status)
        real_exit(status)

    os._exit = exit_script
    return statuses


def _finish_threads(before: set[threading.Thread]) -> None:
    for wake_idle_pool in reversed(threading._threading_atexits):  # type: ignore[attr-defined]
        wake_idle_pool()
    while working := [each for each in threading.enumerate() if not each.daemon and each not in before]:
        for thread in working:
            thread.join()


def _local_modules(packages_before: set[str]) -> dict[str, types.ModuleType]:
    installed = (
        *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib")),
        *site.getsitepackages(),
        site.getusersitepackages(),
    )
    new = [module for name, module in [*sys.modules.items()] if name.partition(".")[0] not in packages_before]
    files = ((getattr(module, "__dict__", {}).get("__file__"), module) for module in new)
    return {
        os.path.abspath(file): module
        for file, module in files
        if isinstance(file, str) and not file.startswith(installed)
    }
