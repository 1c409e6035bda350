"""Tells the user of work under way that waits for a master's executors."""

from collections.abc import Iterable

from paceline.actors.run.attempts.attempt import Attempt
from paceline.actors.run.context import RunContext
from paceline.actors.runners.on_master import queued_mark
from paceline.actors.session.master.queue import waiting


class QueueNotices:
    """Each wait is told once. The session's own start is its supervisor's to tell of."""

    def __init__(self, context: RunContext) -> None:
        self._context = context
        self._told: set[str] = set()

    def look(self, running: Iterable[Attempt]) -> None:
        waits = dict(filter(None, map(self._wait_of, running)))
        for tag in waits.keys() - self._told:
            self._context.recorder.notice("queued", waits[tag])
        self._told = set(waits)

    def _wait_of(self, attempt: Attempt) -> tuple[str, str] | None:
        context, name = self._context, attempt.application.id
        own = context.placement.on(attempt.cluster).isolated.get(name)
        if not (own and own.order.settings.is_remote):
            return None
        if not queued_mark(context.request.store.scratch(name, context.attempts_made[name])).exists():
            return None
        return attempt.handle.tag, f"{name}: {waiting(own.order, own.order.queue_limit())}"
