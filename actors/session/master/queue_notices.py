"""Tells the user of work under way that waits for a master's executors, and times those waits."""

from collections.abc import Iterable

from paceline.actors.run.attempts.attempt import Attempt
from paceline.actors.run.context import RunContext
from paceline.actors.runners.on_master import queued_mark
from paceline.actors.session.master.queue import waiting
from paceline.actors.session.spec import SessionSpec


class QueueNotices:
    """Each wait is told once. The session's own start is its supervisor's to tell of."""

    def __init__(self, context: RunContext) -> None:
        self._context = context
        self._seen_at: dict[str, float] = {}

    def look(self, running: Iterable[Attempt]) -> None:
        now, before, self._seen_at = self._context.request.clock.now(), self._seen_at, {}
        for attempt in running:
            if (order := self._awaited_by(attempt)) is None:
                continue
            tag = attempt.handle.tag
            self._seen_at[tag] = now
            attempt.queued += now - before.get(tag, now)
            if tag not in before:
                message = f"{attempt.application.id}: {waiting(order, order.queue_limit())}"
                self._context.recorder.notice("queued", message)

    def _awaited_by(self, attempt: Attempt) -> SessionSpec | None:
        context, name = self._context, attempt.application.id
        placement = context.placement.on(attempt.cluster)
        if attempt.session:
            mark = attempt.session.info.queued
            return placement.shared if mark and mark.exists() else None
        own = placement.isolated.get(name)
        if not (own and own.order.settings.is_remote):
            return None
        mark = queued_mark(context.request.store.scratch(name, context.attempts_made[name]))
        return own.order if mark.exists() else None
