"""State folders as runs leave them. A simulation stands in for the driver; all else is the product's."""

import json
from collections import Counter
from unittest import mock

import paceline
from paceline.actors.run.recorder import Recorder
from paceline.api import execution
from paceline.api.run import run_job
from paceline.controller import messages as m
from paceline.controller.simulation import Simulation, assumed
from paceline.store.journal.records import AttemptEnded, AttemptStarted, SessionStarted
from paceline.system.clock import Clock

TRACEBACK = 'Traceback (most recent call last):\n  File "step.py", line 1\nValueError: {}'


class SetClock(Clock):
    def now(self):
        return self.origin


def pipeline_file(folder, parents, **keys):
    """`parents` maps each id to those that it needs. A key set to None is left out."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "step.py").write_text("pass\n")
    defaults = {
        "path": "step.py",
        "levels": [2, 10, 25, 50, 100],
        "args": ["{quality}"],
        "average": [4, 6, 9, 14, 22],
        "worst": [5, 8, 12, 18, 28],
    }
    keys = {name: value for name, value in (defaults | keys).items() if value is not None}
    content = {
        "spark-applications": [{"id": name, **keys} for name in parents],
        "configuration": [{"id": name, "after": list(needs)} for name, needs in parents.items()],
    }
    (folder / "pipeline.json").write_text(json.dumps(content))
    return folder / "pipeline.json"


def chain(*names):
    return {name: names[index - 1 : index] if index else () for index, name in enumerate(names)}


def fan(count):
    fits = [f"fit-{number}" for number in range((count - 2) // 2)]
    scores = {name.replace("fit", "score"): [name] for name in fits}
    return {"clean": [], **{name: ["clean"] for name in fits}, **scores, "gather": list(scores)}


def play(file, *, slowdown=lambda name: 1.0, says="done\n", fails=None, listener=None, **settings):
    """Runs the pipeline in `file`. `fails` maps an id to the error that each of its attempts ends in."""
    clock = SetClock(0.0)

    def drive(request, receive):
        workload = request.workloads[0]
        recorder = Recorder(request.pipeline, request.store, clock, request.secrets, receive)
        average, attempts = assumed(workload, worst=False), Counter()
        start_up = workload.start_up.average
        simulation = Simulation(workload, lambda name, level: average(name, level) * slowdown(name), start_up)
        coming = simulation._next_event
        simulation._next_event = lambda: failing(coming())
        for event, instructions in simulation.steps():
            object.__setattr__(clock, "origin", event.now)
            if isinstance(event, m.SessionReady):
                recorder.record(SessionStarted(event.now, 1, 2, "http://127.0.0.1:4040"))
            if isinstance(event, m.AttemptSucceeded | m.AttemptFailed):
                error, name = getattr(event, "error", None), event.application
                recorder.record(AttemptEnded(event.now, name, attempts[name], None, None, error))
            for order in instructions:
                if isinstance(order, m.Start):
                    name = order.application
                    attempts[name] += 1
                    log = request.store.log_path(name, attempts[name])
                    log.write_text(says)
                    recorder.record(
                        AttemptStarted(event.now, name, attempts[name], order.level, order.reason, str(log))
                    )
                elif isinstance(order, m.Settle | m.Warn):
                    recorder.note(order)
        object.__setattr__(clock, "origin", clock.now() + workload.shutdown)
        return simulation.trace.finish

    def failing(event):
        if isinstance(event, m.AttemptSucceeded) and event.application in (fails or {}):
            return m.AttemptFailed(
                event.now, event.application, event.attempt, TRACEBACK.format(fails[event.application])
            )
        return event

    def driven(self, request):
        return drive(request, self._receive)

    job = run_job(paceline.load(file), clock, settings, state=None, only=())
    with mock.patch.object(execution._Execution, "_drive", driven):
        return execution.execute(job, listener)
