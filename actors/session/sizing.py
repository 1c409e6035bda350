"""How large a session is. Imports no Ray, so that `plan` can ask too."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import SparkSettings
from paceline.system.machine import free_memory
from paceline.system.machine import machine_cores as machine_cores
from paceline.wording import counted

# Only small records pass through an embedded Ray's object store; the data is Spark's.
OBJECT_STORE = 256
_LEAST_MEMORY = 512
# Python workers, the driver and Ray live beside the executors' heaps.
_HEAP_SHARE = 0.5
_MOST_MEMORY_PER_CORE = 4096


@dataclass(frozen=True)
class Node:
    """What a node offers. Memory is in MiB."""

    cpus: int
    memory: int
    gpus: float = 0.0
    is_here: bool = True
    labels: frozenset[str] = frozenset()  # each is KEY=VALUE


@dataclass(frozen=True)
class SessionSize:
    """One that is not `on_ray` takes nothing from Ray's nodes."""

    executors: int
    cores: int
    memory: int
    on_ray: bool = True

    @property
    def total_cores(self) -> int:
        return self.executors * self.cores

    def __str__(self) -> str:
        return f"{counted(self.executors, 'executor')} of {counted(self.cores, 'core')} and {self.memory} MiB"


def this_machine() -> Node:
    """What an embedded Ray is told that it has. It counts the GPUs itself."""
    return Node(machine_cores(), max(1, free_memory() - OBJECT_STORE))


def size_session(spark: SparkSettings, nodes: Sequence[Node], *, embedded: bool) -> SessionSize:
    """The whole machine when embedded, else half of each node. Of a range, it gives the fewest executors."""
    share = 1 if embedded else 2
    usable = [node for node in nodes if node.cpus > 0]
    if not usable:
        raise PipelineError("No node of the Ray cluster offers a CPU, so no Spark executor can start.")
    executors, cores = _shape(spark, [max(1, node.cpus // share) for node in usable])
    per_core = min(node.memory / node.cpus for node in usable) * _HEAP_SHARE
    if embedded and spark.executor_range:  # The most executors may have more cores than the machine.
        per_core *= min(usable[0].cpus / (spark.executor_range.most * cores), 1.0)
    memory = spark.memory or max(_LEAST_MEMORY, int(min(per_core, _MOST_MEMORY_PER_CORE) * cores))
    return SessionSize(executors, cores, memory)


def room_for(size: SessionSize, nodes: Sequence[Node]) -> int:
    """How many of its executors."""
    return sum(min(node.cpus // size.cores, node.memory // size.memory) for node in nodes)


def grown(size: SessionSize, spark: SparkSettings, nodes: Sequence[Node]) -> SessionSize:
    """The largest that it can become on these nodes."""
    most = min(spark.most_executors or 0, room_for(size, nodes))
    return replace(size, executors=max(most, size.executors))


def describe(nodes: Sequence[Node]) -> str:
    return "; ".join(f"{counted(each.cpus, 'CPU')} and {each.memory} MiB" for each in nodes if each.cpus)


def require_room(size: SessionSize, nodes: Sequence[Node]) -> None:
    if size.on_ray and (room := room_for(size, nodes)) < size.executors:
        raise PipelineError(
            f"The Spark session can never fit: it needs {size}, and there is room for {room} "
            f"(the nodes offer {describe(nodes)}). Lower `executors`, `cores` or `memory` in the `spark` "
            "block."
        )


def left_beside(size: SessionSize, nodes: Sequence[Node], *, holds_cpus: bool) -> list[Node]:
    """What the nodes have left once the executors are spread over them."""
    left = list(nodes)
    for _ in range(size.executors if size.on_ray else 0):
        fitting = [
            at for at, node in enumerate(left) if node.cpus >= size.cores and node.memory >= size.memory
        ]
        at = max(fitting, key=lambda at: left[at].cpus / nodes[at].cpus)
        left[at] = replace(left[at], cpus=left[at].cpus - size.cores, memory=left[at].memory - size.memory)
    return (
        left
        if holds_cpus
        else [replace(each, cpus=node.cpus) for each, node in zip(left, nodes, strict=True)]
    )


def _shape(spark: SparkSettings, offered_cpus: Sequence[int]) -> tuple[int, int]:
    even_share = sum(offered_cpus) // (spark.most_executors or 1)
    cores = spark.cores or max(1, min(*offered_cpus, even_share))
    return spark.executors or max(1, sum(cpus // cores for cpus in offered_cpus)), cores
