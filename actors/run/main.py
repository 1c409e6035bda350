"""A run's coordinator: a process of its own that owns the actors, the futures and an embedded Ray.

It sends the `paceline` process every record and measurement, and last its verdict. That process may cancel
the run, and does so by dying too.
"""

import contextlib
import functools
import threading
import time
import traceback
from pathlib import Path
from typing import NoReturn

from paceline.actors.cluster import connect
from paceline.actors.cluster.doctor.paths import check_shared_paths
from paceline.actors.multicluster.placing import place_clusters
from paceline.actors.multicluster.remote_driver import RemoteDriver
from paceline.actors.ray_backend import RayBackend
from paceline.actors.run.passes import Passes
from paceline.actors.run.placement import Placement, place
from paceline.actors.run.recorder import Recorder
from paceline.actors.run.request import (
    Cancel,
    Command,
    News,
    RunRequest,
    Verdict,
    coordinator_log,
)
from paceline.actors.session.provider import SessionProvider
from paceline.controller.messages import Finish
from paceline.dsl.errors import PipelineError
from paceline.store.backends.base import in_parallel
from paceline.store.journal.records import RunEnded
from paceline.system.processes import Channel, exec_clean_up
from paceline.system.signals import die_of_signals

_ORPHANED = "the paceline process died"
_ORPHAN_LIMIT = 20.0


def main(channel: "Channel[News | Verdict, Command]") -> None:
    request = channel.recv()
    assert isinstance(request, RunRequest)
    _Coordinator(channel, request).run()


class _Coordinator:
    def __init__(self, channel: "Channel[News | Verdict, Command]", request: RunRequest) -> None:
        self._channel = channel
        self._request = request
        self._workdir = Path.cwd()
        self._recorder = Recorder(request.pipeline, request.store, request.clock, request.secrets, self._send)
        self._placement: Placement | None = None
        self._passes: Passes | None = None
        self._cancelled_for: str | None = None
        self._leaving = threading.Lock()

    def run(self) -> NoReturn:
        request = self._request
        if request.shares_spark:
            request.provider.prepare(request.session_log)
        threading.Thread(target=self._listen, daemon=True).start()
        verdict: Verdict
        try:
            self._placement = self._place()
            self._passes = Passes(request, self._placement, RayBackend(), self._recorder, self._send)
            verdict = self._passes.run()
        except PipelineError as error:
            verdict = error
        except Exception as error:
            traceback.print_exc()
            verdict = Finish(
                "failed", f"Paceline itself failed ({error!r}); see {coordinator_log(request.store)}"
            )
        self._leave(verdict)

    def _place(self) -> Placement:
        request, cluster = self._request, self._request.provider.cluster
        if cluster is None:
            cluster = connect.start_embedded(self._workdir, *request.provider.offer())
        else:
            joined = connect.join(cluster.address)
            cluster = cluster if cluster.embedded else joined
        # A signal here was sent to the whole tree of processes, as by `ray job stop`, and SIGKILL follows
        # soon. Ray's handler would linger, and might let what a stopped script wrote be published.
        die_of_signals()
        if request.pipeline.settings.clusters:
            return place_clusters(request, cluster, self._workdir)
        check = functools.partial(
            check_shared_paths, request.pipeline, request.pending, state=str(request.store.folder)
        )
        return place(request, cluster, connect.nodes(), self._workdir, check)

    def _listen(self) -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                if isinstance(command := self._channel.recv(), Cancel):
                    self._cancel(command.reason)
        self._cancel(_ORPHANED)
        time.sleep(_ORPHAN_LIMIT)
        self._leave(Finish("cancelled", _ORPHANED))

    def _cancel(self, reason: str) -> None:
        self._cancelled_for = reason
        if self._passes is None:
            self._leave(Finish("cancelled", reason))
        self._passes.cancel(reason)

    def _send(self, message: News | Verdict) -> None:
        with contextlib.suppress(OSError):
            self._channel.send(message)

    def _leave(self, verdict: Verdict) -> NoReturn:
        self._leaving.acquire()
        try:
            self._send(verdict)
            self._end_sessions()
            if self._cancelled_for == _ORPHANED:
                self._close_journal(verdict)
        finally:
            exec_clean_up(self._workdir)

    def _end_sessions(self) -> None:
        named = self._placement.clusters.values() if self._placement else ()
        drivers = (each.driver for each in named if each.driver)
        holders: list[SessionProvider | RemoteDriver] = [
            self._request.provider,
            *self._request.providers.values(),
            *drivers,
        ]
        in_parallel(lambda each: each.close(), holders)

    def _close_journal(self, verdict: Verdict) -> None:
        finish = verdict if isinstance(verdict, Finish) else Finish("failed", str(verdict))
        self._recorder.record(RunEnded(self._request.clock.now(), finish.status, finish.reason))
        self._request.store.close()
