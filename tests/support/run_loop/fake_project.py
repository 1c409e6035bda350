"""A small project that runs on the fake back end."""

import asyncio
import json
from pathlib import Path

from fake_backend import FakeBackend

import paceline
from paceline.api.run import profile_job, resume_job, run_job


class Project:
    """An application takes its average time, does what `extras` has for it, and writes its outputs."""

    def __init__(self, folder):
        self.folder, self.state = folder, folder / ".paceline"
        self.applications, self.configuration, self.extras = {}, [], {}
        self.timers, self.records, self.top = [], [], {}
        (folder / "step.py").write_text("")

    def add(self, name, i=(), o=(), after=(), seconds=(1,), **keys):
        arguments = [f"{{o{port}}}" for port in range(1, len(o) + 1)]
        if len(seconds) > 1:
            keys["levels"], arguments = list(seconds), [*arguments, "{quality}"]
        keys |= (
            {"command": ["true", *arguments]} if "command" in keys else {"path": "step.py", "args": arguments}
        )
        self.applications[name] = {"id": name, "average": list(seconds), "worst": list(seconds), **keys}
        self.configuration.append({"id": name, "i": list(i), "o": list(o), "after": list(after)})

    def at(self, seconds, action):
        """During the next run."""
        self.timers.append((seconds, action))

    def load(self):
        document = {
            "spark-applications": list(self.applications.values()),
            "configuration": self.configuration,
            **self.top,
        }
        (self.folder / "p.json").write_text(json.dumps(document))
        return paceline.load(self.folder / "p.json")

    def run(self, **settings):
        return self._execute(lambda clock: run_job(self.load(), clock, settings, state=None, only=()))

    def resume(self, **settings):
        return self._execute(lambda clock: resume_job(None, clock, settings, state=self.state, parameters={}))

    def profile(self):
        return self._execute(lambda clock: profile_job(self.load(), clock, state=None, only=(), repeat=1))

    def _execute(self, make_job):
        self.backend, self.ran = FakeBackend(self._script, start_up=1.0), []
        for seconds, action in self.timers:
            self.backend.event_loop.call_at(seconds, action)
        self.timers, self.records = [], []
        self.result = self.backend.execute(make_job(self.backend.clock), self.records.append)
        return {each.id: each for each in self.result.applications}

    async def _script(self, actor):
        application, spec = actor.application, actor.spec
        self.ran.append(application.id)
        for source in (each for each in spec.sources if each.kind == "memory"):
            assert actor.key_of(source.location) in actor.session.ports
        await asyncio.sleep(application.average[spec.level - 1] if application.average else 0)
        if extra := self.extras.get(application.id):
            await extra(actor)
        for output, location in zip(application.outputs, spec.outputs, strict=True):
            if output.kind == "memory":
                actor.session.ports[actor.key_of(location)] = True
            else:
                Path(location).mkdir(exist_ok=True)
                Path(location, f"part-{spec.run}" if output.write == "append" else "part-0").write_text(
                    "rows"
                )
