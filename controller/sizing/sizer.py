"""Asks for executors and gives them back.

Before the controller decides anything, `prepare` lets it count on the executors that could still come, so
it lowers no level that those would save. Afterwards, `review` picks the size that is really asked for.
"""

import math
from collections.abc import Iterator
from copy import copy
from dataclasses import replace

from paceline.controller import wording
from paceline.controller.decide.untimed import unbounded
from paceline.controller.decide.watch import MOMENT
from paceline.controller.messages import Instruction, Resize, Warn
from paceline.controller.policies.sweeps import most_valuable
from paceline.controller.schedule.certificate import Certificate
from paceline.controller.schedule.schedules import fallback_end, longest_path_first
from paceline.controller.sizing.executors import Executors, at_size
from paceline.controller.sizing.phases import Phasing, at_best
from paceline.controller.sizing.planner import Present, Ranked, rank
from paceline.controller.state.attempt import OVERRUN_WORST
from paceline.controller.state.remaining import RemainingWork
from paceline.controller.state.run_state import RunState
from paceline.wording import counted

# Executors are asked for this many seconds before the last moment.
LEAD = 0.5
# Work with no times stays on the fewest executors for this share of the spare time, or of its timeout.
PATIENCE = 0.25
# The share of the spare time that is kept for work with no times.
KEPT_FOR_UNTIMED = 0.5
# Each event pays for planning this many tasks. A larger graph saves up, and keeps its size meanwhile.
TASKS_PER_EVENT = 50


class Sizer:
    """`planned_end` is when the run ends at its usual times and its best levels, on the sizes planned."""

    def __init__(self, state: RunState, executors: Executors, certificate: Certificate) -> None:
        self._state = state
        self._executors = executors
        self._certificate = certificate
        self._sizing = executors.sizing
        self._ceiling = self._sizing.ceiling
        self._told = 0
        self._reviewed: set[tuple[int, int]] = set()
        self._standing: tuple[int, int] | None = None
        self._patient_until: float | None = None
        self._kept = 0.0
        self._savings = math.inf
        self._warned = False
        self._alarms: list[float] = []
        self.planned_end = 0.0

    def next_look(self, now: float, otherwise: float | None) -> float | None:
        alarms = (*self._alarms, math.inf if otherwise is None else otherwise)
        return min((alarm for alarm in alarms if now < alarm < math.inf), default=otherwise)

    def is_news(self, now: float) -> bool:
        """Whether progress shows that an attempt is slower than the size was chosen for."""
        forecasts = ((each, each.forecast(now)) for each in self._state.running.values())
        return any(forecast and forecast.least > each.option.average for each, forecast in forecasts)

    def prepare(self, now: float) -> None:
        state, executors = self._state, self._executors
        self._raise_ceiling(now)
        present = executors.asked, executors.basis
        if state.workload.deadline is None or self._fits_at_best(*present, now):
            self._view(*present, now)
            return

        def merit(view: tuple[int, int]) -> tuple[bool, float]:
            remaining = self._view(*view, now)
            is_covered = copy(self._certificate).cover(remaining.required())
            return not is_covered, round(self._worst_end(at_best(remaining)), 6)

        held = min(executors.held, self._ceiling)
        views = dict.fromkeys([(self._ceiling, self._ceiling), (self._ceiling, held), present])
        self._view(*min(views, key=merit), now)

    def review(self, now: float, *, improving: bool) -> Iterator[Instruction]:
        """Call last of all. `improving` says that time which is left over would buy higher levels."""
        state, executors = self._state, self._executors
        self._alarms, before = [], executors.asked
        is_needed = improving or any(
            state.tasks[task].in_session for task in (*state.pending, *state.running)
        )
        if not executors.is_launched and (state.start_deferred or not is_needed):
            return
        size, reason = self._choose(now, improving)
        executors.ask(size, now)
        self._view(size, executors.basis, now)
        self._reviewed, self._standing = self._attempts(), self._counts()
        if not executors.is_launched:
            executors.launch(now)
            if state.starting_since is None:
                executors.open(now)
        if size != self._told:
            reason = reason or self._reason(before if self._told else None, size, now)
            self._told = size
            yield Resize(size, reason)
        if size > executors.held and state.starting_since is None:
            self._alarms.append(executors.ready(executors.held + 1, now, worst=True) + MOMENT)
            if executors.overdue(now) and not self._warned:
                self._warned = True
                late = counted(executors.overdue(now), "executor")
                expected = wording.duration(self._sizing.time_to_add.worst)
                yield Warn("executors", f"{late} did not come within {expected}; the run goes on meanwhile")

    def _choose(self, now: float, improving: bool) -> tuple[int, str]:
        """Leaves the state with the basis that goes with the size. The reason may be left to be worded."""
        state, executors = self._state, self._executors
        as_decided, fewest = executors.basis, self._sizing.sizes[0]
        is_waiting = bool(state.awaiting) and not state.running and not self._can_go_on()
        is_idle = is_waiting or (bool(state.running) and not self._in_use())
        if why := "" if is_idle else self._need_of_all(now, improving):
            if not self._fits_at_best(self._ceiling, self._ceiling, now):
                state.plan_for(as_decided)
            return self._ceiling, why
        if not self._left():
            if improving or not (state.pending or state.running):
                return executors.asked, ""
            state.plan_for(fewest)
            return fewest, "nothing that is left needs the session"
        if is_waiting:
            self._patient_until = None
            return self._while_waiting(now)
        return self._by_plan(now)

    def _while_waiting(self, now: float) -> tuple[int, str]:
        state, as_decided = self._state, self._executors.basis
        waiting = wording.awaited([state.tasks[task] for task in sorted(state.awaiting)])
        if state.workload.deadline is None or now >= state.workload.deadline:
            return self._sizing.sizes[0], waiting
        least = self._least()
        size = next((each for each in self._sizes() if each >= least and self._is_safe(each, now)), None)
        if size is None:
            self._view(self._ceiling, as_decided, now)
        if size and size <= self._executors.asked:
            return size, waiting
        return size or self._ceiling, f"{waiting}, and time is now too short to add executors after that"

    def _by_plan(self, now: float) -> tuple[int, str]:
        state, as_decided = self._state, self._executors.basis
        views = (
            self._view(self._ceiling, basis, now) for basis in dict.fromkeys((as_decided, self._ceiling))
        )
        may_be_safe = any(copy(self._certificate).cover(at_best(each)) for each in views)
        # Only the most executors are sure to keep what the controller has just counted on.
        is_at_stake = self._can_trade(now) or bool(state.still_due())
        least, ranked = max(self._least(), self._least_for_timeouts()), []
        if may_be_safe or not is_at_stake:
            self._view(self._told or self._ceiling, as_decided, now)
            ranked = [each for each in self._ranked(least, may_be_safe, now) if each.size >= least]
        if state.workload.deadline is None:
            state.plan_for(ranked[0].size)
            return self._follow(ranked[0], now), ""
        trusted = ranked[:1] if not is_at_stake and self._goes_by_risk() else ranked
        if safe := may_be_safe and next((each for each in trusted if self._is_safe(each.size, now)), None):
            return self._follow(safe, now), ""
        self._view(self._ceiling, as_decided, now)
        if is_at_stake:
            self.planned_end = 0.0
            limit = wording.limit(state.workload)
            return self._ceiling, f"{self._most()}, since the best levels may not meet {limit} even so"
        return self._ceiling if self._is_slow_enough_to_miss(now) else self._follow(ranked[0], now), ""

    def _sizes(self) -> list[int]:
        return [size for size in self._sizing.sizes if size <= self._ceiling]

    def _least(self) -> int:
        """No executor can go while it is in use. Nor is the choice made again until something changes."""
        is_used = any((task, self._state.attempts[task]) in self._reviewed for task in self._in_use())
        is_unchanged = (self._attempts(), self._counts()) == (self._reviewed, self._standing)
        return self._told if is_used or is_unchanged else 0

    def _in_use(self) -> list[int]:
        return [task for task in self._state.running if self._state.tasks[task].in_session]

    def _attempts(self) -> set[tuple[int, int]]:
        return {(task, self._state.attempts[task]) for task in self._state.running}

    def _counts(self) -> tuple[int, int]:
        return len(self._state.pending), len(self._state.awaiting)

    def _left(self) -> list[int]:
        """The tasks that need the session."""
        state = self._state
        left = (task for task in (*state.running, *state.pending) if task not in state.committed)
        return [task for task in left if state.tasks[task].in_session]

    def _least_for_timeouts(self) -> int:
        """On fewer, an attempt that has begun, or one that may begin next, might pass its timeout."""
        state, sizes, least = self._state, self._sizes(), 0
        ready = (task for task in self._left() if state.running.keys() >= set(state.parents[task]))
        for index in ready:
            task, attempt = state.tasks[index], state.running.get(index)
            if task.timeout and task.timed:
                option = task.option_at(attempt.option.level) if attempt else most_valuable(task.options)
                fitting = (size for size in sizes if at_size(task, option, size).worst <= task.timeout)
                least = max(least, next(fitting, sizes[-1]))
        return least

    def _can_go_on(self) -> bool:
        state = self._state
        return any(not state.parents[task] for task in state.pending.keys() - state.awaiting)

    def _ranked(self, least: int, may_be_safe: bool, now: float) -> list[Ranked]:
        state, executors, sizes = self._state, self._executors, self._sizes()
        self._savings += TASKS_PER_EVENT
        if self._savings < len(state.pending) and not self._slow(now):
            size = max(executors.asked, least)
            if not may_be_safe or self._goes_by_risk() or self._fits_at_best(size, executors.basis, now):
                return [Ranked(each, 0.0, 0.0) for each in sizes if each >= size]
        self._savings = 0
        remaining = at_best(self._view(executors.asked, executors.basis, now))
        opens, prices = state.opens(now)[0], self._sizing.prices
        overhead = prices.per_hour / prices.per_executor_hour if prices.per_executor_hour else 0.0
        present = Present(
            held=executors.held,
            waits=[executors.ready(size, opens, worst=False) - opens for size in sizes],
            time_to_add=self._sizing.time_to_add.average,
            overhead=overhead,
            spent=executors.meter.seconds(now) + overhead * now,
            risk=state.workload.risk,
        )
        since = opens + self._kept_for_untimed(remaining)
        phases = Phasing(remaining, state.running, executors, sizes, now).phases(since)
        return rank(phases, sizes, present)

    def _follow(self, chosen: Ranked, now: float) -> int:
        """The next phase is planned in time for its executors to come."""
        if chosen.seconds:
            opens = self._state.opens(now)[0]
            self.planned_end = opens + chosen.seconds
            if chosen.seconds > chosen.phase_seconds:
                ahead = opens + chosen.phase_seconds - self._sizing.time_to_add.average + MOMENT
                self._alarms.append(max(ahead, now + LEAD))
        return chosen.size

    def _is_safe(self, size: int, now: float) -> bool:
        """Whether the best levels fit at worst, on these executors or on all that could still be added.

        If so, the certificate takes an order that shows it.
        """
        for basis in dict.fromkeys((self._ceiling, size)):
            remaining, trial = at_best(self._view(size, basis, now)), copy(self._certificate)
            if not trial.cover(remaining):
                continue
            # Those held beyond `size` are about to go, and would have to come again.
            if basis > size and remaining.pending:
                last = self._latest_opening(remaining, trial) - self._sizing.time_to_add.worst - LEAD
                if last <= self._state.opens(now)[1] + LEAD:
                    continue
                self._alarms.append(last)
            self._certificate.adopt(trial)
            return True
        return False

    def _latest_opening(self, remaining: RemainingWork, certificate: Certificate) -> float:
        put_off = replace(remaining.worst, opens=remaining.deadline)
        return 2 * remaining.deadline - fallback_end(remaining, put_off, certificate.order(remaining))

    def _need_of_all(self, now: float, improving: bool) -> str:
        """Why every executor is wanted, where there are no times to plan by; otherwise empty."""
        state, deadline = self._state, self._state.workload.deadline
        left = self._left()
        elastic = [state.tasks[task].id for task in left if state.tasks[task].elastic]
        if elastic and deadline is not None:
            return f"{self._most()}, since {wording.names(elastic)} can turn them into more rounds"
        untimed = [task for task in left if not state.tasks[task].timed]
        if untimed and self._patient_until is None and deadline is not None:
            remaining = at_best(state.remaining(now))
            opens = state.opens(now)[0]
            spare = deadline - max(fallback_end(remaining, remaining.usual, remaining.pending), opens)
            self._patient_until = opens + PATIENCE * spare
        is_limited = any(state.workload.limits(state.tasks[task]) for task in untimed)
        moments = [self._patient_until] if is_limited and self._patient_until is not None else []
        for task in untimed:
            if timeout := state.tasks[task].timeout:
                began = state.running[task].started if task in state.running else now
                moments.append(began + PATIENCE * timeout)
        if improving:
            moments.append(now if self._patient_until is None else self._patient_until)
        last = min(moments, default=math.inf) - self._sizing.time_to_add.average
        if state.opens(now)[0] < last:
            self._alarms.append(last)
            return ""
        if not untimed:
            return f"{self._most()}, since the time that they save goes on higher levels"
        names = wording.names([state.tasks[task].id for task in untimed])
        return f"{self._most()}, since there are no times for {names}, and time may be short"

    def _kept_for_untimed(self, remaining: RemainingWork) -> float:
        """Worked out once, so that the sizes chosen before them do not wear it away."""
        if math.isinf(remaining.deadline) or not unbounded(remaining, remaining.pending):
            return 0.0
        spare = max(remaining.deadline - self._worst_end(remaining), 0.0)
        self._kept = min(self._kept or KEPT_FOR_UNTIMED * spare, spare)
        return self._kept

    def _raise_ceiling(self, now: float) -> None:
        """What has been saved pays for more executors, if they could be held to the end."""
        budget, workload, prices = self._sizing.budget, self._state.workload, self._sizing.prices
        if budget is None or workload.deadline is None or now >= workload.deadline:
            return
        end = max(workload.deadline, self.planned_end) + workload.shutdown
        spent = self._executors.meter.seconds(now)
        affordable = (
            size for size in self._sizing.sizes if prices.of(end, spent + size * (end - now)) <= budget
        )
        self._ceiling = max([self._ceiling, *affordable])

    def _view(self, asked: int, basis: int, now: float) -> RemainingWork:
        state = self._state
        state.plan_for(basis)
        if not self._executors.is_launched:
            self._executors.ask(asked, now)
        for task, attempt in state.running.items():
            self._executors.retime(task, attempt, asked, now)
        return state.remaining(now)

    def _fits_at_best(self, asked: int, basis: int, now: float) -> bool:
        remaining = at_best(self._view(asked, basis, now))
        is_on_time = not any(
            each.overruns(now) or each.will_overrun(now) for each in self._state.running.values()
        )
        is_on_time = is_on_time and not self._state.deadlines.put_off
        return (is_on_time or asked == basis == self._ceiling) and copy(self._certificate).cover(remaining)

    def _worst_end(self, remaining: RemainingWork) -> float:
        order = longest_path_first(remaining, remaining.worst, remaining.worst.fallback)
        return fallback_end(remaining, remaining.worst, order)

    def _slow(self, now: float) -> dict[int, float]:
        """The attempts that are clearly slower than usual, each with the end that it may well have."""
        state, slow = self._state, {}
        for task, attempt in state.running.items():
            if (seen := attempt.forecast(now)) and seen.least > attempt.option.average:
                slow[task] = attempt.began + seen.likely
            elif state.tasks[task].timed and attempt.overruns(now):
                slow[task] = now + OVERRUN_WORST * (now - attempt.began)
        return slow

    def _is_slow_enough_to_miss(self, now: float) -> bool:
        """An attempt that is unlike its history need not scale like it, as when it is short of memory."""
        slow = {task: end for task, end in self._slow(now).items() if self._state.tasks[task].in_session}
        remaining = self._state.remaining(now)
        scenario = replace(remaining.usual, ends={**remaining.usual.ends, **slow})
        end = fallback_end(remaining, scenario, self._certificate.order(remaining))
        return bool(slow) and not remaining.fits(end)

    def _goes_by_risk(self) -> bool:
        """Whether the planner's own price on a miss is enough, since no time is stated."""
        state = self._state
        is_measured = all(
            state.tasks[task].options[0].distribution for task in (*state.running, *state.pending)
        )
        return state.workload.takes_risk and is_measured

    def _can_trade(self, now: float) -> bool:
        remaining = self._state.remaining(now)
        return bool(remaining.optional) or any(len(remaining.options[task]) > 1 for task in remaining.pending)

    def _most(self) -> str:
        is_limited = self._ceiling < self._sizing.sizes[-1]
        return "as many as the budget pays for" if is_limited else "as many as are allowed"

    def _reason(self, before: int | None, size: int, now: float) -> str:
        state, workload = self._state, self._state.workload
        if workload.deadline is None:
            return "there is no deadline, and more would not cost less"
        limit = wording.limit(workload)
        end = f"; the run should end at {wording.end(workload, self.planned_end)}" if self.planned_end else ""
        if untimed := state.untimed():
            end = f"; there are no times for {wording.names(untimed)}, so more may be added"
        if before is None:
            return f"the cheapest start for {limit}{end}"
        if size < before:
            return (
                f"fewer are enough for {limit}{end}"
                if self._in_use()
                else "nothing that runs uses the session"
            )
        slow = [state.tasks[task].id for task in self._slow(now)]
        if slow:
            return f"{wording.names(slow)} {'are' if slow[1:] else 'is'} slower than usual{end}"
        return f"the work that is left needs them, to meet {limit} at the least cost{end}"
