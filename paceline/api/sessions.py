"""Which Spark session a job would get, and how large. `plan` and `run` both ask here."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from paceline.actors.cluster.jobs import ray_address
from paceline.actors.run.request import Job
from paceline.actors.session import warm
from paceline.actors.session.provider import ColdProvider, SessionProvider, WarmProvider
from paceline.actors.session.sizing import size_session, this_machine
from paceline.actors.session.spec import session_settings, shares_spark
from paceline.api.clusters import Survey
from paceline.controller.timing import Conditions
from paceline.dsl.pipeline import SparkSettings
from paceline.store.reuse.conditions import conditions_of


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
    if provider.is_warm or (any(map(shares_spark, chosen)) and not is_done):
        size = provider.size()
    else:
        size = size_session(provider.settings, [this_machine()], embedded=True)
    return conditions_of(job.pipeline, cores=size.total_cores, warm=provider.is_warm)
