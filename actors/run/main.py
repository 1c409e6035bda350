"""The run's driver: a process of its own that owns the actors, the futures and an embedded Ray.

It sends the `paceline` process every record and measurement, and last a `Finish` or a `PipelineError`.
Any message from there cancels the run, and so does that process's death.
"""

import asyncio
import contextlib
import threading
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

from paceline.actors.cluster import connect
from paceline.actors.run.loop import Conductor
from paceline.actors.run.placement import Layout, lay_out
from paceline.actors.run.recorder import Recorder
from paceline.actors.run.request import RunRequest, driver_log
from paceline.actors.session.supervisor import Sessions
from paceline.controller.messages import Finish, RunAborted
from paceline.dsl.errors import PipelineError
from paceline.store.journal.records import RunEnded
from paceline.system.processes import Channel, become_sweeper

_ORPHANED = "the paceline process died"
_ORPHAN_LIMIT = 20.0
# They only wait, on storage or the JVM, and a kill must never queue behind them.
_MOST_THREADS = 256


def main(channel: "Channel[Any, Any]") -> None:
    _Driver(channel, channel.recv()).drive()


class _Driver:
    def __init__(self, channel: "Channel[Any, Any]", request: RunRequest) -> None:
        self._channel = channel
        self._request = request
        self._workdir = Path.cwd()
        self._recorder = Recorder(
            request.pipeline, request.ledger, request.clock, request.secrets, self._send
        )
        self._sessions = Sessions(request, self._recorder)
        self._conducting: tuple[asyncio.AbstractEventLoop, Conductor] | None = None
        self._cancellation: RunAborted | None = None
        self._leaving = threading.Lock()

    def drive(self) -> NoReturn:
        threading.Thread(target=self._listen, daemon=True).start()
        verdict: Finish | PipelineError
        try:
            known = self._request.cluster
            joined = connect.join(known.address) if known else connect.start_embedded(self._workdir)
            layout = lay_out(self._request, known if known and known.embedded else joined, self._workdir)
            # Not asyncio.run, which would wait for a thread that is still waiting for Spark to start.
            loop = asyncio.new_event_loop()
            loop.set_default_executor(ThreadPoolExecutor(_MOST_THREADS))
            verdict = loop.run_until_complete(self._conduct(layout))
        except PipelineError as error:
            verdict = error
        except Exception as error:
            traceback.print_exc()
            verdict = Finish(
                "failed", f"Paceline itself failed ({error!r}); see {driver_log(self._request.ledger)}"
            )
        self._leave(verdict)

    async def _conduct(self, layout: Layout) -> Finish:
        request = self._request
        if layout.shared and layout.shared.size.total_cores != request.circumstances.cores:
            circumstances = replace(request.circumstances, cores=layout.shared.size.total_cores)
            request = replace(request, circumstances=circumstances, workloads=request.replan(circumstances))
        attempts_made: Counter[str] = Counter()
        for workload in request.workloads:
            conductor = Conductor(
                request,
                workload,
                layout=layout,
                recorder=self._recorder,
                sessions=self._sessions,
                attempts_made=attempts_made,
                send=self._send,
            )
            self._conducting = asyncio.get_running_loop(), conductor
            if self._cancellation:
                conductor.abort(self._cancellation)
            finish = await conductor.conduct()
            if finish.status != "succeeded" or not request.profiling:
                break
            for name, attempt in attempts_made.items():
                request.ledger.discard(request.pipeline.by_id[name], attempt)
        if finish.status == "failed" and not self._sessions.ever_started and not self._recorder.journal_error:
            raise PipelineError(finish.reason)
        return finish

    def _listen(self) -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                self._cancel(self._channel.recv())
        self._cancel(_ORPHANED)
        time.sleep(_ORPHAN_LIMIT)
        self._leave(Finish("cancelled", _ORPHANED))

    def _cancel(self, reason: str) -> None:
        self._cancellation = RunAborted(self._request.clock.now(), "cancelled", reason)
        if self._conducting is None:
            self._leave(Finish("cancelled", reason))
        loop, conductor = self._conducting
        loop.call_soon_threadsafe(conductor.abort, self._cancellation)

    def _send(self, message: object) -> None:
        with contextlib.suppress(OSError):
            self._channel.send(message)

    def _leave(self, verdict: Finish | PipelineError) -> NoReturn:
        self._leaving.acquire()
        try:
            self._send(verdict)
            self._sessions.close()
            if self._cancellation and self._cancellation.reason == _ORPHANED:
                self._close_journal(verdict)
        finally:
            become_sweeper(self._workdir)

    def _close_journal(self, verdict: Finish | PipelineError) -> None:
        finish = verdict if isinstance(verdict, Finish) else Finish("failed", str(verdict))
        self._recorder.record(RunEnded(self._request.clock.now(), finish.status, finish.reason))
        self._request.ledger.close()
