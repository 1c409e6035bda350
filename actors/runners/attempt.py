"""An attempt as its actor runs it: the `before-attempt` command, any samples, and then the runner."""

import contextlib
import os
from collections.abc import Callable, Sequence
from dataclasses import replace

from paceline.actors.messages import Outcome
from paceline.actors.runners.base import Runner, Turn
from paceline.actors.runners.ending import Exited, failure_of
from paceline.actors.runners.process.findings import Findings
from paceline.actors.runners.sampling import SampleRefused, Samples
from paceline.dsl.pipeline import Application
from paceline.system.clock import instant
from paceline.system.program import Program


def run_attempt(
    application: Application, runner: Runner, turn: Turn, turn_with: Callable[[Sequence[str]], Turn]
) -> Outcome:
    """What `before-attempt` leaves running, such as a tunnel, lasts until the application has ended.

    `turn_with` gives the same turn with other inputs.
    """
    log, samples = turn.spec.log, Samples(application, turn.spec, turn.runtime.inputs)
    with contextlib.ExitStack() as afterwards:
        if command := turn.invocation.before_attempt:
            before = Program.supervised()
            afterwards.callback(before.end)
            before.start(command, cwd=application.cwd, env=turn.environment, log=log)
            if error := failure_of(before, "The `before-attempt` command", log):
                return Outcome(str(error))
        start = instant()
        try:
            if turn.spec.sample_folders:
                turn = turn_with(samples.draw())
                runner.get_ready(turn)
            error = runner.run(turn)
            end = instant()
            samples.require_unchanged()
            error = error or samples.loss()
        except SampleRefused as refused:
            return Outcome(str(refused), start, instant(), final=True)
    modules = filter(os.path.isfile, Findings(turn.spec.scratch).all("module"))
    status = error.status if isinstance(error, Exited) else None
    has_movable = bool(Findings(turn.spec.scratch).all("functions"))
    notes, lost = replace(turn.runtime.notes(), has_movable_functions=has_movable), runner.was_lost()
    return Outcome(
        error and str(error),
        start,
        end,
        tuple(modules),
        notes,
        lost,
        status,
        shares=samples.shares(),
        warnings=tuple(samples.warnings()),
    )
