"""One improvement in the coordinator: its own actors and futures, and then their publishing or discarding."""

from functools import partial

from paceline.actors.run.attempts.pool import ActorPool
from paceline.actors.run.context import RunContext
from paceline.actors.run.controller_link import ControllerLink
from paceline.controller.messages import BeginPass, EndPass, PassConcluded
from paceline.store.journal.records import PassBegan, PassEnded
from paceline.store.run_store import PublishedInPart, PublishError


class Improvement:
    def __init__(self, context: RunContext, link: ControllerLink, first: ActorPool, begin: BeginPass) -> None:
        self._context = context
        self._store = context.request.store
        self._clock = context.request.clock
        self._link = link
        self._first = first
        self.pool = first.for_improvement(begin.applications)
        context.recorder.record(PassBegan(self._clock.now(), begin.number, begin.applications, begin.reason))

    async def conclude(self, end: EndPass) -> None:
        """Its attempts are all over."""
        context, store = self._context, self._store
        held, error = store.held_attempts(), ""
        published = {name: held[name] for name in end.publish}
        try:
            if published:
                await context.backend.in_thread(partial(store.publish_together, end.number, end.publish))
        except PublishedInPart as failure:  # its staging stays, and a repair records how it ends
            self._link.report(PassConcluded(0.0, str(failure), half_way=True))
            return
        except PublishError as failure:
            published, error = {}, str(failure)
        context.recorder.record(PassEnded(self._clock.now(), end.number, published, error or end.reason))
        for name in held:
            self._first.take_over(name, self.pool, published=name in published)
        store.forget_held()
        self._link.report(PassConcluded(0.0, context.recorder.summary(error) if error else ""))
        # Not before: on S3 this is slow, and the time is kept for what waits.
        for name, attempt in held.items():
            application = context.request.pipeline.by_id[name]
            await context.backend.in_thread(partial(store.discard, application, attempt))
