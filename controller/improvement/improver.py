"""Runs one improvement after another while the first pass pauses, and counts those that are published."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from paceline.controller import wording
from paceline.controller.improvement.candidates import Candidates
from paceline.controller.improvement.one_pass import Pass
from paceline.controller.improvement.withholding import Withholding
from paceline.controller.improvement.workload import improvement_of
from paceline.controller.messages import (
    BeginPass,
    ClusterLost,
    EndPass,
    Event,
    Finish,
    Instruction,
    PassConcluded,
    RunAborted,
    RunBegan,
    SessionLost,
    SessionReady,
    Warn,
)
from paceline.controller.state.run_state import RunState
from paceline.controller.workload import Workload

if TYPE_CHECKING:
    from paceline.controller.core import Controller

# A pass plans for this many times its average times. If none fits so, it gambles on the averages themselves.
CAUTIONS = (1.15, 1.0)
MOST_PASSES_IN_A_ROW = 16


class Improver:
    """While there is a `current` pass, every event is for `handle`. `abort` then waits for its end."""

    def __init__(
        self,
        state: RunState,
        candidates: Candidates,
        withholding: Withholding,
        controller_for: Callable[[Workload, list[int]], "Controller"],
    ) -> None:
        self._state = state
        self._candidates = candidates
        self._withholding = withholding
        self._controller_for = controller_for
        self._number = 1
        self._in_a_row = 0
        self._end = 0.0
        self._publishing: list[int] = []
        self.current: Pass | None = None
        self.abort: RunAborted | None = None

    def begin(self, now: float) -> list[Instruction]:
        """Empty if no improvement is worth trying. The first pass then goes on."""
        groups = self._candidates.by_deadline()
        if groups and not self._in_a_row:
            self._end = self._withholding.latest_end(now)
        for due, members in groups:
            end = min(self._end, due)
            for caution in CAUTIONS if self._in_a_row < MOST_PASSES_IN_A_ROW else ():
                workload = improvement_of(self._state, self._candidates, members, now, end, caution)
                controller = self._controller_for(workload, self._state.attempts)
                opening = controller.handle(RunBegan(now))
                if not any(isinstance(each, Finish) for each in opening):
                    return list(self._open(controller, opening, now, end))
        self._in_a_row = 0
        return []

    def handle(self, event: Event, now: float) -> Iterator[Instruction]:
        current = self.current
        assert current
        if isinstance(event, PassConcluded):
            yield from self._conclude(current, event)
            return
        # No other pass follows a lost session: the higher level may be what killed it.
        self._candidates.closed |= isinstance(event, RunAborted | SessionLost | ClusterLost)
        if isinstance(event, RunAborted):
            self.abort = self.abort or event
        if current.is_over:
            return
        if isinstance(event, RunAborted):
            yield from current.stop(event.reason, now)
        elif isinstance(event, SessionLost | ClusterLost):
            current.has_failure = True
            yield from current.stop("the Spark session died", now)
        else:
            yield from current.handle(event, now)
        yield from self._end_if_over(current)

    def _open(
        self, controller: "Controller", opening: list[Instruction], now: float, end: float
    ) -> Iterator[Instruction]:
        self._number += 1
        self._in_a_row += 1
        current = self.current = Pass(self._number, controller, opening, self._candidates)
        spare = wording.duration(end - now)
        yield BeginPass(current.number, tuple(current.chosen), f"{spare} can be spared")
        yield from current.translate(opening, now)
        yield from current.handle(SessionReady(now), now)
        yield from self._end_if_over(current)

    def _end_if_over(self, current: Pass) -> Iterator[EndPass]:
        if current.is_over:
            self._publishing = [] if self.abort else current.publishable()
            names = tuple(self._state.tasks[task].id for task in self._publishing)
            yield EndPass(current.number, names, current.trouble)

    def _conclude(self, current: Pass, event: PassConcluded) -> Iterator[Instruction]:
        state, published = self._state, [] if event.error else self._publishing
        self.current = None
        for task in published:
            state.finished[task] = current.made[task]
            state.kept.discard(task)
            if task in state.filled:
                state.filled[task] = set(state.tasks[task].memory_outputs)
            yield current.made[task]
        if event.error or not (published or current.has_taught):
            self._in_a_row = MOST_PASSES_IN_A_ROW
        if event.half_way:
            self.abort = RunAborted(event.now, "failed", event.error)
            return
        trouble = event.error or (current.trouble if current.has_failure else "")
        if self.abort and self.abort.status == "failed" and not state.pending:
            trouble, self.abort = self.abort.reason, None  # The result is complete.
        if trouble:
            what = f"a part of pass {current.number}" if published else f"pass {current.number}"
            yield Warn("improvement", f"{what} was abandoned, and the earlier result stands: {trouble}")
