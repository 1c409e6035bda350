"""Where a run's sessions and applications go on the cluster, checked before any of them starts.

Imports no Ray.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from paceline.actors.run.request import RunRequest, session_log
from paceline.actors.runners.submit import OwnSession
from paceline.actors.session.sizing import Node, SessionSize, left_beside, require_room, size_session
from paceline.actors.session.spec import Cluster, SessionSpec, own_settings
from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import Application, SparkSettings
from paceline.wording import counted

_ISOLATED_MEMORY = 1024  # as under spark-submit


@dataclass(frozen=True)
class Placement:
    """`shared` is None when no application uses the shared session."""

    shared: SessionSpec | None
    isolated: Mapping[str, OwnSession]
    ship_code: bool


def place(
    request: RunRequest,
    ray_cluster: Cluster,
    nodes: Sequence[Node],
    workdir: Path,
    all_hosts_see: Callable[[Sequence[str]], bool],
) -> Placement:
    """Raises PipelineError for anything that could never start. `all_hosts_see` is asked of the code."""
    applications = request.applications
    shared = None
    if request.shares_spark:
        size = request.provider.size()
        require_room(size, nodes)
        shared = SessionSpec(ray_cluster, request.provider.settings, size, workdir, request.secrets)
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
        spec = SessionSpec(ray_cluster, settings, size, workdir, request.secrets, isolated=True)
        isolated[application.id] = OwnSession(
            spec, application.cwd, session_log(request.store), dict(os.environ)
        )
    folders = {
        str(request.store.folder),
        *(folder for each in applications for folder in _code_folders(each)),
    }
    return Placement(shared, isolated, ship_code=not all_hosts_see(sorted(folders)))


def _size_isolated(
    application: Application, settings: SparkSettings, nodes: Sequence[Node], ray_cluster: Cluster
) -> SessionSize:
    try:
        size = size_session(settings, nodes, embedded=ray_cluster.embedded)
        require_room(size, nodes)
    except PipelineError as error:
        raise PipelineError(
            f"{application.id} is isolated, and runs beside the shared session. {error}"
        ) from None
    return size


def _check_own_resources(application: Application, left: Sequence[Node]) -> None:
    anywhere = application.kind == "command"
    candidates = [node for node in left if anywhere or node.is_here]
    if not any(node.cpus >= application.cpus and node.gpus >= application.gpus for node in candidates):
        offered = "; ".join(_processors(node.cpus, node.gpus) for node in candidates)
        raise PipelineError(
            f"{application.id} can never start: it needs {_processors(application.cpus, application.gpus)} "
            f"on {'one node' if anywhere else 'this node'}, "
            f"and beside the Spark session there is: {offered}."
        )


def _processors(cpus: float, gpus: float) -> str:
    return f"{counted(cpus, 'CPU')} and {counted(gpus, 'GPU')}"


def _code_folders(application: Application) -> list[str]:
    paths = (application.path, *application.py_files) if application.kind == "python" else ()
    return [path if os.path.isdir(path) else os.path.dirname(path) for path in paths]
