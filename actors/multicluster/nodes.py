"""Runs functions on the Ray nodes that carry a label, through one small actor on each."""

import contextlib
import errno
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from paceline.actors.cluster.connect import spelled
from paceline.actors.cluster.doctor.remote import ANSWER_LIMIT, Peer, peers
from paceline.dsl.clusters.folders import RemoteFolders
from paceline.dsl.pipeline import Pipeline
from paceline.store.backends.remote import Labels, use_nodes

R = TypeVar("R")

# Calls only wait, on a disk, a JVM or another node, and a kill must never queue behind them.
_CALLS_AT_ONCE = 256


class NodeActor:
    def __init__(self) -> None:
        use_nodes(RayNodes())

    def call(self, function: Callable[..., object], *args: object) -> tuple[object, Exception | None]:
        """An error is returned, since Ray would change the type of one that is raised."""
        try:
            return function(*args), None
        except Exception as error:
            return None, error


class Agent:
    """A way to call functions in one process on one node. It ends with the process that made it."""

    def __init__(self, peer: Peer, actor: Any) -> None:
        self.peer = peer
        self.is_lost = False
        self._actor = actor

    def call(self, function: Callable[..., R], *args: object, limit: float | None = None) -> R:
        try:
            result, error = ray.get(self._actor.call.remote(function, *args), timeout=limit)
        except RayError as failure:
            self.is_lost = True
            ray.kill(self._actor)  # so that the call cannot take effect later
            raise OSError(errno.EHOSTUNREACH, f"{self.peer} has stopped answering") from failure
        if error:
            raise error
        return cast(R, result)


class RayNodes:
    """For a process that has joined Ray. If it `lends` its agents, the job's other processes use them too."""

    def __init__(self, *, lends: bool = False) -> None:
        self._lends = lends
        self._here = spelled(ray.get_runtime_context().get_node_labels())
        self._agents: dict[Labels, Agent] = {}
        self._started_ahead: list[Any] = []
        self._choosing = threading.Lock()

    def is_here(self, labels: Labels) -> bool:
        return not self._here.isdisjoint(labels)

    def call(self, labels: Labels, function: Callable[..., R], *args: object) -> R:
        return self.agent(labels).call(function, *args)

    def driver_of(self, pipeline: Pipeline, cluster: str) -> Agent | None:
        """On the node where a cluster's driver and scripts run; None if they run here."""
        label = RemoteFolders(pipeline.settings).driver_label(cluster)
        return self.agent((label,)) if label and not self.is_here((label,)) else None

    def agent(self, labels: Labels) -> Agent:
        """Every process picks the same node, since one host may be slow to see another's writes on NFS."""
        with self._choosing:
            if labels not in self._agents or self._agents[labels].is_lost:
                self._agents[labels] = self._start(carrying(labels)[0])
            return self._agents[labels]

    def start_ahead(self, label: str) -> None:
        """Does not wait, so that the nodes' agents start side by side. Only for one that `lends`."""
        with contextlib.suppress(OSError):  # its first use reports that
            if not self.is_here((label,)):
                self._started_ahead.append(self._actor_on(carrying((label,))[0]))

    def _start(self, peer: Peer) -> Agent:
        agent = Agent(peer, self._actor_on(peer))
        agent.call(bool, limit=ANSWER_LIMIT)
        return agent

    def _actor_on(self, peer: Peer) -> Any:
        name, there = f"paceline-node-{peer.id}", NodeAffinitySchedulingStrategy(peer.id, soft=False)
        try:
            return ray.get_actor(name)
        except ValueError:
            actor_class: Any = ray.remote(NodeActor)
            return actor_class.options(
                name=name if self._lends else None,
                num_cpus=0,
                max_concurrency=_CALLS_AT_ONCE,
                scheduling_strategy=there,
            ).remote()


def carrying(labels: Labels) -> list[Peer]:
    """The live nodes with any of the labels. An OSError if there is none."""
    if found := [peer for peer in peers() if not peer.labels.isdisjoint(labels)]:
        return found
    raise OSError(errno.EHOSTUNREACH, f"no live Ray node has the label {' or '.join(labels)}")
