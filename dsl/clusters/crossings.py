"""Finds the ports that would have to cross between clusters, and cannot."""

from collections.abc import Mapping

from paceline.dsl.build.ports import Ports
from paceline.dsl.clusters.folders import RemoteFolders
from paceline.dsl.clusters.visibility import Visibility
from paceline.dsl.locations import addresses, is_reachable
from paceline.dsl.pipeline import Application, DirectInput, Edge, Output, Pipeline
from paceline.dsl.schema.findings import Findings


def check_crossings(pipeline: Pipeline, ports: Mapping[str, Ports], findings: Findings) -> None:
    if not pipeline.settings.clusters:
        return
    check = _Check(pipeline)
    for application in pipeline.applications:
        own = ports[application.id]
        for read in own.inputs:
            if read.value and (problem := check.of_input(application, read.value)):
                findings.add(read.place, problem)
        for written in own.outputs:
            if written.value and (problem := check.of_output(application, written.value)):
                findings.add(written.place, problem)


def _runs_on(application: Application) -> str:
    verb = "may run" if len(application.clusters) > 1 else "runs"
    return f'"{application.copy_of or application.id}" {verb} on {" or ".join(application.clusters)}'


class _Check:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._clusters = pipeline.settings.clusters
        self._folders = RemoteFolders(pipeline.settings)
        self._visibility = Visibility(pipeline.settings)

    def of_input(self, application: Application, port: DirectInput | Edge) -> str | None:
        if isinstance(port, DirectInput):
            return self._why_not_copied(application, port)
        producer = self._pipeline.by_id.get(port.producer)
        if producer is None or not 1 <= port.port <= len(producer.outputs):
            return None  # that has been reported
        source = producer.outputs[port.port - 1]
        if source.kind == "path":
            return self._why_not_copied(application, source)
        if len({*producer.clusters, *application.clusters}) == 1:
            return None
        apart = f"{_runs_on(producer)} while {_runs_on(application)}"
        if source.kind == "memory":
            return (
                f"a mem: port lives in one cluster's session, and {apart}; "
                "give both the same one cluster, or give the port a path"
            )
        return (
            f"a table cannot be copied to another cluster's catalog, and {apart}; give the port a path, or "
            f'if both use one catalog, read "table:{source.location}" with "after": ["{producer.id}"]'
        )

    def of_output(self, application: Application, output: Output) -> str | None:
        if output.kind == "table" and len(application.clusters) > 1:
            return f"a table belongs to one cluster's catalog, and {_runs_on(application)}; name one cluster"
        if output.checkpoint and any(map(self._folders.driver_label, application.clusters)):
            return (
                f"a checkpoint goes in the state folder, and {_runs_on(application)}, whose nodes have "
                "folders of their own; give the port a path there"
            )
        if output.kind == "path" and (name := self._cluster_inside(output)):
            return f"this output would take in all of {name}'s storage; name a folder inside that"
        for cluster in application.clusters:
            if output.write != "staged" and not self._visibility.sees(cluster, output):
                return (
                    f"{self._out_of_sight(application, output, cluster)}, and only a staged output can be "
                    f'written from another cluster; this one is "{output.write}"'
                )
        return self._why_not_copied(application, output)

    def _cluster_inside(self, output: Output) -> str | None:
        own = addresses(output.location, "path")[-1]
        for name, cluster in self._clusters.items():
            if any(addresses(place, "path")[-1][: len(own)] == own for place in cluster.storage):
                return name
        return None

    def _why_not_copied(self, application: Application, port: DirectInput | Output) -> str | None:
        for name in (each for each in application.clusters if not self._visibility.sees(each, port)):
            where, storage = self._out_of_sight(application, port, name), self._clusters[name].storage
            if not port.check:
                return f"{where}, and Paceline cannot copy a port that it does not check"
            if not storage:
                return f'{where}, and {name} has no "storage" to hold a copy'
            if not is_reachable(storage[0]):
                return (
                    f'{where}, and Paceline cannot put a copy in {storage[0]}; list first in its "storage" '
                    "a place where outputs can be staged"
                )
        return None

    def _out_of_sight(self, application: Application, port: DirectInput | Output, cluster: str) -> str:
        owners = " and ".join(self._visibility.owners(port))
        return f"{_runs_on(application)}, but {port.location} is in the storage of {owners}, not of {cluster}"
