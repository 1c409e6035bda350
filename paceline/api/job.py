"""What the controller and the journal are told of a job."""

import time
from collections.abc import Collection, Mapping
from dataclasses import asdict, replace

from paceline.actors.run.request import Job as Job
from paceline.api.planning.plan import SHUTDOWN_SECONDS, workload_for
from paceline.controller.progress.earlier import Shapes, shapes_in
from paceline.controller.sizing.scaling import SECONDS_PER_HOUR
from paceline.controller.sizing.workload import prices_of
from paceline.controller.timing import Conditions
from paceline.controller.workload import Workload
from paceline.dsl.pipeline import Pipeline
from paceline.store.history import history_of
from paceline.store.journal.records import RunOpened, RunPriced
from paceline.store.run_store import new_run_id

_ENDINGS_REMEMBERED = 5
_ENDING_MARGIN = 1.5
_LEAST_ENDING = 1.0


def workloads_of(
    job: Job,
    stored: Mapping[str, int],
    conditions: Conditions,
    awaited: Mapping[str, str],
    with_effects: Collection[str],
) -> tuple[Workload, ...]:
    """One for a run; for a profile, one for each level, and for each end of a range of executors."""

    def workload(pipeline: Pipeline) -> Workload:
        made = workload_for(
            pipeline,
            state=job.state,
            conditions=conditions,
            deadline=job.deadline,
            deadlines=job.deadlines,
            stored=stored,
            selected=job.selected,
            upgrade=job.resumes is None,
            real=True,
            awaited=awaited,
            with_effects=with_effects,
        )
        return made if made.deadline is None else replace(made, deadline=made.deadline - SHUTDOWN_SECONDS)

    alone = replace(job.pipeline.settings, slots=1, budget=None)
    passes = [replace(job.pipeline, settings=replace(alone, policy=f"fixed:{n}")) for n in job.profile_levels]
    workloads = tuple(map(workload, passes or [job.pipeline]))
    if passes and (sizing := workloads[0].sizing):
        # The most first, since executors go at once and come slowly.
        ends = (replace(sizing, sizes=(size,), ceiling=size) for size in (sizing.sizes[-1], sizing.sizes[0]))
        return tuple(replace(each, sizing=end) for end in ends for each in workloads)
    return workloads


def pricing_of(job: Job, workload: Workload, conditions: Conditions) -> RunPriced | None:
    settings, prices = job.pipeline.settings, prices_of(job.pipeline.settings)
    if not (settings.spark.executor_range or prices.per_executor_hour):
        return None
    limit = workload.deadline if workload.bound == "budget" else None
    return RunPriced(
        job.clock.now(),
        prices.per_hour,
        prices.per_executor_hour,
        None if settings.spark.executor_range else conditions.executors,
        None if limit is None else limit + SHUTDOWN_SECONDS,
    )


def endings_of(job: Job, conditions: Conditions) -> dict[str, float]:
    """What to keep for each application's work after its last round, from its latest runs."""
    if not any(application.elastic for application in job.pipeline.applications):
        return {}
    seen: dict[str, list[float]] = {}
    for observation in history_of(job.pipeline, job.state, conditions).observations:
        if observation.ending is not None:
            for name in {observation.application, observation.entry}:
                seen.setdefault(name, []).append(observation.ending)
    return {
        each.plain_id: max(endings[-_ENDINGS_REMEMBERED:]) * _ENDING_MARGIN + _LEAST_ENDING
        for each in job.pipeline.applications
        if (endings := seen.get(each.plain_id) or seen.get(each.entry))
    }


def shapes_of(job: Job, conditions: Conditions) -> Shapes:
    return shapes_in(history_of(job.pipeline, job.state, conditions), job.pipeline, conditions)


def opening_of(job: Job) -> RunOpened:
    pipeline = job.pipeline
    started_at = time.time() - job.clock.now()
    settings = pipeline.settings
    limits = [] if job.deadline is None else [job.deadline]
    if (
        settings.budget is not None
        and settings.price_per_hour
        and not (job.profile_levels or settings.price_per_executor_hour)
    ):
        limits.append(settings.budget * SECONDS_PER_HOUR / settings.price_per_hour)
    return RunOpened(
        run=new_run_id(),
        started_at=started_at,
        sources=pipeline.sources,
        folder=pipeline.folder,
        parameters=pipeline.parameters,
        secret_parameters=(),
        today=pipeline.today.isoformat(),
        deadline=min(limits, default=None),
        options={
            **job.options,
            "force": job.force,
            "overwrite": job.overwrite,
            "address": job.address,
            "deadline_at": None if job.deadline is None else started_at + job.deadline,
            "budget": settings.budget,
            **({"backfill": asdict(pipeline.backfill)} if pipeline.backfill else {}),
        },
        applications=tuple(pipeline.by_id),
        selected=tuple(name for name in pipeline.by_id if name in job.selected),
        resumes=job.resumes,
        profiling=bool(job.profile_levels),
        deadlines=job.deadlines,
    )
