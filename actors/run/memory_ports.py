"""The driver's account of memory ports: which the session holds, and when each can go."""

import asyncio
import contextlib

from paceline.actors.run.request import RunRequest
from paceline.actors.session.supervisor import SessionSupervisor
from paceline.actors.spark.host import SessionGone, port_key
from paceline.dsl.pipeline import Application, Edge


class HeldPorts:
    def __init__(self, request: RunRequest, sessions: SessionSupervisor) -> None:
        self._pipeline = request.pipeline
        self._run = request.store.run
        self._sessions = sessions
        self._held: set[Edge] = set()
        # A port stays until its producer and all its consumers are settled.
        self._users: dict[Edge, set[str]] = {}
        for application in request.applications:
            for edge in (*self.read_by(application), *_written_by(application)):
                self._users.setdefault(edge, set()).add(application.id)

    def read_by(self, application: Application) -> list[Edge]:
        edges = (port for port in application.inputs if isinstance(port, Edge))
        return [edge for edge in edges if self._pipeline.source_of(edge).kind == "memory"]

    def missing_producers(self, application: Application) -> list[str]:
        return list(
            dict.fromkeys(edge.producer for edge in self.read_by(application) if edge not in self._held)
        )

    def note_held(self, application: Application, port: int | None = None) -> None:
        self._held.update(edge for edge in _written_by(application) if port in (None, edge.port))

    def note_session_lost(self) -> None:
        self._held.clear()

    def note_settled(self, application: Application) -> None:
        for edge in (*self.read_by(application), *_written_by(application)):
            self._users.get(edge, set()).discard(application.id)

    async def free_unused(self) -> None:
        await self._free([edge for edge in self._held if not self._users.get(edge)])

    async def free_outputs(self, application: Application) -> None:
        await self._free(_written_by(application))

    async def _free(self, edges: list[Edge]) -> None:
        self._held.difference_update(edges)
        if edges and (session := self._sessions.current):
            keys = [port_key(self._run, self._pipeline.source_of(edge).location) for edge in edges]
            with contextlib.suppress(SessionGone):
                await asyncio.to_thread(session.host.free, keys)


def _written_by(application: Application) -> list[Edge]:
    numbered = enumerate(application.outputs, 1)
    return [Edge(application.id, port) for port, output in numbered if output.kind == "memory"]
