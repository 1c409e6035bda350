"""Holds an application's `cpus` and `gpus` while it runs.

An application's own actor is made ahead of need. If that held them, it could starve the one it waits for.
"""

import os
import socket
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import GetTimeoutError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from paceline.actors.messages import RESERVATION_LIMIT
from paceline.actors.runners.command import run_program
from paceline.dsl.pipeline import Application
from paceline.system.clock import instant

_SAY_WAITING_AFTER = 10.0
_GRANTS = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


class Reservation:
    def granted(self) -> tuple[str, dict[str, str]]:
        """The node, and the variables that name the GPUs."""
        devices = {name: os.environ[name] for name in _GRANTS if os.environ.get(name)}
        return ray.get_runtime_context().get_node_id(), devices

    def clock(self) -> float:
        return instant()

    def run(
        self, command: Sequence[str], cwd: str, env: Mapping[str, str], log: str
    ) -> tuple[str | None, bytes]:
        """Why the command failed, and its output if this host cannot see the log."""
        with tempfile.NamedTemporaryFile() as spare:
            error = run_program(
                command,
                cwd=cwd,
                env={**os.environ, **env},
                log=log if os.path.exists(log) else spare.name,
                name=f"The command (on {socket.gethostname()})",
            )
            return error, Path(spare.name).read_bytes()


def reserve(application: Application) -> tuple[Any, bool, dict[str, str]]:
    """The actor, whether it is on this node, and its GPUs. It ends with the calling actor.

    A command may run on any node; a Spark driver stays on this one.
    """
    here = ray.get_runtime_context().get_node_id()
    placement = (
        "DEFAULT" if application.kind == "command" else NodeAffinitySchedulingStrategy(here, soft=False)
    )
    actor_class: Any = ray.remote(Reservation)
    options = actor_class.options(
        num_cpus=application.cpus, num_gpus=application.gpus, scheduling_strategy=placement
    )
    actor = options.remote()
    answer = actor.granted.remote()
    wanted = f"{application.cpus:g} CPU(s) and {application.gpus:g} GPU(s)"
    if not ray.wait([answer], timeout=_SAY_WAITING_AFTER)[0]:
        print(f"paceline: waiting for {wanted} to be free.", flush=True)
    try:
        node, devices = ray.get(answer, timeout=RESERVATION_LIMIT)
    except GetTimeoutError as error:
        raise TimeoutError(f"{wanted} were not free within {RESERVATION_LIMIT:.0f} s") from error
    return actor, node == here, devices
