"""What is asked of a job's named clusters before anything runs: whether they are there, and how large."""

import contextlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from paceline.actors.cluster.doctor.launch import needs_ray
from paceline.actors.cluster.jobs import ray_address
from paceline.actors.multicluster.provider import ClusterProvider
from paceline.actors.multicluster.relay import reaching_nodes
from paceline.actors.run.request import Job
from paceline.actors.session.provider import SessionProvider
from paceline.actors.session.sizing import size_session, this_machine
from paceline.actors.session.spec import shares_spark
from paceline.dsl.clusters.folders import RemoteFolders
from paceline.dsl.errors import Fault, PipelineError
from paceline.dsl.pipeline import Application, Pipeline
from paceline.store.backends.registry import Storages


@dataclass(frozen=True)
class Survey:
    """By cluster. One that is `lost` has no provider, and its `cores` are a guess."""

    providers: dict[str, SessionProvider] = field(default_factory=dict)
    cores: dict[str, int] = field(default_factory=dict)
    lost: dict[str, str] = field(default_factory=dict)


def reaching_folders(pipeline: Pipeline, address: str | None) -> contextlib.AbstractContextManager[None]:
    """Within it, the store can use the folders that only labelled nodes see."""
    joined = ray_address(address)
    return reaching_nodes(joined) if joined and RemoteFolders(pipeline.settings) else contextlib.nullcontext()


def without_lost_storage(job: Job) -> Job:
    """Nothing is copied to a cluster whose storage does not answer, and nothing runs there."""
    pipeline = job.pipeline
    if not pipeline.settings.clusters:
        return job
    storages, steps, lost = Storages.of(pipeline, os.environ), _steps(job), {}
    for name, cluster in pipeline.settings.clusters.items():
        users = [each for each in steps if each.runs_on(name)]
        if users and cluster.label and not ray_address(job.address):
            raise PipelineError(needs_ray(name))
        copies = (
            pipeline.by_id[copy].outputs[0]
            for each in users
            for copy in each.transfers.get(name, {}).values()
        )
        for path in storages.volumes_of(copies).values():
            if why := path.unreachable_because():
                lost[name] = why.replace(str(path), cluster.storage[0])
    transfers = (pipeline.by_id[name] for each in steps for name in each.transfer_ids)
    wanted = {each.id for each in transfers if each.clusters[0] not in lost}
    return replace(job, selected=frozenset(each.id for each in steps) | wanted, lost=lost)


def survey_clusters(job: Job, whole: SessionProvider, stored: Mapping[str, int]) -> Survey:
    """No cluster is asked if there is nothing left to do."""
    steps, survey = _steps(job), Survey(lost=dict(job.lost))
    is_done = all(stored.get(each.id) == each.level_count for each in steps)
    for name in job.pipeline.settings.clusters:
        provider, users = (
            ClusterProvider(job.pipeline, name, whole),
            [each for each in steps if each.runs_on(name)],
        )
        size = size_session(provider.settings, [this_machine()], embedded=True)
        if users and not is_done and name not in survey.lost:
            try:
                provider.offer()
                if any(each.uses_spark for each in users):
                    provider.workers()
                size = provider.size() if any(map(shares_spark, users)) else size
            except PipelineError as error:
                survey.lost[name] = str(error)
        if users and name not in survey.lost:
            survey.providers[name] = provider
        survey.cores[name] = size.total_cores
    return survey


def require_a_cluster_for_each(job: Job, survey: Survey, stored: Mapping[str, int]) -> None:
    stranded = [
        each for each in _steps(job) if each.id not in stored and survey.lost.keys() >= {*each.clusters}
    ]
    needs = {name: each.id for each in reversed(stranded) for name in each.clusters}
    if needs:
        raise PipelineError(
            Fault(
                f"{needs[name]} needs this cluster, which cannot be used: {survey.lost[name]}",
                place=f"clusters.{name}",
            )
            for name in sorted(needs)
        )


def _steps(job: Job) -> list[Application]:
    return [each for each in job.pipeline.applications if each.id in job.selected and each.kind != "transfer"]
