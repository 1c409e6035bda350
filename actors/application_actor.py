"""One attempt of one application: a Ray actor that waits on its input futures, then runs the script."""

import gc
import importlib
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ray

from paceline.actors.isolated import IsolatedSession, OwnSession
from paceline.actors.programs import run_program
from paceline.actors.reservation import reserve
from paceline.actors.script import run_script, take_over_process
from paceline.actors.session_spec import shares_spark
from paceline.actors.spark.gateway import Gateway
from paceline.actors.spark.host import SessionGone
from paceline.actors.spark.workspace import Workspace, copy_into
from paceline.dsl.errors import PipelineError
from paceline.dsl.graph import Edge, Pipeline
from paceline.dsl.invocation import Invocation, fill

_SLOW_IMPORTS = ("pyspark.ml", "pyspark.mllib.classification")


@dataclass(frozen=True)
class Briefing:
    """What an attempt learns only when its turn comes."""

    gateway: Gateway | None
    outputs: tuple[str, ...]
    log: str
    scratch: str
    ship_code: bool
    environ: Mapping[str, str] = field(repr=False)
    executor_environ: Mapping[str, str] = field(repr=False)


@dataclass(frozen=True)
class Outcome:
    """`start` and `end` are by the machine's monotonic clock. `modules` are the local files it used."""

    error: str | None
    start: float | None = None
    end: float | None = None
    modules: tuple[str, ...] = ()


class ApplicationActor:
    def __init__(self, pipeline: Pipeline, attempt: int, tag: str) -> None:
        """`pipeline` holds this application alone."""
        self._pipeline = pipeline
        self._application = pipeline.applications[0]
        self._attempt = attempt
        self._tag = tag
        self._isolated: IsolatedSession | None = None
        self._reservation: Any = None

    def pid(self) -> int:
        return os.getpid()

    def warm_up(self, own_session: OwnSession | None) -> None:
        """Ahead of the turn, starts or imports what the application will need."""
        if own_session:
            self._isolated = IsolatedSession(own_session)
        if not shares_spark(self._application):
            return
        importlib.import_module("paceline.actors.spark.tenant")
        source = Path(self._application.path).read_bytes()
        for module in _SLOW_IMPORTS:
            if ".".join(module.split(".")[:2]).encode() in source:
                importlib.import_module(module)
        gc.freeze()

    def run(self, controller: Any, *upstream: Any) -> Outcome:
        """Ray calls this once the futures have resolved: one for each edge, then one for each `after`."""
        application = self._application
        level, briefing = ray.get(controller.turn.remote(application.id, self._attempt, turn_key(self._tag)))
        produced = iter(upstream)
        inputs = [
            (next(produced) if isinstance(port, Edge) else port).location for port in application.inputs
        ]
        try:
            invocation = fill(self._pipeline, application, level, inputs, briefing.outputs, briefing.environ)
            return self._run(invocation, briefing)
        except (OSError, PipelineError, SessionGone) as error:
            return Outcome(f"It could not be started: {error}")

    def resolve(self, controller: Any, _outcome: Outcome) -> Any:
        """Resolves the attempt's futures, one for each output and then `done`, once they are published."""
        records = ray.get(controller.collect.remote(published_key(self._tag)))
        return (*records, None) if records else None

    def _run(self, invocation: Invocation, briefing: Briefing) -> Outcome:
        application, log = self._application, briefing.log
        environment = {"PYTHONHASHSEED": "0", **briefing.environ, **invocation.env}
        take_over_process(log, application.cwd, environment)
        if before := invocation.before_attempt:
            name = "The `before-attempt` command"
            if error := run_program(before, cwd=application.cwd, env=environment, log=log, name=name):
                return Outcome(error)
        is_here = True
        if application.cpus or application.gpus:
            self._reservation, is_here, devices = reserve(application)
            environment.update(devices)
            os.environ.update(devices)
        start = time.monotonic()
        modules: list[str] = []
        if not is_here:
            error = self._run_elsewhere(invocation, log)
        elif application.kind == "command":
            error = run_program(
                invocation.args, cwd=application.cwd, env=environment, log=log, name="The command"
            )
        elif self._isolated:
            workspace = self._make_workspace(invocation, briefing, environment)
            error = self._isolated.submit(application, invocation, workspace, environment)
        else:
            error, modules = self._run_attached(
                invocation, briefing, self._make_workspace(invocation, briefing, environment)
            )
        return Outcome(error, start, time.monotonic(), tuple(filter(os.path.isfile, modules)))

    def _run_elsewhere(self, invocation: Invocation, log: str) -> str | None:
        answer: tuple[str | None, bytes] = ray.get(
            self._reservation.run.remote(invocation.args, self._application.cwd, invocation.env, log)
        )
        error, output = answer
        with open(log, "ab") as file:
            file.write(output)
        return error

    def _run_attached(
        self, invocation: Invocation, briefing: Briefing, workspace: Workspace
    ) -> tuple[str | None, list[str]]:
        from paceline.actors.spark.tenant import Tenant

        assert briefing.gateway
        tenant = Tenant(
            briefing.gateway,
            name=self._application.id,
            workspace=workspace,
            conf=invocation.conf,
            executor_env=_for_executors({**briefing.executor_environ, **invocation.env}),
        )
        tenant.install()
        workspace.adopt()
        error, modules = run_script(self._application.path, invocation.args)
        tenant.disconnect()
        return error, [*modules, *tenant.added_files.local_sources]

    def _make_workspace(
        self, invocation: Invocation, briefing: Briefing, environment: Mapping[str, str]
    ) -> Workspace:
        application = self._application
        single_modules = [path for path in application.py_files if path.endswith(".py")]
        import_paths = (
            os.path.dirname(os.path.realpath(application.path)),
            *(path for path in application.py_files if path not in single_modules),
            *(
                os.path.abspath(entry)
                for entry in environment.get("PYTHONPATH", "").split(os.pathsep)
                if entry
            ),
        )
        workspace = Workspace(
            self._tag, application.cwd, briefing.scratch, briefing.log, import_paths, briefing.ship_code
        )
        workspace.files.mkdir()
        for path in (*single_modules, *(file.path for file in application.files if not file.render)):
            copy_into(workspace.files, Path(path))
        for path, text in invocation.rendered.items():
            (workspace.files / Path(path).name).write_text(text, encoding="utf-8", newline="")
        workspace.lease.touch()
        return workspace


def _for_executors(environment: Mapping[str, str]) -> dict[str, str]:
    """The workspace carries the module path, and is applied only after the daemon's own imports."""
    return {name: value for name, value in environment.items() if name != "PYTHONPATH"}


def turn_key(tag: str) -> str:
    return f"turn {tag}"


def published_key(tag: str) -> str:
    return f"published {tag}"
