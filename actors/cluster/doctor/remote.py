"""Runs one small task on each of some nodes, with a time limit."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from paceline.actors.cluster.connect import spelled
from paceline.system.machine import MIB

Answer = TypeVar("Answer")

ANSWER_LIMIT = 60.0


@dataclass(frozen=True)
class Peer:
    """A live node. `is_here` marks the one that this process runs on. Memory is in MiB."""

    id: str
    host: str
    address: str
    cpus: float
    memory: int
    is_here: bool
    labels: frozenset[str] = frozenset()

    def __str__(self) -> str:
        return self.address if self.host == self.address else f"{self.host} ({self.address})"


def peers() -> list[Peer]:
    """This node comes first."""
    here = ray.get_runtime_context().get_node_id()
    found = [
        Peer(
            node["NodeID"],
            node["NodeManagerHostname"],
            node["NodeManagerAddress"],
            node["Resources"].get("CPU", 0),
            int(node["Resources"].get("memory", 0) / MIB),
            node["NodeID"] == here,
            spelled(node["Labels"]),
        )
        for node in ray.nodes()  # type: ignore[no-untyped-call]
        if node["Alive"]
    ]
    return sorted(found, key=lambda peer: (not peer.is_here, peer.host, peer.address))


def ask(
    asked: Sequence[Peer], question: Callable[..., Answer], *arguments: object
) -> tuple[dict[Peer, Answer], dict[Peer, str]]:
    """The answers, and why each other node gave none. A node that has died meanwhile is in neither."""
    ray.cloudpickle.register_pickle_by_value(sys.modules[question.__module__])  # type: ignore[no-untyped-call]
    task: Any = ray.remote(num_cpus=0, max_retries=0)(question)
    futures = {
        peer: task.options(scheduling_strategy=NodeAffinitySchedulingStrategy(peer.id, soft=False)).remote(
            *arguments
        )
        for peer in asked
    }
    _, late = ray.wait(list(futures.values()), num_returns=len(futures), timeout=ANSWER_LIMIT)
    answers: dict[Peer, Answer] = {}
    silent: dict[Peer, str] = {}
    for peer, future in futures.items():
        if future in late:
            ray.cancel(future, force=True)
            silent[peer] = f"did not answer in {ANSWER_LIMIT:.0f} s"
            continue
        try:
            answers[peer] = ray.get(future)
        except RayError as error:
            silent[peer] = f"could not run a task ({str(error).strip().splitlines()[-1]})"
    alive = peers() if silent else []
    return answers, {peer: why for peer, why in silent.items() if peer in alive}


def silence(peer: Peer, why: str) -> str:
    return (
        f"{peer} {why}. Look there for a hung mount or a firewall between the nodes, "
        "or take it out of the cluster with `ray stop` on that host."
    )
