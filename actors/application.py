"""One attempt of one application: a Ray actor that waits on its input futures, then runs it as a child."""

import math
import os
import threading
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import ray

from paceline.actors.controller import ControllerClient
from paceline.actors.messages import AttemptSpec, Outcome
from paceline.actors.multicluster.nodes import RayNodes
from paceline.actors.reservation import Reservation
from paceline.actors.runners.app_runtime import AppRuntime
from paceline.actors.runners.attempt import run_attempt
from paceline.actors.runners.base import Runner, Turn
from paceline.actors.runners.selection import runner_for
from paceline.actors.runners.submit import OwnSession
from paceline.actors.session.spec import SessionFailed
from paceline.actors.spark.host import SessionGone
from paceline.dsl.errors import PipelineError
from paceline.dsl.invocation import env_known_ahead, fill
from paceline.dsl.pipeline import Edge, Pipeline
from paceline.store.backends.hdfs.storage import has_local_default
from paceline.store.backends.remote import use_nodes
from paceline.system.processes import ProcessId, wait_until

_WATCH_INTERVAL = 0.1


class ApplicationActor:
    def __init__(self, pipeline: Pipeline, tag: str, controller: Any) -> None:
        if os.getpgrp() != os.getpid():  # a forked script is no descendant, and is found through this group
            os.setpgid(0, 0)
        self._controller_actor = controller
        self._reservation: Reservation | None = None
        self._watch: threading.Thread | None = None
        self._runner: Runner
        self._turn: Turn
        self.assign(pipeline, tag)

    def assign(self, pipeline: Pipeline, tag: str) -> None:
        """`pipeline` holds the application alone. Only a command takes over an actor from another."""
        self._pipeline = pipeline
        self._application = pipeline.applications[0]
        self._tag = tag
        self._controller = ControllerClient(self._controller_actor, tag, self._application.id)

    def pid(self) -> ProcessId:
        return ProcessId.of()

    def warm_up(self, own_session: OwnSession | None, environ: Mapping[str, str]) -> None:
        """Ahead of the turn, starts what the application will need."""
        application = self._application
        if application.kind == "transfer":
            use_nodes(RayNodes())
        self._runner = runner_for(application, self._tag, own_session)
        env = None if application.gpus else env_known_ahead(self._pipeline, application, environ)
        self._runner.prepare(None if env is None else _whole_environment(environ, env))

    def take_turn(self, *upstream: Any) -> Outcome | None:
        """Ray calls this once the futures have resolved: one for each edge, then one for each `after`.

        It does all the waiting that a `timeout` leaves out. An outcome means that it cannot run.
        """
        application, spec = self._application, self._controller.turn()
        produced = iter(upstream)
        inputs = [
            (next(produced) if isinstance(port, Edge) else port).location for port in application.inputs
        ]
        inputs = [spec.copies.get(position, each) for position, each in enumerate(inputs)]
        try:
            turn = self._turn_with(spec, inputs)
            if application.cpus or application.gpus:
                cluster = self._pipeline.settings.clusters.get(application.clusters[0])
                self._reservation = Reservation(application, spec.log, cluster.label if cluster else None)
                turn = self._turn_with(spec, inputs)
            self._runner.get_ready(turn)
        except (OSError, PipelineError) as error:
            return _not_started(error)
        self._turn = turn
        if self._watch is None:
            coordinator = ProcessId.of(spec.driver_pid)
            self._watch = threading.Thread(target=_end_with, args=(coordinator,), daemon=True)
            self._watch.start()
        return None

    def _turn_with(self, spec: AttemptSpec, inputs: Sequence[str]) -> Turn:
        application, held = self._application, self._reservation
        ports = self._as_given(inputs, spec.environ), self._as_given(spec.outputs, spec.environ)
        invocation = fill(self._pipeline, application, spec.level, *ports, spec.environ)
        runtime = AppRuntime(application, self._controller, spec, inputs)
        environment = {**_whole_environment(spec.environ, invocation.env), **(held.devices if held else {})}
        return Turn(spec, invocation, runtime, environment, held if held and not held.is_here else None)

    def _as_given(self, locations: Sequence[str], environ: Mapping[str, str]) -> Sequence[str]:
        """A JAR's Spark would look for a plain path on HDFS. For Python, see local_ports.py."""
        if self._application.kind != "jar" or has_local_default(self._pipeline, self._application, environ):
            return locations
        return [f"file://{each}" if each.startswith("/") else each for each in locations]

    def run(self, refusal: Outcome | None) -> Outcome:
        if refusal:
            return refusal
        try:
            turn_with = partial(self._turn_with, self._turn.spec)
            return run_attempt(self._application, self._runner, self._turn, turn_with)
        except (OSError, PipelineError, SessionFailed, SessionGone) as error:
            return _not_started(error)

    def resolve(self, _outcome: Outcome) -> Any:
        """Resolves the attempt's futures, one for each output and then `done`, once they are published."""
        records = self._controller.published()
        return (*records, None) if records else None


def _end_with(coordinator: ProcessId) -> None:
    """Ray takes seconds to end the actors of a dead owner, and their scripts would write meanwhile."""
    if coordinator.is_running():
        wait_until(lambda: not coordinator.is_running(), math.inf, interval=_WATCH_INTERVAL)
        os._exit(1)


def _not_started(cause: Exception) -> Outcome:
    return Outcome(f"It could not be started: {cause}")


def _whole_environment(inherited: Mapping[str, str], own: Mapping[str, str]) -> dict[str, str]:
    """A program that itself uses Ray joins the run's cluster. spark-submit fixes the hash seed too."""
    prefixes = ("RAY_AUTH_", "RAY_ENABLE_", "RAY_TMPDIR")
    way_into_ray = {name: value for name, value in os.environ.items() if name.startswith(prefixes)}
    way_into_ray["RAY_ADDRESS"] = ray.get_runtime_context().gcs_address
    return {**way_into_ray, "PYTHONHASHSEED": "0", **inherited, **own}
