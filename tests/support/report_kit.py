"""State folders as runs leave them: the real run loop, on the fake back end."""

import asyncio
import json
from pathlib import Path

from fake_backend import FakeBackend, ScriptFailed

import paceline
from paceline.api.run import run_job
from paceline.controller.simulation import assumed

TRACEBACK = 'Traceback (most recent call last):\n  File "step.py", line 1\nValueError: {}'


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

    async def script(actor):
        name, average = actor.application.id, assumed(actor.backend.request.workloads[0], worst=False)
        Path(actor.spec.log).write_text(says)
        await asyncio.sleep(average(name, actor.spec.level) * slowdown(name))
        if name in (fails or {}):
            raise ScriptFailed(TRACEBACK.format(fails[name]))

    backend = FakeBackend(script)
    job = run_job(paceline.load(file), backend.clock, settings, state=None, only=())
    return backend.execute(job, listener)
