"""The controller: events in, instructions out. It reads no clock, so replaying the events rebuilds it."""

from collections.abc import Iterator, Sequence
from typing import Literal

from paceline.controller import wording
from paceline.controller.decide.allowances import Allowances
from paceline.controller.decide.dispatch import Choice, Dispatcher
from paceline.controller.decide.pace import PaceGauge
from paceline.controller.decide.rescue import likely_end
from paceline.controller.decide.watch import Watch
from paceline.controller.messages import (
    AttemptFailed,
    AttemptSucceeded,
    AttemptUnderWay,
    Event,
    Finish,
    Instruction,
    Kill,
    OutputReady,
    Prepare,
    RunAborted,
    RunBegan,
    SessionLost,
    SessionReady,
    SessionResized,
    Start,
    Warn,
)
from paceline.controller.schedule.slack import predicted_end
from paceline.controller.state.outcomes import Outcomes
from paceline.controller.state.run_state import Board
from paceline.controller.workload import Workload


class Controller:
    """`wake_at` is when to send `TimePassed`, if no other event has come by then."""

    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.wake_at: float | None = None
        self._board = Board(workload)
        self._outcomes = Outcomes(self._board)
        self._dispatcher = Dispatcher(workload)
        self._watch = Watch(self._board, self._dispatcher.certificate)
        self._allowances = Allowances(self._board, self._dispatcher.certificate)
        self._gauge = PaceGauge()
        self._positions = {task.id: index for index, task in enumerate(workload.tasks)}
        self._now = 0.0
        self._ending: Finish | None = None
        self._finished = False
        self._warned_of_pace = False

    def handle(self, event: Event) -> list[Instruction]:
        if self._finished:
            return []
        self._now = max(self._now, event.now)
        instructions = [*self._absorb(event), *self._advance()]
        if not self._board.pending and not self._board.running:
            self._finished = True
            instructions.append(self._ending or self._outcomes.verdict())
        self.wake_at = None if self._finished or self._ending else self._watch.next_look(self._now)
        return instructions

    def allowance(self, application: str, now: float) -> float | None:
        """The instant by which its running attempt should have ended and published. Changes nothing.

        None with no deadline, or if it is not running.
        """
        task = self._positions.get(application)
        if self.workload.deadline is None or task not in self._board.running:
            return None
        return self._allowances.of(task, max(now, self._now))

    def predicted_end(self, now: float) -> float | None:
        """When the run is likely to end; None if that cannot be foreseen. Changes nothing."""
        if self._finished:
            return self._now
        if self._ending or self._board.untimed():
            return None
        return predicted_end(self._board.outlook(max(now, self._now)), self._dispatcher.certificate)

    def _absorb(self, event: Event) -> Iterator[Instruction]:
        match event:
            case RunBegan():
                yield from self._begin()
            case SessionReady():
                self._board.starting_since = None
            case SessionLost():
                self._board.starting_since = self._now
            case SessionResized(share=share):
                self._board.resize(share, self._now)
            case AttemptUnderWay():
                if (task := self._running(event)) is not None:
                    self._board.running[task].under_way_from = self._now
            case OutputReady(port=port):
                if (task := self._running(event)) is not None:
                    self._board.offer(task, port)
            case RunAborted(status=status, reason=reason):
                yield from self._end(status, reason, reason)
            case AttemptSucceeded() | AttemptFailed():
                yield from self._conclude(event)

    def _begin(self) -> Iterator[Instruction]:
        board, workload = self._board, self.workload
        yield from self._outcomes.settle_what_need_not_run(self._now)
        if workload.deadline is None or not board.pending:
            return
        if untimed := board.untimed():
            effect = "the run keeps to the lowest levels" if workload.paced else "the end cannot be foreseen"
            yield Warn(
                "no-times",
                f"there are no times for {wording.names(untimed)}, so {effect} until that is done. "
                "To do better, use `paceline profile`, run again (every run is measured), "
                "or give `average` and `worst`",
            )
        outlook = board.outlook(self._now)
        certificate = self._dispatcher.certificate
        if self._dispatcher.certify(outlook) or not outlook.required().pending:
            return
        usual_end = likely_end(outlook.required(), certificate)
        levels = "the lowest levels" if workload.paced else "these levels"
        shortfall = (
            f"{wording.limit(workload)} cannot be promised: at {levels} the run takes about "
            f"{wording.end(workload, usual_end)}, and {wording.end(workload, certificate.end)} at worst"
        )
        if workload.on_miss == "stop":
            yield from self._end("refused", shortfall, shortfall)
        else:
            self._watch.warned_of_miss = not outlook.fits(usual_end)
            yield Warn("likely-miss", shortfall)

    def _running(self, event: AttemptUnderWay | OutputReady | AttemptSucceeded | AttemptFailed) -> int | None:
        """None for news of an attempt that is over."""
        task = self._positions.get(event.application)
        return task if task in self._board.running and event.attempt == self._board.attempts[task] else None

    def _conclude(self, event: AttemptSucceeded | AttemptFailed) -> Iterator[Instruction]:
        board, task = self._board, self._running(event)
        if task is None:
            return
        attempt = board.running[task]
        if isinstance(event, AttemptSucceeded) and not attempt.void:
            yield self._outcomes.succeed(task)
            board.release_consumers(task, self._now)
            if not (attempt.early or board.tasks[task].elastic):  # Their times say nothing of the cluster.
                self._gauge.record(attempt.option, self._now - attempt.began)
                yield from self._follow_pace()
            return
        for consumer in board.early_consumers(task):
            board.running[consumer].void = True
        if self._ending:
            yield self._outcomes.cancel(task, attempt.kill_reason)
        else:
            yield from self._watch.recall_consumers(task, "failed")
            lost = isinstance(event, AttemptFailed) and event.lost
            error = event.error if isinstance(event, AttemptFailed) else ""
            yield from self._outcomes.fail(task, error, self._now, lost=lost)

    def _follow_pace(self) -> Iterator[Instruction]:
        if self.workload.deadline is None or not self._board.pending:
            return
        pace = self._gauge.pace
        if self.workload.policy == "best":  # The published policies take their times as given.
            self._board.set_pace(pace)
        if self._gauge.clearly_slow and not self._warned_of_pace:
            self._warned_of_pace = True
            yield Warn(
                "slow-cluster", f"applications are taking about {pace.factor:.1f} times as long as usual"
            )

    def _end(
        self, status: Literal["cancelled", "failed", "refused"], reason: str, detail: str
    ) -> Iterator[Instruction]:
        if self._ending:
            return
        self._ending = Finish(status, reason)
        board = self._board
        for task, attempt in board.running.items():
            if not attempt.killed_for:
                yield Kill(board.tasks[task].id, board.attempts[task], detail)
                attempt.killed_for, attempt.kill_reason = "abort", detail
        for task in list(board.pending):
            yield self._outcomes.cancel(task, detail)

    def _advance(self) -> Iterator[Instruction]:
        board, now = self._board, self._now
        if self._ending or not (board.pending or board.running):
            return
        board.expire_back_offs(now)
        self._allowances.shorten(now)
        outlook = board.outlook(now)
        if self._outcomes.may_withdraw() and not self._dispatcher.certificate.cover(outlook.required()):
            yield from self._outcomes.withdraw_upgrades()
            outlook = board.outlook(now)
        if (
            self.workload.on_miss == "stop"
            and not outlook.fits(now)
            and (board.running or outlook.required().pending)
        ):
            yield from self._end("cancelled", "deadline", f"the run reached {wording.limit(self.workload)}")
            return
        if board.pending or board.running:
            yield from self._watch.inspect(now)
        if board.pending:
            yield from self._dispatch()
        # A longer allowance may make due what was left to wait, and a new start may need an allowance.
        while self._allowances.lengthen(now) and (waiting := len(board.pending)):
            yield from self._dispatch()
            if len(board.pending) == waiting:
                break

    def _dispatch(self) -> Iterator[Instruction]:
        board = self._board
        may_start = board.starting_since is None
        decision = self._dispatcher.decide(
            board.outlook(self._now), may_start=may_start, untimed=board.untimed()
        )
        for choice in decision.starts:
            yield from self._start(choice)
        if not board.running and (not decision.wanted or (may_start and not board.held)):
            yield from self._outcomes.drop_the_rest()
        yield from self._prepare_ahead(decision.wanted)

    def _start(self, choice: Choice) -> Iterator[Instruction]:
        board, task = self._board, choice.task
        if task not in board.prepared:
            yield Prepare(board.tasks[task].id, board.attempts[task])
        reason = self._outcomes.start(task, choice.reason)
        board.start(task, choice.level, self._now, reason)
        yield Start(board.tasks[task].id, board.attempts[task], choice.level, reason)

    def _prepare_ahead(self, wanted: Sequence[int]) -> Iterator[Instruction]:
        board = self._board
        for task in wanted:
            if len(board.prepared) > self.workload.slots:
                return
            upstream_ready = all(
                parent in board.prepared or parent in board.running for parent in board.parents[task]
            )
            if task in board.pending and task not in board.prepared and upstream_ready:
                board.prepared.add(task)
                yield Prepare(board.tasks[task].id, board.attempts[task])
