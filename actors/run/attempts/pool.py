"""The application actors of one pass over the graph: those made ahead, and those at work."""

import asyncio
from collections.abc import Callable, Mapping, Sequence

from paceline.actors.messages import Announcement
from paceline.actors.run.attempts.attempt import Attempt, cluster_gone, session_died
from paceline.actors.run.attempts.futures import Futures
from paceline.actors.run.attempts.handle import ApplicationHandle
from paceline.actors.run.attempts.idle_actors import IdleActors
from paceline.actors.run.context import RunContext
from paceline.actors.run.controller_link import ControllerLink
from paceline.actors.session.client import Session
from paceline.controller.messages import OutputReady, Settle, Start
from paceline.store.run_store import OutputRecord


class ActorPool:
    """It decides nothing. `levels` has those of the applications that have succeeded or are reused."""

    def __init__(self, context: RunContext, link: ControllerLink, tasks: asyncio.TaskGroup) -> None:
        self._context = context
        self._pipeline = context.request.pipeline
        self._link = link
        self._tasks = tasks
        self._futures = Futures(context.backend)
        self.idle = IdleActors(context.backend)
        self._prepared: dict[str, ApplicationHandle] = {}
        self.running: dict[str, Attempt] = {}
        self.levels: dict[str, int] = {}
        self._passes: dict[str, int] = {}
        self._sessions: dict[str, Mapping[str, Session]] = {}

    def for_improvement(self, applications: Sequence[str]) -> "ActorPool":
        """Only what starts in the new pool is given the futures and the memory ports that are made there."""
        pool = ActorPool(self._context, self._link, self._tasks)
        pool._futures, pool._passes, pool.idle = self._futures.copy(), dict(self._passes), self.idle
        pool.levels = {name: self.levels[name] for name in self.levels.keys() - set(applications)}
        return pool

    def take_over(self, application_id: str, improvement: "ActorPool", *, published: bool) -> None:
        """For an attempt that succeeded there. Its futures named staging; those here name the real paths."""
        loser = self if published else improvement
        ports = self._pipeline.by_id[application_id].memory_ports
        loser.free(application_id, ports, loser._sessions.get(application_id, {}))
        if published:
            self.levels[application_id] = improvement.levels[application_id]
            self._passes[application_id] = improvement._passes[application_id]
            self._sessions[application_id] = improvement._sessions[application_id]
            if application_id in self._context.request.store.left.offered:
                self._redirect_readers(application_id)

    def prepare(self, application_id: str, cluster: str = "", *, early: bool = False) -> None:
        application = self._pipeline.by_id[application_id]
        self._dismiss(application_id)
        # The consumers of a finished application keep the futures of what it published.
        futures = self._futures.copy() if application_id in self.levels else self._futures
        self._prepared[application_id] = ApplicationHandle(
            self._context,
            self._link.actor,
            application,
            cluster or application.clusters[0],
            futures,
            self.idle,
            early=early,
        )

    async def first_is_warm(self) -> None:
        if first := next(iter(self._prepared.values()), None):
            await first.warm()

    def start(self, start: Start, sessions: Mapping[str, Session], on_end: Callable[[Attempt], None]) -> None:
        name = start.application
        unfinished = (each for each in self._pipeline.by_id[name].upstream if each not in self.levels)
        early = {each: self.running[each] for each in unfinished if each in self.running}
        # An early consumer's actor is still waiting on the futures that come with its producer's end.
        if early or self._prepared[name].died or start.cluster not in ("", self._prepared[name].cluster):
            self.prepare(name, start.cluster, early=bool(early))
        if not start.refill:
            self._passes[name] = start.pass_number
        handle = self._prepared.pop(name)
        session = sessions.get(handle.cluster)
        attempt = Attempt(self._context, self._link, handle, start, session, early, self._passes)
        self._sessions[name] = {attempt.cluster: attempt.session} if attempt.session else {}
        self.running[name] = attempt
        self._tasks.create_task(self._perform(attempt, on_end))

    def output_ready(self, announcement: Announcement) -> OutputReady | None:
        attempt = next((each for each in self.running.values() if each.handle.tag == announcement.tag), None)
        if attempt is None or attempt.start.refill:
            return None
        start, port = attempt.start, announcement.port
        record = OutputRecord(announcement.location, start.level, None)
        self._futures.fulfil_early(start.application, port, record)
        return OutputReady(0.0, start.application, start.attempt, port)

    def settle(self, settle: Settle) -> None:
        application = self._pipeline.by_id[settle.application]
        self._dismiss(application.id)
        if application.id in self.levels:
            return
        if settle.status in ("succeeded", "reused") and settle.level:
            self.levels[application.id] = settle.level
        if settle.stale:
            self._context.request.store.left.leave(application.id)
        if settle.status == "reused" or settle.cause == "unselected":
            self._futures.fulfil(application.id, self._context.request.store.existing(application))

    def free(
        self, application_id: str, ports: Sequence[int], sessions: Mapping[str, Session]
    ) -> list["asyncio.Task[None]"]:
        application, number = self._pipeline.by_id[application_id], self._passes.get(application_id, 1)
        supervisors = self._context.sessions
        return [
            self._tasks.create_task(supervisors[cluster].free(sessions[cluster], application, ports, number))
            for cluster in filter(sessions.__contains__, application.clusters if ports else ())
        ]

    def session_lost(self, cluster: str) -> None:
        for attempt in self.running.values():
            if attempt.session and attempt.cluster == cluster:
                attempt.stop(session_died(attempt.application), lost=True)

    def cluster_lost(self, cluster: str, reason: str) -> None:
        for attempt in self.running.values():
            if attempt.cluster == cluster:
                attempt.stop(cluster_gone(cluster, reason), lost=True)

    async def _perform(self, attempt: Attempt, on_end: Callable[[Attempt], None]) -> None:
        await attempt.perform()
        self._futures.withdraw_early(attempt.application.id)
        del self.running[attempt.application.id]
        if attempt.outcome.error is None:
            attempt.handle.release()
        on_end(attempt)
        await attempt.handle.kill()  # last, since its consumers need not wait for that

    def _redirect_readers(self, application_id: str) -> None:
        """Those made ahead were given the paths of its stale result."""
        store, by_id = self._context.request.store, self._pipeline.by_id
        self._futures.fulfil(application_id, store.existing(by_id[application_id]))
        for name in [each for each in self._prepared if application_id in by_id[each].upstream]:
            self.prepare(name, self._prepared[name].cluster)

    def _dismiss(self, application_id: str) -> None:
        if handle := self._prepared.pop(application_id, None):
            self._tasks.create_task(handle.kill())
