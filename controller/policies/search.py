"""The search for the most valuable sound plan on a graph. Its effort is counted in work, not in time."""

from collections.abc import Iterator

from paceline.controller.policies import annealing, sweeps
from paceline.controller.policies.base import by_worth, shed
from paceline.controller.policies.candidates import Assessor, Candidate
from paceline.controller.schedule.certificate import Certificate, arranged
from paceline.controller.state.remaining import RemainingWork


def search(
    remaining: RemainingWork, certificate: Certificate, earlier: Candidate | None = None, polish: bool = True
) -> Candidate:
    plans = []
    for kept in _selections(remaining, certificate, earlier):
        plans.append(sweeps.build(kept, certificate.order(kept)))
        if _is_perfect(remaining, plans[-1]):
            return plans[-1]
    if earlier and (carried := _carried_over(remaining, earlier)):
        plans.insert(0, carried)
    plan = max(plans, key=lambda each: each.merit)
    return (
        annealing.improve(remaining, plan) if polish and len(remaining.pending) <= annealing.LARGEST else plan
    )


def _selections(
    remaining: RemainingWork, certificate: Certificate, earlier: Candidate | None
) -> Iterator[RemainingWork]:
    """With as much optional work as fits, with the better half of that, and with none."""
    left_out = shed(remaining, certificate, remaining.optional.difference(earlier.choices) if earlier else ())
    fullest = remaining.without(left_out)
    ranked = by_worth(remaining, fullest.optional)
    for count in sorted({len(ranked), len(ranked) // 2, 0}, reverse=True):
        yield fullest.without(ranked[count:])


def _is_perfect(remaining: RemainingWork, plan: Candidate) -> bool:
    tops = {task: sweeps.most_valuable(remaining.options[task]) for task in remaining.pending}
    return plan.sound and plan.choices == tops


def _carried_over(remaining: RemainingWork, earlier: Candidate) -> Candidate | None:
    kept = remaining.without(remaining.optional.difference(earlier.choices))
    levels = {task: option.level for task, option in earlier.choices.items()}
    choices = {
        task: option
        for task in kept.pending
        for option in remaining.options[task]
        if option.level == levels.get(task)
    }
    if len(choices) < len(kept.pending):
        return None
    assessor = Assessor(remaining)
    plan = assessor.in_order(choices, arranged(kept, earlier.network.order))
    return sweeps.raised(assessor, plan) if plan.sound else None
