"""The search for the most valuable sound plan on a graph. Its effort is counted in work, not in time."""

from collections.abc import Iterator

from paceline.controller.policies import annealing, sweeps
from paceline.controller.policies.base import by_worth, shed
from paceline.controller.policies.candidates import Assessor, Plan
from paceline.controller.schedule.certificate import Certificate
from paceline.controller.state.remaining import Outlook


def search(
    outlook: Outlook, certificate: Certificate, earlier: Plan | None = None, polish: bool = True
) -> Plan:
    plans = []
    for kept in _selections(outlook, certificate, earlier):
        plans.append(sweeps.build(kept, certificate.order(kept)))
        if _is_perfect(outlook, plans[-1]):
            return plans[-1]
    if earlier and (carried := _carried_over(outlook, earlier)):
        plans.insert(0, carried)
    plan = max(plans, key=lambda each: each.merit)
    return annealing.improve(outlook, plan) if polish and len(outlook.pending) <= annealing.LARGEST else plan


def _selections(outlook: Outlook, certificate: Certificate, earlier: Plan | None) -> Iterator[Outlook]:
    """With as much optional work as fits, with the better half of that, and with none."""
    left_out = shed(outlook, certificate, outlook.optional.difference(earlier.choices) if earlier else ())
    fullest = outlook.without(left_out)
    ranked = by_worth(outlook, fullest.optional)
    for count in sorted({len(ranked), len(ranked) // 2, 0}, reverse=True):
        yield fullest.without(ranked[count:])


def _is_perfect(outlook: Outlook, plan: Plan) -> bool:
    tops = {task: sweeps.most_valuable(outlook.options[task]) for task in outlook.pending}
    return plan.sound and plan.choices == tops


def _carried_over(outlook: Outlook, earlier: Plan) -> Plan | None:
    kept = outlook.without(outlook.optional.difference(earlier.choices))
    levels = {task: option.level for task, option in earlier.choices.items()}
    choices = {
        task: option
        for task in kept.pending
        for option in outlook.options[task]
        if option.level == levels.get(task)
    }
    if len(choices) < len(kept.pending):
        return None
    assessor = Assessor(outlook)
    plan = assessor.in_order(choices, [task for task in earlier.network.order if task in choices])
    return sweeps.raised(assessor, plan) if plan.sound else None
