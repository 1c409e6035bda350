"""Where a run's sessions and applications go on the cluster, checked before any of them starts."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from paceline.actors.cluster import connect
from paceline.actors.cluster.doctor.paths import check_shared_paths
from paceline.actors.run.request import RunRequest, session_log
from paceline.actors.runners.submit import OwnSession
from paceline.actors.session.sizing import Node, SessionSize, left_beside, size_session
from paceline.actors.session.spec import Cluster, SessionSpec, own_settings
from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import Application, SparkSettings

_ISOLATED_MEMORY = 1024  # as under spark-submit


@dataclass(frozen=True)
class Placement:
    """`shared` is None when no application uses the shared session."""

    shared: SessionSpec | None
    isolated: Mapping[str, OwnSession]
    ship_code: bool


def place(request: RunRequest, ray_cluster: Cluster, workdir: Path) -> Placement:
    """Raises PipelineError for anything that could never start, or that a host could not see."""
    nodes = connect.nodes()
    applications = request.applications
    shared = None
    if request.shares_spark:
        size = size_session(request.spark, nodes, embedded=ray_cluster.embedded)
        shared = SessionSpec(ray_cluster, request.spark, size, workdir, request.secrets)
    left = left_beside(shared.size, nodes, holds_cpus=not ray_cluster.embedded) if shared else nodes
    for application in applications:
        _check_own_resources(application, left)
    beside = [replace(node, memory=free.memory) for node, free in zip(nodes, left, strict=True)]
    isolated = {}
    for application in (each for each in applications if each.isolated):
        settings = own_settings(request.pipeline, application)
        size = _size_isolated(
            application, replace(settings, memory=settings.memory or _ISOLATED_MEMORY), beside, ray_cluster
        )
        order = SessionSpec(ray_cluster, settings, size, workdir, request.secrets, isolated=True)
        isolated[application.id] = OwnSession(
            order, application.cwd, session_log(request.store), dict(os.environ)
        )
    folders = {
        str(request.store.folder),
        *(folder for each in applications for folder in _code_folders(each)),
    }
    selected = frozenset(each.id for each in applications)
    is_shared = check_shared_paths(request.pipeline, selected, sorted(folders), str(request.store.folder))
    return Placement(shared, isolated, not is_shared)


def _size_isolated(
    application: Application, settings: SparkSettings, nodes: Sequence[Node], ray_cluster: Cluster
) -> SessionSize:
    try:
        return size_session(settings, nodes, embedded=ray_cluster.embedded)
    except PipelineError as error:
        raise PipelineError(
            f"{application.id} is isolated, and runs beside the shared session. {error}"
        ) from None


def _check_own_resources(application: Application, left: Sequence[Node]) -> None:
    anywhere = application.kind == "command"
    candidates = [node for node in left if anywhere or node.is_here]
    if not any(node.cpus >= application.cpus and node.gpus >= application.gpus for node in candidates):
        offered = "; ".join(f"{node.cpus} CPU(s) and {node.gpus:g} GPU(s)" for node in candidates)
        raise PipelineError(
            f"{application.id} can never start: it needs {application.cpus:g} CPU(s) and "
            f"{application.gpus:g} GPU(s) on {'one node' if anywhere else 'this node'}, "
            f"and beside the Spark session there is: {offered}."
        )


def _code_folders(application: Application) -> list[str]:
    paths = (application.path, *application.py_files) if application.kind == "python" else ()
    return [path if os.path.isdir(path) else os.path.dirname(path) for path in paths]
