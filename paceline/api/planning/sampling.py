"""What a plan and a simulation say of sampled inputs, and the refusal of one that cannot be sampled."""

import os
from collections.abc import Collection, Mapping
from dataclasses import replace

from paceline.api.planning.plan_document import Plan, PlannedApplication
from paceline.dsl.pipeline import Application, Pipeline
from paceline.store.journal.records import ShareRead
from paceline.store.reuse.assessment import Verdict
from paceline.store.sampling.preview import Preview
from paceline.store.sampling.shares import Taken, shares_read

_SIMULATED = Taken(None, None, "as asked, since a simulation does not look at the data")


def require_samples(pipeline: Pipeline, verdicts: Mapping[str, Verdict], selected: Collection[str]) -> None:
    """Before anything starts, and not only on the night when time is short."""
    running = [name for name in selected if verdicts[name].level is None]
    Preview(pipeline, os.environ, running).require_samples()


def with_samples(plan: Plan, pipeline: Pipeline) -> Plan:
    preview = Preview(pipeline, os.environ, [each.id for each in plan.applications if each.action == "run"])

    def described(planned: PlannedApplication) -> PlannedApplication:
        if planned.level is None or planned.action not in ("run", "reuse"):
            return planned
        shares = list(preview.shares(pipeline.by_id[planned.id], planned.level))
        return replace(planned, sampled_inputs=shares) if shares else planned

    return replace(plan, applications=tuple(map(described, plan.applications)))


def simulated_shares(application: Application, level: int | None) -> list[ShareRead]:
    if level is None:
        return []
    taken = {each.position: _SIMULATED for each in application.sampled_at(level)}
    return list(shares_read(application.sampling, level, taken))
