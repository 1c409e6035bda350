"""What `paceline doctor` asks of each named cluster, in a process that has joined Ray."""

from collections.abc import Iterator

from paceline.actors.cluster import connect
from paceline.actors.multicluster.code import unlike_code
from paceline.actors.multicluster.nodes import RayNodes, carrying
from paceline.actors.multicluster.paths import examine_cluster
from paceline.actors.session.sizing import require_room, size_session
from paceline.actors.session.spec import session_settings
from paceline.dsl.clusters.view import as_seen_from
from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import DirectInput, Pipeline
from paceline.store.backends.remote import RemoteStorage, use_nodes


def faults_of_clusters(pipeline: Pipeline, state: str) -> Iterator[str]:
    nodes = RayNodes()
    use_nodes(nodes)
    for name in pipeline.settings.clusters:
        try:
            yield from (
                f"clusters.{name}: {each}"
                for each in _faults(as_seen_from(pipeline, name), name, nodes, state)
            )
        except OSError as error:
            yield f"clusters.{name}: {error.strerror}. `ray start --labels` gives a node its labels."
        except PipelineError as error:
            yield f"clusters.{name}: {error}"
    yield from _missing_inputs(pipeline)


def _faults(view: Pipeline, name: str, nodes: RayNodes, state: str) -> Iterator[str]:
    label = view.settings.clusters[name].label
    if label:
        carrying((label,))
    if driver := nodes.driver_of(view, name):
        own = [each for each in view.applications if each.runs_on(name)]
        yield from unlike_code(driver.call, str(driver.peer), view, own)
    yield from examine_cluster(view, name, frozenset(view.by_id), state, driver)[0]
    if not (spark := session_settings(view)).master:
        offered = [each for each in connect.nodes() if label in (None, *each.labels)]
        require_room(size_session(spark, offered, embedded=False), offered)


def _missing_inputs(pipeline: Pipeline) -> Iterator[str]:
    """Those that loading the file could not look for."""
    storage = RemoteStorage.of(pipeline, {})
    written = [
        path
        for each in pipeline.applications
        for output in each.outputs
        if (path := storage.path(output.location))
    ]
    ports = (port for each in pipeline.applications for port in each.inputs if isinstance(port, DirectInput))
    for port in dict.fromkeys(each for each in ports if each.kind == "path" and each.check and not each.wait):
        path = storage.path(port.location)
        if path and path.is_in_reach and not path.has_input() and not any(map(path.overlaps, written)):
            yield f"There is no input at {path} on the nodes with the label {' or '.join(path.labels)}."
