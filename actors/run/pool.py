"""The application actors of one pass over the graph: those made ahead, and those at work."""

import asyncio
import contextlib
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from paceline.actors.futures import Futures
from paceline.actors.handle import ApplicationHandle
from paceline.actors.run.attempt import Attempt, AttemptStopped, RunContext, session_died
from paceline.actors.run.memory_ports import HeldPorts
from paceline.actors.run.recorder import error_summary
from paceline.controller.messages import OutputReady, Settle, Start
from paceline.dsl.pipeline import Application
from paceline.store.run_store import OutputRecord


class ActorPool:
    def __init__(
        self,
        context: RunContext,
        *,
        controller: Any,
        strategy: object,
        tasks: asyncio.TaskGroup,
        attempts_made: Counter[str],
    ) -> None:
        self._context = context
        self._pipeline = context.request.pipeline
        self._controller = controller
        self._strategy = strategy
        self._tasks = tasks
        self._attempts_made = attempts_made
        self._futures = Futures()
        self._ports = HeldPorts(context.request, context.sessions)
        self._prepared: dict[str, ApplicationHandle] = {}
        self._restoring: dict[str, asyncio.Task[None]] = {}
        self._restorers: set[Attempt] = set()
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.running: dict[str, Attempt] = {}
        self.levels: dict[str, int] = {}

    def prepare(self, application_id: str, *, early: bool = False) -> None:
        self._dismiss(application_id)
        self._prepared[application_id] = self._make_actor(application_id, self._futures, early)

    async def first_is_warm(self) -> None:
        if first := next(iter(self._prepared.values()), None):
            await first.warm()

    def start(self, start: Start, on_end: Callable[[Attempt], None]) -> None:
        name = start.application
        application = self._pipeline.by_id[name]
        early = {each: self.running[each] for each in application.upstream if each in self.running}
        # An early consumer's actor is still waiting on the futures that come with its producer's end.
        if early or self._prepared[name].died:
            self.prepare(name, early=bool(early))
        self._attempts_made[name] += 1
        attempt = Attempt(
            self._context, self._prepared.pop(name), start, self._attempts_made[name], early_producers=early
        )
        self.running[name] = attempt
        self._tasks.create_task(self._perform(attempt, on_end))

    def output_ready(self, tag: str, port: int, location: str) -> OutputReady | None:
        attempt = next((each for each in self.running.values() if each.handle.tag == tag), None)
        if attempt is None:
            return None
        application, start = attempt.application, attempt.start
        self._futures.fulfil_early(application.id, port, OutputRecord(location, start.level, None))
        self._ports.note_held(application, port)
        return OutputReady(0.0, application.id, start.attempt, port)

    def settle(self, settle: Settle) -> None:
        application = self._pipeline.by_id[settle.application]
        self._dismiss(application.id)
        if settle.level is not None:
            self.levels[application.id] = settle.level
        if settle.status == "reused" or settle.reason == "unselected":
            self._futures.fulfil(application.id, self._context.request.store.existing(application))
        self._ports.note_settled(application)
        if not self._restoring:
            self._tasks.create_task(self._ports.free_unused())

    def session_lost(self) -> None:
        self._ports.note_session_lost()
        for attempt in (*self.running.values(), *self._restorers):
            if attempt.shares_spark:
                attempt.stop(session_died(attempt.application), lost=True)

    async def close(self) -> None:
        for attempt in self._restorers:
            attempt.stop("The run has ended.")
        await asyncio.gather(*self._restoring.values(), return_exceptions=True)
        await self._ports.free_unused()

    async def _perform(self, attempt: Attempt, on_end: Callable[[Attempt], None]) -> None:
        await self._work(attempt)
        self._futures.withdraw_early(attempt.application.id)
        del self.running[attempt.application.id]
        on_end(attempt)

    async def _work(self, attempt: Attempt) -> None:
        session = self._context.sessions.current
        async with contextlib.AsyncExitStack() as held:
            await attempt.perform(self._clear_the_way(attempt, held))
        if attempt.outcome.error is None and session is self._context.sessions.current:
            self._ports.note_held(attempt.application)
        else:
            await self._ports.free_outputs(attempt.application)

    async def _clear_the_way(self, attempt: Attempt, held: contextlib.AsyncExitStack) -> None:
        """The controller keeps to `lock`, but knows nothing of a producer that runs again."""
        application = attempt.application
        await self._restore_inputs(application)
        for name in sorted(set(application.locks)):
            await held.enter_async_context(self._locks[name])

    async def _restore_inputs(self, application: Application) -> None:
        """Memory ports go with their session, so after a loss or on a resume their producers run again."""
        while missing := self._ports.missing_producers(application):
            name = missing[0]
            if name in self.running:
                raise AttemptStopped(f"The early output of {name} is gone.", lost=True)
            if name not in self._restoring:
                self._restoring[name] = asyncio.ensure_future(self._run_again(name, application.id))
            await asyncio.shield(self._restoring[name])

    async def _run_again(self, name: str, needed_by: str) -> None:
        reason = f"run again, because {needed_by} needs a memory port of it that the session does not hold"
        self._attempts_made[name] += 1
        number, level = self._attempts_made[name], self.levels[name]
        handle = self._make_actor(name, self._futures.copy(), early=False)
        start = Start(name, number, level, reason)
        attempt = Attempt(self._context, handle, start, number, early_producers={}, for_memory_only=True)
        self._restorers.add(attempt)
        try:
            await self._work(attempt)
        finally:
            self._restorers.remove(attempt)
            del self._restoring[name]
        if attempt.outcome.error is not None:
            failure = (
                f"{name} failed when run again for its memory port: {error_summary(attempt.outcome.error)}"
            )
            raise AttemptStopped(failure, lost=attempt.lost)
        self._context.recorder.note(Settle(name, "succeeded", level, reason))

    def _make_actor(self, application_id: str, futures: Futures, early: bool) -> ApplicationHandle:
        return ApplicationHandle(
            self._pipeline,
            self._pipeline.by_id[application_id],
            controller=self._controller,
            futures=futures,
            strategy=self._strategy,
            own_session=self._context.placement.isolated.get(application_id),
            early=early,
        )

    def _dismiss(self, application_id: str) -> None:
        if handle := self._prepared.pop(application_id, None):
            self._tasks.create_task(handle.kill())
