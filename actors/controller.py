"""The controller actor: a shell around the pure controller, where applications wait for their turn."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import ray

from paceline.actors.messages import Announcement, Answer, AttemptSpec, Mail
from paceline.controller.core import Controller
from paceline.controller.messages import Event, Instruction
from paceline.controller.workload import Workload
from paceline.store.run_store import OutputRecord


class ControllerActor:
    """Holds the timing profiles and the deadline budget. Ray restarts it blank if it dies."""

    def __init__(self, workload: Workload) -> None:
        self._controller = Controller(workload)
        self._events_seen = 0
        self._instructions: list[Instruction] = []
        self._mail = Mail()
        self._heard = asyncio.Condition()
        self._announcements: asyncio.Queue[Announcement] = asyncio.Queue()

    async def handle(self, seen: int, events: Sequence[Event], mail: Mail) -> Answer | None:
        """The answer to the last event. None if it has not seen `seen` events, and must be told them all.

        Ray may deliver a call twice, so events that it has seen already are passed over.
        """
        if seen > self._events_seen:
            return None
        for event in events[self._events_seen - seen :]:
            self._instructions = self._controller.handle(event)
            self._events_seen += 1
        answer = Answer(self._instructions, self._controller.wake_at)
        async with self._heard:
            self._mail = mail
            self._heard.notify_all()
        return answer

    async def turn(self, tag: str) -> AttemptSpec:
        async with self._heard:
            await self._heard.wait_for(lambda: tag in self._mail.turns)
            return self._mail.turns[tag]

    async def published(self, tag: str) -> tuple[OutputRecord, ...]:
        async with self._heard:
            await self._heard.wait_for(lambda: tag in self._mail.published)
            return self._mail.published[tag]

    async def allowance(self, application: str, now: float) -> float | None:
        async with self._heard:
            await self._heard.wait_for(lambda: self._events_seen)
        return self._controller.allowance(application, now)

    async def predicted_end(self, now: float) -> float | None:
        return self._controller.predicted_end(now) if self._events_seen else None

    async def announce(self, announcement: Announcement) -> None:
        """If this actor dies holding one, the consumers merely wait for their producer's end."""
        self._announcements.put_nowait(announcement)

    async def next_announcement(self) -> Announcement:
        return await self._announcements.get()


@dataclass(frozen=True)
class ControllerClient:
    """One application actor's side. Its calls outlast a restart of the controller actor."""

    actor: Any
    tag: str
    application_id: str

    def turn(self) -> AttemptSpec:
        """Blocks until the controller has started this attempt."""
        spec: AttemptSpec = ray.get(self.actor.turn.remote(self.tag))
        return spec

    def published(self) -> tuple[OutputRecord, ...]:
        """Blocks until this attempt's outputs are published."""
        records: tuple[OutputRecord, ...] = ray.get(self.actor.published.remote(self.tag))
        return records

    def allowance(self, now: float) -> float | None:
        """When the attempt should have ended, on the run's clock. None if there is no deadline."""
        until: float | None = ray.get(self.actor.allowance.remote(self.application_id, now))
        return until

    def announce(self, port: int, location: str) -> None:
        """Offers an early output, without waiting."""
        self.actor.announce.remote(Announcement(self.tag, port, location))
