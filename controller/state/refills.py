"""Which memory ports the session holds, and which finished producers must run again to fill theirs.

A port is gone when its session is lost, and none is there when a run begins. A refill is an attempt at the
level that the producer finished at. It publishes nothing, so nothing that follows the producer goes stale,
and only the readers of its memory ports wait for it.
"""

from collections import defaultdict
from collections.abc import Iterator

from paceline.controller.messages import Free, Instruction, Kill, Reopen
from paceline.controller.state.outcomes import Outcomes
from paceline.controller.state.run_state import RunState


class Refills:
    def __init__(self, state: RunState, outcomes: Outcomes) -> None:
        self._state = state
        self._outcomes = outcomes
        self._readers: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
        consumers: defaultdict[int, list[int]] = defaultdict(list)
        for index, task in enumerate(state.tasks):
            for port in task.memory_inputs:
                self._readers[port].append(index)
            for producer in dict.fromkeys(producer for producer, _ in task.memory_inputs):
                consumers[producer].append(index)
        # Last first, since a refill may itself read a port that is gone.
        self._consumers = dict(sorted(consumers.items(), reverse=True))

    def update(self) -> Iterator[Instruction]:
        """Call after anything is settled or put back, and before the remaining work is looked at."""
        while changes := [each for producer in self._consumers for each in self._review(producer)]:
            yield from changes
        if self._state.filled:
            yield from self._free_unneeded()

    def _review(self, producer: int) -> Iterator[Instruction]:
        state = self._state
        if producer in state.filled or producer not in state.finished:
            return
        name = state.tasks[producer].id
        waiting = [task for task in self._consumers[producer] if task in state.pending]
        if producer in state.unfillable:
            why = f"it needs a mem: port of {name}, which failed when it was run again"
            yield from self._outcomes.skip(waiting, "upstream", why)
            return
        if waiting and producer not in state.refilling:
            state.reopen(producer)
            yield Reopen(name)
        if producer not in state.refilling:
            return
        state.make_wait(waiting, producer)
        if waiting:
            return
        if producer in state.pending:
            yield self._outcomes.cancel(producer, "")
        elif not (attempt := state.running[producer]).killed_for:
            attempt.killed_for, attempt.kill_reason = "abort", "nothing needs its mem: ports any more"
            yield Kill(name, state.attempts[producer], attempt.kill_reason)

    def _free_unneeded(self) -> Iterator[Free]:
        state = self._state
        may_run = {*state.pending, *state.running, *state.may_rerun}
        # An attempt whose session is lost may yet be put back, and then its producers are refilled.
        for producer, consumers in self._consumers.items():
            if producer not in state.filled and not may_run.isdisjoint(consumers):
                may_run.add(producer)
        for producer, ports in state.filled.items():
            if unneeded := {port for port in ports if may_run.isdisjoint(self._readers[producer, port])}:
                ports -= unneeded
                yield Free(state.tasks[producer].id, tuple(sorted(unneeded)))
