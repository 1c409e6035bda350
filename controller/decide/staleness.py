"""Leaves a `stale-ok` application as it is when time is short, with what was made from the same old output.

Under `best`, to be left is an option that takes no time, and is weighed like a level. Beyond that, a task is
`committed` to it when the run would not fit otherwise, or its late input can no longer be of use.
"""

from collections.abc import Callable, Collection, Iterator

from paceline.controller import wording
from paceline.controller.improvement.candidates import Candidates
from paceline.controller.messages import Instruction, Warn
from paceline.controller.schedule.certificate import Certificate
from paceline.controller.schedule.schedules import inherited_leads
from paceline.controller.state.outcomes import Outcomes
from paceline.controller.state.remaining import TOLERANCE
from paceline.controller.state.run_state import RunState

# Each trial searches for a schedule.
MOST_TRIALS = 12


class Staleness:
    """`review` looks again at what must wait for the final result."""

    def __init__(
        self, state: RunState, outcomes: Outcomes, candidates: Candidates, review: Callable[[float], object]
    ) -> None:
        self._state = state
        self._outcomes = outcomes
        self._candidates = candidates
        self._review = review
        self._waits_for_session = False
        self._no_room = f"there is no room for it within {wording.limit(state.workload)}"

    def begin(self, now: float) -> None:
        """Call once the stored results are settled."""
        state = self._state
        pinned = [task for task in state.leavable if state.tasks[task].stale_pinned]
        commit(state, pinned, "the run that is resumed went on with it")
        if not (state.workload.paced and state.leavable):
            return
        remaining = state.remaining(now)
        leads = inherited_leads(remaining)
        least = {
            task: min(each.average for each in state.tasks[task].options) + leads[task]
            for task in self._undecided()
        }
        too_long = [task for task in least if not remaining.fits(remaining.usual.opens + least[task])]
        commit(state, too_long, self._no_room)
        # An improvement may yet refresh the others, but only in a run that starts its session.
        committed = self._make_room(now)
        self._waits_for_session = any(
            remaining.fits(remaining.worst.opens + least[task]) for task in committed
        )

    def keep_up(self, now: float, certificate: Certificate) -> None:
        """The published policies do not weigh it, so there it is the last resort."""
        state = self._state
        is_open = state.workload.paced and state.workload.policy != "best" and self._undecided()
        if is_open and not certificate.cover(state.remaining(now).required()) and self._make_room(now):
            certificate.search(state.remaining(now).required())

    def settle(self, now: float) -> Iterator[Instruction]:
        """Those that will not run, once all before them has ended."""
        state = self._state
        is_starting = state.starting_since is not None
        if is_starting and self._waits_for_session and not state.start_deferred:
            return
        while self._due():
            self._review(now)
            if not (due := self._due()):
                return
            for task in due:
                yield self._outcomes.leave(task)
                if not is_starting:
                    self._candidates.note_left(task)
            self._candidates.update(closing=False)
            self._review(now)

    def warnings(self) -> Iterator[Warn]:
        """Call at the end, when no improvement can refresh anything."""
        for task, settle in sorted(self._state.finished.items()):
            if settle.stale:
                about = self._state.tasks[task].stale_about
                yield Warn("stale", f"{settle.application} is stale: its outputs are still {about}")

    def _due(self) -> list[int]:
        return list(filter(self._is_due, sorted({*self._state.committed, *self._state.unchanged})))

    def _is_due(self, task: int) -> bool:
        state = self._state
        if task not in state.pending or task in state.refilling or task in state.awaiting | state.withheld:
            return False
        is_ready = all(each in state.transfers or each in state.refilling for each in state.parents[task])
        return is_ready and (task in state.committed or state.is_unchanged(task))

    def _undecided(self) -> list[int]:
        state = self._state
        return sorted(state.leavable.intersection(state.pending) - state.committed.keys() - state.optional)

    def _make_room(self, now: float) -> list[int]:
        """Commits as few as it takes to fit, or else to end as soon as may be."""
        state, tasks = self._state, self._undecided()
        if not tasks or (before := worst_end(state, now)) <= (deadline := state.remaining(now).deadline):
            return []
        earlier = dict(state.committed)

        def end_with(chosen: Collection[int]) -> float:
            state.recommit(earlier)
            commit(state, chosen, self._no_room)
            return worst_end(state, now)

        target = max(deadline, end_with(tasks)) + TOLERANCE
        tasks = [] if before <= target else tasks
        for task in sorted(tasks, key=lambda each: -max(state.tasks[each].values))[:MOST_TRIALS]:
            if end_with(fewer := [each for each in tasks if each != task]) <= target:
                tasks = fewer
        state.recommit(earlier)
        commit(state, tasks, self._no_room)
        return tasks


def commit(state: RunState, tasks: Collection[int], why: str) -> None:
    """These will be left stale. So neither they nor what then stays unchanged need any time."""
    committed = dict.fromkeys(state.leavable.intersection(tasks, state.pending), why) | state.committed
    if not committed:
        return
    followers = [task for task in sorted(state.unchanged) if task in state.pending and task not in committed]
    while True:
        found: set[int] = set()
        for task in followers:
            if task not in state.awaiting and state.is_unchanged(task, committed.keys() | found):
                found.add(task)
        # One whose memory port is still read must run all the same, to fill it.
        running = (state.tasks[task] for task in state.pending if task not in committed.keys() | found)
        if not (refilled := found.intersection(each for task in running for each in task.memory_parents)):
            break
        followers = [task for task in followers if task not in refilled]
    state.recommit(committed | dict.fromkeys(found, ""))


def worst_end(state: RunState, now: float) -> float:
    """Of the required work. If none of it has to run, it does not even wait for the session."""
    required, certificate = state.remaining(now).required(), Certificate()
    if not state.running and state.committed.keys() >= set(required.pending):
        return now
    certificate.search(required)
    return certificate.end
