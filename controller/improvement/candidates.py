"""Which results can still be replaced, and which pending tasks would put an end to that.

A result is replaced together with all that was made from it. So it is final once something that cannot be
made again has used it.
"""

import math
from collections.abc import Iterator
from itertools import filterfalse

from paceline.controller import wording
from paceline.controller.messages import AttemptSucceeded, Warn
from paceline.controller.state.remaining import with_descendants
from paceline.controller.state.run_state import RunState
from paceline.controller.workload import LEFT


class Candidates:
    """`measured` has the seconds at each level of the tasks that succeeded in this run and may be repeated.

    No other is ever run again: only an attempt shows that a script keeps to its outputs. `publishing` is how
    long their outputs took to move into place. Once `closed`, nothing more is improved.
    """

    def __init__(self, state: RunState) -> None:
        self._state = state
        self._ceilings: dict[int, int] = {}
        self._once: set[int] = set()
        self.measured: dict[int, dict[int, float]] = {}
        self.publishing: dict[int, float] = {}
        self.longest = 0.0
        self.closed = not state.workload.improves

    def note(self, task: int, success: AttemptSucceeded, now: float) -> Iterator[Warn]:
        """Call while the attempt still counts as running."""
        state, attempt = self._state, self._state.running[task]
        if self.closed or task in state.refilling:
            return
        seconds = now - attempt.started
        self.longest = max(self.longest, seconds)
        if not state.tasks[task].repeatable:
            return
        if not success.effect:
            self.measured[task] = {attempt.option.level: seconds}
            self.publishing[task] = success.publishing
            return
        before = self.roots()
        self._once.add(task)
        lost = sorted(before - self.roots()) + [task] * bool(self._higher(task, attempt.option.level))
        if lost and now + seconds < (state.workload.deadline or 0.0):
            name, names = state.tasks[task].id, wording.names([state.tasks[each].id for each in lost])
            yield Warn(
                "runs-once",
                f"{name} {success.effect}, so it runs only once, and this run does not improve {names}. "
                f"Give {name} `repeatable: true` if it may do that twice, "
                "or `repeatable: false` to have it wait for the final result",
            )

    def note_left(self, task: int) -> None:
        """For one that is stale, or rests on what is. An improvement is stopped before any effect of it."""
        state, application = self._state, self._state.tasks[task]
        needs_copies = any(site.transfers for site in application.sites)
        is_barred = application.has_effects or application.stale_pinned or state.is_without_input(task)
        if application.repeatable and application.timed and not (is_barred or needs_copies):
            option = application.option_at(self.level(task)) if self.level(task) else application.options[0]
            self.measured[task], self.publishing[task] = {option.level: option.average}, 0.0

    def update(self, *, closing: bool) -> None:
        """Call before memory ports are freed."""
        self.closed |= closing
        self._state.may_rerun = self.affected() if self._state.filled else set()
        if self.closed:
            self._state.withheld = set()

    def level(self, task: int) -> int:
        settle = self._state.finished[task]
        return LEFT if settle.stale else settle.level or 1

    def ceiling(self, task: int) -> int:
        return self._ceilings.get(task, len(self._state.tasks[task].values))

    def rule_out(self, task: int, level: int, *, failed: bool) -> None:
        """After an attempt at this level came to nothing. A failure casts doubt on the next few too."""
        present = self.level(task)
        if level > present:
            self._ceilings[task] = (present + level) // 2 if failed else level - 1
        if self.ceiling(task) == LEFT or (failed and level <= present):
            self._once.add(task)

    def roots(self) -> set[int]:
        """The finished tasks that could be made again at a more valuable level."""
        if self.closed:
            return set()
        # An attempt that took no time is a simulation's, of a task with no times.
        timed = (task for task, seconds in self.measured.items() if any(seconds.values()))
        low = {
            task for task in timed if task in self._state.finished and self._higher(task, self.level(task))
        }
        return low - self._final() if low else set()

    def affected(self) -> set[int]:
        """The roots, and all that follows them."""
        return with_descendants(self._state.tasks, self.roots())

    def by_deadline(self) -> list[tuple[float, set[int]]]:
        """The finished tasks that one pass may run again, with the instant by which it must have published.

        A result that is due is replaced only before its deadline, so the soonest comes first.
        """
        state, roots = self._state, self.roots()
        limits = [math.inf] * len(state.tasks)
        for task in reversed(range(len(state.tasks))) if state.deadlines else ():
            if task in state.finished:
                following = (limits[child] for child in state.tasks[task].children)
                limits[task] = min([state.deadlines.due.get(task, math.inf), *following])
        groups = [
            (limit, [each for each in roots if limits[each] == limit])
            for limit in sorted({limits[each] for each in roots})
        ]
        return [
            (limit, with_descendants(state.tasks, group).intersection(state.finished))
            for limit, group in groups
        ]

    def waiting(self) -> set[int]:
        """The tasks that could start now, but would make a root's result final."""
        state = self._state
        if self.closed or not self.measured:
            return set()
        ready = filterfalse(self._has_begun, filterfalse(state.parents.__getitem__, state.pending))
        used = {task: self._fixed_by(task) for task in ready if task not in state.awaiting}
        affected = self.affected() if any(used.values()) else set()
        return {task for task, parents in used.items() if not affected.isdisjoint(parents)}

    def _fixed_by(self, task: int) -> tuple[int, ...]:
        application = self._state.tasks[task]
        return (*application.reads_published, *(() if application.repeatable else application.parents))

    def _higher(self, task: int, level: int) -> bool:
        application = self._state.tasks[task]
        return any(
            value > application.value_at(level) for value in application.values[level : self.ceiling(task)]
        )

    def _final(self) -> set[int]:
        final: set[int] = set()
        for index in reversed(range(len(self._state.tasks))):
            task, has_begun = self._state.tasks[index], self._has_begun(index)
            if has_begun and (index in self._state.deadlines.passed or not self._may_repeat(index)):
                final.add(index)
            if index in final:
                final.update(task.parents, task.waits_for)
            elif has_begun:
                final.update(task.reads_published, task.waits_for)
        return final

    def _has_begun(self, task: int) -> bool:
        state = self._state
        is_decided = task in state.finished or task in state.committed
        return task in state.running or is_decided or state.attempts[task] > 1

    def _may_repeat(self, task: int) -> bool:
        state = self._state
        if not state.tasks[task].repeatable or task in self._once or task in state.refilling:
            return False
        if task in state.running or task in state.pending:
            return task not in state.committed
        if state.tasks[task].cluster in (*state.clusters.lost, *state.clusters.starting):
            return False
        ports = state.tasks[task].memory_inputs
        return task in self.measured and all(port in state.filled.get(each, ()) for each, port in ports)
