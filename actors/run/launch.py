"""Starts a run's coordinator and follows it to its end. Imports no Ray."""

import glob
import os
import time
from collections.abc import Callable

from paceline.actors.cluster import jobs
from paceline.actors.run.request import Cancel, Command, News, RunRequest, Verdict, coordinator_log
from paceline.actors.session.java import java_environment
from paceline.actors.session.r_needs import lack_of_r
from paceline.dsl.errors import PipelineError
from paceline.store.run_store import RunStore
from paceline.system.processes import Channel, wait_until
from paceline.system.signals import Signals

_COORDINATOR = jobs.RayJob[Command, News | Verdict]("paceline.actors.run.main")
_CANCEL_LIMIT = 30.0
_EXIT_LIMIT = 10.0
_ORPHAN_LIMIT = 5.0
_POLL = 0.1


def coordinate(request: RunRequest, signals: Signals, listener: Callable[[News], None]) -> Verdict | None:
    """How the run ended, or None if the coordinator died. Nothing that it started is left."""
    uses_spark = any(request.pipeline.by_id[name].uses_spark for name in request.pending)
    java = java_environment(request.environ) if uses_spark else {}
    if lacking := lack_of_r(request.pipeline, request.pending, request.environ):
        raise PipelineError("\n".join(lacking))
    cluster = request.provider.cluster
    with jobs.temporary_workdir() as workdir:
        admission = cluster.environment if cluster else jobs.embedded_environment(workdir)
        with _COORDINATOR.running(
            workdir=workdir,
            log=coordinator_log(request.store),
            environ={**request.environ, **java, **admission},
            keep_fds=[request.store.lock_fd],
        ) as channel:
            try:
                channel.send(request)
                return _follow(channel, signals, listener)
            except (EOFError, ConnectionError):
                return None


def await_orphans(store: RunStore) -> None:
    """Actors take a moment to notice that the coordinator has died, and their scripts write till then."""
    folder = os.path.realpath(store.folder) + os.sep

    def logs_here(stdout: str) -> bool:
        try:
            return os.readlink(stdout).startswith(folder)
        except OSError:
            return False

    wait_until(lambda: not any(map(logs_here, glob.glob("/proc/[0-9]*/fd/1"))), _ORPHAN_LIMIT, interval=0.05)


def _follow(
    channel: "Channel[Command, News | Verdict]", signals: Signals, listener: Callable[[News], None]
) -> Verdict | None:
    give_up_at = None
    while len(signals.received) < 2 and (give_up_at is None or time.monotonic() < give_up_at):
        if signals.received and give_up_at is None:
            give_up_at = time.monotonic() + _CANCEL_LIMIT
            channel.send(Cancel(signals.reason))
        if channel.poll(_POLL):
            message = channel.recv()
            if isinstance(message, Verdict):
                channel.poll(_EXIT_LIMIT)
                return message
            listener(message)
    return None
