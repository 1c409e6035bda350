"""One attempt of one application: a Ray actor that waits on its input futures, then runs it."""

import gc
import importlib
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray

from paceline.actors.controller import ControllerClient
from paceline.actors.messages import AttemptSpec, Outcome
from paceline.actors.reservation import reserve
from paceline.actors.runners.app_runtime import AppRuntime
from paceline.actors.runners.command import run_program
from paceline.actors.runners.script import take_over_process
from paceline.actors.runners.submit import IsolatedSession, OwnSession
from paceline.actors.session.spec import shares_spark
from paceline.actors.spark.host import SessionGone
from paceline.actors.spark.workspace import Workspace, copy_into
from paceline.dsl.errors import PipelineError
from paceline.dsl.invocation import Invocation, fill
from paceline.dsl.pipeline import Edge, Pipeline
from paceline.system.clock import instant
from paceline.system.processes import ProcessId

# What to import ahead of the turn, by what the script mentions.
_SLOW_IMPORTS = {b"pyspark.ml.": "pyspark.ml", b"pyspark.mllib.": "pyspark.mllib.classification"}


class ApplicationActor:
    def __init__(self, pipeline: Pipeline, tag: str, controller: Any) -> None:
        """`pipeline` holds this application alone."""
        self._controller = ControllerClient(controller, tag, pipeline.applications[0].id)
        self._pipeline = pipeline
        self._application = pipeline.applications[0]
        self._tag = tag
        self._isolated: IsolatedSession | None = None
        self._reservation: Any = None
        self._is_here = True
        self._slow_imports: tuple[str, ...] = ()
        self._turn: tuple[Invocation, AttemptSpec, Mapping[str, str], AppRuntime]

    def pid(self) -> ProcessId:
        return ProcessId.of()

    def warm_up(self, own_session: OwnSession | None, environ: Mapping[str, str]) -> None:
        """Ahead of the turn, starts or imports what the application will need."""
        if own_session:
            self._isolated = IsolatedSession(own_session)
        if shares_spark(self._application):
            importlib.import_module("paceline.actors.runners.attached")
            source = Path(self._application.path).read_bytes() if self._application.kind == "python" else b""
            self._slow_imports = tuple(name for mention, name in _SLOW_IMPORTS.items() if mention in source)
            for module in self._slow_imports:
                importlib.import_module(module)
            gc.freeze()

    def take_turn(self, *upstream: Any) -> Outcome | None:
        """Ray calls this once the futures have resolved: one for each edge, then one for each `after`.

        It does all the waiting that a `timeout` leaves out. An outcome means that it cannot run.
        """
        application = self._application
        spec = self._controller.turn()
        produced = iter(upstream)
        inputs = [
            (next(produced) if isinstance(port, Edge) else port).location for port in application.inputs
        ]
        try:
            invocation = fill(self._pipeline, application, spec.level, inputs, spec.outputs, spec.environ)
            environment = {"PYTHONHASHSEED": "0", **spec.environ, **invocation.env}
            take_over_process(spec.log, application.cwd, environment)
            if application.cpus or application.gpus:
                self._reservation, self._is_here, devices = reserve(application)
                environment.update(devices)
                os.environ.update(devices)
        except (OSError, PipelineError) as error:
            return _not_started(error)
        runtime = AppRuntime(application, self._tag, self._controller, spec, inputs)
        self._turn = invocation, spec, environment, runtime
        return None

    def run(self, refusal: Outcome | None) -> Outcome:
        if refusal:
            return refusal
        invocation, spec, environment, runtime = self._turn
        try:
            return replace(self._run(invocation, spec, environment, runtime), notes=runtime.notes())
        except (OSError, PipelineError, SessionGone) as error:
            return _not_started(error)

    def resolve(self, _outcome: Outcome) -> Any:
        """Resolves the attempt's futures, one for each output and then `done`, once they are published."""
        records = self._controller.published()
        return (*records, None) if records else None

    def _run(
        self, invocation: Invocation, spec: AttemptSpec, environment: Mapping[str, str], runtime: AppRuntime
    ) -> Outcome:
        application, log = self._application, spec.log
        if before := invocation.before_attempt:
            name = "The `before-attempt` command"
            if error := run_program(before, cwd=application.cwd, env=environment, log=log, name=name):
                return Outcome(error)
        start = instant()
        modules: list[str] = []
        if not self._is_here:
            error = self._run_elsewhere(invocation, environment, runtime, log)
        elif application.kind == "command":
            environment = {**_way_into_ray(), **environment, **runtime.environment()}
            error = run_program(
                invocation.args, cwd=application.cwd, env=environment, log=log, name="The command"
            )
        elif self._isolated:
            workspace = self._make_workspace(invocation, spec, environment)
            error = self._isolated.submit(
                application, invocation, workspace, environment, runtime.environment
            )
        else:
            from paceline.actors.runners.attached import run_attached

            workspace = self._make_workspace(invocation, spec, environment)
            error, modules = run_attached(application, invocation, spec, workspace, runtime)
        return Outcome(error, start, instant(), tuple(filter(os.path.isfile, modules)))

    def _run_elsewhere(
        self, invocation: Invocation, environment: Mapping[str, str], runtime: AppRuntime, log: str
    ) -> str | None:
        clock_lead = ray.get(self._reservation.clock.remote()) - instant()
        env = {**_way_into_ray(), **environment, **runtime.environment(clock_lead)}
        call = self._reservation.run.remote(invocation.args, self._application.cwd, env, log)
        answer: tuple[str | None, bytes] = ray.get(call)
        error, output = answer
        with open(log, "ab") as file:
            file.write(output)
        return error

    def _make_workspace(
        self, invocation: Invocation, spec: AttemptSpec, environment: Mapping[str, str]
    ) -> Workspace:
        application = self._application
        single_modules = [path for path in application.py_files if path.endswith(".py")]
        python_path = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
        import_paths = (
            os.path.dirname(os.path.realpath(application.path)),
            *(path for path in application.py_files if path not in single_modules),
            *map(os.path.abspath, python_path),
        )
        workspace = Workspace(
            self._tag,
            application.cwd,
            spec.scratch,
            spec.log,
            import_paths,
            spec.ship_code,
            self._slow_imports,
        )
        workspace.files.mkdir()
        for path in (*single_modules, *(file.path for file in application.files if not file.render)):
            copy_into(workspace.files, Path(path))
        for path in (file.path for file in application.files if file.render):
            (workspace.files / Path(path).name).write_text(
                invocation.rendered[path], encoding="utf-8", newline=""
            )
        workspace.lease.touch()
        return workspace


def _not_started(cause: Exception) -> Outcome:
    return Outcome(f"It could not be started: {cause}")


def _way_into_ray() -> dict[str, str]:
    """A command that is itself a Ray program joins the run's cluster."""
    admission = {
        name: value
        for name, value in os.environ.items()
        if name.startswith(("RAY_AUTH_", "RAY_ENABLE_", "RAY_TMPDIR"))
    }
    return {**admission, "RAY_ADDRESS": ray.get_runtime_context().gcs_address}
