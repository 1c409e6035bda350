"""Where each named cluster's sessions and applications go, checked before any of them starts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from paceline.actors.cluster import connect
from paceline.actors.multicluster import on_driver_node
from paceline.actors.multicluster.nodes import Agent, RayNodes, carrying
from paceline.actors.multicluster.paths import examine_cluster
from paceline.actors.multicluster.remote_driver import RemoteDriver
from paceline.actors.run.placement import Placement, place
from paceline.actors.run.request import RunRequest
from paceline.actors.session.spec import Cluster, SessionSpec
from paceline.dsl.clusters.folders import RemoteFolders
from paceline.dsl.errors import Fault, PipelineError
from paceline.store.backends.remote import use_nodes


def place_clusters(request: RunRequest, ray_cluster: Cluster, workdir: Path) -> Placement:
    """Raises PipelineError for anything that could never start."""
    nodes = RayNodes(lends=True)
    use_nodes(nodes)
    folders = RemoteFolders(request.pipeline.settings)
    for label in filter(None, map(folders.driver_label, request.pipeline.settings.clusters)):
        nodes.start_ahead(label)
    placements = {}
    for name in filter(lambda name: request.on_cluster(name).applications, request.providers):
        try:
            placements[name] = _place(request.on_cluster(name), nodes, ray_cluster, workdir)
        except PipelineError as error:
            raise PipelineError(
                replace(each, place=each.place or f"clusters.{name}") for each in error.faults
            ) from None
        except OSError as error:
            raise PipelineError(f"clusters.{name}: {error.strerror or error}") from None
    return Placement(None, {}, ship_code=False, clusters=placements)


def _place(request: RunRequest, nodes: RayNodes, ray_cluster: Cluster, workdir: Path) -> Placement:
    name, view = request.cluster, request.pipeline
    label, agent = view.settings.clusters[name].label, nodes.driver_of(view, name)
    offered = [
        each for each in connect.nodes(agent.peer.id if agent else None) if label in (None, *each.labels)
    ]
    if not any(each.is_here for each in offered):  # its scripts run here all the same, but no executor
        here = next(each for each in connect.nodes() if each.is_here)
        asks = any(each.cpus and each.uses_spark for each in request.applications)
        offered.append(replace(here, cpus=here.cpus if asks else 0, memory=0))
    own_workdir = Path(f"{workdir}-{name}") if agent else workdir / name
    check = partial(_require_paths, request, agent)
    if agent is None:
        own_workdir.mkdir()
        if request.shares_spark:
            request.provider.prepare(request.session_log)
        placement = place(request, ray_cluster, offered, own_workdir, check)
        return replace(placement, look=partial(_look, label, None))
    uses_spark = any(each.uses_spark for each in request.applications)
    driver = RemoteDriver(
        agent.call, agent.peer.id, str(agent.peer), own_workdir, request.session_log, uses_spark=uses_spark
    )
    driver.require_code(view, request.applications)
    placement = place(request, ray_cluster, offered, own_workdir, check)

    def moved(spec: SessionSpec) -> SessionSpec:
        return replace(spec, deadline_at=driver.instant_there(spec.deadline_at))

    isolated = {
        application: replace(
            own, order=moved(own.order), log=driver.spark_log, environ=driver.call(on_driver_node.environment)
        )
        for application, own in placement.isolated.items()
    }
    shared = placement.shared and moved(placement.shared)
    return Placement(shared, isolated, ship_code=True, driver=driver, look=partial(_look, label, driver))


def _require_paths(request: RunRequest, agent: Agent | None, also: Sequence[str]) -> bool:
    state = str(request.store.folder)
    faults, is_shared = examine_cluster(
        request.pipeline, request.cluster, request.pending, state, agent, also
    )
    if faults:
        raise PipelineError(map(Fault, faults))
    return is_shared


def _look(label: str | None, driver: RemoteDriver | None) -> None:
    if driver:
        driver.look()
    elif label:
        carrying((label,))
