"""Which Spark session a job would get, and how large. `plan` and `run` both ask here."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from paceline.actors.cluster.jobs import ray_address
from paceline.actors.run.request import Job
from paceline.actors.session import warm
from paceline.actors.session.provider import ColdProvider, SessionProvider, WarmProvider
from paceline.actors.session.sizing import room_for, size_session, this_machine
from paceline.actors.session.spec import session_settings, shares_spark
from paceline.api.clusters import Survey
from paceline.controller.timing import Conditions
from paceline.dsl.pipeline import SparkSettings
from paceline.store.reuse.conditions import conditions_of
from paceline.wording import counted


@contextlib.contextmanager
def provider_for(job: Job, warn: Callable[[str], None]) -> Iterator[SessionProvider]:
    """The warm session if it suits the job, and it is held meanwhile. Otherwise a new one."""
    settings, address = session_settings(job.pipeline), ray_address(job.address)
    if job.pipeline.settings.clusters:  # each of them has a provider of its own, and this one gives only Ray
        yield ColdProvider(job.pipeline.folder, SparkSettings(), address)
        return
    with warm.lease(job.state, settings, address) as found:
        if isinstance(found, warm.WarmSession):
            yield WarmProvider(job.pipeline.folder, found)
            return
        if found:
            warn(f"The warm session is not used: {found.why}.")
        yield ColdProvider(job.pipeline.folder, settings, address)


def conditions_for(
    job: Job, provider: SessionProvider, stored: Mapping[str, int], survey: Survey
) -> Conditions:
    """A cluster is not asked if the job has no use for its session, or has nothing left to do."""
    if survey.cores:
        return replace(
            conditions_of(job.pipeline, cores=max(survey.cores.values())), cluster_cores=survey.cores
        )
    chosen = [job.pipeline.by_id[name] for name in job.selected]
    is_done = all(stored.get(each.id) == each.level_count for each in chosen)
    is_asked = provider.is_warm or (any(map(shares_spark, chosen)) and not is_done)
    size = provider.size() if is_asked else size_session(provider.settings, [this_machine()], embedded=True)
    most = at_once = size.executors
    if growth := provider.settings.executor_range:
        most = growth.most
        at_once = _room(provider) if is_asked and not provider.is_warm else at_once
    conditions = conditions_of(job.pipeline, cores=most * size.cores, warm=provider.is_warm)
    return replace(conditions, executors=at_once, executor_cores=size.cores)


def lack_of_room_to_grow(provider: SessionProvider) -> list[str]:
    growth = provider.settings.executor_range
    if not growth or (room := _room(provider)) >= growth.most:
        return []
    where = "This machine" if _is_embedded(provider) else "The cluster"
    cure = "Lower `max`" if _is_embedded(provider) else "Unless an autoscaler adds nodes, lower `max`"
    return [
        f"{where} has room for {counted(room, 'executor')}, and the plan may count on {growth.most}. {cure}."
    ]


def _room(provider: SessionProvider) -> int:
    """For how many executors of a range. Only Ray and a standalone master tell."""
    most, size = provider.settings.most_executors or 1, provider.size()
    nodes = provider.offer() if size.on_ray else provider.workers()
    if _is_embedded(provider):  # Its executors reserve no CPU.
        nodes = [replace(node, cpus=most * size.cores) for node in nodes]
    return min(room_for(size, nodes), most) if nodes else most


def _is_embedded(provider: SessionProvider) -> bool:
    return not provider.settings.master and (provider.cluster is None or provider.cluster.embedded)
