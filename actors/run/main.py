"""A run's coordinator: a process of its own that owns the actors, the futures and an embedded Ray.

It sends the `paceline` process every record and measurement, and last its verdict. That process may cancel
the run, and does so by dying too.
"""

import asyncio
import contextlib
import functools
import threading
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NoReturn

from paceline.actors.cluster import connect
from paceline.actors.cluster.doctor.paths import check_shared_paths
from paceline.actors.run.loop import RunLoop
from paceline.actors.run.placement import Placement, place
from paceline.actors.run.recorder import Recorder
from paceline.actors.run.request import Cancel, Command, News, RunRequest, Verdict, coordinator_log
from paceline.actors.session.supervisor import SessionSupervisor
from paceline.controller.messages import Finish, RunAborted
from paceline.dsl.errors import PipelineError
from paceline.store.journal.records import RunEnded
from paceline.system.processes import Channel, exec_clean_up
from paceline.system.signals import die_of_signals

_ORPHANED = "the paceline process died"
_ORPHAN_LIMIT = 20.0
# They only wait, on storage or the JVM, and a kill must never queue behind them.
_MOST_THREADS = 256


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
        self._sessions = SessionSupervisor(request, self._recorder)
        self._current: tuple[asyncio.AbstractEventLoop, RunLoop] | None = None
        self._cancellation: RunAborted | None = None
        self._leaving = threading.Lock()

    def run(self) -> NoReturn:
        threading.Thread(target=self._listen, daemon=True).start()
        verdict: Verdict
        try:
            placement = self._place()
            # Not asyncio.run, which would wait for a thread that is still waiting for Spark to start.
            loop = asyncio.new_event_loop()
            loop.set_default_executor(ThreadPoolExecutor(_MOST_THREADS))
            verdict = loop.run_until_complete(self._run_passes(placement))
        except PipelineError as error:
            verdict = error
        except Exception as error:
            traceback.print_exc()
            verdict = Finish(
                "failed", f"Paceline itself failed ({error!r}); see {coordinator_log(self._request.store)}"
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
        check = functools.partial(
            check_shared_paths, request.pipeline, request.pending, state=str(request.store.folder)
        )
        return place(request, cluster, connect.nodes(), self._workdir, check)

    async def _run_passes(self, placement: Placement) -> Finish:
        request = self._request
        attempts_made: Counter[str] = Counter()
        for workload in request.workloads:
            run_loop = RunLoop(
                request,
                workload,
                placement=placement,
                recorder=self._recorder,
                sessions=self._sessions,
                attempts_made=attempts_made,
                send=self._send,
            )
            self._current = asyncio.get_running_loop(), run_loop
            if self._cancellation:
                run_loop.abort(self._cancellation)
            finish = await run_loop.run()
            if finish.status != "succeeded" or not request.profiling:
                break
            for name, attempt in attempts_made.items():
                request.store.discard(request.pipeline.by_id[name], attempt)
        if finish.status == "failed" and not self._sessions.ever_started and not self._recorder.journal_error:
            raise PipelineError(finish.reason)
        return finish

    def _listen(self) -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                if isinstance(command := self._channel.recv(), Cancel):
                    self._cancel(command.reason)
        self._cancel(_ORPHANED)
        time.sleep(_ORPHAN_LIMIT)
        self._leave(Finish("cancelled", _ORPHANED))

    def _cancel(self, reason: str) -> None:
        self._cancellation = RunAborted(self._request.clock.now(), "cancelled", reason)
        if self._current is None:
            self._leave(Finish("cancelled", reason))
        loop, run_loop = self._current
        loop.call_soon_threadsafe(run_loop.abort, self._cancellation)

    def _send(self, message: News | Verdict) -> None:
        with contextlib.suppress(OSError):
            self._channel.send(message)

    def _leave(self, verdict: Verdict) -> NoReturn:
        self._leaving.acquire()
        try:
            self._send(verdict)
            self._sessions.close()
            if self._cancellation and self._cancellation.reason == _ORPHANED:
                self._close_journal(verdict)
        finally:
            exec_clean_up(self._workdir)

    def _close_journal(self, verdict: Verdict) -> None:
        finish = verdict if isinstance(verdict, Finish) else Finish("failed", str(verdict))
        self._recorder.record(RunEnded(self._request.clock.now(), finish.status, finish.reason))
        self._request.store.close()
