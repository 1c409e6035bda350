"""Turns attempts into observations for the timing history."""

from collections.abc import Mapping

from paceline.actors.run.attempt import Attempt
from paceline.actors.run.context import RunContext
from paceline.controller.estimation.settings import setting_of
from paceline.controller.timing import Observation


class AttemptTimer:
    def __init__(self, context: RunContext) -> None:
        self._request = context.request
        self._wall_time = context.backend.wall_time
        self._running: dict[str, tuple[float, float]] = {}  # the time and the load when each started
        self._load = 0.0  # application-seconds so far
        self._last = 0.0
        self._publishing: dict[str, float] = {}

    def started(self, application_id: str) -> None:
        self._running[application_id] = self._advance(), self._load

    def ended(self, attempt: Attempt, levels: Mapping[str, int], share_of_cores: float) -> Observation:
        now = self._advance()
        application, notes, level = attempt.application, attempt.outcome.notes, attempt.start.level
        since, load_before = self._running.pop(application.id)
        # An improvement is published later, which is taken to last as long as it did the first time.
        unpublished = 0.0
        if attempt.start.pass_number > 1:
            unpublished = max(self._publishing[application.id] - attempt.publishing, 0.0)
        elif not attempt.start.refill:
            self._publishing[application.id] = attempt.publishing
        conditions = self._request.conditions
        rounds_ended = notes.rounds_ended and notes.rounds_ended - self._request.clock.origin
        return Observation(
            application=application.plain_id,
            code=conditions.code.get(application.id, ""),
            level=level,
            setting=setting_of(application, level),
            seconds=now - since - attempt.waited - notes.extra_seconds + unpublished,
            recorded_at=self._wall_time(),
            run=self._request.store.run,
            cores=max(1, round((conditions.cores or 1) * share_of_cores)),
            input_bytes=conditions.input_bytes.get(application.id),
            upstream_levels={
                name: levels[each] for name, each in application.plain_upstream.items() if each in levels
            },
            concurrency=max(1.0, (self._load - load_before) / (now - since)) if now > since else 1.0,
            finished=attempt.outcome.error is None,
            metrics=notes.metrics,
            ending=None if rounds_ended is None else max(0.0, now - rounds_ended - attempt.waited),
            copy_of=application.copy_of or "",
            common_code=conditions.common_code.get(application.id, ""),
        )

    def _advance(self) -> float:
        now = self._request.clock.now()
        self._load += len(self._running) * (now - self._last)
        self._last = now
        return now
