"""For one pass over the graph: keeps each cluster in sessions, and tells the controller what is there."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Callable
from functools import partial

from paceline.actors.run.attempts.pool import ActorPool
from paceline.actors.run.context import RunContext
from paceline.actors.run.controller_link import ControllerLink
from paceline.actors.run.resizing import Resizer
from paceline.actors.session.client import Session
from paceline.actors.session.spec import SessionFailed
from paceline.actors.spark.host import SessionGone
from paceline.controller import messages as m
from paceline.controller.timing import StartUp
from paceline.wording import on_cluster


class SessionSupply:
    """Nothing is started until `needed` is set. A pipeline that names no cluster has one, called ""."""

    def __init__(
        self,
        context: RunContext,
        link: ControllerLink,
        pool: ActorPool,
        abort: Callable[[m.RunAborted], None],
        resizer: Resizer | None,
    ) -> None:
        self._resizer = resizer
        self._context = context
        self._link = link
        self._pool = pool
        self._abort = abort
        self._losses_untold: Counter[str] = Counter()
        self._shares: dict[str, float] = {}
        self._starts_at_once = True
        self.needed = asyncio.Event()

    async def run(self) -> None:
        """Until cancelled."""
        self._starts_at_once = self.needed.is_set()
        async with asyncio.TaskGroup() as named:
            for cluster in filter(None, self._context.sessions):
                named.create_task(self._keep(cluster))
            try:
                await self._supply("")
            except SessionFailed as error:
                self._abort(m.RunAborted(0.0, "failed", str(error)))

    def told(self, event: m.Event | None) -> dict[str, Session]:
        """The sessions that the controller's answer to the event counts on, by cluster.

        What it decided for one session is never done in the next, which lacks its memory ports.
        """
        if isinstance(event, m.SessionLost):
            self._losses_untold[event.cluster] -= 1
        current = self._context.current_sessions.items()
        return {cluster: session for cluster, session in current if not self._losses_untold[cluster]}

    def share_of(self, cluster: str) -> float:
        """The fraction of its planned cores that a cluster's session has."""
        return self._shares.get(cluster, 1.0)

    async def count_executors(self) -> None:
        if self._resizer:
            await self._resizer.look()
            return
        for cluster, session in self._context.current_sessions.items():
            with contextlib.suppress(SessionGone):
                self._note_executors(cluster, await self._context.backend.in_thread(session.host.executors))

    async def _keep(self, cluster: str) -> None:
        """A named cluster that fails is given up, and the run goes on with the others."""
        supervisor = self._context.sessions[cluster]

        async def supply() -> None:
            try:
                await self._supply(cluster)
            except SessionFailed as error:
                await supervisor.look()  # a lost node is the better reason
                supervisor.lose(str(error))

        async with asyncio.TaskGroup() as tasks:
            supplying = None if supervisor.lost_because else tasks.create_task(supply())
            await supervisor.watch(partial(self._cluster_lost, cluster))
            if supplying:
                supplying.cancel()

    async def _supply(self, cluster: str) -> None:
        spec = self._context.placement.on(cluster).shared
        # A controller that has heard of a start never asks for one, and another cluster may need that.
        if spec or self._context.placement.clusters:
            await self.needed.wait()
        if spec is None:
            await self._pool.first_is_warm()
            self._link.report(m.SessionReady(0.0, cluster))
            return
        await self._context.sessions[cluster].supply(
            spec, partial(self._session_ready, cluster), partial(self._session_lost, cluster)
        )

    async def _session_ready(self, cluster: str, session: Session) -> None:
        context, supervisor = self._context, self._context.sessions[cluster]
        await self._pool.first_is_warm()
        if self._resizer and session is supervisor.current:
            await self._resizer.opened(session)
        if session is not supervisor.current:
            return
        if not self._resizer:
            self._note_executors(cluster, session.info.executors)
        if supervisor.note_ready() and self._starts_at_once:
            now, warm = context.request.clock.now(), context.request.provider.is_warm
            context.send(StartUp(now - supervisor.queued, context.backend.wall_time(), warm, cluster=cluster))
        self._link.report(m.SessionReady(0.0, cluster))

    def _session_lost(self, cluster: str) -> None:
        self._losses_untold[cluster] += 1
        self._link.report(m.SessionLost(0.0, cluster))
        self._pool.session_lost(cluster)
        if self._resizer:
            self._resizer.lost()

    def _cluster_lost(self, cluster: str, reason: str) -> None:
        self._link.report(m.ClusterLost(0.0, cluster, self._context.recorder.summary(reason)))
        self._pool.cluster_lost(cluster, reason)

    def _note_executors(self, cluster: str, count: int) -> None:
        """With none left, RayDP is about to replace them, or else the session ends."""
        spec = self._context.placement.on(cluster).shared
        assert spec
        asked = spec.size.executors
        share = min(1.0, count / asked)
        if count and share != self.share_of(cluster):
            self._shares[cluster] = share
            self._link.report(m.SessionResized(0.0, share, cluster))
            session = f"The session{on_cluster(cluster)}"
            self._context.recorder.notice("executors", f"{session} has {count} of its {asked} executors.")
