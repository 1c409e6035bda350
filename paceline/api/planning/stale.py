"""What the controller and the user are told of results that may be left stale."""

from collections.abc import Mapping
from dataclasses import replace

from paceline.controller.wording import duration
from paceline.controller.workload import Task, Workload
from paceline.dsl.pipeline import Application, Pipeline
from paceline.store.reuse.results import StaleResult
from paceline.store.reuse.verdicts import Verdict

# A new result is always worth more, or a run with time to spare might not make one.
_LEAST_GAIN = 0.001


def with_stale(workload: Workload, pipeline: Pipeline, verdicts: Mapping[str, Verdict]) -> Workload:
    pairs = zip(workload.tasks, pipeline.applications, strict=True)
    return replace(workload, tasks=tuple(_task(task, each, verdicts[each.id]) for task, each in pairs))


def about(stale: StaleResult) -> str:
    return f"the result of run {stale.stored.run}, {duration(round(stale.age))} old"


def _task(task: Task, application: Application, verdict: Verdict) -> Task:
    if verdict.stands_alone:
        return replace(task, stands_alone=True)
    if verdict.unchanged and not task.is_transfer:
        option = task.option_at(verdict.unchanged)
        stored_times = (
            (option.average, option.worst)
            if option.worst
            else (task.options[0].average, task.options[0].worst)
        )
        task = replace(task, unchanged=verdict.unchanged, stored_times=stored_times)
    if not (verdict.stale and application.stale_ok):
        return task
    is_staged = all(output.write == "staged" for output in application.outputs)
    return replace(
        task,
        stale_level=verdict.stale.level,
        stale_value=min(application.stale_ok.value, max(task.values) - _LEAST_GAIN),
        stale_pinned=verdict.stale.pinned,
        stale_about=about(verdict.stale),
        writes_in_place=not is_staged or bool(application.before_attempt),
        has_effects=task.has_effects or (verdict.stale.stored.had_effect and not application.repeatable),
        early_ports={},
    )
