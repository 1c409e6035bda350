"""A project on two named clusters, east and west, on the fake back end. Either can be lost at any moment.

The store reaches each cluster's folder through `FakeNodes`, and the transfers are the product's own.
"""

import asyncio
import contextlib
import errno
import glob
import json
import pickle
import threading
from dataclasses import replace
from functools import partial
from hashlib import sha256
from pathlib import Path
from random import Random
from types import SimpleNamespace
from unittest import mock

from fake_backend import FakeBackend, FakeProvider, ScriptFailed
from fake_nights import files_in

import paceline
from paceline.actors.run.placement import Placement
from paceline.actors.runners.transfer import TransferRunner
from paceline.actors.session import provider
from paceline.actors.session.sizing import Node
from paceline.actors.spark.host import port_key
from paceline.api import clusters
from paceline.api.planning.plan import plan
from paceline.api.run import profile_job, resume_job, run_job
from paceline.store.backends.remote import using_nodes

NAMES = ("east", "west")
ADDRESS = "fake:6379"


class FakeNodes:
    """Calls are pickled, as they are on Ray. `before_call` may pull a plug."""

    def __init__(self):
        self.down, self.before_call = set(), lambda: None
        self._inside = threading.local()

    def is_here(self, labels):
        return getattr(self._inside, "label", None) in labels

    def call(self, labels, function, *args):
        self.before_call()
        live = [each for each in labels if each.removeprefix("site=") not in self.down]
        if not live:
            raise OSError(errno.EHOSTUNREACH, f"no live Ray node has the label {labels[0]}")
        function, args = pickle.loads(pickle.dumps((function, args)))
        outer, self._inside.label = getattr(self._inside, "label", None), live[0]
        try:
            return function(*args)
        finally:
            self._inside.label = outer

    def offer(self, address):
        return [Node(4, 8192, labels=frozenset({f"site={name}"})) for name in NAMES if name not in self.down]


class ClustersBackend(FakeBackend):
    def __init__(self, script, nodes, random):
        super().__init__(script, start_up=1.0, limit=600)
        self._nodes, self._random = nodes, random

    async def pause(self):
        await asyncio.sleep(self._random.choice((0, 0, 0.01, 0.05)) if self._random else 0)

    def place(self, request):
        if not request.pipeline.settings.clusters:
            return super().place(request)
        self.request = request = replace(
            request, providers=dict.fromkeys(request.providers, FakeProvider(self))
        )
        own = {name: request.on_cluster(name) for name in request.providers}
        placements = {
            name: replace(
                FakeBackend.place(self, each), look=partial(self._nodes.call, (f"site={name}",), bool)
            )
            for name, each in own.items()
            if each.applications
        }
        return Placement(None, {}, ship_code=False, clusters=placements)


class Spread:
    """Each output is a digest of the step's name and of all that it read, so it shows any stale input.

    `ran` has each script as NAME@CLUSTER, and each transfer by its id.
    """

    def __init__(self, folder, *, seed=None, **top):
        self.folder, self.state, self.top = folder, folder / ".paceline", top
        self.nodes, self.applications, self.configuration = FakeNodes(), {}, []
        self.timers, self.failing, self.extras = [], set(), {}
        self._random = None if seed is None else Random(seed)
        self.write("step.py", "")
        self.write("east/raw/rows", "first")
        (folder / "west").mkdir()

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def add(self, name, cluster, i=(), o=(), after=(), **keys):
        arguments = [f"{{o{port}}}" for port in range(1, len(o) + 1)]
        self.applications[name] = {"id": name, "path": "step.py", "args": arguments, "cluster": cluster}
        arguments += ["{quality}"] * ("levels" in keys)
        self.applications[name] |= {"average": 4, **keys}
        self.configuration.append({"id": name, "i": list(i), "o": list(o), "after": list(after)})

    def lose(self, cluster, at):
        self.timers.append((at, partial(self.nodes.down.add, cluster)))

    def load(self, *, on_one=False, **options):
        """`on_one` leaves out all that names a cluster."""
        applications = list(self.applications.values())
        named = {name: {"label": f"site={name}", "storage": name, "slots": 2} for name in NAMES}
        if on_one:
            applications = [{**each, "cluster": None, "average": 4} for each in applications]
        document = {"spark-applications": applications, "configuration": self.configuration, **self.top}
        self.write("p.json", json.dumps(document if on_one else {**document, "clusters": named}))
        return paceline.load(self.folder / "p.json", **options)

    def run(self, *, on_one=False, only=(), **settings):
        return self.execute(
            lambda clock: run_job(self.load(on_one=on_one), clock, settings, state=None, only=only)
        )

    def resume(self):
        return self.execute(lambda clock: resume_job(None, clock, {}, state=self.state, parameters={}))

    def profile(self):
        return self.execute(lambda clock: profile_job(self.load(), clock, state=None, only=(), repeat=1))

    def plan(self, **options):
        with self._on_fake_nodes():
            return plan(self.load(), address=ADDRESS, **options)

    def outputs(self):
        return {
            f"{name}/{path}": text for name in NAMES for path, text in files_in(self.folder / name).items()
        }

    def stale(self):
        """The steps whose output is not what their inputs, as they now lie, give at the level reported."""
        pipeline, found = self.load(), []
        for each in self.result.applications:
            step = pipeline.by_id[each.id]
            if step.kind != "transfer" and each.status in ("succeeded", "reused"):
                read = [_found_at(pipeline.source_of(port).location) for port in step.inputs]
                if files_in(step.outputs[0].location) != {"part-0": row_of(step.id, each.level, read)}:
                    found.append(step.id)
        return found

    def leftovers(self):
        return [path for pattern in (".staging-*", ".claim-*") for path in self.folder.rglob(pattern)]

    def execute(self, job_of):
        self.backend, self.ran = ClustersBackend(self._script, self.nodes, self._random), []
        for seconds, action in self.timers:
            self.backend.event_loop.call_at(seconds, action)
        self.timers = []
        with self._on_fake_nodes():
            self.result = self.backend.execute(replace(job_of(self.backend.clock), address=ADDRESS))
        return {each.id: each for each in self.result.applications}

    @contextlib.contextmanager
    def _on_fake_nodes(self):
        with (
            mock.patch.object(clusters, "reaching_nodes", lambda _: using_nodes(self.nodes)),
            mock.patch.object(provider, "survey", self.nodes.offer),
        ):
            yield

    async def _script(self, actor):
        application, spec = actor.application, actor.spec
        (cluster,) = application.clusters
        inputs = [spec.copies.get(position, each) for position, each in enumerate(actor.inputs)]
        if application.kind == "transfer":
            return await self._transfer(application, spec, inputs)
        self.ran.append(f"{application.id}@{cluster}")
        for other in set(NAMES) - {cluster} if cluster else ():
            unseen = [
                each for each in (*inputs, *spec.outputs) if Path(each).is_relative_to(self.folder / other)
            ]
            assert not unseen, f"{application.id} runs on {cluster}, which cannot see {unseen}"
        read = [
            actor.session.ports[port_key(spec.run, place)] if source.kind == "memory" else _found_at(place)
            for source, place in zip(spec.sources, inputs, strict=True)
        ]
        await asyncio.sleep(application.on(cluster).average[spec.level - 1])
        if cluster in self.nodes.down or application.id in self.failing:
            raise ScriptFailed("The script exited with status 1.")
        row = row_of(application.plain_id, spec.level, read)
        for output, place in zip(application.outputs, spec.outputs, strict=True):
            if output.kind == "memory":
                actor.session.ports[port_key(spec.run, place)] = row
                continue
            Path(place).mkdir(parents=True, exist_ok=True)
            Path(place, f"part-{len(files_in(place))}").write_text(row)
        if extra := self.extras.get(application.id):
            extra(spec)
        return None

    async def _transfer(self, application, spec, inputs):
        self.ran.append(application.id)
        await asyncio.sleep(1)
        turn = SimpleNamespace(spec=spec, invocation=SimpleNamespace(args=(inputs[0], *spec.outputs)))
        if error := TransferRunner(application, "").run(turn):
            raise ScriptFailed(error)
        if extra := self.extras.get(application.id):
            extra(spec)


def row_of(name, level, read):
    return sha256(repr([name, level, read]).encode()).hexdigest()[:8]


def _found_at(place):
    matches = sorted(glob.glob(place))
    assert matches, f"nothing is at {place}"
    return [files_in(each) if Path(each).is_dir() else Path(each).read_text() for each in matches]
