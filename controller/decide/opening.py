"""What is said of the deadlines as a run begins, and whether it is refused."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from paceline.controller import wording
from paceline.controller.decide.deadlines import DeadlineKeeper
from paceline.controller.decide.dispatch import Dispatcher
from paceline.controller.decide.rescue import likely_end
from paceline.controller.decide.untimed import unbounded
from paceline.controller.decide.watch import Watch
from paceline.controller.messages import (
    Instruction,
    Reopen,
    Settle,
    Warn,
)
from paceline.controller.schedule.schedules import RUN, fallback_end
from paceline.controller.state.remaining import RemainingWork
from paceline.controller.state.run_state import RunState
from paceline.controller.workload import Workload


@dataclass(frozen=True)
class Refusal:
    reason: str


class Prospects:
    def __init__(
        self, state: RunState, dispatcher: Dispatcher, keeper: DeadlineKeeper, watch: Watch, now: float
    ) -> None:
        self._state = state
        self._dispatcher = dispatcher
        self._keeper = keeper
        self._watch = watch
        self._now = now

    def findings(self) -> Iterator[Warn | Refusal]:
        """Also leaves the dispatcher with its first certificate."""
        state, workload = self._state, self._state.workload
        if late := wording.lateness(workload):
            yield from self._when_late(late)
            return
        remaining = state.remaining(self._now)
        if untimed := [state.tasks[task].id for task in unbounded(remaining, remaining.pending)]:
            yield Warn("no-times", wording.no_times(workload, untimed))
        if self._dispatcher.certify(remaining) or not remaining.required().pending:
            return
        if not remaining.due and self._dispatcher.is_within_risk(remaining.required()):
            return
        unpromised = self._keeper.open(self._now) if remaining.due else {RUN: math.inf}
        shortfalls = list(self._keeper.shortfalls(self._now, unpromised)) if remaining.due else []
        if RUN in unpromised and workload.run_deadline is not None:
            usual_end = likely_end(replace(remaining.required(), due={}), self._dispatcher.certificate)
            self._watch.warned_of_miss = not remaining.fits(usual_end)
            shortfall = f"{wording.run_limit(workload)} cannot be promised: {self._length(remaining)}"
            shortfalls.append(Warn("likely-miss", shortfall))
        if workload.on_miss == "stop" and shortfalls:
            reason = "; ".join(each.message for each in shortfalls)
            yield Refusal(reason)
        else:
            yield from shortfalls

    def _when_late(self, late: str) -> Iterator[Warn | Refusal]:
        remaining = self._state.remaining(self._now)
        self._dispatcher.certify(remaining)
        self._watch.warned_of_miss = True
        if remaining.required().pending and not self._state.untimed():
            late += f"; {self._length(remaining)}"
        if self._state.workload.on_miss == "stop" and remaining.required().pending:
            yield Refusal(late)
        else:
            yield Warn("likely-miss", late)

    def _length(self, remaining: RemainingWork) -> str:
        workload, certificate = self._state.workload, self._dispatcher.certificate
        required = replace(remaining.required(), due={})
        usual = wording.end(workload, likely_end(required, certificate))
        worst = wording.end(workload, fallback_end(required, required.worst, certificate.order(required)))
        levels = "the lowest levels" if workload.paced else "these levels"
        return f"at {levels} the run takes about {usual}, and {worst} at worst"


def may_run(workload: Workload, first_answer: Sequence[Instruction]) -> frozenset[str]:
    """The applications that the answer to `RunBegan` leaves open. No other gets an attempt in this run."""
    settled = {each.application for each in first_answer if isinstance(each, Settle)}
    reopened = {each.application for each in first_answer if isinstance(each, Reopen)}
    return frozenset({task.id for task in workload.tasks} - settled | reopened)
