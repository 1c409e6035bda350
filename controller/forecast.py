"""What can be said of a run before it starts: the figures that `paceline plan` shows."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from random import Random
from statistics import fmean, pstdev

from paceline.controller import wording
from paceline.controller.core import Controller
from paceline.controller.decide.deadlines import DeadlineKeeper
from paceline.controller.decide.dispatch import Dispatcher
from paceline.controller.decide.staleness import Staleness, commit
from paceline.controller.decide.untimed import Reserve, forgo_long_timeouts, unbounded
from paceline.controller.decide.waiting import latest_start, refreshing
from paceline.controller.improvement.candidates import Candidates
from paceline.controller.messages import Finish, Settle, Warn
from paceline.controller.placement.placer import Placer
from paceline.controller.policies import sweeps
from paceline.controller.policies.candidates import Assessor, Candidate
from paceline.controller.policies.risk.sampling import Sampler
from paceline.controller.policies.risk.valuation import risk_limit
from paceline.controller.policies.search import search
from paceline.controller.schedule.certificate import Certificate
from paceline.controller.schedule.schedules import RUN, longest_path_first, play
from paceline.controller.simulation import Span, Trace, assumed, simulate
from paceline.controller.sizing.phases import at_best
from paceline.controller.sizing.sizer import Sizer
from paceline.controller.state.outcomes import Outcomes
from paceline.controller.state.refills import Refills
from paceline.controller.state.remaining import TOLERANCE, RemainingWork
from paceline.controller.state.run_state import RunState
from paceline.controller.timing import Timing
from paceline.controller.workload import Option, Workload

# Counted in tasks placed.
SAMPLING_WORK = 200_000
MOST_DRAWS = 2000
# A large run needs no more draws than these if they end this far from the deadline.
FEWEST_DRAWS, CLEAR_DEVIATIONS = 12, 10
LARGEST_CHECKED = 60
LARGEST_PLAYED = 160
# Under a deadline each event weighs all that is left, so to play a run grows with the square of its size.
LARGEST_PACED = 1000
CHECKS = 12
FIRST_RISE = 0.01


def start_up_of(workload: Workload) -> Timing | None:
    """Shorter than the workload's own if nothing that will run needs the Spark session.

    Where clusters are named it is Ray's, and each cluster has its own.
    """
    if any(task.in_session and task.selected and task.stored is None for task in workload.tasks):
        return workload.start_up
    return workload.start_up and _opening_state(workload).start_up


def at_average_times(workload: Workload) -> Trace:
    if trace := _by_first_plan(workload):
        return trace
    start_up = start_up_of(workload)
    workload = replace(workload, estimator=None)  # Assumed times teach nothing.
    return simulate(workload, assumed(workload, worst=False), start_up.average if start_up else 0.0)


def _by_first_plan(workload: Workload) -> Trace | None:
    """A very long run is foretold by one plan for all of it. To play each event would take minutes."""
    tasks = workload.tasks
    is_backfill = len(tasks) > LARGEST_PLAYED and any(task.waits_for for task in tasks)
    if not (is_backfill or _is_too_large_to_pace(workload)):
        return None
    may_be_stale = any(task.stale_level for task in tasks)
    if may_be_stale or workload.sizing or (workload.paced and workload.policy != "best"):
        return None
    if (opening := Controller(workload).opening()) is None:
        return None
    remaining = _opening(workload)
    plan = _first_plan(workload, remaining)
    warnings = [each for each in opening if isinstance(each, Warn)]
    if workload.paced:
        why = "the backfill is long" if is_backfill else "the graph is large"
        warnings.append(Warn("estimate", f"the levels in this plan are estimates, since {why}"))
    trace = Trace(finish=Finish("succeeded"), warnings=[(0.0, each) for each in warnings])
    for task in remaining.pending:
        name, option = tasks[task].id, plan.choices.get(task)
        trace.settled[name] = (
            Settle(name, "succeeded", option.level, wording.level(tasks[task], option.level))
            if option
            else Settle(name, "skipped", None, "there is no room for it", "dropped")
        )
    trace.settled |= {each.application: each for each in opening if isinstance(each, Settle)}
    for name in (each.id for each in tasks if each.id not in trace.settled):
        trace.settled[name] = Settle(name, "skipped", None, "nothing needs this copy", "not-needed")
    for task in plan.by_start():
        start, option, cluster = plan.starts[task], plan.choices[task], remaining.tasks[task].cluster
        trace.spans.append(Span(tasks[task].id, option.level, start, start + option.average, cluster=cluster))
    trace.elapsed = max((span.end for span in trace.spans), default=0.0)
    return None if workload.on_miss == "stop" and not remaining.fits(trace.elapsed) else trace


def _is_too_large_to_pace(workload: Workload) -> bool:
    """Only a played run shows how rounds fill their allowances."""
    to_run = [task for task in workload.tasks if task.selected and task.stored is None]
    return workload.paced and len(to_run) > LARGEST_PACED and not any(task.elastic for task in to_run)


def _first_plan(workload: Workload, remaining: RemainingWork) -> Candidate:
    """Time that is kept for a worst case comes back as a run goes, so this keeps none."""
    if workload.paced:
        usual = [[replace(each, worst=each.average) for each in options] for options in remaining.options]
        remaining = replace(remaining, options=usual, worst=remaining.usual)
        dispatcher = Dispatcher(workload)
        if not dispatcher.certify(remaining):
            remaining = remaining.required()
        elif any(len(remaining.options[task]) > 1 for task in remaining.pending):
            plan = search(Reserve().applied(remaining, dispatcher.certificate), dispatcher.certificate)
            levels = {task: option.level for task, option in plan.choices.items()}
            chosen = {task: each for task in levels for each in usual[task] if each.level == levels[task]}
            return Assessor(remaining).on_network(chosen, plan.network)
    fallbacks = {task: remaining.options[task][0] for task in remaining.pending}
    return sweeps.rescheduled(Assessor(remaining), fallbacks)


def shortest_promise(workload: Workload) -> float | None:
    """The shortest deadline that the worst case fits, with optional work dropped and stored results kept.

    None if some time is unknown.
    """
    workload = workload.for_the_run_alone()
    state = _opening_state(replace(workload, upgrade=False), safest=True)
    commit(state, state.leavable - state.optional, "")
    remaining = state.remaining(0.0)
    if not (left := set(remaining.required().pending) - state.committed.keys()):
        return 0.0
    if not all(remaining.tasks[task].bounded for task in left):
        return None
    ends = []
    for _ in _on_each_size(state):
        dispatcher = Dispatcher(workload)
        dispatcher.certify(replace(state.remaining(0.0), deadline=0.0))
        ends.append(dispatcher.certificate.end)
    return min(ends)


def _on_each_size(state: RunState) -> Iterator[None]:
    """With all the executors that it may have, and with those that need no waiting for."""
    yield
    if (executors := state.executors) and executors.held < executors.basis:
        state.plan_for(executors.held)
        yield


def promised_deadlines(workload: Workload) -> dict[str | None, bool]:
    """Whether each deadline is promised beside the others. None is the run's. Optional work has no entry."""
    state, dispatcher = _opening_state(replace(workload, upgrade=False)), Dispatcher(workload)
    outcomes = Outcomes(state)
    staleness = Staleness(state, outcomes, Candidates(state), lambda _: None)
    if sizer := state.executors and Sizer(state, state.executors, dispatcher.certificate):
        sizer.prepare(0.0)
    staleness.begin(0.0)
    for _ in chain(staleness.settle(0.0), Refills(state, outcomes).update()):
        pass
    if sizer:
        sizer.prepare(0.0)
    forgo_long_timeouts(state, 0.0)
    remaining = state.remaining(0.0)
    required = remaining.required()
    lost: Collection[int] = ()
    if unbounded(required, required.pending):
        lost = {RUN, *remaining.due}
    elif not dispatcher.certify(remaining):
        lost = DeadlineKeeper(state, dispatcher.certificate).open(0.0)
    listed = (task for task in state.deadlines.due if task in state.finished or task in required.pending)
    return {None: RUN not in lost} | {workload.tasks[task].id: task not in lost for task in listed}


def top_quality_deadline(workload: Workload, shortest: float | None = None) -> float | None:
    """A deadline under which, at average times, everything runs at its most valuable level.

    A caller that has the `shortest` promise saves the search for it.
    """
    workload = workload.for_the_run_alone()
    remaining = _opening(replace(workload, deadline=None))
    left = (remaining.tasks[task] for task in remaining.pending)
    if not all(task.timed or (task.bounded and len(task.values) == 1) for task in left):
        return None
    if not remaining.pending:
        return 0.0
    tops = {task: sweeps.most_valuable(remaining.options[task]) for task in remaining.pending}
    plan = sweeps.rescheduled(Assessor(replace(remaining, deadline=0.0)), tops)
    deadline = max(plan.lateness, shortest or shortest_promise(workload) or 0.0)
    # That is where a sound plan exists. A policy may want more, so a small graph is tried, in growing steps.
    for step in range(CHECKS if len(tops) <= LARGEST_CHECKED else 0):
        settled = at_average_times(replace(workload, deadline=deadline)).settled
        reached = ((workload.tasks[task], top) for task, top in tops.items())
        if not any(each.stale for each in settled.values()) and all(
            (level := settled[task.id].level) and task.values[level - 1] >= top.value for task, top in reached
        ):
            break
        deadline *= 1 + FIRST_RISE * 1.5**step
    return deadline


def time_at_best(workload: Workload) -> float:
    """At worst times, with everything at its most valuable level."""
    remaining = at_best(_opening(workload.for_the_run_alone()))
    order = longest_path_first(remaining, remaining.worst, remaining.worst.fallback)
    return play(remaining, remaining.worst, order, remaining.worst.fallback)[0]


def chance_of_meeting(workload: Workload, shortest: float | None = None) -> float | None:
    """The share of random runs that meet the deadline at the fallback levels, none passing a worst time.

    Where it takes no risk, the controller leaves those levels only when the worst case fits.
    """
    state = _opening_state(replace(workload.for_the_run_alone(), upgrade=False))
    remaining = state.remaining(0.0).required()
    if not remaining.pending or remaining.fits(shortest or shortest_promise(workload) or 0.0):
        return 1.0
    if not all(remaining.tasks[task].timed for task in remaining.pending):
        return None  # A timeout says nothing of how likely a time is.
    random, seconds = Random(0), list(remaining.usual.fallback)
    order = longest_path_first(remaining, remaining.usual, seconds)
    ends: list[float] = []
    for _ in range(min(SAMPLING_WORK // len(order) + 1, MOST_DRAWS)):
        is_large = len(ends) == FEWEST_DRAWS and len(order) > LARGEST_PLAYED
        if is_large and abs(remaining.deadline - fmean(ends)) > CLEAR_DEVIATIONS * pstdev(ends):
            break
        for task in order:
            seconds[task] = _draw(remaining.options[task][0], random)
        opens = _draw(state.start_up, random) if state.start_up else 0.0
        ends.append(play(remaining, replace(remaining.usual, opens=opens), order, seconds)[0])
    return fmean(map(remaining.fits, ends))


def risk_taken(workload: Workload, chance: float | None) -> float | None:
    """The chance of a miss that the run may take, given its `chance_of_meeting`. None if it takes none."""
    if not (workload.takes_risk and any(task.options[0].distribution for task in workload.tasks)):
        return None
    state = _opening_state(replace(workload, upgrade=False))
    commit(state, state.leavable - state.optional, "")
    if not (remaining := state.remaining(0.0)).has_measured_times():
        return None
    # `chance` allows for the stated times and the start-up, and these draws for the tails that it leaves out.
    usual = replace(remaining.required(), worst=remaining.usual)
    order = longest_path_first(usual, usual.usual, usual.usual.fallback)
    floor = Sampler(len(workload.tasks)).ends(usual, order).chance_after(usual.deadline)
    return float(risk_limit(workload.risk, max(floor, 0.0 if chance is None else 1 - chance)))


def latest_arrivals(workload: Workload) -> dict[str, float]:
    """For each task with late inputs, the last moment for them at which the worst case still fits."""
    if workload.deadline is None or not any(task.awaits for task in workload.tasks):
        return {}
    state = _opening_state(replace(workload, upgrade=False))
    whole = state.remaining(0.0)
    latest: dict[str, float] = {}
    required, certificate = whole.required(), Certificate()
    certificate.search(required)
    groups = [(required, state.awaiting.intersection(required.pending))]
    for task in state.awaiting & (whole.optional | state.leavable):
        kept = whole.without(whole.optional - whole.ahead_of(task) - {task})
        groups.append((refreshing(state, kept, task), {task}))
    is_all_waiting = all(state.parents[task] for task in state.pending.keys() - state.awaiting)
    for remaining, tasks in groups:
        start = latest_start(remaining, remaining.worst, certificate, tasks)
        is_limited = any(workload.limits(workload.tasks[task]) for task in tasks)
        if start is not None and is_limited and _all_bounded(remaining):
            start_up = remaining.worst.opens if is_all_waiting else 0.0
            latest |= {workload.tasks[task].id: start - start_up for task in tasks}
    return latest


def critical_path(workload: Workload, trace: Trace) -> list[str]:
    """The applications that each waited for the one before, for its output, its lock or its slot."""
    tasks = workload.tasks
    parents = {task.id: {tasks[each].id for each in (*task.parents, *task.waits_for)} for task in tasks}
    path: list[str] = []
    spans: Sequence[Span] = trace.spans
    index = max(range(len(spans)), key=lambda each: (spans[each].end, each), default=None)
    by_end = sorted(range(len(spans)), key=lambda each: spans[each].end)
    ends = [spans[each].end for each in by_end]
    while index is not None:
        path.append(spans[index].application)
        start, reach = spans[index].start, 2 * TOLERANCE
        near = by_end[bisect_left(ends, start - reach) : bisect_right(ends, start + reach)]
        index = _held_up_by(spans, index, near, parents[spans[index].application])
    return list(dict.fromkeys(path[::-1]))  # An improvement goes over a part of it again.


def _held_up_by(spans: Sequence[Span], index: int, near: Sequence[int], parents: set[str]) -> int | None:
    """The first of its parents to end as it starts, or else the first of any."""
    start = spans[index].start
    first = None
    for other in sorted(near):
        if other >= index:
            break
        if abs(spans[other].end - start) <= TOLERANCE:
            if spans[other].application in parents:
                return other
            first = other if first is None else first
    return first


def _draw(times: Option | Timing, random: Random) -> float:
    if times.spread:
        return random.choice(times.spread)
    # Only the mean and the ceiling are known: a triangle about the one that reaches the other.
    reach = times.worst - times.average
    return max(random.triangular(times.average - reach, times.worst), 0.0)


def _opening(workload: Workload) -> RemainingWork:
    return _opening_state(workload).remaining(0.0)


def _opening_state(workload: Workload, *, safest: bool = False) -> RunState:
    """With `safest`, each task is on the cluster with which the worst case ends soonest."""
    state = RunState(replace(workload, deadline=0.0) if safest and workload.clusters else workload)
    outcomes = Outcomes(state)
    for _ in chain(outcomes.settle_what_need_not_run(0.0), Refills(state, outcomes).update()):
        pass
    if state.clusters:
        placer = Placer(state, outcomes)
        placer.transfers.link()
        placer.place(0.0, Certificate(), safest=safest)
    return state


def _all_bounded(remaining: RemainingWork) -> bool:
    return all(remaining.tasks[task].bounded for task in remaining.pending)
