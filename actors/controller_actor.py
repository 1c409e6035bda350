"""The controller actor: a shell around the pure controller, where applications wait for their turn."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

import ray

from paceline.controller.core import Controller
from paceline.controller.messages import Event, Instruction, Start
from paceline.controller.workload import Workload

_ANSWER_LIMIT = 300.0
_WAITING_CALLS = 10_000


class ControllerActor:
    """Holds the timing profiles and the deadline budget. Ray restarts it blank if it dies."""

    def __init__(self, workload: Workload) -> None:
        self._controller = Controller(workload)
        self._events_seen = 0
        self._levels: dict[tuple[str, int], int] = {}
        self._mail: Mapping[str, object] = {}
        self._mail_arrived = asyncio.Condition()

    async def handle(
        self, seen: int, events: Sequence[Event], mail: Mapping[str, object]
    ) -> tuple[list[Instruction], float | None] | None:
        """The answer to the last event, and when to wake it. None if it has not seen `seen` events."""
        if seen != self._events_seen:
            return None
        instructions: list[Instruction] = []
        for event in events:
            instructions = self._controller.handle(event)
            starts = (each for each in instructions if isinstance(each, Start))
            self._levels.update({(start.application, start.attempt): start.level for start in starts})
        self._events_seen += len(events)
        async with self._mail_arrived:
            self._mail = mail
            self._mail_arrived.notify_all()
        return instructions, self._controller.wake_at

    async def turn(self, application: str, attempt: int, key: str) -> tuple[int, object]:
        """Waits until the attempt may start. Gives its level and its briefing."""
        briefing = await self.collect(key)
        return self._levels[application, attempt], briefing

    async def collect(self, key: str) -> object:
        async with self._mail_arrived:
            await self._mail_arrived.wait_for(lambda: key in self._mail)
            return self._mail[key]


class ControllerLink:
    """The run's side. It keeps every event and all mail, which is enough to rebuild a dead controller."""

    def __init__(self, workload: Workload, placement: object) -> None:
        actor_class: Any = ray.remote(ControllerActor)
        self.actor = actor_class.options(
            num_cpus=0,
            max_restarts=-1,
            max_task_retries=-1,
            max_concurrency=_WAITING_CALLS,
            scheduling_strategy=placement,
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
            answer = await self.actor.handle.remote(seen, news, self.mail)
            while answer is None:
                answer = await self.actor.handle.remote(0, self._events, self.mail)
        instructions, self.wake_at = answer
        return instructions if event else []

    def close(self) -> None:
        ray.kill(self.actor)
