"""Turns attempts into observations for the timing history."""

import time
from dataclasses import dataclass

from paceline.actors.request import RunRequest
from paceline.controller.estimation.settings import setting_of
from paceline.controller.messages import Settle, Start
from paceline.controller.timing import Observation


@dataclass(frozen=True)
class _Running:
    level: int
    since: float
    load_before: float


class Stopwatch:
    def __init__(self, request: RunRequest) -> None:
        self._request = request
        self._running: dict[str, _Running] = {}
        self._levels: dict[str, int] = {}
        self._load = 0.0  # application-seconds so far
        self._last = 0.0

    def started(self, start: Start) -> None:
        self._running[start.application] = _Running(start.level, self._advance(), self._load)

    def settled(self, settle: Settle) -> None:
        if settle.level is not None:
            self._levels[settle.application] = settle.level

    def ended(self, application_id: str, *, cores: int, finished: bool) -> Observation:
        now = self._advance()
        running = self._running.pop(application_id)
        application = self._request.pipeline.by_id[application_id]
        circumstances = self._request.circumstances
        seconds = now - running.since
        return Observation(
            application=application_id,
            code=circumstances.code.get(application_id, ""),
            level=running.level,
            setting=setting_of(application, running.level),
            seconds=seconds,
            recorded_at=time.time(),
            run=self._request.ledger.run,
            cores=cores,
            input_bytes=circumstances.input_bytes.get(application_id),
            upstream_levels={
                each: self._levels[each] for each in application.upstream if each in self._levels
            },
            concurrency=max(1.0, (self._load - running.load_before) / seconds),
            finished=finished,
        )

    def _advance(self) -> float:
        now = self._request.clock.now()
        self._load += len(self._running) * (now - self._last)
        self._last = now
        return now
