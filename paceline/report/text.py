"""Text that the page and the terminal both show."""

from collections.abc import Iterator

from paceline.api.planning.plan_document import Plan
from paceline.controller.sizing.meter import Spending
from paceline.controller.sizing.scaling import SECONDS_PER_HOUR
from paceline.controller.wording import duration, names
from paceline.store.journal.records import PassEnded


def shortened(name: str, most: int) -> str:
    """Cut in the middle, since copies of one application differ at the end."""
    tail = most // 2
    return name if len(name) <= most else f"{name[: most - tail - 1]}…{name[-tail:]}"


def outcome_of_pass(ended: PassEnded) -> str:
    replaced = f"it replaced the results of {names(list(ended.published))}" if ended.published else ""
    return "; ".join(filter(None, (replaced, ended.reason)))


def own_deadlines(plan: Plan) -> Iterator[tuple[str, str]]:
    """A heading and a verdict for each deadline of applications, the soonest first."""
    verdicts = {
        True: "the promise holds" if plan.risk is None else "the lowest levels fit, even at worst",
        False: "the promise does not hold" if plan.risk is None else "the lowest levels do not fit at worst",
        None: "dropped if there is no room",
    }
    groups: dict[tuple[float, str], list[str]] = {}
    for each in plan.applications:
        if each.deadline is not None:
            groups.setdefault((each.deadline, verdicts[each.promised]), []).append(each.id)
    for (deadline, verdict), due in sorted(groups.items()):
        who = due[0] + (f" and {len(due) - 1} more" if due[1:] else "")
        yield f"Deadline for {who}", f"{duration(deadline) if deadline > 0 else 'already past'}: {verdict}"


def amount(number: float) -> str:
    """Of money or of hours."""
    return f"{number:,.2f}" if number >= 0.1 or not number else f"{number:.2g}"


def spent(spending: Spending) -> str:
    sizes = [each.executors for each in spending.sizes]
    held = (
        ""
        if not sizes
        else f"{sizes[0]} throughout; "
        if len(set(sizes)) == 1
        else f"{min(sizes)} to {max(sizes)}; "
    )
    cost = "" if spending.cost is None else f", at a cost of {amount(spending.cost)}"
    return f"{held}{amount(spending.executor_seconds / SECONDS_PER_HOUR)} executor-hours{cost}"


def executors_of(plan: Plan) -> Iterator[tuple[str, str]]:
    if plan.spending:
        known = "" if plan.shortest_deadline is not None else ", and more for the work with no times"
        yield "Executors", spent(plan.spending) + known
    if sizes := plan.sizes:
        times = f"{duration(sizes.time_to_add.average)}, at worst {duration(sizes.time_to_add.worst)}"
        yield (
            "Adding one",
            f"{times} ({sizes.time_to_add.source}); the range is {sizes.fewest} to {sizes.most}",
        )
