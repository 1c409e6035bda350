"""Starts an embedded Ray or joins a running one."""

import logging
import os
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import ray
from ray._private import services
from ray._private.node import Node as RayNode

from paceline.actors.cluster import fork_server
from paceline.actors.session.sizing import OBJECT_STORE, Node
from paceline.actors.session.spec import Cluster
from paceline.dsl.errors import PipelineError
from paceline.system.machine import MIB


def start_embedded(workdir: Path, machine: Node) -> Cluster:
    """The caller's environment must already be `jobs.embedded_environment`."""
    # Ray starts its dashboard process even with no dashboard, to ask cloud metadata services where it is.
    # That and the autoscaler's monitor cost seconds, and one machine has no use for either.
    RayNode.start_api_server = lambda *_, **__: None  # type: ignore[method-assign]
    RayNode.start_monitor = lambda *_, **__: None  # type: ignore[method-assign]
    RayNode.start_log_monitor = lambda *_, **__: None  # type: ignore[method-assign]
    _leave_out_dashboard_agent()
    fork_server.serve_raylet(workdir)
    ray.init(
        address="local",
        include_dashboard=False,
        log_to_driver=False,
        num_cpus=machine.cpus,
        _memory=machine.memory * MIB,
        object_store_memory=OBJECT_STORE * MIB,
        _temp_dir=str(workdir),
        _system_config={"enable_metrics_collection": False, "task_events_report_interval_ms": 0},
    )
    return Cluster(_address(), embedded=True, environment=_admission())


def join(address: str) -> Cluster:
    """Becomes a new job with a namespace of its own: RayDP gives its actors fixed names."""
    if address.startswith("ray://"):
        raise PipelineError(
            f"{address} is a Ray Client address. Run Paceline on a cluster node, with `--address auto`."
        )
    try:
        ray.init(
            address, namespace=f"paceline-{uuid.uuid4()}", log_to_driver=False, logging_level=logging.WARNING
        )
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise PipelineError(f"Could not join the Ray cluster at {address}: {error}") from error
    return Cluster(_address(), embedded=False)


def nodes(here: str | None = None) -> list[Node]:
    """`here` is the id of the node that counts as that, if not this process's own."""
    here = here or ray.get_runtime_context().get_node_id()
    alive = [node for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
    return [_offer(node, node["NodeID"] == here) for node in alive]


def spelled(labels: Mapping[str, object]) -> frozenset[str]:
    """A node's labels, as a pipeline file gives them."""
    return frozenset(f"{key}={value}" for key, value in labels.items())


def _leave_out_dashboard_agent() -> None:
    """The raylet insists on an agent, and waits for it to name its ports unless it is given them."""
    start_process = services.start_ray_process
    ports = ("metrics-agent-port", "metrics_export_port", "dashboard_agent_listen_port")
    idle = 'sh -c "exec sleep infinity"'  # the shell takes the arguments that the raylet adds
    options = [f"--dashboard_agent_command={idle}", *(f"--{port}=-1" for port in ports)]

    def start(command: list[str], *arguments: Any, **keywords: Any) -> Any:
        is_raylet = command[0] == services.RAYLET_EXECUTABLE
        return start_process([*command, *options] if is_raylet else command, *arguments, **keywords)

    services.start_ray_process = start


def _offer(node: Mapping[str, Any], is_here: bool) -> Node:
    cpus, memory, gpus = (node["Resources"].get(name, 0) for name in ("CPU", "memory", "GPU"))
    return Node(int(cpus), int(memory / MIB), gpus, is_here, spelled(node["Labels"]))


def _address() -> str:
    return str(ray.get_runtime_context().gcs_address)


def _admission() -> dict[str, str]:
    names = (
        "RAY_AUTH_MODE",
        "RAY_AUTH_TOKEN",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER",
        "SPARK_LOCAL_IP",
        "RAY_TMPDIR",
    )
    return {name: os.environ[name] for name in names}
