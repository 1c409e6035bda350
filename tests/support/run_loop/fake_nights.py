"""A dated pipeline that is run, backfilled and resumed on the fake back end."""

import asyncio
import json
from hashlib import sha256
from pathlib import Path
from random import Random

from fake_backend import FakeBackend, ScriptFailed

import paceline
from paceline.actors.spark.host import port_key, port_scope
from paceline.api.run import resume_job, run_job
from paceline.dsl.backfill.merge import load_backfill
from paceline.dsl.load import PipelineFiles

DAYS = [f"2026-01-0{day}" for day in range(1, 5)]


def files_in(folder):
    found = (path for path in sorted(Path(folder).rglob("*")) if path.is_file())
    names = {path.relative_to(folder): path for path in found}
    return {str(name): path.read_text() for name, path in names.items() if "/." not in f"/{name}"}


class Nights:
    """Each step is `id: (inputs, outputs)`. Its outputs are a digest of the day and of all that it read."""

    def __init__(self, folder, steps, *, undated=(), seed=0, keys=None, **top):
        self.folder, self.ran, self.bad, self.most_days_at_once = folder, [], set(), 0
        self.today, self.parameters, self.idle = None, {}, set()
        self._random, self._undated = Random(seed), undated
        for day in ("2025-12-31", *DAYS):
            self.write(f"in/{day}/rows", day)
        self.write("step.py", "")
        applications = [
            {"id": name, "path": "step.py", "args": [] if name in undated else ["{day}"]} for name in steps
        ]
        for application, (_, outputs, *_) in zip(applications, steps.values(), strict=True):
            application["args"] += [f"{{o{n + 1}}}" for n in range(len(outputs))]
            application |= (keys or {}).get(application["id"], {})
        wiring = [
            dict(zip(("id", "i", "o", "after"), (name, *step), strict=False)) for name, step in steps.items()
        ]
        document = {"parameters": {"day": None}, "slots": 3, "spark": {"executors": 1, "cores": 1}, **top}
        self.file = self.write(
            "p.json", json.dumps(document | {"spark-applications": applications, "configuration": wiring})
        )

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)
        return self.folder / name

    def days(self, days=DAYS, in_order=False):
        files = PipelineFiles([self.file], today=self.today)
        return load_backfill(files, self.parameters, {"day": days}, in_order=in_order)

    def backfill(self, days=DAYS, *, in_order=False, only=(), **settings):
        pipeline = self.days(days, in_order)
        return self._execute(lambda clock: run_job(pipeline, clock, settings, state=None, only=only))

    def run(self, day):
        pipeline = paceline.load(self.file, parameters={"day": day})
        return self._execute(lambda clock: run_job(pipeline, clock, {}, state=None, only=()))

    def resume(self):
        return self._execute(
            lambda clock: resume_job(None, clock, {}, state=self.folder / ".paceline", parameters={})
        )

    def _execute(self, job_of):
        self.ran, backend = [], FakeBackend(self._script)
        return backend.execute(job_of(backend.clock))

    async def _script(self, actor):
        application, backend = actor.application, actor.backend
        name, day = application.plain_id, backend.request.pipeline.parameters_of(application)["day"]
        self.ran.append(f"{name}@{day[-1]}")
        under_way = {
            each.application.day.value for each in backend.actors if each.in_script and each.application.day
        }
        self.most_days_at_once = max(self.most_days_at_once, len(under_way))
        scope = port_scope(actor.spec.run, application)

        def read():
            return [
                actor.session.ports[port_key(scope, place)] if source.kind == "memory" else files_in(place)
                for source, place in zip(actor.spec.sources, actor.inputs, strict=True)
            ]

        before = read()
        await asyncio.sleep(self._random.uniform(0.1, 3))
        assert read() == before, f"the inputs of {application.id} changed while it ran"
        if (name, day) in self.bad:
            raise ScriptFailed("The script exited with status 1.")
        if (name, day) in self.idle:
            raise ScriptFailed("The script exited with status 99.", 99)
        row = sha256(repr([name in self._undated or day, before]).encode()).hexdigest()[:8] + "\n"
        for output, place in zip(application.outputs, actor.spec.outputs, strict=True):
            if output.kind == "memory":
                actor.session.ports[port_key(scope, place)] = row
                continue
            Path(place).mkdir(parents=True, exist_ok=True)
            if output.write == "append":
                Path(place, f"part-{len(files_in(place))}").write_text(row)
            else:
                Path(place, "part-0").write_text(row)
                if output.write == "update":
                    Path(place, f"day-{day}").write_text(row)


def update(path):
    return {"path": path, "write": "update"}


def append(path):
    return {"path": path, "write": "append"}
