"""Actors whose commands have succeeded, kept for later ones. A new one costs more than a small command."""

import asyncio
from dataclasses import dataclass

from paceline.actors.backend import Backend, Process, RemoteApplication

_MOST_KEPT = 4


@dataclass(frozen=True)
class IdleActor:
    """It is on this node, and none of its calls is outstanding."""

    actor: RemoteApplication
    process: Process


class IdleActors:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._kept: list[IdleActor] = []
        self._room = _MOST_KEPT

    def keep(self, idle: IdleActor) -> bool:
        has_room = len(self._kept) < self._room
        if has_room:
            self._kept.append(idle)
        return has_room

    def take(self) -> IdleActor | None:
        while self._kept:
            if (idle := self._kept.pop()).process.is_running():
                return idle
        return None

    async def end(self) -> None:
        ending, self._kept, self._room = self._kept, [], 0
        await asyncio.gather(*(self._backend.in_thread(each.process.kill_tree) for each in ending))
        for each in ending:
            each.actor.kill()
