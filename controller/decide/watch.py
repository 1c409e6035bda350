"""Watches the running attempts and the deadline: timeouts, overruns, rescues and warnings of a miss."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from paceline.controller import wording
from paceline.controller.decide.deadlines import DeadlineKeeper
from paceline.controller.decide.pace import stretched
from paceline.controller.decide.rescue import at_soonest, kill_time, likely_end
from paceline.controller.messages import Instruction, Kill, Warn
from paceline.controller.policies.risk.policy import AtRisk, Review
from paceline.controller.policies.risk.valuation import quicker_levels
from paceline.controller.schedule.certificate import Certificate
from paceline.controller.state.attempt import OVERRUN_USUAL, RunningAttempt
from paceline.controller.state.remaining import TOLERANCE, RemainingWork
from paceline.controller.state.run_state import RunState
from paceline.controller.workload import LEFT, Option

# An overrun is looked at this long after the worst time, so that an end on the dot is not one.
MOMENT = 10 * TOLERANCE
SHORTEST_PAUSE = 0.25


class Watch:
    """`alarms` holds the times at which the last inspection wants another."""

    def __init__(self, state: RunState, certificate: Certificate, at_risk: AtRisk | None) -> None:
        self._at_risk = at_risk
        self._state = state
        self._workload = state.workload
        self._certificate = certificate
        self._keeper = DeadlineKeeper(state, certificate)
        self.warned_of_miss = False
        self.alarms: list[float] = []

    def inspect(self, now: float) -> Iterator[Instruction]:
        self.alarms = []
        for task, attempt in self._live():
            yield from self._check_timeout(task, attempt, now)
        if self._workload.deadline is None:
            return
        for task, attempt in self._live():
            yield from self._check_overrun(task, attempt, now)
        yield from self._stop_poor_bets(now)
        if self._state.still_due():
            yield from self._inspect_each_deadline(now)
            return
        remaining = self._state.remaining(now).required()
        end = max(likely_end(remaining, self._certificate), now)
        if self._workload.paced:
            yield from self._rescue(remaining, now, late=not remaining.fits(end))
        if not remaining.fits(end):
            yield from self._warn_of_miss(now)

    def _inspect_each_deadline(self, now: float) -> Iterator[Instruction]:
        """A kill is for all the deadlines if it can be, and otherwise for those that are not yet lost."""
        state = self._state

        def rescue(view: Callable[[RemainingWork], RemainingWork]) -> Iterator[Instruction]:
            if self._workload.paced:
                remaining = view(state.remaining(now).required())
                late = not remaining.fits(max(likely_end(remaining, self._certificate), now))
                yield from self._rescue(remaining, now, late)

        def not_lost(remaining: RemainingWork) -> RemainingWork:
            remaining = state.still_hoped(remaining)
            return remaining.without_run_deadline() if self.warned_of_miss else remaining

        yield from rescue(lambda remaining: replace(remaining, due=state.still_due()))
        if self.warned_of_miss or state.deadlines.warned:
            yield from rescue(not_lost)
        warnings = [*self._keeper.warn(now, rescue_to_come=bool(self.alarms)), *self._warn_of_miss(now)]
        yield from warnings
        if warnings:
            yield from rescue(not_lost)

    def next_look(self, now: float, alarms: Sequence[float]) -> float | None:
        """Call once this event's starts are recorded."""
        state, deadline = self._state, self._workload.deadline
        times = [*self.alarms, *alarms, *state.held.values()]
        times += (review.again for _, _, review in self._reviews(now, just_begun=True) if review.again)
        for task, attempt in self._live():
            if (timeout := state.tasks[task].timeout) is not None:
                times.append(attempt.timeout_counts_from + timeout)
            if deadline is not None and state.tasks[task].timed:
                times.append(self._next_look_at(attempt.began, attempt.due, now, deadline))
                if forecast := attempt.forecast(now):
                    times.append(attempt.began + forecast.most + MOMENT)
        if deadline is not None:
            times += (each + MOMENT for each in (deadline, *state.still_due().values()))
            times.append(state.deadlines.idle_until)
            if state.starting_since is not None and not state.start_deferred and (start_up := state.start_up):
                due = state.starting_since + start_up.worst
                times.append(self._next_look_at(state.starting_since, due, now, deadline))
        times += (self._next_look_at(*each, now, math.inf) for each in state.clusters.start_ups())
        return min((time for time in times if now < time < math.inf), default=None)

    def _next_look_at(self, began: float, due: float, now: float, deadline: float) -> float:
        if now <= due + TOLERANCE:
            return due + MOMENT
        return now + max((now - began) * OVERRUN_USUAL / 2, SHORTEST_PAUSE) if now < deadline else now

    def recall_consumers(self, task: int, fate: str) -> Iterator[Kill]:
        """Kill what started early on an attempt that will not succeed."""
        state = self._state
        for consumer in state.early_consumers(task):
            attempt = state.running[consumer]
            if not attempt.killed_for:
                attempt.killed_for = "upstream"
                attempt.kill_reason = f"it rests on an early output of {state.tasks[task].id}, which {fate}"
                yield Kill(state.tasks[consumer].id, state.attempts[consumer], attempt.kill_reason)

    def stop(self, task: int, reason: str) -> Iterator[Kill]:
        """For good, if it is running."""
        if (attempt := self._state.running.get(task)) and not attempt.killed_for:
            attempt.killed_for = "abort"
            yield from self._kill(task, attempt, reason)

    def _live(self) -> Iterator[tuple[int, RunningAttempt]]:
        """Lazy, since one kill may bring others."""
        return ((task, attempt) for task, attempt in self._state.running.items() if not attempt.killed_for)

    def _check_timeout(self, task: int, attempt: RunningAttempt, now: float) -> Iterator[Instruction]:
        timeout = self._state.tasks[task].timeout
        if timeout is not None and now >= attempt.timeout_counts_from + timeout:
            attempt.killed_for = "timeout"
            yield from self._kill(task, attempt, f"it passed its timeout of {wording.duration(timeout)}")

    def _check_overrun(self, task: int, attempt: RunningAttempt, now: float) -> Iterator[Instruction]:
        application = self._state.tasks[task]
        if not application.timed or attempt.reported_overrun:
            return
        if attempt.overruns(now) or attempt.will_overrun(now):
            attempt.reported_overrun = True
            level = wording.level(application, attempt.option.level)
            worst = wording.duration(attempt.option.worst)
            limit = (
                "allowance" if attempt.allowance > attempt.floor_end else f"worst time, {worst} at {level}"
            )
            if attempt.overruns(now):
                yield Warn("overrun", f"{application.id} has passed its {limit}")
            else:
                likely = wording.duration(attempt.slowdown(now) * attempt.option.average)
                pace = f"at this pace it takes about {likely}, and will pass its {limit}"
                yield Warn("overrun", f"{application.id} is slower than usual: {pace}")

    def _reviews(self, now: float, *, just_begun: bool) -> Iterator[tuple[int, RunningAttempt, Review]]:
        """Of the interruptible attempts with measured times. Lazy, since a kill changes the next review."""
        state, at_risk, remaining = self._state, self._at_risk, None
        if not at_risk:
            return
        for task, attempt in state.measured_attempts().items():
            if (
                state.tasks[task].interruptible
                and (attempt.began >= now) == just_begun
                and not attempt.killed_for
            ):
                optional = task in state.optional
                if optional or quicker_levels(state.open_to(task), attempt.option):
                    remaining = remaining or state.still_hoped(
                        state.with_running_ends(state.remaining(now), now)
                    )
                    review = at_risk.review(
                        remaining, self._certificate, task, attempt, now, optional=optional
                    )
                    yield task, attempt, review
                    remaining = None if review.stop else remaining

    def _stop_poor_bets(self, now: float) -> Iterator[Instruction]:
        for task, attempt, review in self._reviews(now, just_begun=False):
            if review.again:
                self.alarms.append(review.again)
            elif review.stop:
                permitted = self._state.open_to(task)
                slowdown = attempt.slowdown(now) if attempt.will_overrun(now) else 1.0
                lower = [stretched(option, slowdown) for option in quicker_levels(permitted, attempt.option)]
                cure = "stopping it" if self._may_go_without(task) else "a rerun at a lower level"
                reason = (
                    f"it may take too long, so {cure} is the better bet for {wording.limit(self._workload)}"
                )
                yield from self._restart_lower(task, attempt, lower or permitted[:1], reason)

    def _rescue(self, remaining: RemainingWork, now: float, late: bool) -> Iterator[Instruction]:
        state = self._state
        for task, attempt in self._live():
            if not (state.tasks[task].interruptible and state.tasks[task].timed):
                continue
            is_reviewed = self._at_risk and attempt.option.distribution
            excused = attempt.early or state.tasks[task].elastic or is_reviewed
            if not (attempt.overruns(now) or attempt.will_overrun(now) or (late and not excused)):
                continue
            droppable = task in state.optional
            moment = kill_time(remaining, self._certificate, task, attempt, self._workload.restart, droppable)
            if moment is not None and moment > now + TOLERANCE:
                self.alarms.append(moment)
            elif moment is not None:
                cure = "stopping it" if self._may_go_without(task) else "a rerun at a lower level"
                reason = f"only {cure} can still meet {wording.limit(self._workload)}"
                yield from self._restart_lower(task, attempt, self._open_to_rerun(task, attempt, now), reason)
                remaining = replace(
                    state.remaining(now).required(), deadline=remaining.deadline, due=remaining.due
                )

    def _may_go_without(self, task: int) -> bool:
        return task in self._state.optional or self._state.open_to(task)[0].level == LEFT

    def _open_to_rerun(self, task: int, attempt: RunningAttempt, now: float) -> Sequence[Option]:
        """Where progress has measured the slowdown, a level in between is open too, if it fits as slowly."""
        fallback, *others = self._state.open_to(task)
        if not attempt.will_overrun(now):
            return (fallback,)
        lower = (option for option in others if option.level < attempt.option.level)
        return (fallback, *(stretched(option, attempt.slowdown(now)) for option in lower))

    def _restart_lower(
        self, task: int, attempt: RunningAttempt, options: Sequence[Option], reason: str
    ) -> Iterator[Kill]:
        attempt.killed_for = "deadline"
        self._state.permit(task, options)
        yield from self._kill(task, attempt, reason)

    def _kill(self, task: int, attempt: RunningAttempt, reason: str) -> Iterator[Kill]:
        attempt.kill_reason = reason
        yield Kill(self._state.tasks[task].id, self._state.attempts[task], reason)
        yield from self.recall_consumers(task, "was stopped")

    def _warn_of_miss(self, now: float) -> Iterator[Instruction]:
        if self.warned_of_miss or self._workload.run_deadline is None:
            return
        remaining = replace(self._state.remaining(now).required(), due={})
        end = max(likely_end(remaining, self._certificate), now)
        soonest = max(likely_end(at_soonest(remaining, self._state.running), self._certificate), now)
        if remaining.fits(soonest) or (self.alarms and remaining.fits(now)):
            return  # The progress may mislead, or a rescue is under way or still to come.
        self.warned_of_miss = True
        limit = wording.run_limit(self._workload)
        late = [self._state.tasks[task] for task in remaining.pending if task in remaining.awaiting]
        cause = f"; {wording.awaited(late)}" if late else ""
        if remaining.fits(now):
            yield Warn(
                "likely-miss",
                f"the run is likely to miss {limit}, and to end at {wording.end(self._workload, end)}{cause}",
            )
        else:
            yield Warn("likely-miss", f"the run has reached {limit}, with work still to do{cause}")
