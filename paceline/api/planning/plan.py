"""`simulate` and `plan`, and the workload that they share with a real run. They write nothing."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from types import MappingProxyType
from typing import TypeVar, Unpack

from paceline.actors.run.request import Job
from paceline.actors.session.provider import ColdProvider, SessionProvider
from paceline.actors.session.r_needs import lack_of_r
from paceline.actors.session.sizing import require_room
from paceline.actors.session.spec import shares_spark
from paceline.api.clusters import reaching_folders, survey_clusters
from paceline.api.functions import function_choices
from paceline.api.planning.actual_times import ActualTimes, as_stated, stated_times
from paceline.api.planning.costs import planned_sizes, spending_of
from paceline.api.planning.plan_document import Plan, improvements_of, plan_of
from paceline.api.planning.sampling import require_samples, simulated_shares, with_samples
from paceline.api.planning.stale import with_stale
from paceline.api.result import ApplicationResult, Result, days_of, held_to
from paceline.api.sessions import conditions_for, lack_of_room_to_grow, provider_for
from paceline.api.settings import Folder, Overrides, overridden
from paceline.controller import forecast, simulation, wording
from paceline.controller.estimation.estimator import Estimator
from paceline.controller.estimation.start_up import estimate_start_up
from paceline.controller.estimation.worth import learn_worths
from paceline.controller.function_choice import FunctionChoice
from paceline.controller.placement.sites import joined
from paceline.controller.progress.earlier import shapes_in, tells_early, watching
from paceline.controller.progress.time_left import USUAL_ERROR
from paceline.controller.sizing.times import TimesBySize
from paceline.controller.sizing.workload import sizes_of, with_sizes, within_budget
from paceline.controller.slots import slots_of
from paceline.controller.timing import Conditions, History
from paceline.controller.workload import Task, Workload
from paceline.controller.workload_building import build_workload, has_given_times
from paceline.dsl.deadline import application_deadlines, just_passed, seconds_left, zone_of
from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import Pipeline
from paceline.dsl.secrets import secret_values, shown_parameters
from paceline.dsl.selection import select
from paceline.store.history import history_of, read_history
from paceline.store.outputs.admission import require_writable
from paceline.store.reuse.conditions import conditions_of, without_late_sizes
from paceline.store.reuse.staleness import assess_with_stale
from paceline.store.state import state_folder
from paceline.system.clock import Clock, instant

Outcome = TypeVar("Outcome", Plan, Result)

# From the order to start until the script runs, and from its end until its outputs are published.
HANDOVER_SECONDS = 0.5
# From the order to kill until a new actor can run the next attempt.
RESTART_SECONDS = 3.0
# Kept back from the deadline of a real run, for stopping Ray and Spark.
SHUTDOWN_SECONDS = 1.0


def _estimator_for(pipeline: Pipeline, state: Path, conditions: Conditions, *, real: bool) -> Estimator:
    given = all(has_given_times(each) and not each.metric for each in pipeline.applications)
    history = History() if given and not real else history_of(pipeline, state, conditions)
    return Estimator(pipeline, history, conditions, slots_of(pipeline.settings, conditions))


def workload_for(
    pipeline: Pipeline,
    *,
    state: Path,
    conditions: Conditions,
    deadline: float | None,
    stored: Mapping[str, int],
    selected: frozenset[str] | None,
    upgrade: bool = True,
    real: bool,
    awaited: Mapping[str, str] = MappingProxyType({}),
    with_effects: Collection[str] = (),
    deadlines: Mapping[str, float] = MappingProxyType({}),
    estimator: Estimator | None = None,
) -> Workload:
    """The caller takes `SHUTDOWN_SECONDS` off the deadline of a `real` workload before it is run.

    Workloads that share an `estimator` read the history and fit its times only once.
    """
    spark, handover = pipeline.settings.spark, HANDOVER_SECONDS if real else 0.0
    estimator = estimator or _estimator_for(pipeline, state, conditions, real=real)
    history = estimator.history
    worths = learn_worths(pipeline, history, conditions)
    measured = {each.entry for each in history.observations if each.finished}
    learned = any(each.entry in measured and not has_given_times(each) for each in pipeline.applications)

    timings, scalings = None, None
    if spark.executor_range or any(each.size_times for each in pipeline.applications):
        timings, scalings = TimesBySize(estimator, sizes_of(pipeline), handover).timings_and_scalings()

    def workload_on(pipeline: Pipeline, cluster: str) -> Workload:
        start_up = estimate_start_up(history, conditions.on(cluster).warm, cluster)
        return build_workload(
            pipeline,
            timings=timings or estimator.timings(cluster),
            slots=slots_of(pipeline.settings, conditions, cluster),
            deadline=deadline,
            deadlines=deadlines,
            start_up=start_up if real or learned else None,
            handover=handover,
            stored=stored,
            selected=selected,
            upgrade=upgrade,
            with_effects=with_effects,
            awaited=awaited,
            worths=worths,
            estimator=estimator,
            executors=spark.most_executors or conditions.executors or 0,
        )

    workload = joined(pipeline, workload_on) if pipeline.settings.clusters else workload_on(pipeline, "")
    shapes = shapes_in(history, pipeline, conditions)

    def reports(task: Task, level: int) -> bool:
        if has_given_times(pipeline.by_id[task.id]) and not real:  # as it will be once it has run
            return task.in_session
        return tells_early(shapes.get((task.id, level), ()))

    workload = watching(workload, reports)
    if real:
        workload = replace(workload, restart=RESTART_SECONDS, shutdown=SHUTDOWN_SECONDS)
    if spark.executor_range and scalings:
        workload = with_sizes(workload, pipeline, scalings, history, conditions)
    return within_budget(workload, deadline, pipeline.settings)


def simulate(
    pipeline: Pipeline,
    *,
    actual: str | ActualTimes = "average",
    progress: bool = True,
    now: datetime | str | None = None,
    state: Folder | None = None,
    **settings: Unpack[Overrides],
) -> Result:
    """Plays the pipeline against the controller. Stored results are ignored.

    `actual` is "average", "worst", or the seconds that each level of each application would take.
    Those may be given by the number of executors, as in `{"train": {2: 410, 4: 172}}`.
    Without `progress`, the controller hears nothing from an application until it ends.
    `settings` are those of `run`.
    """
    pipeline = overridden(pipeline, settings)
    stated = stated_times(pipeline, actual)
    folder = state_folder(pipeline, state)
    deadlines, opening = application_deadlines(pipeline, pipeline.by_id, moment(pipeline, now))
    workload = workload_for(
        pipeline,
        state=folder,
        deadlines=deadlines,
        conditions=_simulated_conditions(pipeline, folder),
        deadline=seconds_left(pipeline.settings, moment(pipeline, now)),
        stored={},
        selected=None,
        real=False,
    )
    if not progress:
        workload = watching(workload, lambda task, level: False)
    worst = actual == "worst"
    otherwise, start_up = simulation.assumed(workload, worst=worst), workload.start_up
    trace = simulation.simulate(
        workload if stated else replace(workload, estimator=None),  # Assumed times teach nothing.
        as_stated(stated, pipeline, workload, otherwise),
        0.0 if start_up is None else start_up.worst if worst else start_up.average,
        progress_error=USUAL_ERROR,
        time_to_add=workload.sizing.time_to_add.worst if worst and workload.sizing else None,
    )
    untimed = (task for task in workload.tasks if not task.timed and task.id not in stated)
    unknown = [task.id for task in untimed if not task.elastic or workload.deadline is None]
    result = _result(pipeline, workload, trace, unknown)
    return _with_dates(replace(result, warnings=(*opening, *result.warnings)), pipeline, now)


def plan(
    pipeline: Pipeline,
    *,
    now: datetime | str | None = None,
    state: Folder | None = None,
    force: bool = False,
    only: Sequence[str] = (),
    address: str | None = None,
    overwrite: bool = False,
    **settings: Unpack[Overrides],
) -> Plan:
    """Predicts a real run, on the session that it would get. `settings` are those of `run`."""
    pipeline = overridden(pipeline, settings)
    with reaching_folders(pipeline, address):
        folder, selected = state_folder(pipeline, state), select(pipeline, only)
        verdicts = assess_with_stale(
            pipeline, folder, os.environ, moment(pipeline, now).timestamp(), force=force, selected=selected
        )
        require_writable(pipeline, folder, os.environ, verdicts, selected, overwrite=overwrite)
        require_samples(pipeline, verdicts, selected)
        stored = {name: verdict.level for name, verdict in verdicts.items() if verdict.level}
        job = Job(pipeline, folder, Clock(instant()), None, selected, address, force, overwrite)
        warnings = [verdict.warning for verdict in verdicts.values() if verdict.warning]
        with provider_for(job, warnings.append) as provider:
            survey = survey_clusters(job, provider, stored)
            warnings += (
                f"This plan counts on {name}, which cannot be used now: {why}"
                for name, why in survey.lost.items()
            )
            try:
                conditions = conditions_for(job, provider, stored, survey)
            except PipelineError as error:
                if not provider.settings.master and (address or provider.cluster is None):
                    raise
                warnings.append(f"This plan is for this machine alone. {error}")
                provider = ColdProvider(pipeline.folder, replace(provider.settings, master=None), None)
                conditions = conditions_for(job, provider, stored, survey)
    awaited = {name: verdict.awaits for name, verdict in verdicts.items() if verdict.awaits}
    conditions = without_late_sizes(conditions, pipeline, awaited)
    estimator = _estimator_for(pipeline, folder, conditions, real=True)
    has_choices = _has_choices(pipeline)
    # Spreads count only in a choice, and only a small graph is tried under deadlines that it does not have.
    is_small = len(selected - stored.keys()) <= forecast.LARGEST_CHECKED
    estimator = replace(estimator, spreads=has_choices or is_small)

    def workload(deadline: float | None, deadlines: Mapping[str, float], of: Pipeline = pipeline) -> Workload:
        made = workload_for(
            of,
            state=folder,
            conditions=conditions,
            deadline=deadline,
            deadlines=deadlines,
            stored=stored,
            selected=selected,
            real=True,
            awaited=awaited,
            with_effects={name for name, verdict in verdicts.items() if verdict.effect},
            estimator=estimator,
        )
        return with_stale(made, pipeline, verdicts)

    deadlines, opening = application_deadlines(pipeline, selected, moment(pipeline, now))
    warnings += opening
    deadline = seconds_left(pipeline.settings, at := moment(pipeline, now))
    as_asked = workload(deadline, deadlines)
    if as_asked.run_deadline is not None:
        with_every_level = as_asked
    elif has_choices or any(each.levels for each in pipeline.applications):
        with_every_level = workload(0.0, {})  # Only a workload with a deadline lists every level.
    else:
        with_every_level = replace(as_asked, deadline=0.0)
    found = plan_of(pipeline, as_asked, with_every_level, verdicts, conditions.executors)
    found = _with_functions(with_samples(found, pipeline), function_choices(pipeline, folder, conditions))
    if as_asked.sizing:
        whole = workload(0.0, deadlines, replace(pipeline, settings=replace(pipeline.settings, budget=None)))
        found = replace(found, sizes=planned_sizes(pipeline.settings, deadline, whole, at))
    if any(each.action == "run" and shares_spark(pipeline.by_id[each.id]) for each in found.applications):
        for each in survey.providers.values() if survey.cores else [provider]:
            warnings += _lack_of_room(each)
    to_run = {each.id for each in found.applications if each.action == "run"}
    warnings += (f"A run here would be refused. {each}" for each in lack_of_r(pipeline, to_run, os.environ))
    days = days_of(
        pipeline.backfill, {each.id: each.action for each in found.applications if each.id in selected}
    )
    found = replace(found, warnings=(*warnings, *found.warnings), conditions=conditions, days=days)
    return _with_dates(found, pipeline, now)


def _has_choices(pipeline: Pipeline) -> bool:
    """Whether its run would weigh levels, clusters or sizes against each other."""
    settings = pipeline.settings
    limits = (settings.deadline, settings.budget, *(each.deadline for each in pipeline.applications))
    is_limited = any(each is not None for each in limits)
    return is_limited or bool(settings.clusters or settings.spark.executor_range)


def _with_functions(found: Plan, choices: Mapping[str, FunctionChoice]) -> Plan:
    applications = (
        replace(each, functions=str(choices[each.id])) if each.id in choices else each
        for each in found.applications
    )
    return replace(found, applications=tuple(applications))


def _with_dates(outcome: Outcome, pipeline: Pipeline, now: datetime | str | None) -> Outcome:
    """With the parameters, and the warnings with which a run at that moment would begin."""
    opening: tuple[str, ...] = (*pipeline.warnings, *just_passed(pipeline.settings, moment(pipeline, now)))
    parameters = shown_parameters(pipeline.parameters, secret_values(pipeline, os.environ))
    return replace(outcome, warnings=(*opening, *outcome.warnings), parameters=parameters)


def _lack_of_room(provider: SessionProvider) -> list[str]:
    try:
        require_room(provider.size(), provider.offer())
    except PipelineError as error:
        return [f"A run here would be refused. {error}"]
    return lack_of_room_to_grow(provider)


def moment(pipeline: Pipeline, now: datetime | str | None) -> datetime:
    """`now` in the pipeline's time zone, in which it is also read if it names none."""
    zone = zone_of(pipeline.settings)
    try:
        given = (
            datetime.now(zone)
            if now is None
            else now
            if isinstance(now, datetime)
            else datetime.fromisoformat(now)
        )
        return given.replace(tzinfo=given.tzinfo or zone).astimezone(zone)
    except (TypeError, ValueError, OverflowError):
        raise PipelineError(f"now: {now!r} is not an ISO timestamp, such as 2026-01-31T05:00") from None


def _simulated_conditions(pipeline: Pipeline, state: Path) -> Conditions:
    """The session is the one that the file sizes, or else the one that times were last learned on."""
    spark = pipeline.settings.spark
    if pipeline.settings.price_per_executor_hour and not spark.executors:
        raise PipelineError("to simulate a price-per-executor-hour, give `executors` in the `spark` block")
    cores = spark.most_executors * spark.cores if spark.most_executors and spark.cores else None
    to_learn = {each.entry for each in pipeline.applications if not has_given_times(each)}
    if not (to_learn and read_history(state).observations) and not any(
        each.metric for each in pipeline.applications
    ):
        return Conditions(cores=cores)
    conditions = conditions_of(pipeline, cores=cores)
    observations = history_of(pipeline, state, conditions).observations
    last = next((each for each in reversed(observations) if each.entry in to_learn), None)
    if spark.executor_range:
        most = spark.executor_range.most
        each = spark.cores or (last and (last.executor_cores or last.cores // most)) or 1
        return replace(conditions, cores=most * each, executor_cores=each)
    return replace(conditions, cores=cores or (last.cores if last else None))


def _result(
    pipeline: Pipeline, workload: Workload, trace: simulation.Trace, unknown: Sequence[str]
) -> Result:
    attempts = Counter(span.application for span in trace.spans)
    last = trace.standing
    applications = []
    for application, task in zip(pipeline.applications, workload.tasks, strict=True):
        settle, span = trace.settled[application.id], last.get(application.id)
        result = ApplicationResult(
            id=application.id,
            status=settle.status,
            level=settle.level,
            reason=settle.reason,
            start=span.start if span else None,
            end=span.end if span else None,
            attempts=attempts[application.id],
            outputs=tuple(each.location for each in application.outputs if settle.status == "succeeded"),
            error=settle.reason if settle.status == "failed" else None,
            cluster=span.cluster or None if span else None,
            sampled_inputs=simulated_shares(application, settle.level),
        )
        applications.append(
            held_to(result, task.deadline, trace.delivered.get(task.id), settle.cause or "", trace.elapsed)
        )
    warnings = [warning.message for _, warning in trace.warnings]
    if unknown:
        warnings.append(f"with no times to go on, this simulation gives none to {wording.names(unknown)}")
    finish = trace.finish
    return Result(
        "simulation",
        finish.status,
        workload.run_deadline,
        trace.elapsed,
        tuple(applications),
        finish.reason,
        tuple(warnings),
        improvements=improvements_of(trace),
        spending=spending_of(pipeline.settings, trace, 0.0, pipeline.settings.spark.executors),
    )
