"""Keeps the deadlines of single applications apart, so that one that is lost takes no other with it."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from paceline.controller import wording
from paceline.controller.decide.rescue import at_soonest, likely_end
from paceline.controller.decide.waiting import LEAD, latest_start
from paceline.controller.messages import Warn
from paceline.controller.schedule.certificate import Certificate
from paceline.controller.schedule.schedules import RUN, ends_in, quick_orders, shortest
from paceline.controller.state.remaining import TOLERANCE, RemainingWork, Scenario
from paceline.controller.state.run_state import RunState

# The search for an order sets aside at most this many deadlines, the most overdue first.
MOST_SET_ASIDE = 3


class DeadlineKeeper:
    def __init__(self, state: RunState, certificate: Certificate) -> None:
        self._state = state
        self._deadlines = state.deadlines
        self._certificate = certificate

    def open(self, now: float) -> dict[int, float]:
        """Call if the first search found no order for all. Gives those not promised, with their worst ends.

        The run's own deadline is among them as `RUN`.
        """
        self.review(now, first=True)
        required = self._required(now)
        ends = ends_in(required, required.worst, self._certificate.order(required))
        return {task: ends[task] for task in _lateness(required, ends)}

    def shortfalls(self, now: float, unpromised: Mapping[int, float]) -> Iterator[Warn]:
        """For the tasks among those that `open` gave."""
        required, workload = self._required(now), self._state.workload
        usual = ends_in(required, required.usual, self._certificate.order(required))
        self._deadlines.warned |= _lateness(required, usual).keys() & unpromised.keys() - {RUN}
        for tasks in self._by_deadline(unpromised.keys() - {RUN}):
            about, worst = (
                wording.end(workload, max(map(each.__getitem__, tasks))) for each in (usual, unpromised)
            )
            levels = "the lowest levels" if workload.paced else "these levels"
            verdict = (
                "had passed when the run started"
                if tasks[0] in self._deadlines.passed
                else "cannot be promised"
            )
            message = f"{verdict}: at {levels} that takes about {about}, and {worst} at worst"
            yield self._warning(tasks, message)

    def review(self, now: float, *, first: bool = False) -> None:
        """Call before this event's starts. It puts off what cannot be kept, and takes back what can again."""
        state, deadlines = self._state, self._deadlines
        deadlines.put_off, deadlines.rushed, deadlines.idle_until = {}, {}, -math.inf
        if not (state.workload.paced and state.still_due()):
            return
        required = self._required(now)
        # Nothing can be planned for an input that is already too late.
        lost = [each for each in deadlines.warned if each in required.due and state.awaiting]
        lost = [each for each in lost if not state.awaiting.isdisjoint({each, *required.ahead_of(each)})]
        deadlines.put_off = dict.fromkeys(lost, math.inf)
        required = replace(required, due={task: at for task, at in required.due.items() if task not in lost})
        if required.due and not self._certificate.cover(required):
            self._put_off(required, first)
        if state.awaiting and not state.running:
            self._allow_idling(state.remaining(now).required(), now)

    def warn(self, now: float, *, rescue_to_come: bool) -> Iterator[Warn]:
        """Of the deadlines that have passed, or that are likely to be missed whatever is done."""
        state, deadlines = self._state, self._deadlines
        remaining = state.still_hoped(state.remaining(now).required()).without_run_deadline()
        late = deadlines.passed.intersection(remaining.due, [*remaining.pending, *state.running])
        for tasks in self._by_deadline(late):
            yield self._warning(tasks, "has come, with work still to do" + self._cause(remaining, tasks))
        deadlines.warned |= late
        remaining = state.still_hoped(remaining)
        soonest = at_soonest(remaining, state.running)
        if rescue_to_come or not remaining.due or soonest.fits(likely_end(soonest, self._certificate)):
            return
        order = self._certificate.order(remaining)
        late = _lateness(soonest, ends_in(soonest, soonest.usual, order)).keys() - {RUN}
        ends = ends_in(remaining, remaining.usual, order)
        deadlines.warned |= late
        for tasks in self._by_deadline(late):
            end = wording.end(state.workload, max(ends[task] for task in tasks))
            cause = self._cause(remaining, tasks)
            yield self._warning(tasks, f"is likely to be missed: the end is expected at {end}{cause}")

    def _required(self, now: float) -> RemainingWork:
        required = self._state.remaining(now).required()
        left = {*required.pending, *required.usual.ends}
        return replace(
            required, due={task: at for task, at in self._state.still_due().items() if task in left}
        )

    def _put_off(self, required: RemainingWork, first: bool) -> None:
        """A deadline that the present order keeps is never given up for another."""
        scenario, present = self._to_judge_by(required), self._certificate.order(required)
        lost = _lateness(required, ends_in(required, scenario, present)).keys()

        def harm(order: Sequence[int]) -> tuple[bool, int, float]:
            late = _lateness(required, ends_in(required, scenario, order))
            return not first and not late.keys() <= lost, len(late), round(sum(late.values()), 6)

        order = min([present, *_orders(required, scenario, first)], key=harm) if lost else present
        self._certificate.hold(required, order)
        late = _lateness(required, ends_in(required, scenario, order)).keys() - {RUN}
        worst = ends_in(required, required.worst, order)
        self._deadlines.put_off |= {task: worst[task] for task in late}
        rushed = self._deadlines.rushed = {task: task for task in late}
        for task in reversed(required.pending):
            for parent in required.parents[task] if task in rushed else ():
                rushed.setdefault(parent, rushed[task])

    def _to_judge_by(self, remaining: RemainingWork) -> Scenario:
        """Where a risk is taken, a measured time that usually fits is for the policy to weigh."""
        usual, worst = remaining.usual, remaining.worst
        if not self._state.workload.takes_risk:
            return worst
        seconds = [
            (usual if options[0].distribution else worst).fallback[task]
            for task, options in enumerate(remaining.options)
        ]
        measured = {task: usual.ends[task] for task in self._state.measured_attempts()}
        return replace(worst, fallback=seconds, ends={**worst.ends, **measured})

    def _allow_idling(self, required: RemainingWork, now: float) -> None:
        waits = not self._state.awaiting.isdisjoint(required.leading_to(required.due))
        if waits and all(required.tasks[task].bounded for task in required.pending):
            start = latest_start(required, required.worst, self._certificate, required.pending)
            if start is not None and start > now + 2 * LEAD:
                self._deadlines.idle_until = start - LEAD

    def _by_deadline(self, tasks: Collection[int]) -> list[list[int]]:
        due = self._deadlines.due
        in_order = sorted(tasks, key=lambda task: (due[task], task))
        return [list(group) for _, group in groupby(in_order, due.__getitem__)]

    def _cause(self, remaining: RemainingWork, tasks: Sequence[int]) -> str:
        late = sorted(self._state.awaiting & remaining.leading_to(tasks))
        return f"; {wording.awaited([remaining.tasks[task] for task in late])}" if late else ""

    def _warning(self, tasks: Sequence[int], news: str) -> Warn:
        due = [self._state.tasks[task] for task in tasks]
        return Warn("likely-miss", f"{wording.own_limit(due)} {news}", tuple(each.id for each in due))


def _lateness(remaining: RemainingWork, ends: Mapping[int, float]) -> dict[int, float]:
    limits = {**remaining.due, RUN: remaining.deadline}
    return {task: end - limits[task] for task, end in ends.items() if end > limits[task] + TOLERANCE}


def _orders(required: RemainingWork, scenario: Scenario, thorough: bool) -> Iterator[list[int]]:
    """For all the deadlines, for fewer and fewer of them, and for the run's alone."""

    def for_these(view: RemainingWork) -> list[list[int]]:
        return [*quick_orders(view, scenario), *([shortest(view, scenario)] if thorough else [])]

    view = required
    for _ in range(MOST_SET_ASIDE + 1):
        orders = for_these(view)
        yield from orders
        if not (late := _lateness(view, ends_in(view, scenario, orders[-1]))):
            break
        if (worst := max(late, key=late.__getitem__)) == RUN:
            view = view.without_run_deadline()
        else:
            gone = {task for task in late if view.due.get(task) == view.due[worst]}
            view = replace(view, due={task: at for task, at in view.due.items() if task not in gone})
    yield from for_these(replace(required, due={}))
