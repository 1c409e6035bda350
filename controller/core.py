"""The controller: events in, instructions out. It reads no clock, so replaying the events rebuilds it."""

import math
from collections.abc import Iterator
from typing import Literal

from paceline.controller import wording
from paceline.controller.decide.allowances import Allowances
from paceline.controller.decide.deadlines import DeadlineKeeper
from paceline.controller.decide.dispatch import Dispatcher
from paceline.controller.decide.learning import Learning
from paceline.controller.decide.opening import Prospects
from paceline.controller.decide.pace import PaceGauge
from paceline.controller.decide.staleness import Staleness, commit
from paceline.controller.decide.starts import Starter
from paceline.controller.decide.untimed import forgo_long_timeouts
from paceline.controller.decide.waiting import Waiting
from paceline.controller.decide.watch import Watch
from paceline.controller.improvement.candidates import Candidates
from paceline.controller.improvement.improver import Improver
from paceline.controller.improvement.withholding import Withholding
from paceline.controller.messages import (
    AttemptFailed,
    AttemptProgressed,
    AttemptSucceeded,
    AttemptUnderWay,
    ClusterLost,
    Event,
    ExecutorsCounted,
    Finish,
    HeldUp,
    InputsArrived,
    InputsOverdue,
    Instruction,
    Kill,
    OutputReady,
    RunAborted,
    RunBegan,
    SessionLost,
    SessionNeeded,
    SessionReady,
    SessionResized,
    Start,
    TimePassed,
    Warn,
)
from paceline.controller.placement.placer import Placer
from paceline.controller.schedule.slack import predicted_end
from paceline.controller.sizing.sizer import Sizer
from paceline.controller.state.outcomes import Outcomes
from paceline.controller.state.run_state import RunState
from paceline.controller.workload import Workload


class Controller:
    """`wake_at` is when to send `TimePassed`, if no other event has come by then.

    The controller of an improvement goes on counting the run's `attempts`.
    """

    def __init__(self, workload: Workload, attempts: list[int] | None = None) -> None:
        self.workload = workload
        self.wake_at: float | None = None
        self._state = RunState(workload, attempts)
        self._outcomes = Outcomes(self._state)
        self._dispatcher = Dispatcher(workload)
        self._watch = Watch(self._state, self._dispatcher.certificate, self._dispatcher.at_risk)
        self._allowances = Allowances(self._state, self._dispatcher.certificate)
        self._waiting = Waiting(self._state, self._dispatcher.certificate)
        self._keeper = DeadlineKeeper(self._state, self._dispatcher.certificate)
        self._candidates = Candidates(self._state)
        self._withholding = Withholding(self._state, self._candidates, self._dispatcher.certificate)
        self._staleness = Staleness(self._state, self._outcomes, self._candidates, self._withholding.review)
        self._starter = Starter(self._state, self._outcomes, self._dispatcher, self._staleness)
        self._improver = Improver(self._state, self._candidates, self._withholding, Controller)
        executors = self._state.executors
        self._sizer = executors and Sizer(self._state, executors, self._dispatcher.certificate)
        self._held_up: set[int] = set()
        self._gauge = PaceGauge(allows_for_chance=workload.takes_risk)
        self._learning = Learning(self._state)
        self._positions = {task.id: index for index, task in enumerate(workload.tasks)}
        self._now = 0.0
        self._ending: Finish | None = None
        self._finished = False
        self._warned_of_pace = False

    def handle(self, event: Event) -> list[Instruction]:
        if self._finished:
            return []
        self._now = max(self._now, event.now)
        self._learning.advance(self._now)
        self._state.deadlines.advance(self._now)
        improver = self._improver
        instructions: list[Instruction] = []
        if improver.current:
            if isinstance(
                event, SessionReady | SessionLost | SessionResized | ClusterLost | ExecutorsCounted
            ):
                instructions += self._absorb(event)
            instructions += improver.handle(event, self._now)
            event = improver.abort or TimePassed(self._now)
        if not improver.current:
            instructions += self._go_on(event)
        sizer = None if self._finished or self._ending else self._sizer
        if sizer and (improver.current or not self._is_routine(event)):
            first = next(
                (at for at, each in enumerate(instructions) if isinstance(each, Start)), len(instructions)
            )
            improving = bool(improver.current or self._candidates.roots())
            instructions[first:first] = sizer.review(self._now, improving=improving)
        if improver.current:
            self.wake_at = improver.current.controller.wake_at
        elif self._finished or self._ending:
            self.wake_at = None
        else:
            self.wake_at = self._watch.next_look(
                self._now, [*self._waiting.alarms, *self._withholding.alarms]
            )
        if sizer:
            self.wake_at = sizer.next_look(self._now, self.wake_at)
        return instructions

    def _go_on(self, event: Event) -> Iterator[Instruction]:
        state = self._state
        yield from self._absorb(event)
        yield from self._take_stock()
        yield from self._watch.inspect(self._now) if self._is_routine(event) else self._advance()
        yield from self._take_stock()
        while not state.running and (state.withheld or not state.pending):
            if state.pending and (state.held or state.starting_since is not None):
                return
            if state.starting_since is None and (improvement := self._improver.begin(self._now)):
                yield from improvement
                return
            self._withholding.release()
            self._candidates.update(closing=not state.pending)
            yield from self._advance()
            yield from self._take_stock()
            if self._candidates.closed and not (state.pending or state.running):
                self._finished = True
                yield from self._starter.placer.transfers.settle_idle() if self._starter.placer else ()
                yield from self._staleness.warnings()
                yield self._ending or self._outcomes.verdict()
                return

    def _take_stock(self) -> Iterator[Instruction]:
        """A run that has failed holds no complete result to improve on."""
        self._candidates.update(closing=bool(self._ending) or self._outcomes.verdict().status == "failed")
        return self._starter.update()

    def opening(self) -> list[Instruction] | None:
        """In place of any event: what a run settles and warns of at once. None if it is refused."""
        instructions = list(self._begin())
        return None if self._ending else instructions

    def allowance(self, application: str, now: float) -> float | None:
        """The instant by which its running attempt should have ended and published. Changes nothing.

        None with no deadline, or if it is not running.
        """
        if improvement := self._improver.current:
            return improvement.controller.allowance(application, now)
        task = self._positions.get(application)
        if task not in self._state.running or not self.workload.limits(self._state.tasks[task]):
            return None
        return self._allowances.of(task, max(now, self._now))

    def predicted_end(self, now: float) -> float | None:
        """When the run is likely to end; None if that cannot be foreseen. Changes nothing."""
        if self._finished:
            return self._now
        if improvement := self._improver.current:
            now = improvement.controller.predicted_end(now) or now
        if self._ending or self._state.untimed():
            return None
        end = predicted_end(self._state.remaining(max(now, self._now)), self._dispatcher.certificate)
        return end and max(end, self._sizer.planned_end) if self._sizer and self._state.pending else end

    def _is_routine(self, event: Event) -> bool:
        """Progress that foretells no overrun frees no slot, and is not worth a new plan."""
        if (
            not isinstance(event, AttemptProgressed)
            or self._ending
            or (self._sizer and self._sizer.is_news(self._now))
            or self._now >= (self.wake_at or math.inf)
        ):
            return False
        return not any(attempt.will_overrun(self._now) for attempt in self._state.running.values())

    def _absorb(self, event: Event) -> Iterator[Instruction]:
        match event:
            case RunBegan():
                yield from self._begin()
            case SessionReady() | SessionLost() | SessionResized() | ClusterLost():
                self._state.follow_session(event, self._now)
            case ExecutorsCounted() if self._state.executors:
                self._state.executors.count(event.executors, self._now)
            case InputsArrived() | InputsOverdue():
                yield from self._end_wait(event)
            case AttemptUnderWay() | AttemptProgressed() | OutputReady():
                self._follow_attempt(event)
            case RunAborted(status=status, reason=reason):
                yield from self._end(status, reason, reason)
            case AttemptSucceeded() | AttemptFailed():
                yield from self._conclude(event)

    def _follow_attempt(self, event: AttemptUnderWay | AttemptProgressed | OutputReady) -> None:
        if (task := self._running(event)) is None:
            return
        match event:
            case AttemptUnderWay():
                self._state.running[task].under_way_from = self._now
            case AttemptProgressed(left=left):
                self._state.running[task].hear(left, self._now)
                if executors := self._state.executors:
                    executors.hear(task, self._state.running[task], left, self._now)
            case OutputReady(port=port):
                self._state.offer(task, port)

    def _end_wait(self, event: InputsArrived | InputsOverdue) -> Iterator[Instruction]:
        task = self._positions[event.application]
        if isinstance(event, InputsArrived):
            self._state.note_arrival(task)
        if task not in self._state.awaiting:
            return
        if isinstance(event, InputsArrived):
            yield from self._outcomes.end_waiting(task, event.stored)
        else:
            yield from self._outcomes.give_up_waiting(task, event.reason)

    def _begin(self) -> Iterator[Instruction]:
        state, workload = self._state, self.workload
        self._count_on_executors()
        yield from self._outcomes.settle_what_need_not_run(self._now)
        self._starter.placer = Placer(state, self._outcomes) if state.clusters else None
        yield from self._starter.update()
        yield from self._starter.place(self._now)
        self._count_on_executors()
        self._staleness.begin(self._now)
        yield from self._starter.leave(self._now)
        if workload.deadline is None or not state.pending:
            return
        self._count_on_executors()
        forgo_long_timeouts(state, self._now)
        for finding in Prospects(state, self._dispatcher, self._keeper, self._watch, self._now).findings():
            if isinstance(finding, Warn):
                yield finding
            else:
                yield from self._end("refused", finding.reason, finding.reason)

    def _count_on_executors(self) -> None:
        if self._sizer:
            self._sizer.prepare(self._now)

    def _running(
        self, event: AttemptUnderWay | AttemptProgressed | OutputReady | AttemptSucceeded | AttemptFailed
    ) -> int | None:
        """None for news of an attempt that is over."""
        task = self._positions.get(event.application)
        return task if task in self._state.running and event.attempt == self._state.attempts[task] else None

    def _conclude(self, event: AttemptSucceeded | AttemptFailed) -> Iterator[Instruction]:
        state, task = self._state, self._running(event)
        if task is None:
            return
        attempt = state.running[task]
        if isinstance(event, AttemptSucceeded) and not attempt.void:
            self._learning.learn_from(task, self._now)
            yield from self._candidates.note(task, event, self._now)
            yield self._outcomes.succeed(task)
            state.release_consumers(task, self._now)
            if not (attempt.early or state.tasks[task].elastic):  # Their times say nothing of the cluster.
                self._gauge.record(attempt.option, self._now - attempt.began)
                yield from self._follow_pace()
            return
        for consumer in state.early_consumers(task):
            state.running[consumer].void = True
        if self._ending:
            yield self._outcomes.cancel(task, attempt.kill_reason)
        else:
            yield from self._watch.recall_consumers(task, "failed")
            if isinstance(event, AttemptSucceeded):  # It rested on an attempt that failed.
                event = AttemptFailed(event.now, event.application, event.attempt, "")
            yield from self._outcomes.fail(task, event, self._now)

    def _follow_pace(self) -> Iterator[Instruction]:
        if self.workload.deadline is None or not self._state.pending:
            return
        pace = self._gauge.pace
        if self.workload.policy == "best":  # The published policies take their times as given.
            self._state.set_pace(pace)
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
        state = self._state
        for task, attempt in state.running.items():
            if not attempt.killed_for:
                yield Kill(state.tasks[task].id, state.attempts[task], detail)
                attempt.killed_for, attempt.kill_reason = "abort", detail
        for task in list(state.pending):
            yield self._outcomes.cancel(task, detail)

    def _advance(self) -> Iterator[Instruction]:
        state, now = self._state, self._now
        if self._ending or not (state.pending or state.running):
            return
        state.expire_back_offs(now)
        self._count_on_executors()
        yield from self._starter.place(self._now)
        self._allowances.shorten(now)
        self._staleness.keep_up(now, self._dispatcher.certificate)
        yield from self._starter.leave(now)
        certificate = self._dispatcher.certificate
        if self._outcomes.may_withdraw() and not certificate.cover(state.remaining(now).required()):
            yield from self._outcomes.withdraw_upgrades()
            yield from self._starter.update()
        if (
            self.workload.on_miss == "stop"
            and self.workload.run_deadline is not None
            and not (remaining := state.remaining(now)).fits(now)
            and (state.running or remaining.required().pending)
        ):
            late = [state.tasks[task] for task in sorted(state.awaiting)]
            cause = f"; {wording.awaited(late)}" if late else ""
            yield from self._end(
                "cancelled", "deadline", f"the run reached {wording.run_limit(self.workload)}{cause}"
            )
            return
        if state.pending or state.running:
            yield from self._watch.inspect(now)
        if state.deadlines:
            yield from self._attend_to_deadlines()
        self._withholding.review(now)
        if state.pending:
            yield from self._starter.dispatch(now)
        if state.withheld and self._withholding.review(now):
            yield from self._starter.dispatch(now)
        # A longer allowance may make due what was left to wait, and a new start may need an allowance.
        while self._allowances.lengthen(now) and (waiting := len(state.pending)):
            yield from self._starter.dispatch(now)
            if len(state.pending) == waiting:
                break
        if state.awaiting or state.start_deferred:
            yield from self._attend_to_waits()

    def _attend_to_deadlines(self) -> Iterator[Instruction]:
        """Of single applications. One that has passed ends optional work, and under `stop` any."""
        state = self._state
        for task in sorted(state.deadlines.passed.intersection(state.still_due())):
            yield from self._outcomes.drop([task])
            if self.workload.on_miss == "stop" and task in state.still_due():
                reason = f"it reached {wording.own_limit([state.tasks[task]])}"
                yield from self._watch.stop(task, reason)
                yield from self._outcomes.cut_off(task, reason)
            yield from self._starter.update()
        yield from self._waiting.warn_of_each(self._now) if state.awaiting else ()
        self._keeper.review(self._now)

    def _attend_to_waits(self) -> Iterator[Instruction]:
        state, now = self._state, self._now
        for task in self._waiting.of_no_use(now):
            late_input, limit = state.tasks[task].awaits, wording.limit(self.workload)
            commit(state, [task], f"{late_input} has not arrived, so there is no room for it within {limit}")
            yield from self._starter.dispatch(now)
        if late := self._waiting.out_of_time(now):
            yield from self._outcomes.drop(late)
            yield from self._starter.update()
            yield from self._starter.dispatch(now)
        if self.workload.run_deadline is not None and not self._watch.warned_of_miss:
            for warning in self._waiting.warn(now):
                self._watch.warned_of_miss = True
                yield warning
        # Optional work that is left for later must not put off the limit on a wait for ever.
        parents = state.parents if state.running else state.remaining(now).required().parents
        for task in sorted(state.awaiting - self._held_up):
            if not parents[task]:
                self._held_up.add(task)
                yield HeldUp(state.tasks[task].id)
        if state.start_deferred and not all(
            state.parents[task] for task in state.pending.keys() - state.awaiting
        ):
            state.start_deferred, state.starting_since = False, now
            state.clusters.begin_starting(now)
            yield SessionNeeded()
