"""Keeps in the graph only the transfers that the present placement needs.

Any other is idle: it is neither pending nor settled, since a reader may yet move to its cluster.
"""

from collections.abc import Iterator
from copy import copy

from paceline.controller import wording
from paceline.controller.messages import Instruction, Kill
from paceline.controller.schedule.certificate import Certificate
from paceline.controller.state.outcomes import Outcomes
from paceline.controller.state.remaining import RemainingWork
from paceline.controller.state.run_state import RunState
from paceline.controller.workload import Site


class Transfers:
    """Make it once the stored results are settled, so that no transfer makes its reader's result stale."""

    def __init__(self, state: RunState, outcomes: Outcomes) -> None:
        self._state = state
        self._outcomes = outcomes
        self._readers: dict[int, list[int]] = {task: [] for task in state.transfers if task in state.pending}
        for index, task in enumerate(state.tasks):
            for transfer in {each for site in task.sites for each in site.transfers} & self._readers.keys():
                self._readers[transfer].append(index)

    def link(self) -> None:
        """Make each pending reader wait for those of its cluster, and put the rest aside."""
        state, needed = self._state, []
        for transfer, readers in self._readers.items():
            if transfer in state.pending or transfer in state.running or transfer in state.idle:
                cluster = state.tasks[transfer].cluster
                waiting = [
                    each for each in readers if each in state.pending and state.tasks[each].cluster == cluster
                ]
                is_usable = transfer not in state.broken
                state.make_wait(waiting if is_usable else (), transfer)
                if waiting and is_usable and transfer in state.idle:
                    needed.append(transfer)
                elif not waiting and transfer in state.pending:
                    state.put_aside(transfer)
        state.take_up(needed)

    def stop_unneeded(self) -> Iterator[Kill]:
        state = self._state
        for transfer in sorted(state.transfers.intersection(state.running)):
            attempt = state.running[transfer]
            if not (state.tasks[transfer].children or attempt.killed_for):
                attempt.killed_for, attempt.kill_reason = "abort", "nothing needs this copy any more"
                yield Kill(state.tasks[transfer].id, state.attempts[transfer], attempt.kill_reason)

    def failed_for(self, site: Site) -> int | None:
        """A transfer that the site needs, and that has failed for good."""
        return next((each for each in site.transfers if each in self._state.broken), None)

    def seconds_left(self, site: Site) -> dict[int, float]:
        """The usual time of each transfer that the site needs and that has not begun."""
        state = self._state
        waiting = (each for each in site.transfers if each in state.pending or each in state.idle)
        return {each: state.tasks[each].options[0].average for each in waiting}

    def settle_idle(self) -> Iterator[Instruction]:
        """Call when nothing else is left."""
        state = self._state
        for transfer in sorted(state.idle):
            task = state.tasks[transfer]
            readers = wording.names([state.tasks[each].id for each in self._readers[transfer]])
            failure = f"; it had failed: {state.broken[transfer]}" if transfer in state.broken else ""
            yield self._outcomes.pass_over(
                transfer, f"{readers} did not need a copy on {task.cluster}{failure}"
            )


def without_futile(remaining: RemainingWork, certificate: Certificate) -> RemainingWork:
    """Leaves out for now the optional transfers that could start, but none of whose readers would fit."""

    def fits(reader: int) -> bool:
        return copy(certificate).cover(
            remaining.without(remaining.optional - remaining.ahead_of(reader) - {reader})
        )

    ready = (
        task for task in remaining.optional if remaining.tasks[task].is_transfer and remaining.can_start(task)
    )
    return remaining.without([task for task in ready if not any(map(fits, remaining.tasks[task].children))])
