"""Joins the workloads of a pipeline's clusters into one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from paceline.controller.estimation.start_up import without_session
from paceline.controller.slots import TRANSFER_SLOTS
from paceline.controller.workload import Cluster, Site, Task, Workload
from paceline.dsl.pipeline import Application, Pipeline


def joined(pipeline: Pipeline, workload_on: Callable[[Pipeline, str], Workload]) -> Workload:
    """`workload_on` gives one cluster's times, slots and start-up. The result's start-up is Ray's."""
    by_cluster = {
        name: workload_on(_as_stated_for(pipeline, name), name) for name in pipeline.settings.clusters
    }
    position = {application.id: index for index, application in enumerate(pipeline.applications)}
    tasks = tuple(_task(each, pipeline, position, by_cluster) for each in pipeline.applications)
    clusters = tuple(_cluster(name, workload, tasks) for name, workload in by_cluster.items())
    first = next(iter(by_cluster.values()))
    targets = {task.cluster for task in tasks if task.is_transfer}
    every_slot = sum(cluster.slots for cluster in clusters) + TRANSFER_SLOTS * len(targets)
    start_ups = [without_session(cluster.start_up) for cluster in clusters if cluster.start_up]
    return replace(
        first,
        tasks=tasks,
        deadline=first.deadline and max(each.deadline or 0.0 for each in by_cluster.values()),
        clusters=clusters,
        estimator=next((each.estimator for each in by_cluster.values() if each.estimator), None),
        slots=min(pipeline.settings.slots or every_slot, every_slot),
        start_up=min(start_ups, key=lambda timing: timing.average, default=None),
    )


def _as_stated_for(pipeline: Pipeline, cluster: str) -> Pipeline:
    applications = (replace(each.on(cluster), cluster_times={}) for each in pipeline.applications)
    return replace(pipeline, applications=tuple(applications))


def _cluster(name: str, workload: Workload, tasks: Sequence[Task]) -> Cluster:
    may_run = (task for task in tasks if task.selected and any(site.cluster == name for site in task.sites))
    start_up = workload.start_up
    if start_up and not any(task.in_session for task in may_run):
        start_up = without_session(start_up)
    return Cluster(name, workload.slots, start_up)


def _task(
    application: Application,
    pipeline: Pipeline,
    position: Mapping[str, int],
    by_cluster: Mapping[str, Workload],
) -> Task:
    versions = {name: by_cluster[name].tasks[position[application.id]] for name in application.clusters}
    sites = []
    for name, version in versions.items():
        transfers = {position[each] for each in application.transfers.get(name, {}).values()}
        sites.append(
            Site(name, version.options, version.timed, version.stored_times, tuple(sorted(transfers)))
        )
    task = versions[application.clusters[0]]
    early_ports = {
        parent: ports
        for parent, ports in task.early_ports.items()
        if len({*pipeline.applications[parent].clusters, *application.clusters}) == 1
        and application.kind != "transfer"
    }
    learns_with = max(version.learns_with for version in versions.values())
    return replace(
        task,
        learns_with=learns_with,
        cluster=application.clusters[0],
        sites=tuple(sites),
        early_ports=early_ports,
    )
