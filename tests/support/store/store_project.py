"""A project on disk, and a stand-in for the runtime that drives a RunStore with no Ray and no Spark."""

import os
import time
from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest

from paceline.dsl.pipeline import Application, DirectInput, Edge, Output, Pipeline, Settings
from paceline.store.journal.records import (
    ApplicationSettled,
    AttemptEnded,
    AttemptStarted,
    RunEnded,
    RunOpened,
)
from paceline.store.outputs import admission
from paceline.store.reuse.assessment import assess
from paceline.store.run_store import RunStore, new_run_id


class Project:
    """Each application writes, to every output, its id and port followed by what its inputs hold."""

    def __init__(self, folder):
        self.folder = folder
        self.state = folder / ".paceline"
        self.applications = {}
        self.parameters = {}
        self.settings = Settings()
        self.environ = {}

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        before = path.stat().st_mtime_ns if path.exists() else None
        path.write_text(text)
        if path.stat().st_mtime_ns == before:  # the file system's clock is coarse
            os.utime(path, ns=(before + 1, before + 1))
        return path

    def read(self, name):
        part = self.folder / name / "part"
        return part.read_text() if part.exists() else None

    def output(self, name, write="staged"):
        return Output(str(self.folder / name), write=write)

    def add(self, name, inputs=(), outputs=None, script="pass\n", **keys):
        outputs = [f"out/{name}"] if outputs is None else outputs
        self.applications[name] = Application(
            id=name,
            path=str(self.write(f"apps/app{len(self.applications)}.py", script)),
            cwd=str(self.folder),
            inputs=tuple(DirectInput(str(self.folder / i)) if isinstance(i, str) else i for i in inputs),
            outputs=tuple(self.output(o) if isinstance(o, str) else o for o in outputs),
            **keys,
        )
        return self.applications[name]

    def change(self, name, **keys):
        self.applications[name] = replace(self.applications[name], **keys)

    @property
    def pipeline(self):
        applications, sources = tuple(self.applications.values()), (str(self.folder / "p.json"),)
        return Pipeline(
            applications, self.settings, dict(self.parameters), date(2026, 1, 31), str(self.folder), sources
        )

    def open(self, *, overwrite=False, state=None, **fields):
        ids = tuple(self.applications)
        opened = RunOpened(
            new_run_id(), time.time(), ("p.json",), "", self.parameters, (), "2026-01-31", None, {}, ids, ids
        )
        opened = replace(opened, **fields)
        return RunStore.open(
            self.pipeline, state or self.state, opened, environ=self.environ, overwrite=overwrite
        )

    def assess(self, state=None, **options):
        return assess(self.pipeline, state or self.state, self.environ, **options)

    def stale(self, **options):
        return {name: each.reason for name, each in self.assess(**options).items() if each.level is None}

    def begin(self, store, name, attempt=1, level=1):
        """Everything up to the end of the script."""
        application = self.applications[name]
        log = store.log_path(name, attempt)
        store.append(AttemptStarted(1.0, name, attempt, level, "it fits", str(log)))
        staged = store.stage(application, attempt, level)
        sources = [Path(self.pipeline.source_of(port).location) for port in application.inputs]
        paths = [path / "part" if path.is_dir() else path for path in sources]
        seen = ",".join(path.read_text() for path in paths if path.is_file())
        for port, (output, location) in enumerate(zip(application.outputs, staged, strict=True), 1):
            if output.kind == "path" and output.check:
                folder = Path(location.removeprefix("file://"))
                folder.mkdir(exist_ok=output.write == "append")
                part = f"part-{store.run}-{attempt}" if output.write == "append" else "part"
                (folder / part).write_text(f"{name}{port}({seen})")
        return staged

    def perform(self, store, name, attempt=1, level=1, modules=()):
        staged = self.begin(store, name, attempt, level)
        records = store.publish(self.applications[name], attempt, level, staged=staged, modules=modules)
        store.append(AttemptEnded(2.0, name, attempt, 1.0, 2.0, None))
        locations = tuple(record.location for record in records)
        store.append(ApplicationSettled(2.0, name, "succeeded", level, "it fits", "", locations))
        return records

    def run(self, *, level=1, force=False, resumes=None, state=None, stop_before=None, **options):
        """The ids that ran."""
        store = self.open(resumes=resumes, state=state, options={"force": force}, **options)
        self.last_run = store.run
        ran = []
        try:
            for name in self.stale(state=state, force=force, resuming=resumes):
                if name == stop_before:
                    break
                if name in options.get("selected", self.applications):
                    self.perform(store, name, level=min(level, self.applications[name].level_count))
                    ran.append(name)
            store.append(RunEnded(3.0, "failed" if stop_before else "succeeded", ""))
        finally:
            store.close()
        return ran

    def leftovers(self):
        patterns = (".staging-*", ".claim-*", "scratch")
        return [path for pattern in patterns for path in self.folder.rglob(pattern)]


def die(store):
    """What the end of its processes does to a run."""
    os.close(store.lock_fd)


def fed_by(producer, port=1):
    return Edge(producer, port)


@pytest.fixture(name="project")
def project_fixture(tmp_path, monkeypatch):
    monkeypatch.setattr(admission, "PATIENCE", 0.0)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # it matters only when the power fails
    return Project(tmp_path)
