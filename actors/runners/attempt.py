"""An attempt as its actor runs it: the `before-attempt` command, and then the runner."""

import contextlib
import os

from paceline.actors.messages import Outcome
from paceline.actors.runners.base import Runner, Turn
from paceline.actors.runners.ending import Exited, failure_of
from paceline.actors.runners.process.findings import Findings
from paceline.dsl.pipeline import Application
from paceline.system.clock import instant
from paceline.system.program import Program


def run_attempt(application: Application, runner: Runner, turn: Turn) -> Outcome:
    """What `before-attempt` leaves running, such as a tunnel, lasts until the application has ended."""
    log = turn.spec.log
    with contextlib.ExitStack() as afterwards:
        if command := turn.invocation.before_attempt:
            before = Program()
            afterwards.callback(before.end)
            before.start(command, cwd=application.cwd, env=turn.environment, log=log)
            if error := failure_of(before, "The `before-attempt` command", log):
                return Outcome(str(error))
        start = instant()
        error = runner.run(turn)
        end = instant()
    modules = filter(os.path.isfile, Findings(turn.spec.scratch).all("module"))
    status = error.status if isinstance(error, Exited) else None
    notes, lost = turn.runtime.notes(), runner.was_lost()
    return Outcome(error and str(error), start, end, tuple(modules), notes, lost, status)
