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
from paceline.actors.runners.base import Turn
from paceline.actors.runners.ending import run_to_end, say
from paceline.dsl.pipeline import Application
from paceline.system.clock import instant
from paceline.system.program import Program
from paceline.wording import counted

_SAY_WAITING_AFTER = 10.0
_GRANTS = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


class ReservationActor:
    def granted(self) -> tuple[str, dict[str, str]]:
        """The node, and the variables that name the GPUs."""
        devices = {name: os.environ[name] for name in _GRANTS if os.environ.get(name)}
        return ray.get_runtime_context().get_node_id(), devices

    def clock(self) -> float:
        return instant()

    def run(
        self, command: Sequence[str], cwd: str, env: Mapping[str, str], log: str, outputs: Sequence[str]
    ) -> tuple[str | None, bytes]:
        """Why the command failed, and its output if this host cannot see the log."""
        with tempfile.NamedTemporaryFile() as spare:
            log = log if os.path.exists(log) else spare.name
            program = Program.supervised()
            program.start(command, cwd=cwd, env={**os.environ, **env}, log=log)
            error = run_to_end(program, f"The command (on {socket.gethostname()})", log, outputs)
            return error, Path(spare.name).read_bytes()


class Reservation:
    """Making one waits for the resources. They are given back when the calling actor ends.

    A command may run on any node that has its cluster's `label`; a Spark driver stays on this one.
    `devices` name the GPUs.
    """

    def __init__(self, application: Application, log: str, label: str | None) -> None:
        self._cwd = application.cwd
        here = ray.get_runtime_context().get_node_id()
        placement = (
            "DEFAULT" if application.kind == "command" else NodeAffinitySchedulingStrategy(here, soft=False)
        )
        actor_class: Any = ray.remote(ReservationActor)
        self._actor = actor_class.options(
            num_cpus=application.cpus,
            num_gpus=application.gpus,
            scheduling_strategy=placement,
            label_selector=dict([label.split("=")]) if label and application.kind == "command" else None,
        ).remote()
        answer = self._actor.granted.remote()
        amounts = ((application.cpus, "CPU"), (application.gpus, "GPU"))
        wanted = " and ".join(counted(amount, unit) for amount, unit in amounts if amount)
        if not ray.wait([answer], timeout=_SAY_WAITING_AFTER)[0]:
            say(log, f"waiting for {wanted} to be free.")
        try:
            node, devices = ray.get(answer, timeout=RESERVATION_LIMIT)
        except GetTimeoutError as error:
            raise TimeoutError(f"it waited {RESERVATION_LIMIT:.0f} s for {wanted} to be free") from error
        self.is_here: bool = node == here
        self.devices: Mapping[str, str] = devices

    def clock_lead(self) -> float:
        there: float = ray.get(self._actor.clock.remote())
        return there - instant()

    def run(self, turn: Turn, env: Mapping[str, str]) -> str | None:
        spec = turn.spec
        call = self._actor.run.remote(turn.invocation.args, self._cwd, env, spec.log, spec.outputs)
        answer: tuple[str | None, bytes] = ray.get(call)
        error, output = answer
        with open(spec.log, "ab") as file:
            file.write(output)
        return error
