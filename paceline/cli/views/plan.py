"""A plan, for the terminal. No text in it is read as markup."""

import math
from collections.abc import Iterator

from rich.console import Console
from rich.table import Table
from rich.text import Text

from paceline.api.planning.plan_document import Plan, PlannedApplication, risk_of
from paceline.api.result import samples_in
from paceline.cli.views.costs import cost_curve
from paceline.cli.views.days import day_counts, day_grid
from paceline.cli.views.long_table import LongTable
from paceline.controller.wording import MOST_NAMES, duration, duration_at_least, names
from paceline.report.text import executors_of, own_deadlines
from paceline.wording import assignments, counted, on_cluster

TIMELINE_WIDTH = 24
PROMISE = (
    "The promise: if the lowest-level schedule fits in the worst case, nothing fails, the cluster keeps its "
    "size, and no application takes longer than its worst time (sharing of executors included), the deadline "
    "is met."
)
RISK = (
    "Where times are measured, levels are chosen at some risk of a miss. The figure holds if nothing fails, "
    "the cluster keeps its size and the times vary as they have so far. `--risk 0` plans for the worst case."
)


def print_plan(plan: Plan, console: Console) -> None:
    for table in (day_grid(plan.days),) if plan.days else (_timeline(plan), _explanations(plan)):
        console.print(table)
        console.print()
    if plan.sizes and plan.sizes.curve:
        console.print(cost_curve(plan.sizes.curve))
        console.print()
    facts = Table.grid(padding=(0, 2))
    facts.add_column(style="bold", no_wrap=True)
    facts.add_column(overflow="fold")
    for name, fact in _facts(plan):
        facts.add_row(Text(name), Text(fact))
    console.print(facts)
    for warning in plan.warnings:
        console.print(Text(f"Warning: {warning}", "yellow"), soft_wrap=True)
    deadlines = (plan.deadline, *(each.deadline for each in plan.applications))
    if any(each is not None and each >= 0 for each in deadlines):
        console.print(Text(f"\n{PROMISE if plan.risk is None else RISK}"))


def _timeline(plan: Plan) -> LongTable:
    rows, critical = [], set(plan.critical_path)
    for each in plan.applications:
        level = f"{each.level} of {each.levels}" if each.level and each.levels > 1 else ""
        times = ("" if seconds is None else duration(seconds) for seconds in (each.start, each.end))
        bar = _bar(plan, each, "#" if each.id in critical else "=")
        rows.append((each.id, each.action + on_cluster(each.cluster), level, *times, bar))
    return LongTable(("Application", "Action", "Level", "Start", "End", "Timeline"), rows, ["Timeline"])


def _bar(plan: Plan, application: PlannedApplication, mark: str) -> str:
    if application.start is None or not plan.elapsed:
        return ""
    scale = TIMELINE_WIDTH / plan.elapsed
    first = min(math.floor(application.start * scale), TIMELINE_WIDTH - 1)
    if application.end is None:
        return ("." * first + "?").ljust(TIMELINE_WIDTH, ".")
    return ("." * first + mark * max(round(application.end * scale) - first, 1)).ljust(TIMELINE_WIDTH, ".")


def _explanations(plan: Plan) -> LongTable:
    rows = []
    for each in plan.applications:
        time = each.source or ""
        if each.average is not None and each.worst is not None:
            on = f" on {counted(each.executors, 'executor')}" if each.executors else ""
            time = f"{duration(each.average)}{on}, at worst {duration(each.worst)} ({each.source})"
        elif each.worst is not None:
            time = f"at worst {duration(each.worst)} ({each.source})"
        rows.append((each.id, each.why, time))
    return LongTable(("Application", "Why", "Time"), rows)


def _facts(plan: Plan) -> Iterator[tuple[str, str]]:
    known = plan.shortest_deadline is not None
    if plan.parameters:
        yield "Parameters", assignments(plan.parameters)
    if plan.days:
        yield "Days", day_counts(plan.days)
    yield "Policy", f"{plan.policy}, on {counted(plan.slots, 'slot')}"
    yield from _clusters(plan)
    if start_up := plan.start_up:
        times = f"{duration(start_up.average)}, at worst {duration(start_up.worst)} ({start_up.source})"
        yield "Start-up", f"{times}; {duration(plan.shutdown)} is kept for shutdown"
    if plan.status == "refused":
        yield "Expected end", "the run would be refused, under on-miss: stop"
    else:
        outcome = "" if plan.status == "succeeded" else f", {plan.status}"
        yield "Expected end", ("" if known else "no sooner than ") + duration(plan.elapsed) + outcome
    for each in () if plan.days else plan.applications:
        if each.value is not None and each.value_source:
            yield "Value", f"{each.id} at level {each.level} is worth {each.value:.2f} ({each.value_source})"
    yield from _samples(plan)
    yield from _stale_results(plan)
    yield from _functions(plan)
    yield from _sizes(plan)
    yield from _late_inputs(plan)
    yield from _improvements(plan)
    if plan.critical_path and not plan.days:
        yield "Critical path (#)", " > ".join(plan.critical_path)
    aside = ", if no application had a deadline" if any(own_deadlines(plan)) else ""
    for name, seconds in (
        ("Shortest promise", plan.shortest_deadline),
        ("Top quality from", plan.top_quality_deadline),
    ):
        yield (
            name,
            "unknown: some times are missing" if seconds is None else duration_at_least(seconds) + aside,
        )
    yield from _deadlines(plan)
    if plan.risk is not None:
        yield "Risk of a miss", risk_of(plan)


def _deadlines(plan: Plan) -> Iterator[tuple[str, str]]:
    own = list(own_deadlines(plan))
    yield from own
    if plan.deadline is None:
        yield "Deadline", "none for the run as a whole" if own else "none"
        return
    if plan.deadline < 0:
        yield "Deadline", "already past"
        return
    limit = duration(plan.deadline) + (", which is what the budget buys" if plan.bound == "budget" else "")
    if plan.risk is not None:
        yield "Deadline", limit
        return
    yield "Deadline", f"{limit}: the promise {'holds' if plan.promised else 'does not hold'}"
    if plan.chance is not None:
        percent = 100 if plan.promised else min(round(100 * plan.chance), 99)
        yield "Chance of meeting it", f"{percent}%, if nothing passes its worst time"


def _clusters(plan: Plan) -> Iterator[tuple[str, str]]:
    for cluster in plan.clusters:
        ready = f", ready after {duration(cluster.start_up.average)}" if cluster.start_up else ""
        yield "Cluster", f"{cluster.name}: {counted(cluster.slots, 'slot')}{ready}"


def _sizes(plan: Plan) -> Iterator[tuple[str, str]]:
    yield from executors_of(plan)
    changes = plan.spending.sizes if plan.spending else ()
    for each in changes[:MOST_NAMES]:
        when = f"From {duration(each.at)}" if each.at else "At the start"
        yield when, f"{counted(each.executors, 'executor')}: {each.reason}"
    if changes[MOST_NAMES:]:
        yield "Later", f"{counted(len(changes) - MOST_NAMES, 'more change')} of size"


def _improvements(plan: Plan) -> Iterator[tuple[str, str]]:
    running = [each for each in plan.applications if each.action == "run"]
    low = [each for each in running if each.level and each.level < each.levels]
    for each in plan.improvements:
        if each.published:
            yield (
                f"Pass {each.number}",
                f"from {duration(each.start)}, it improves {names(list(each.published))}",
            )
    if plan.improves and (
        untimed := [each.id for each in low if each.average is None and not each.runs_once]
    ):
        yield "Spare time", f"goes on higher levels of {names(untimed)}, once the result is complete"
    has_deadline = plan.deadline is not None or any(each.deadline is not None for each in running)
    for once in [each for each in low if each.runs_once and has_deadline][:MOST_NAMES]:
        yield "Not improved", f"{once.id} runs once, since {once.runs_once}"


def _samples(plan: Plan) -> Iterator[tuple[str, str]]:
    sampling = [each for each in plan.applications if samples_in(each.sampled_inputs) and not plan.days]
    for each in sampling[:MOST_NAMES]:
        for text in samples_in(each.sampled_inputs):
            yield "Sample", f"{each.id} reads {text}"
        if each.levels > 1:
            yield "Why that share", each.reason
    if sampling[MOST_NAMES:]:
        yield "Sample", f"and those of {counted(len(sampling) - MOST_NAMES, 'more application')}"


def _stale_results(plan: Plan) -> Iterator[tuple[str, str]]:
    allowed = [each for each in plan.applications if each.stale_ok and each.action != "stale"]
    for each in () if plan.days else allowed[:MOST_NAMES]:
        yield "If time is short", f"{each.id} {each.stale_ok}"


def _functions(plan: Plan) -> Iterator[tuple[str, str]]:
    running = [each for each in plan.applications if each.functions and each.action == "run"]
    for each in () if plan.days else running[:MOST_NAMES]:
        yield "Functions", f"{each.id}'s run {each.functions}"


def _late_inputs(plan: Plan) -> Iterator[tuple[str, str]]:
    late = [each for each in plan.applications if each.awaits and not plan.days]  # a backfill does not wait
    for each in late[:MOST_NAMES]:
        by = "" if each.latest_arrival is None else f"; it is needed within {duration(each.latest_arrival)}"
        yield "Late input", f"{each.id} waits for {each.awaits}. This plan takes it to come at once{by}"
    if late[MOST_NAMES:]:
        yield "Late input", f"and those of {counted(len(late) - MOST_NAMES, 'more application')}"
