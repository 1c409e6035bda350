"""Builds a plan for a graph of any size, in a fixed number of passes over it.

Each pass lowers the price of time, and raises every task whose next levels are worth that price and fit in
its slack. Between passes the slots are shared out afresh. The last pass is free, and uses up what is left.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise

from paceline.controller.policies.candidates import Assessor, Candidate
from paceline.controller.schedule.graph import lay_out
from paceline.controller.schedule.schedules import by_start, greedy, path_lengths
from paceline.controller.state.remaining import TOLERANCE, RemainingWork
from paceline.controller.workload import Option

PRICED_PASSES = 10
FREE_PASSES = 2


def most_valuable(options: Sequence[Option]) -> Option:
    return max(options, key=lambda option: (option.value, -option.average))


def build(remaining: RemainingWork, certified_order: Sequence[int]) -> Candidate:
    """A plan that keeps every pending task. `certified_order` fits at the fallback levels."""
    assessor = Assessor(remaining)
    top = rescheduled(assessor, {task: most_valuable(remaining.options[task]) for task in remaining.pending})
    if top.sound:
        return top
    fallbacks = {task: remaining.options[task][0] for task in remaining.pending}
    order = by_start(remaining, remaining.worst, certified_order)
    plan = assessor.on_network(
        fallbacks, lay_out(remaining, remaining.worst, order, remaining.worst.fallback)[0]
    )
    shares = _shares(remaining, top)
    for price in (*_prices(remaining, shares), *[0.0] * FREE_PASSES):
        other = rescheduled(assessor, plan.choices)
        plan = raised(assessor, other if other.lateness <= plan.lateness else plan, price, shares)
    other = rescheduled(assessor, plan.choices)
    return max(plan, other, key=lambda each: each.merit)


def raised(
    assessor: Assessor, plan: Candidate, price: float = 0.0, shares: Mapping[int, float] | None = None
) -> Candidate:
    """One pass, from the last task to the first, so that on a tie the time is spent later."""
    remaining, choices = assessor.remaining, dict(plan.choices)
    deadline = remaining.deadline + TOLERANCE / 2
    latest_ends = [deadline] * len(remaining.tasks)
    for task, lead in remaining.leads.items():
        latest_ends[task] -= lead
    for task in reversed(plan.network.order):
        chosen, start = choices[task], plan.starts[task]
        usual_room, worst_room = latest_ends[task] - start, deadline - plan.tails[task] - start
        rate = price * shares[task] if shares else price
        for option in remaining.options[task]:
            gain = option.value - chosen.value
            affordable = option.average <= usual_room and option.worst <= worst_room
            if affordable and gain > rate * (option.average - chosen.average):
                chosen = option
        choices[task] = chosen
        latest_start = start + min(usual_room - chosen.average, worst_room - chosen.worst)
        for other in plan.network.before[task]:
            if latest_start < latest_ends[other]:
                latest_ends[other] = latest_start
    return assessor.on_network(choices, plan.network)


def rescheduled(assessor: Assessor, choices: Mapping[int, Option]) -> Candidate:
    remaining, seconds = assessor.remaining, assessor.averages(choices)
    urgency = path_lengths(remaining, seconds)
    for task, option in choices.items():
        urgency[task] += option.worst - option.average  # What may run long is better started early.
    return assessor.in_order(choices, greedy(remaining, remaining.usual, seconds, urgency))


def _shares(remaining: RemainingWork, plan: Candidate) -> dict[int, float]:
    """The part of the run's clock that each task uses: all of it alone, a quarter beside three others."""
    spans = {
        task: (plan.starts[task], plan.starts[task] + each.average) for task, each in plan.choices.items()
    }
    every = [*spans.values(), *((remaining.usual.opens, end) for end in remaining.usual.ends.values())]
    changes = sorted([(start, 1) for start, _ in every] + [(end, -1) for _, end in every])
    times = [time for time, _ in changes]
    running = accumulate(change for _, change in changes)
    parts = (
        (end - start) / max(count, 1) for (start, end), count in zip(pairwise(times), running, strict=False)
    )
    clock = list(accumulate(parts, initial=0.0))
    return {
        task: (clock[bisect_left(times, end)] - clock[bisect_left(times, start)]) / (end - start)
        if end > start + TOLERANCE
        else 1.0
        for task, (start, end) in spans.items()
    }


def _prices(remaining: RemainingWork, shares: Mapping[int, float]) -> list[float]:
    """Falling prices, each of which opens about the same amount of time to be spent."""
    steps = sorted(
        (
            (gain / (seconds * shares[task]), seconds * shares[task])
            for task in remaining.pending
            for gain, seconds in _efficient_steps(remaining.options[task])
        ),
        reverse=True,
    )
    spent = list(accumulate(seconds for _, seconds in steps))
    marks = (spent[-1] * part / (PRICED_PASSES + 1) for part in range(1, PRICED_PASSES + 1)) if steps else ()
    return sorted({steps[bisect_left(spent, mark)][0] * (1 - TOLERANCE) for mark in marks}, reverse=True)


def _efficient_steps(options: Sequence[Option]) -> Iterator[tuple[float, float]]:
    """The gain and the seconds of each step up, taking each time the one that gains the most for a second."""
    here = options[0]
    while steps := [
        ((option.value - here.value) / (option.average - here.average), index)
        for index, option in enumerate(options)
        if option.value > here.value and option.average > here.average + TOLERANCE
    ]:
        there = options[max(steps)[1]]
        yield there.value - here.value, there.average - here.average
        here = there
