"""Runs an application that is a command, on the actor's host or on the one that holds its resources."""

from collections.abc import Mapping

from paceline.actors.runners.base import Runner, Turn
from paceline.actors.runners.ending import run_to_end
from paceline.dsl.pipeline import Application
from paceline.system.program import Program


class CommandRunner(Runner):
    def __init__(self, application: Application, tag: str) -> None:
        self._application = application
        self._program: Program

    def prepare(self, environment: Mapping[str, str] | None) -> None:
        self._program = Program()

    def run(self, turn: Turn) -> str | None:
        if host := turn.other_host:
            return host.run(turn, {**turn.environment, **turn.runtime.environment(host.clock_lead())})
        env = {**turn.environment, **turn.runtime.environment()}
        self._program.start(turn.invocation.args, cwd=self._application.cwd, env=env, log=turn.spec.log)
        return run_to_end(self._program, "The command", turn.spec.log, turn.spec.outputs)
