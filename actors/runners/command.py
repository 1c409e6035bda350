"""Runs an application that is a command, on the actor's host or on the one that holds its resources."""

import os
from collections.abc import Mapping
from pathlib import Path

from paceline.actors.runners.base import Runner, Turn
from paceline.actors.runners.ending import run_to_end
from paceline.actors.runners.process.python_writes import RULES
from paceline.dsl.pipeline import Application
from paceline.system.program import Program

_STARTUP = str(Path(__file__).parent / "process" / "command_startup")


class CommandRunner(Runner):
    def __init__(self, application: Application, tag: str) -> None:
        self._application = application
        self._program: Program

    def prepare(self, environment: Mapping[str, str] | None) -> None:
        self._program = Program.supervised()

    def run(self, turn: Turn) -> str | None:
        own = {**turn.environment, **_watching(turn)}
        if host := turn.other_host:
            return host.run(turn, {**own, **turn.runtime.environment(host.clock_lead())})
        env = {**own, **turn.runtime.environment()}
        self._program.start(turn.invocation.args, cwd=self._application.cwd, env=env, log=turn.spec.log)
        return run_to_end(self._program, "The command", turn.spec.log, turn.spec.outputs)


def _watching(turn: Turn) -> dict[str, str]:
    """What has a Python that the command starts note its writes, if an output is staged."""
    if not Path(turn.spec.scratch, RULES).exists():
        return {}
    python_path = os.pathsep.join(filter(None, (_STARTUP, turn.environment.get("PYTHONPATH"))))
    return {"PYTHONPATH": python_path, "PACELINE_SCRATCH": turn.spec.scratch}
