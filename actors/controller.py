"""The controller actor: a shell around the pure controller, where applications wait for their turn."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import ray

from paceline.actors.messages import AttemptSpec, published_key, turn_key
from paceline.controller.core import Controller
from paceline.controller.messages import Event, Instruction
from paceline.controller.workload import Workload
from paceline.store.run_store import OutputRecord

_ANSWER_LIMIT = 300.0
_WAITING_CALLS = 10_000


@dataclass(frozen=True)
class Answer:
    instructions: list[Instruction]
    wake_at: float | None


class ControllerActor:
    """Holds the timing profiles and the deadline budget. Ray restarts it blank if it dies."""

    def __init__(self, workload: Workload) -> None:
        self._controller = Controller(workload)
        self._events_seen = 0
        self._mail: Mapping[str, object] = {}
        self._heard = asyncio.Condition()
        self._announcements: asyncio.Queue[tuple[str, int, str]] = asyncio.Queue()

    async def handle(self, seen: int, events: Sequence[Event], mail: Mapping[str, object]) -> Answer | None:
        """The answer to the last event. None if it has not seen `seen` events, and must be told them all."""
        if seen != self._events_seen:
            return None
        instructions: list[Instruction] = []
        for event in events:
            instructions = self._controller.handle(event)
        self._events_seen += len(events)
        async with self._heard:
            self._mail = mail
            self._heard.notify_all()
        return Answer(instructions, self._controller.wake_at)

    async def collect(self, key: str) -> object:
        """Waits for a letter: an attempt's turn and level, or the records of what it published."""
        async with self._heard:
            await self._heard.wait_for(lambda: key in self._mail)
            return self._mail[key]

    async def allowance(self, application: str, now: float) -> float | None:
        async with self._heard:
            await self._heard.wait_for(lambda: self._events_seen)
        return self._controller.allowance(application, now)

    async def predicted_end(self, now: float) -> float | None:
        return self._controller.predicted_end(now) if self._events_seen else None

    async def announce(self, tag: str, port: int, location: str) -> None:
        """An early output. If this actor dies holding one, its consumers merely wait for the end."""
        self._announcements.put_nowait((tag, port, location))

    async def next_announcement(self) -> tuple[str, int, str]:
        return await self._announcements.get()


@dataclass(frozen=True)
class ControllerClient:
    """One application actor's side. Its calls outlast a restart of the controller actor."""

    actor: Any
    tag: str
    application_id: str

    def turn(self) -> AttemptSpec:
        """Blocks until the controller has started this attempt."""
        spec: AttemptSpec = ray.get(self.actor.collect.remote(turn_key(self.tag)))
        return spec

    def published(self) -> tuple[OutputRecord, ...]:
        """Blocks until this attempt's outputs are published."""
        records: tuple[OutputRecord, ...] = ray.get(self.actor.collect.remote(published_key(self.tag)))
        return records

    def allowance(self, now: float) -> float | None:
        """When the attempt should have ended, on the run's clock. None if there is no deadline."""
        until: float | None = ray.get(self.actor.allowance.remote(self.application_id, now))
        return until

    def announce(self, port: int, location: str) -> None:
        """Offers an early output, without waiting."""
        self.actor.announce.remote(self.tag, port, location)


class ControllerLink:
    """The run's side. It keeps every event and all mail, which is enough to rebuild a dead controller."""

    def __init__(self, workload: Workload, strategy: object) -> None:
        actor_class: Any = ray.remote(ControllerActor)
        self.actor = actor_class.options(
            num_cpus=0,
            max_restarts=-1,
            max_task_retries=-1,
            max_concurrency=_WAITING_CALLS,
            scheduling_strategy=strategy,
        ).remote(workload)
        self.mail: dict[str, object] = {}
        self.wake_at: float | None = None
        self._events: list[Event] = []

    async def tell(self, event: Event | None) -> list[Instruction]:
        """Delivers the mail and the event, if any. One call at a time."""
        news = [event] if event else []
        seen = len(self._events)
        self._events += news
        async with asyncio.timeout(_ANSWER_LIMIT):
            answer: Answer | None = await self.actor.handle.remote(seen, news, self.mail)
            while answer is None:
                answer = await self.actor.handle.remote(0, self._events, self.mail)
        self.wake_at = answer.wake_at
        return answer.instructions if event else []

    def close(self) -> None:
        ray.kill(self.actor)
