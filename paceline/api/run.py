"""`run`, `backfill`, `resume` and `profile`: what each asks of an execution."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any, Unpack

from paceline.actors.run.request import Job
from paceline.api.execution import announcing_refusal, execute
from paceline.api.result import Result
from paceline.api.runs import find_run, is_alive, read_run
from paceline.api.settings import Folder, Overrides, When, overridden
from paceline.controller.sizing.scaling import SECONDS_PER_HOUR
from paceline.dsl.backfill.merge import load_backfill
from paceline.dsl.deadline import application_deadlines, just_passed, seconds_left, still_binding
from paceline.dsl.errors import PipelineError
from paceline.dsl.load import PipelineFiles, load
from paceline.dsl.pipeline import Pipeline
from paceline.dsl.selection import select
from paceline.store.journal.recorded_run import RecordedRun
from paceline.store.journal.records import RunOpened
from paceline.store.journal.spending import spending_in
from paceline.store.reuse.appends.unfinished import unfinished_appends
from paceline.store.state import state_folder
from paceline.system.clock import Clock, instant
from paceline.system.processes import wait_until

_DYING_LIMIT = 10.0
# A resume works out what is left of the other two.
_KEPT_SETTINGS = tuple(name for name in Overrides.__annotations__ if name not in ("deadline", "budget"))


def run(
    pipeline: Pipeline,
    *,
    address: str | None = None,
    state: Folder | None = None,
    force: bool = False,
    only: Sequence[str] = (),
    overwrite: bool = False,
    **settings: Unpack[Overrides],
) -> Result:
    """Runs the pipeline. Raises `PipelineError` only for a bad file, usage or set-up.

    `settings` are deadline, timezone, policy, slots, risk, margin, improve, on_miss, budget,
    price_per_hour and price_per_executor_hour.
    A failure, a missed deadline and Ctrl-C are all told by the result.
    """
    clock = Clock(instant())
    job = run_job(pipeline, clock, settings, state=state, only=only)
    return execute(replace(job, address=address, force=force, overwrite=overwrite))


def backfill(
    *sources: Pipeline | str | os.PathLike[str] | Mapping[str, Any],
    over: Mapping[str, object],
    in_order: bool = False,
    parameters: Mapping[str, object] | None = None,
    address: str | None = None,
    state: Folder | None = None,
    force: bool = False,
    only: Sequence[str] = (),
    overwrite: bool = False,
    **settings: Unpack[Overrides],
) -> Result:
    """Runs a pipeline for each value of one parameter, as in `over={"day": "2026-01-01..2026-01-31"}`.

    `sources` are those of `load`, or what it returned. The rest is as for `run`.
    """
    clock, given = Clock(instant()), dict(parameters or {})
    match sources:
        case [Pipeline() as loaded]:
            files = PipelineFiles(loaded.sources, today=loaded.today)
            given = {name: loaded.parameters[name] for name in loaded.given_parameters - over.keys()} | given
        case _:
            files = PipelineFiles(sources)
    job = run_job(
        load_backfill(files, given, over, in_order=in_order), clock, settings, state=state, only=only
    )
    return execute(replace(job, address=address, force=force, overwrite=overwrite))


def resume(
    run: str | None = None,
    *,
    pipeline: Pipeline | None = None,
    parameters: Mapping[str, object] | None = None,
    deadline: When | None = None,
    improve: bool | None = None,
    on_miss: str | None = None,
    budget: float | None = None,
    overwrite: bool = False,
    address: str | None = None,
    state: Folder | None = None,
) -> Result:
    """Does what a run, by default the latest, left unfinished.

    Secret `parameters` are given again. So is a `pipeline` that was loaded from dicts.
    """
    clock = Clock(instant())
    settings = {"deadline": deadline, "improve": improve, "on_miss": on_miss, "budget": budget}
    job = resume_job(run, clock, settings, state=state, parameters=parameters or {}, pipeline=pipeline)
    return execute(replace(job, address=address or job.address, overwrite=overwrite or job.overwrite))


def run_job(
    pipeline: Pipeline,
    clock: Clock,
    settings: Mapping[str, object],
    *,
    state: Folder | None,
    only: Sequence[str],
) -> Job:
    pipeline = overridden(pipeline, settings)
    if pipeline.unbuilt_jars:
        raise PipelineError(
            f"there was no JAR at {pipeline.unbuilt_jars[0]}; build it, then load the pipeline again"
        )
    called_at = datetime.now().astimezone() - timedelta(seconds=clock.now())
    selected = select(pipeline, [only] if isinstance(only, str) else only)
    deadlines, warnings = application_deadlines(pipeline, selected, called_at)
    return Job(
        pipeline,
        state_folder(pipeline, state),
        clock,
        deadline=seconds_left(pipeline.settings, called_at),
        deadlines=deadlines,
        selected=selected,
        options={name: getattr(pipeline.settings, name) for name in _KEPT_SETTINGS},
        warnings=(*pipeline.warnings, *just_passed(pipeline.settings, called_at), *warnings),
    )


def profile_job(
    pipeline: Pipeline, clock: Clock, *, state: Folder | None, only: Sequence[str], repeat: int
) -> Job:
    job = run_job(pipeline, clock, {}, state=state, only=only)
    measured = [each for each in pipeline.applications if each.id in job.selected]
    levels = range(min(each.min_level for each in measured), max(each.level_count for each in measured) + 1)
    return replace(
        job, deadline=None, deadlines={}, warnings=pipeline.warnings, profile_levels=tuple(levels) * repeat
    )


def resume_job(
    run: str | None,
    clock: Clock,
    settings: Mapping[str, object],
    *,
    state: Folder | None,
    parameters: Mapping[str, object],
    pipeline: Pipeline | None = None,
) -> Job:
    folder = state_folder(pipeline, state)
    recorded = read_run(folder, find_run(folder, run))
    opened = recorded.opened
    if opened.profiling:
        raise PipelineError(
            f"run {opened.run} is a profile, which is not resumed; `paceline runs` lists the others"
        )
    if pipeline is None:
        _require_reloadable(opened, parameters)
        sources, values = opened.sources, {**opened.parameters, **parameters}
    else:
        sources, values = pipeline.sources, {**pipeline.parameters, **opened.parameters}
        if opened.backfill:  # the others follow from the day
            values = {name: values[name] for name in (*opened.parameters, *pipeline.given_parameters)}

    only = opened.selected if len(opened.selected) < len(opened.applications) else ()

    def job_of(*, check_inputs: bool) -> Job:
        today = date.fromisoformat(opened.today)
        if earlier := opened.backfill:
            fixed = {name: value for name, value in values.items() if name != earlier.parameter}
            over = {earlier.parameter: earlier.values}
            loaded = load_backfill(
                PipelineFiles(sources, today=today), fixed, over, in_order=earlier.in_order
            )
        else:
            loaded = load(*sources, parameters=values, today=today, check_inputs=check_inputs, only=only)
        return _continuation(loaded, clock, settings, folder, recorded)

    with announcing_refusal(lambda: job_of(check_inputs=False)):
        job = job_of(check_inputs=True)
        _refuse_unsafe_resume(job.pipeline, folder, opened)
    return job


def _continuation(
    pipeline: Pipeline,
    clock: Clock,
    settings: Mapping[str, object],
    state: Path,
    recorded: RecordedRun,
) -> Job:
    opened = recorded.opened
    kept = {name: opened.options.get(name) for name in _KEPT_SETTINGS}
    given = {name: value for name, value in settings.items() if value is not None}
    job = run_job(pipeline, clock, kept | given, state=state, only=())
    called_at = time.time() - clock.now()
    original = {
        name: opened.started_at + seconds - called_at
        for name, seconds in opened.deadlines.items()
        if name in pipeline.by_id
    }
    deadlines, set_aside = still_binding(job.pipeline.settings, original)
    if "deadline" in given:
        late_start = just_passed(job.pipeline.settings, datetime.fromtimestamp(called_at).astimezone())
        job = replace(job, deadlines=deadlines, warnings=(*pipeline.warnings, *late_start, *set_aside))
    else:
        due = opened.options.get("deadline_at")
        left = None if due is None else due - called_at
        job = replace(job, deadline=left, deadlines=deadlines, warnings=pipeline.warnings)
    if "budget" not in given:
        job = replace(job, pipeline=_with_budget_left(job.pipeline, recorded))
    whole_graph = len(opened.selected) == len(opened.applications)
    return replace(
        job,
        selected=job.selected if whole_graph else job.selected & frozenset(opened.selected),
        resumes=opened.run,
        address=opened.options.get("address"),
        overwrite=bool(opened.options.get("overwrite")),
    )


def _require_reloadable(opened: RunOpened, parameters: Mapping[str, object]) -> None:
    if not opened.reloadable:
        raise PipelineError(
            f"run {opened.run} was loaded from a dict, so pass it again: paceline.resume(pipeline=...)"
        )
    if changed := [
        name for name, value in parameters.items() if opened.parameters.get(name, str(value)) != str(value)
    ]:
        raise PipelineError(
            f"a resume keeps its parameters; to change {', '.join(changed)}, use `paceline run`"
        )
    if missing := [name for name in opened.secret_parameters if name not in parameters]:
        flags = " ".join(f"--set {name}=..." for name in missing)
        raise PipelineError(f"secret parameters are not stored, so give them again: {flags}")


def _refuse_unsafe_resume(pipeline: Pipeline, state: Path, opened: RunOpened) -> None:
    # The coordinator of a run that was killed takes a moment to stop.
    if not wait_until(lambda: not is_alive(state, opened.run), _DYING_LIMIT):
        raise PipelineError(f"run {opened.run} is still running")
    if appends := unfinished_appends(pipeline, state, opened.run):
        again = (
            "give the same `paceline backfill` again"
            if pipeline.backfill
            else "start again with `paceline run`"
        )
        raise PipelineError(
            f"{', '.join(appends)} may have appended a part of its data, so a resume does not repeat it. "
            f"Check the data; then give it `retries`, or {again}."
        )


def _with_budget_left(pipeline: Pipeline, recorded: RecordedRun) -> Pipeline:
    opened, spending = recorded.opened, spending_in(recorded.records, recorded.elapsed)
    budget, price = opened.options.get("budget"), opened.options.get("price_per_hour") or 0.0
    spent = (spending and spending.cost) or recorded.elapsed * price / SECONDS_PER_HOUR
    left = None if budget is None else max(0.0, budget - spent)
    return replace(pipeline, settings=replace(pipeline.settings, budget=left))
