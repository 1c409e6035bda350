"""The coordinator's side of the controller actor.

It keeps every event and all mail, which is enough to rebuild a controller that has died.
"""

import asyncio
import contextlib
from dataclasses import replace

from paceline.actors.backend import RemoteController
from paceline.actors.messages import AttemptSpec, Mail
from paceline.controller.messages import Event, Instruction, TimePassed
from paceline.store.run_store import OutputRecord
from paceline.system.clock import Clock

_ANSWER_LIMIT = 300.0
# How soon a controller actor that has been restarted gets its state back.
_HEARTBEAT = 1.0
_SHORTEST_WAIT = 0.001


class ControllerLink:
    def __init__(self, actor: RemoteController, clock: Clock) -> None:
        self.actor = actor
        self._clock = clock
        self._inbox: asyncio.Queue[Event | None] = asyncio.Queue()
        self._told: list[Event] = []
        self._turns: dict[str, AttemptSpec] = {}
        self._published: dict[str, tuple[OutputRecord, ...]] = {}
        self._wake_at: float | None = None

    def report(self, event: Event) -> None:
        """Queues an event. Its `now` is set when it is taken, so that time never runs back."""
        self._inbox.put_nowait(event)

    def post_turn(self, tag: str, spec: AttemptSpec) -> None:
        self._turns[tag] = spec
        self._inbox.put_nowait(None)

    def post_published(self, tag: str, records: tuple[OutputRecord, ...]) -> None:
        self._published[tag] = records
        self._inbox.put_nowait(None)

    def withdraw_mail(self, tag: str) -> None:
        self._turns.pop(tag, None)
        self._published.pop(tag, None)

    async def next_event(self) -> Event | None:
        """None when there is only mail to deliver, or a heartbeat is due."""
        wake_at, patience, event = self._wake_at, _HEARTBEAT, None
        if wake_at is not None:
            patience = min(patience, max(_SHORTEST_WAIT, wake_at - self._clock.now()))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(patience):
                event = await self._inbox.get()
        now = self._clock.now()
        if event:
            return replace(event, now=now)
        return TimePassed(now) if wake_at is not None and now >= wake_at else None

    async def tell(self, event: Event | None) -> list[Instruction]:
        """Delivers the mail and the event, if any. One call at a time."""
        news, seen = [event] if event else [], len(self._told)
        self._told += news
        mail = Mail(dict(self._turns), dict(self._published))
        async with asyncio.timeout(_ANSWER_LIMIT):
            answer = await self.actor.handle(seen, news, mail)
            while answer is None:
                answer = await self.actor.handle(0, tuple(self._told), mail)
        self._wake_at = answer.wake_at
        return list(answer.instructions) if event else []
