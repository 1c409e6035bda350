"""Where a run's sessions and applications go on the cluster, checked before any of them starts.

Imports no Ray.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from paceline.actors.cluster.doctor.required_paths import needs_of
from paceline.actors.multicluster.remote_driver import RemoteDriver
from paceline.actors.run.request import RunRequest
from paceline.actors.runners.submit import OwnSession
from paceline.actors.session.master.sizing import size_on_master, survey_workers
from paceline.actors.session.sizing import Node, SessionSize, grown, left_beside, require_room, size_session
from paceline.actors.session.spec import Cluster, SessionSpec, own_settings, shares_spark
from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import Application, SparkSettings
from paceline.wording import counted

_ISOLATED_MEMORY = 1024  # as under spark-submit


@dataclass(frozen=True)
class Placement:
    """`shared` is None when no application uses the shared session.

    Each named cluster has one of its own, in `clusters`. Its `driver` is given if that runs on another node.
    `look` blocks, and raises OSError once the cluster's nodes are gone.
    """

    shared: SessionSpec | None
    isolated: Mapping[str, OwnSession]
    ship_code: bool
    clusters: Mapping[str, "Placement"] = field(default_factory=dict)
    driver: RemoteDriver | None = None
    look: Callable[[], object] | None = None

    def on(self, cluster: str) -> "Placement":
        return self.clusters.get(cluster, self)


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
        sharing = [each for each in applications if shares_spark(each)]
        shared = _spec(request, ray_cluster, request.provider.settings, size, workdir, sharing)
    left = nodes
    if shared:
        largest = grown(shared.size, shared.settings, nodes)
        left = left_beside(largest, nodes, holds_cpus=not ray_cluster.embedded)
    for application in applications:
        _check_own_resources(application, left)
    beside = [replace(node, memory=free.memory) for node, free in zip(nodes, left, strict=True)]
    isolated = {}
    for application in (each for each in applications if each.isolated):
        settings = own_settings(request.pipeline, application, request.environ)
        try:
            size = _size_isolated(request, settings, shared, beside, ray_cluster)
        except PipelineError as error:
            beside_shared = ", and runs beside the shared session" if shared else ""
            raise PipelineError(f"{application.id} is isolated{beside_shared}. {error}") from None
        spec = replace(_spec(request, ray_cluster, settings, size, workdir, [application]), isolated=True)
        isolated[application.id] = OwnSession(spec, application.cwd, request.session_log, dict(os.environ))
    folders = {
        str(request.store.folder),
        *(folder for each in applications for folder in _code_folders(each)),
    }
    specs = (shared, *(each.order for each in isolated.values()))
    # A master may start an executor on any host, at any time. So may Ray, if the session grows.
    is_seen = all_hosts_see(sorted(folders)) and not any(each and each.meets_new_hosts for each in specs)
    return Placement(shared, isolated, ship_code=not is_seen)


def _spec(
    request: RunRequest,
    ray_cluster: Cluster,
    settings: SparkSettings,
    size: SessionSize,
    workdir: Path,
    users: Sequence[Application],
) -> SessionSpec:
    named = request.pipeline.settings.clusters.get(request.cluster)
    spec = SessionSpec(
        ray_cluster, settings, size, workdir, request.secrets, label=named.label if named else None
    )
    if not settings.is_remote:
        return spec
    job, names = request.job, frozenset(each.id for each in users)
    deadline = max(job.deadlines.values(), default=None) if job.deadline is None else job.deadline
    return replace(
        spec,
        needs=needs_of(request.pipeline, request.pending, str(request.store.folder), among=names),
        deadline_at=None if deadline is None else request.clock.origin + deadline,
    )


def _size_isolated(
    request: RunRequest,
    settings: SparkSettings,
    shared: SessionSpec | None,
    nodes: Sequence[Node],
    ray_cluster: Cluster,
) -> SessionSize:
    settings = replace(settings, memory=settings.memory or _ISOLATED_MEMORY)
    if settings.master and settings.master == request.provider.settings.master:
        workers = request.provider.workers()
        beside = grown(shared.size, shared.settings, workers) if shared else None
        return size_on_master(settings, workers, beside)
    if settings.master:
        return size_on_master(settings, survey_workers(settings))
    size = size_session(settings, nodes, embedded=ray_cluster.embedded)
    require_room(size, nodes)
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
