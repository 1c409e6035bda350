"""The report of a run that is not yet made."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from paceline.api.planning.plan import moment, workload_for
from paceline.api.planning.plan_document import Plan, PlannedApplication, risk_of
from paceline.api.result import samples_in
from paceline.controller.wording import duration_at_least
from paceline.dsl.pipeline import Pipeline
from paceline.dsl.secrets import redact, secret_values
from paceline.dsl.selection import select
from paceline.report.model import Bar, Decision, Report, Step, resizing, steps_in
from paceline.report.recorded import name_of, past_runs
from paceline.report.text import executors_of, own_deadlines
from paceline.store.journal.outline import outline_of
from paceline.store.state import state_folder
from paceline.wording import assignments, counted

_STATUSES = {
    "run": "succeeded",
    "reuse": "reused",
    "stale": "stale",
    "drop": "dropped",
    "fail": "failed",
    "cancel": "cancelled",
    "skip": "skipped",
}


def report_of_plan(
    pipeline: Pipeline, plan: Plan, *, now: str | None, state: Path | None, only: Sequence[str]
) -> Report:
    """`now`, `state` and `only` are those that the plan was made with."""
    state = state_folder(pipeline, state)
    secrets = secret_values(pipeline, os.environ)
    # Only a workload with a deadline lists every level.
    with_every_level = workload_for(
        pipeline,
        state=state,
        conditions=plan.conditions,
        deadline=0.0,
        stored={},
        selected=select(pipeline, only),
        real=True,
    )
    before = steps_in(outline_of(pipeline, with_every_level, secrets))
    in_order = sorted(plan.applications, key=lambda each: each.start or 0.0)
    sizes = plan.spending.sizes if plan.spending else ()
    decisions = [resizing(each.at, each.executors, each.reason) for each in sizes]
    decisions += (one for each in in_order for one in (_decision(each, secrets), *_samples(each)))
    return Report(
        plan,
        name_of(pipeline.sources),
        moment(pipeline, now).timestamp(),
        [_step(before[each.id], each) for each in plan.applications],
        sorted(decisions, key=lambda each: each.at or 0.0),
        planned_end=None if plan.shortest_deadline is None else plan.elapsed,
        executors=[(each.at, each.executors) for each in sizes],
        facts=dict(_facts(plan)),
        notes=[redact(warning, secrets) for warning in plan.warnings],
        past=past_runs(state, pipeline.sources, tuple(pipeline.by_id)),
    )


def _step(step: Step, planned: PlannedApplication) -> Step:
    step = replace(step, status=_STATUSES[planned.action], level=planned.level, cluster=planned.cluster)
    step = replace(step, deadline=planned.deadline)
    if planned.deadline is not None and planned.end is not None:
        margin = planned.deadline - planned.end
        step = replace(step, margin=margin, missed=margin < 0)
    step = replace(step, stale_value=planned.value or 0.0)
    if planned.start is None or planned.end is None or planned.level is None:
        return step
    return replace(step, planned=Bar(step.id, planned.level, planned.start, planned.end, "planned"))


def _decision(planned: PlannedApplication, secrets: frozenset[str]) -> Decision:
    why = redact(planned.why, secrets)
    if planned.action == "run":
        return Decision(
            planned.start,
            planned.id,
            "start",
            planned.reason,
            planned.level,
            why_it_runs=why,
            cluster=planned.cluster,
        )
    return Decision(planned.start, planned.id, _STATUSES[planned.action], why, planned.level)


def _samples(planned: PlannedApplication) -> list[Decision]:
    texts = samples_in(planned.sampled_inputs)
    return [Decision(planned.start, planned.id, "sampled", f"It reads {text}") for text in texts]


def _facts(plan: Plan) -> Iterator[tuple[str, str]]:
    yield "Policy", f"{plan.policy}, on {counted(plan.slots, 'slot')}"
    if plan.parameters:
        yield "Parameters", assignments(plan.parameters)
    if plan.bound == "budget":
        yield "Deadline", "what the budget buys"
    if plan.risk is not None:
        yield "Risk of a miss", risk_of(plan)
    elif plan.promised:
        yield "Promise", "holds"
    elif plan.chance is not None:
        percent = min(round(100 * plan.chance), 99)
        yield "Promise", f"does not hold; a {percent}% chance, if nothing passes its worst time"
    yield from own_deadlines(plan)
    yield from executors_of(plan)
    if plan.shortest_deadline is not None:
        yield "Shortest promise", duration_at_least(plan.shortest_deadline)
    if plan.top_quality_deadline is not None:
        yield "Top quality from", duration_at_least(plan.top_quality_deadline)
