"""A whole run in its coordinator: one pass over the graph, or for a profile one for each level."""

from collections.abc import Callable

from paceline.actors.backend import Backend
from paceline.actors.run.context import RunContext
from paceline.actors.run.loop import RunLoop
from paceline.actors.run.placement import Placement
from paceline.actors.run.recorder import Recorder
from paceline.actors.run.request import News, RunRequest
from paceline.actors.session.supervisor import SessionSupervisor
from paceline.controller.messages import Finish, RunAborted
from paceline.dsl.errors import PipelineError


class Passes:
    def __init__(
        self,
        request: RunRequest,
        placement: Placement,
        backend: Backend,
        recorder: Recorder,
        send: Callable[[News], None],
    ) -> None:
        sessions = {
            name: SessionSupervisor(request.on_cluster(name), placement.on(name), backend, recorder)
            for name in ("", *placement.clusters, *request.job.lost)
        }
        self._context = RunContext(request, placement, backend, recorder, sessions, send)
        self._current: RunLoop | None = None
        self._cancellation: RunAborted | None = None

    def run(self) -> Finish:
        """Raises PipelineError if Spark never started. A thread that still waits for it is left behind."""
        return self._context.backend.event_loop.run_until_complete(self._run())

    def cancel(self, reason: str) -> None:
        """May be called from any thread."""
        self._context.backend.event_loop.call_soon_threadsafe(self._cancel, reason)

    def _cancel(self, reason: str) -> None:
        self._cancellation = RunAborted(0.0, "cancelled", reason)
        if self._current:
            self._current.abort(self._cancellation)

    async def _run(self) -> Finish:
        context, request = self._context, self._context.request
        for workload in request.workloads:
            self._current = RunLoop(context, workload)
            if self._cancellation:
                self._current.abort(self._cancellation)
            finish = await self._current.run()
            if finish.status != "succeeded" or not request.profiling:
                break
            for name, attempt in context.attempts_made.items():
                request.store.discard(request.pipeline.by_id[name], attempt)
        never_began = (
            context.sessions[""].never_came
            and not context.recorder.has_failure
            and not context.recorder.journal_error
        )
        if finish.status == "failed" and never_began:
            raise PipelineError(finish.reason)
        return finish
