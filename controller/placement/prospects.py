"""What the rest of the run comes to under one placement."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace

from paceline.controller.policies.search import search
from paceline.controller.policies.sweeps import most_valuable
from paceline.controller.schedule.certificate import Certificate
from paceline.controller.schedule.schedules import longest_path_first, play
from paceline.controller.state.remaining import RemainingWork
from paceline.controller.workload import Option

# Only so that applications with no times are spread over the clusters at all.
UNTIMED_SECONDS = 30.0
# What a second of work costs beside a second of the run's length. It keeps needless copies away.
WORK_WEIGHT = 0.01


@dataclass(frozen=True)
class Prospect:
    """`covered`: the worst case fits in the order of `certificate`, and ends at `worst_end` in it.

    `cost` is mostly the usual end, at the levels that give `value`. The worst case means little for the
    `exposed` tasks, whose cluster has already taken too long to start.
    """

    covered: bool
    value: float
    cost: float
    worst_end: float
    certificate: Certificate
    exposed: int = 0

    @property
    def merit(self) -> tuple[bool, int, float, float]:
        return self.covered, -self.exposed, round(self.value, 6), -round(self.cost, 6)

    @property
    def safety(self) -> tuple[bool, float, float]:
        return self.covered, -round(self.worst_end, 6), -round(self.cost, 6)


def prospect_of(
    remaining: RemainingWork, paced: bool, certificate: Certificate, thorough: bool = False
) -> Prospect:
    """`certificate` may hold an order for this placement, and is left as it is."""
    remaining, certificate = _without_unread_copies(remaining), copy(certificate)
    required = remaining.required()
    covered = certificate.search(required) if thorough else certificate.cover(required)
    worst_end = certificate.end
    if not (covered or thorough):
        order = longest_path_first(required, required.worst, required.worst.fallback)
        worst_end = play(required, required.worst, order, required.worst.fallback)[0]
    if paced and covered and remaining.pending:
        plan = search(remaining, copy(certificate), polish=thorough)
        kept = remaining.without(remaining.optional.difference(plan.choices))
        return Prospect(True, plan.value, _cost(kept, plan.choices), worst_end, certificate)
    choices = {
        task: required.options[task][0] if paced else most_valuable(required.options[task])
        for task in required.pending
    }
    return Prospect(covered, 0.0, _cost(required, choices), worst_end, certificate)


def usual_seconds(option: Option, timed: bool) -> float:
    return option.average if timed else min(option.worst or UNTIMED_SECONDS, UNTIMED_SECONDS)


def _cost(remaining: RemainingWork, choices: Mapping[int, Option]) -> float:
    seconds = [0.0] * len(remaining.tasks)
    for task, option in choices.items():
        seconds[task] = usual_seconds(option, remaining.tasks[task].timed)
    order: Sequence[int] = longest_path_first(remaining, remaining.usual, seconds)
    end = play(remaining, remaining.usual, order, seconds)[0]
    return max(end - remaining.usual.opens, 0.0) + WORK_WEIGHT * sum(seconds)


def _without_unread_copies(remaining: RemainingWork) -> RemainingWork:
    """A running transfer that nothing waits for is about to be stopped."""
    tasks = remaining.tasks
    unread = {task for task in remaining.usual.ends if tasks[task].is_transfer and not tasks[task].children}
    if not unread:
        return remaining
    usual, worst = (
        replace(each, ends={task: end for task, end in each.ends.items() if task not in unread})
        for each in (remaining.usual, remaining.worst)
    )
    return replace(remaining, usual=usual, worst=worst)
