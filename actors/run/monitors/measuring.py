"""Turns attempts into observations for the timing history."""

from collections import defaultdict
from collections.abc import Mapping

from paceline.actors.run.attempts.attempt import Attempt
from paceline.actors.run.context import RunContext
from paceline.controller.estimation.settings import setting_of
from paceline.controller.function_choice import functions_mark
from paceline.controller.messages import Start
from paceline.controller.timing import Observation


class _Load:
    """Of the attempts that slow each other down."""

    def __init__(self) -> None:
        self._running = 0
        self._seconds = 0.0
        self._last = 0.0

    def change(self, now: float, by: int) -> float:
        """Returns the attempt-seconds so far."""
        self._seconds += self._running * (now - self._last)
        self._running, self._last = self._running + by, now
        return self._seconds


class AttemptTimer:
    def __init__(self, context: RunContext) -> None:
        self._request = context.request
        self._wall_time = context.backend.wall_time
        self._loads: defaultdict[tuple[str, bool], _Load] = defaultdict(_Load)
        self._running: dict[str, tuple[_Load, float, float]] = {}  # with the time and the load at its start
        self._publishing: dict[str, float] = {}

    def started(self, start: Start) -> None:
        """Applications share a cluster's executors, and the transfers to it share its network."""
        now, kind = self._request.clock.now(), self._request.pipeline.by_id[start.application].kind
        load = self._loads[start.cluster, kind == "transfer"]
        self._running[start.application] = load, now, load.change(now, +1)

    def ended(self, attempt: Attempt, levels: Mapping[str, int], share_of_cores: float) -> Observation:
        now = self._request.clock.now()
        application, notes, level = attempt.application, attempt.outcome.notes, attempt.start.level
        load, since, load_before = self._running.pop(application.id)
        shared_seconds = load.change(now, -1) - load_before
        # An improvement is published later, which is taken to last as long as it did the first time.
        unpublished = 0.0
        if attempt.start.pass_number > 1:
            unpublished = max(self._publishing.get(application.id, 0.0) - attempt.publishing, 0.0)
        elif not attempt.start.refill:
            self._publishing[application.id] = attempt.publishing
        conditions = self._request.conditions.on(attempt.cluster)
        rounds_ended = notes.rounds_ended and notes.rounds_ended - self._request.clock.origin
        return Observation(
            application=application.plain_id,
            code=conditions.code.get(application.id, ""),
            level=level,
            setting=setting_of(application, level),
            seconds=now - since - max(attempt.waited, attempt.queued) - notes.extra_seconds + unpublished,
            recorded_at=self._wall_time(),
            run=self._request.store.run,
            cores=max(1, round((conditions.cores or 1) * share_of_cores)),
            input_bytes=conditions.input_bytes.get(application.id),
            upstream_levels={
                name: levels[each] for name, each in application.plain_upstream.items() if each in levels
            },
            concurrency=max(1.0, shared_seconds / (now - since)) if now > since else 1.0,
            finished=attempt.outcome.error is None,
            metrics=notes.metrics,
            cluster=attempt.cluster,
            ending=None if rounds_ended is None else max(0.0, now - rounds_ended - attempt.waited),
            functions=functions_mark(
                has_movable=notes.has_movable_functions,
                in_jvm=application.id in self._request.functions_in_jvm,
                warm=conditions.warm,
            ),
            copy_of=application.copy_of or "",
            common_code=conditions.common_code.get(application.id, ""),
        )
