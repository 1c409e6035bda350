"""Runs one attempt through its real runner, with no Ray. A script that never asks for Spark needs no JVM."""

import os
import textwrap

from paceline import load
from paceline.actors.messages import AttemptSpec
from paceline.actors.runners.app_runtime import AppRuntime
from paceline.actors.runners.attempt import run_attempt
from paceline.actors.runners.base import Turn
from paceline.actors.runners.selection import runner_for
from paceline.actors.spark.gateway import Gateway
from paceline.dsl.invocation import env_known_ahead, fill
from paceline.system.clock import Clock, instant


class NoDeadline:
    def allowance(self, now):
        return None


class LocalAttempt:
    """Making one prepares it, as an actor does ahead of the turn. Its one output is `self.output`."""

    def __init__(self, folder, code=None, **keys):
        self.output, self._log, self._scratch = folder / "out", folder / "log", folder / "scratch"
        keys = {key.replace("_", "-"): value for key, value in keys.items()}
        if code is not None:
            (folder / "app.py").write_text("import os, sys\n" + textwrap.dedent(code))
            keys["path"] = str(folder / "app.py")
        self._pipeline = load(
            {
                "spark-applications": [{"id": "a", "cwd": str(folder), **keys}],
                "configuration": [{"id": "a", "o": [{"path": str(self.output), "write": "in-place"}]}],
            }
        )
        (self._application,) = self._pipeline.applications
        self._runner = runner_for(self._application, "tag", None)
        env = env_known_ahead(self._pipeline, self._application, os.environ)
        self._runner.prepare(None if env is None else {**os.environ, **env})

    @property
    def log(self):
        return self._log.read_text()

    def run(self):
        self._scratch.mkdir(exist_ok=True)
        self._log.touch()
        spec = AttemptSpec(
            run="run",
            driver_pid=os.getpid(),
            clock=Clock(instant()),
            level=1,
            gateway=Gateway(0, ""),
            sources=(),
            outputs=(str(self.output),),
            log=str(self._log),
            scratch=str(self._scratch),
            ship_code=False,
            ending=None,
            environ=dict(os.environ),
            executor_environ={},
        )
        invocation = fill(self._pipeline, self._application, 1, (), spec.outputs, spec.environ)
        runtime = AppRuntime(self._application, NoDeadline(), spec, ())
        turn = Turn(spec, invocation, runtime, {**os.environ, **invocation.env})
        self._runner.get_ready(turn)
        return run_attempt(self._application, self._runner, turn, turn_with=None)
