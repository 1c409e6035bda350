"""One attempt of one application: a Ray actor that waits on its input futures, then runs the script."""

import gc
import importlib
import os
import subprocess
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ray

from paceline.actors.script import run_script, take_over_process
from paceline.actors.spark.gateway import Gateway
from paceline.actors.spark.workspace import Workspace
from paceline.dsl.errors import PipelineError
from paceline.dsl.graph import Edge, Pipeline
from paceline.dsl.invocation import Invocation, fill

_SLOW_IMPORTS = ("pyspark.ml", "pyspark.mllib.classification")


@dataclass(frozen=True)
class Briefing:
    """What an attempt learns only when its turn comes."""

    gateway: Gateway
    outputs: tuple[str, ...]
    log: str
    scratch: str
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

    def pid(self) -> int:
        return os.getpid()

    def warm_up(self) -> None:
        """Imports ahead of the turn what the script will need."""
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
        except (OSError, PipelineError) as error:
            return Outcome(f"Could not start the script: {error}")

    def resolve(self, controller: Any, _outcome: Outcome) -> Any:
        """Resolves the attempt's futures, one for each output and then `done`, once they are published."""
        records = ray.get(controller.collect.remote(published_key(self._tag)))
        return (*records, None) if records else None

    def _run(self, invocation: Invocation, briefing: Briefing) -> Outcome:
        from paceline.actors.spark.added_files import AddedFiles
        from paceline.actors.spark.tenant import Tenant

        application = self._application
        environment = {"PYTHONHASHSEED": "0", **briefing.environ, **invocation.env}
        take_over_process(briefing.log, application.cwd, environment)
        if invocation.before_attempt:
            status = subprocess.run(
                invocation.before_attempt, stdin=subprocess.DEVNULL, check=False
            ).returncode
            if status:
                return Outcome(f"The `before-attempt` command exited with status {status}.")
        workspace = self._make_workspace(invocation, briefing, environment.get("PYTHONPATH", ""))
        added_files = AddedFiles(workspace.files)
        added_files.install()
        tenant = Tenant(
            briefing.gateway,
            tag=self._tag,
            name=application.id,
            workspace=workspace,
            conf=invocation.conf,
            executor_env=_for_executors({**briefing.executor_environ, **invocation.env}),
        )
        tenant.install()
        start = time.monotonic()
        error, modules = run_script(application.path, invocation.args)
        end = time.monotonic()
        tenant.disconnect()
        used = [*modules, *added_files.local_sources]
        lasting = tuple(
            path for path in used if os.path.isfile(path) and not path.startswith(briefing.scratch)
        )
        return Outcome(error, start, end, lasting)

    def _make_workspace(self, invocation: Invocation, briefing: Briefing, python_path: str) -> Workspace:
        from paceline.actors.spark.added_files import copy_into

        application = self._application
        single_modules = [path for path in application.py_files if path.endswith(".py")]
        import_paths = (
            os.path.dirname(os.path.realpath(application.path)),
            *(path for path in application.py_files if path not in single_modules),
            *(os.path.abspath(entry) for entry in python_path.split(os.pathsep) if entry),
        )
        workspace = Workspace(application.cwd, briefing.scratch, briefing.log, import_paths)
        workspace.files.mkdir()
        for path in (*single_modules, *(file.path for file in application.files if not file.render)):
            copy_into(workspace.files, Path(path))
        for path, text in invocation.rendered.items():
            (workspace.files / Path(path).name).write_text(text, encoding="utf-8", newline="")
        workspace.lease.touch()
        workspace.adopt()
        return workspace


def _for_executors(environment: Mapping[str, str]) -> dict[str, str]:
    """The workspace carries the module path, and is applied only after the daemon's own imports."""
    return {name: value for name, value in environment.items() if name != "PYTHONPATH"}


def turn_key(tag: str) -> str:
    return f"turn {tag}"


def published_key(tag: str) -> str:
    return f"published {tag}"
