"""Starts the run's driver and follows it to its end. The caller's process never imports Ray."""

import contextlib
import os
import secrets
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from paceline.actors.run.request import Progress, RunRequest, driver_log
from paceline.controller.messages import Finish
from paceline.controller.timing import Observation, StartUp
from paceline.dsl.errors import PipelineError
from paceline.store.journal.records import Record
from paceline.system.processes import Channel, kill_session, spawn

_CANCEL_LIMIT = 30.0
_EXIT_LIMIT = 10.0
_POLL = 0.1
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def ray_address(given: str | None) -> str | None:
    """The cluster to join: the one named, else that of a program which has started Ray itself."""
    # Looked up and not imported: a program that has not imported Ray has none running.
    ray = sys.modules.get("ray")
    own = ray.get_runtime_context().gcs_address if ray and ray.is_initialized() else None
    address = given or own or os.environ.get("RAY_ADDRESS")
    return None if address in ("", "local") else address


def embedded_environment(workdir: str) -> dict[str, str]:
    """Keeps an embedded Ray and its Spark on loopback, and other users of the machine out of Ray."""
    return {
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_TMPDIR": workdir,
        "RAY_worker_niceness": "0",
        "SPARK_LOCAL_IP": "127.0.0.1",
    }


def make_workdir() -> str:
    # Not TMPDIR, which is often too long a path for the sockets that Ray makes here.
    return tempfile.mkdtemp(prefix="paceline-", dir=os.environ.get("RAY_TMPDIR", "/tmp"))


def helper_environment(environ: Mapping[str, str]) -> dict[str, str]:
    return {**environ, "PYTHONHASHSEED": environ.get("PYTHONHASHSEED", "0"), "RAY_USAGE_STATS_ENABLED": "0"}


@contextlib.contextmanager
def noting_signals() -> Iterator[list[str]]:
    """Ctrl-C and its kin become entries in a list, so that they never cut a clean-up in half."""
    noted: list[str] = []
    on_main_thread = threading.current_thread() is threading.main_thread()
    # A shell ignores SIGINT for all that it starts in the background, but under nohup SIGHUP is meant.
    nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    wanted = [each for each in _SIGNALS if not (nohup and each == signal.SIGHUP)]
    ours = [each for each in wanted if on_main_thread and signal.getsignal(each) is not None]
    before = {
        each: signal.signal(each, lambda number, _: noted.append(signal.Signals(number).name))
        for each in ours
    }
    try:
        yield noted
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


def drive(
    request: RunRequest,
    java: Mapping[str, str],
    signals: list[str],
    listener: Callable[[Record | Observation | StartUp | Progress], None],
) -> Finish | PipelineError | None:
    """How the run ended, or None if the driver died. Nothing that it started is left."""
    workdir = make_workdir()
    admission = request.cluster.environment if request.cluster else embedded_environment(workdir)
    process, channel = spawn(
        "paceline.actors.run.main",
        log=driver_log(request.store),
        cwd=workdir,
        env={**helper_environment(request.environ), **java, **admission},
        new_session=True,
        keep_fds=[request.store.lock_fd],
    )
    try:
        channel.send(request)
        return _follow(channel, signals, listener)
    except (EOFError, ConnectionError):
        return None
    finally:
        kill_session(process.pid)
        process.wait()
        channel.close()
        shutil.rmtree(workdir, ignore_errors=True)


def _follow(
    channel: "Channel[Any, Any]", signals: list[str], listener: Callable[[Any], None]
) -> Finish | PipelineError | None:
    give_up_at = None
    while len(signals) < 2 and (give_up_at is None or time.monotonic() < give_up_at):
        if signals and give_up_at is None:
            give_up_at = time.monotonic() + _CANCEL_LIMIT
            channel.send(interrupted_by(signals))
        if channel.poll(_POLL):
            message = channel.recv()
            if isinstance(message, Finish | PipelineError):
                channel.poll(_EXIT_LIMIT)
                return message
            listener(message)
    return None


def interrupted_by(signals: list[str]) -> str:
    return f"interrupted by {signals[0]}"
