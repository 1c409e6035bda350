"""The process behind `paceline doctor` on a cluster: joins it, asks every node, and sends what it found."""

from collections.abc import Iterator, Sequence

import ray
from ray._private.state import available_resources_per_node

from paceline.actors.cluster import connect
from paceline.actors.cluster.doctor import paths, probes, workers
from paceline.actors.cluster.doctor.health import (
    Health,
    NodeHealth,
    Software,
    differences,
    disk_warnings,
    own_faults,
)
from paceline.actors.cluster.doctor.launch import Examine, Finding, Joined, spark_of
from paceline.actors.cluster.doctor.remote import Peer, ask, peers, silence
from paceline.actors.cluster.doctor.required_paths import needs_on_ray
from paceline.actors.multicluster.examination import faults_of_clusters
from paceline.actors.session.sizing import SessionSize, require_room, size_session
from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import Pipeline
from paceline.system.machine import MIB
from paceline.system.processes import Channel


def main(channel: "Channel[Finding, Examine]") -> None:
    asked = channel.recv()
    try:
        joined = connect.join(asked.address)
    except PipelineError as error:
        cure = "Run this on the head of a cluster that is up (`ray up cluster.yaml`)."
        channel.send(PipelineError(f"{error}\n{cure}"))
        return
    channel.send(Joined())
    health = _examine(asked.pipeline, joined.address, str(asked.state))
    ray.shutdown()
    channel.send(health)


def _examine(pipeline: Pipeline | None, address: str, state: str) -> Health:
    everyone = peers()
    ours = Software(**probes.facts(in_ray=False))
    answers, silent = ask(everyone, probes.facts, True)
    software = {peer: Software(**facts) for peer, facts in answers.items()}
    faults = [*own_faults("this command's host", ours), *(silence(*each) for each in silent.items())]
    faults += map(workers.absence, workers.absent_workers({peer.address for peer in everyone}))
    warnings: list[str] = []
    for peer, theirs in software.items():
        faults += [*own_faults(str(peer), theirs), *differences(str(peer), theirs, ours)]
        warnings += disk_warnings(str(peer), theirs)
    others = [peer for peer in software if peer.cpus > 0 and not peer.is_here]
    is_named = bool(pipeline and pipeline.settings.clusters)
    if pipeline and is_named:
        faults += faults_of_clusters(pipeline, state)
    elif pipeline and others:
        faults += paths.examine(others, needs_on_ray(pipeline, frozenset(pipeline.by_id), state))[0]
    free = available_resources_per_node()  # type: ignore[no-untyped-call]
    nodes = [_health_of(peer, free.get(peer.id, {}), software.get(peer)) for peer in everyone]
    try:
        offered = connect.nodes()
        if not (is_named or (spark := spark_of(pipeline)).master):
            size = size_session(spark, offered, embedded=False)
            require_room(size, offered)
            warnings += _busy(size, nodes)
    except PipelineError as error:
        faults.append(str(error))
    return Health(address, tuple(nodes), tuple(faults), tuple(warnings))


def _health_of(peer: Peer, free: dict[str, float], software: Software | None) -> NodeHealth:
    free_memory = int(free.get("memory", 0) / MIB)
    return NodeHealth(
        peer.host, peer.address, peer.cpus, free.get("CPU", 0), peer.memory, free_memory, software
    )


def _busy(size: SessionSize, nodes: Sequence[NodeHealth]) -> Iterator[str]:
    room = sum(int(min(node.free_cpus // size.cores, node.free_memory // size.memory)) for node in nodes)
    if room < size.executors:
        yield (
            f"Other work leaves room for {room} of the session's {size}. "
            "See `ray status`; wait, or ask for less in `spark`."
        )
