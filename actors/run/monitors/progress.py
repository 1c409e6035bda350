"""Gathers the progress of the running attempts, for the controller, the history and the views."""

import contextlib
from collections.abc import Mapping
from functools import partial

from paceline.actors.run.attempts.attempt import Attempt
from paceline.actors.run.context import RunContext
from paceline.actors.run.controller_link import ControllerLink
from paceline.actors.run.request import Progress
from paceline.actors.runners.app_runtime import reported_progress
from paceline.actors.spark.host import SessionGone, SparkProgress
from paceline.controller.messages import AttemptProgressed, Start
from paceline.controller.progress.shape import Shape
from paceline.controller.progress.tracker import Reading, Tracker
from paceline.controller.workload import Workload
from paceline.store.journal.records import EndPredicted

# A new prediction is journalled when it differs from the last by this share, and by this many seconds.
_NOTABLE_SHARE = 0.02
_NOTABLE_SECONDS = 0.5


class _Followed:
    def __init__(self, tracker: Tracker, began: float) -> None:
        self.tracker = tracker
        self.began = began
        self.first_reported_at: float | None = None


class ProgressMonitor:
    def __init__(self, context: RunContext, workload: Workload, link: ControllerLink) -> None:
        self._context = context
        self._clock = context.request.clock
        self._link = link
        self._tasks = {task.id: task for task in workload.tasks}
        self._shutdown = workload.shutdown
        self._followed: dict[str, _Followed] = {}
        self._journalled: float | None = None

    def started(self, start: Start) -> None:
        task, level = self._tasks[start.application].on(start.cluster), start.level
        if not task.elastic:
            earlier = self._context.request.shapes.get((task.id, level), ())
            tracker = Tracker(earlier, task.option_at(level).average if task.timed else 0.0)
            self._followed[task.id] = _Followed(tracker, self._clock.now())

    def ended(self, attempt: Attempt, seconds: float) -> Shape | None:
        followed = self._followed.pop(attempt.application.id, None)
        return followed.tracker.shape(seconds) if followed and attempt.outcome.error is None else None

    async def look(self, running: Mapping[str, Attempt]) -> None:
        """`running` may change meanwhile."""
        in_thread, attempts = self._context.backend.in_thread, dict(running)
        by_tag: dict[str, SparkProgress] = {}
        for session in self._context.current_sessions.values():
            with contextlib.suppress(SessionGone):
                by_tag |= await in_thread(session.host.progress)
        reported = await in_thread(partial(_reported, attempts))
        in_spark = {
            name: by_tag[each.handle.tag] for name, each in attempts.items() if each.handle.tag in by_tag
        }
        ends = {}
        for name, attempt in attempts.items():
            if running.get(name) is attempt and (followed := self._followed.get(name)):
                sharing = sum(each.session is attempt.session for each in attempts.values())
                self._follow(attempt, followed, in_spark.get(name), reported.get(name), sharing)
                if followed.tracker.latest:
                    ends[name] = followed.began + followed.tracker.latest.likely
        end = await self._link.actor.predicted_end(self._clock.now())
        end = None if end is None else end + self._shutdown
        self._journal(end)
        tasks = {name: (each.done, each.total) for name, each in in_spark.items()}
        fractions = {name: fraction for name, (fraction, _) in reported.items()}
        self._context.send(Progress(self._clock.now(), end, tasks, fractions, ends))

    def _follow(
        self,
        attempt: Attempt,
        followed: _Followed,
        in_spark: SparkProgress | None,
        reported: tuple[float, float] | None,
        sharing: int,
    ) -> None:
        readings = [Reading(in_spark.position, in_spark.busy, in_spark.stages)] if in_spark else []
        if reported:
            fraction, at = reported
            followed.first_reported_at = followed.first_reported_at or at
            readings.append(Reading(fraction, at - followed.first_reported_at))
        followed.tracker.note(self._clock.now() - followed.began, readings, sharing)
        for left in followed.tracker.news():
            self._link.report(AttemptProgressed(0.0, attempt.application.id, attempt.start.attempt, left))

    def _journal(self, end: float | None) -> None:
        last = self._journalled
        if end is not None and (
            last is None or abs(end - last) > max(_NOTABLE_SHARE * last, _NOTABLE_SECONDS)
        ):
            self._journalled = end
            self._context.recorder.record(EndPredicted(self._clock.now(), end))


def _reported(attempts: Mapping[str, Attempt]) -> dict[str, tuple[float, float]]:
    found = ((name, reported_progress(each.scratch)) for name, each in attempts.items() if each.scratch)
    return {name: report for name, report in found if report}
