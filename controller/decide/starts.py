"""Turns the dispatcher's choices into starts, with the refills and transfers that those need."""

from collections.abc import Iterator, Sequence

from paceline.controller.decide.dispatch import Choice, Dispatcher
from paceline.controller.decide.staleness import Staleness, commit
from paceline.controller.messages import Instruction, Prepare, Start
from paceline.controller.placement.placer import Placer
from paceline.controller.state.outcomes import Outcomes
from paceline.controller.state.refills import Refills
from paceline.controller.state.run_state import RunState
from paceline.controller.workload import LEFT


class Starter:
    """It is given a `placer` when a run on several clusters begins."""

    def __init__(
        self, state: RunState, outcomes: Outcomes, dispatcher: Dispatcher, staleness: Staleness
    ) -> None:
        self._state = state
        self._outcomes = outcomes
        self._dispatcher = dispatcher
        self._staleness = staleness
        self._refills = Refills(state, outcomes)
        self.placer: Placer | None = None

    def update(self) -> Iterator[Instruction]:
        """Call after anything is settled or put back, and before the remaining work is looked at."""
        yield from self._refills.update()
        while self.placer and (changes := list(self.placer.update())):
            yield from changes
            yield from self._refills.update()

    def place(self, now: float) -> Iterator[Instruction]:
        if self.placer:
            self.placer.place(now, self._dispatcher.certificate)
            yield from self.update()

    def dispatch(self, now: float) -> Iterator[Instruction]:
        state = self._state
        may_start = state.starting_since is None
        yield from self.leave(now)
        while state.pending:
            remaining = state.remaining(now)
            if state.workload.paced:
                remaining = state.with_running_ends(remaining, now)
            decision = self._dispatcher.decide(remaining, may_start=may_start)
            for choice in decision.starts:
                yield from self._start(choice, now)
            if left := list(self.leave(now)):
                yield from left
                continue
            waits = state.held or state.awaiting or not may_start or state.waits_for_a_cluster()
            if state.running or state.withheld or (decision.wanted and waits):
                yield from self._prepare_ahead(decision.wanted)
                return
            # Only work that there is no time for could start. What merely waits for it gets its own chance.
            in_the_way = self._in_the_way() if decision.wanted else []
            yield from self._outcomes.drop(in_the_way or state.optional)
            if not in_the_way:
                yield from self._prepare_ahead(decision.wanted)
                return
            yield from self.update()
            yield from self.leave(now)

    def leave(self, now: float) -> Iterator[Instruction]:
        """Settles what is stale or unchanged, and due."""
        while settled := list(self._staleness.settle(now)):
            yield from settled
            yield from self.update()

    def _in_the_way(self) -> list[int]:
        """The optional tasks that could start, if anything is ordered after other pending work."""
        state = self._state
        if not any(map(state.ordering.holds_back, state.pending)):
            return []
        supporting = state.refilling | state.transfers
        droppable = state.optional.intersection(state.pending) - supporting
        return [task for task in droppable if supporting.issuperset(state.parents[task])]

    def _start(self, choice: Choice, now: float) -> Iterator[Instruction]:
        state, task = self._state, choice.task
        if state.ordering.holds_back(task):
            yield from self._outcomes.drop(state.remaining(now).ahead_of(task))
        if choice.level == LEFT:
            commit(state, [task], choice.reason)
        if choice.level == LEFT or state.is_unchanged(task):
            return
        name, attempt, cluster = state.tasks[task].id, state.attempts[task], state.tasks[task].cluster
        if task not in state.prepared:
            yield Prepare(name, attempt, cluster)
        reason = self._outcomes.start(
            task, (self.placer.explain(task) if self.placer else "") + choice.reason
        )
        state.start(task, choice.level, now, reason)
        yield Start(name, attempt, choice.level, reason, task in state.refilling, cluster=cluster)

    def _prepare_ahead(self, wanted: Sequence[int]) -> Iterator[Instruction]:
        state = self._state
        for task in wanted:
            if len(state.prepared) > state.workload.slots:
                return
            upstream_ready = all(
                parent in state.prepared or parent in state.running for parent in state.parents[task]
            )
            if (
                task in state.pending
                and task not in state.prepared
                and task not in state.awaiting
                and task not in state.committed
                and upstream_ready
            ):
                state.prepared.add(task)
                yield Prepare(state.tasks[task].id, state.attempts[task], state.tasks[task].cluster)
