"""A back end for the real run loop, in virtual time: Ray's actors and futures, and Spark's sessions.

The controller actor, the store and everything above the coordinator's process are the product's own.
"""

import asyncio
import copy
import os
from dataclasses import dataclass, replace
from pathlib import Path
from unittest import mock

from virtual_time import VirtualClock, VirtualLoop

from paceline.actors.backend import ActorLost
from paceline.actors.controller import ControllerActor
from paceline.actors.messages import Announcement, Outcome
from paceline.actors.run import launch
from paceline.actors.run.passes import Passes
from paceline.actors.run.placement import Placement
from paceline.actors.run.recorder import Recorder
from paceline.actors.session.sizing import SessionSize
from paceline.actors.session.spec import SessionFailed, SessionInfo, SessionSpec
from paceline.actors.spark.host import SessionGone, port_key
from paceline.api.execution import execute
from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import Edge, SparkSettings
from paceline.store.journal.records import AttemptStarted

SIZE = SessionSize(executors=2, cores=1, memory=1024)
TIME_TO_ADD = 8.0
FAILED = object()


class Crash(SystemExit):
    """The coordinator is killed. No `except Exception` and no asyncio task holds this back."""


class ScriptFailed(Exception):
    def __init__(self, message, status=None):
        super().__init__(message)
        self.status = status


class FakeBackend:
    """One run. `script(actor)` is what each application does. Subclasses add delays and faults.

    A session takes `start_up` seconds to start, or else as long as the plan expects.
    """

    def __init__(self, script, *, start_up=None, limit=1e6):
        self.event_loop = VirtualLoop(limit)
        self.clock = VirtualClock(self.event_loop)
        self.script, self.start_up = script, start_up
        self.controllers, self.actors, self.sessions = [], [], []
        self.request = self.passes = None
        self.crashed, self.starts_sessions = False, True
        self._errors = []
        self._blocked = 0.0

    def execute(self, job, listener=None):
        """`job` must have this back end's clock."""
        with mock.patch.object(launch, "coordinate", self.coordinate):
            return execute(job, listener)

    async def pause(self):
        """Every message, and every call that blocks, passes here on its way out and on its way back."""
        await asyncio.sleep(0)

    def doubles(self):
        """Whether this call to the controller actor is delivered a second time."""
        return False

    def ended(self):
        """The run loop has returned its verdict."""

    def spawn(self, coroutine):
        task = self.event_loop.create_task(coroutine)
        task.add_done_callback(self._note_error)
        return task

    def block(self, seconds):
        """From within `in_thread`: the call takes this long."""
        self._blocked += seconds

    def start_controller(self, workload):
        self.controllers.append(FakeController(self, workload))
        return self.controllers[-1]

    def connect(self, info):
        return info.gateway

    def resolved(self, value):
        future = self.event_loop.create_future()
        future.set_result(value)
        return future

    async def result(self, future):
        value = await asyncio.shield(future)
        await self.pause()
        if value is FAILED:
            raise ActorLost("Its actor died.")
        return value

    async def in_thread(self, work):
        async def thread():
            await self.pause()
            try:
                return work()
            finally:
                seconds, self._blocked = self._blocked, 0.0
                if not self.crashed:
                    await asyncio.sleep(seconds)
                    await self.pause()

        if self.crashed:
            raise asyncio.CancelledError
        return await asyncio.shield(self.event_loop.create_task(thread()))

    def wall_time(self):
        return self.began_at + self.clock.now()

    def coordinate(self, request, signals, listener):
        self.began_at = request.store.records()[0].started_at
        # As a process of its own, the coordinator has a copy of the store.
        self.request = request = replace(request, store=copy.copy(request.store), provider=FakeProvider(self))
        placement = self.place(request)
        recorder = Recorder(request.pipeline, request.store, self.clock, request.secrets, listener)
        self.passes = Passes(self.request, placement, self, recorder, listener)
        try:
            verdict = self.passes.run()
            self.ended()
        except PipelineError as error:
            verdict = error
        except Crash:
            verdict = None
        finally:
            self.crashed = True
            self.event_loop.abandon()
            if self._errors:
                raise self._errors[0]
        self.event_loop.now += request.workloads[0].shutdown
        return verdict

    def place(self, request):
        shared = (
            SessionSpec(None, SparkSettings(), SIZE, Path(), frozenset()) if request.shares_spark else None
        )
        return Placement(shared, {}, ship_code=False)

    def _note_error(self, task):
        """A check has failed in a script or in the controller actor."""
        if not task.cancelled() and isinstance(task.exception(), Exception):
            self._errors.append(task.exception())
            self.event_loop.stop()


class FakeController:
    """As under Ray with unlimited restarts and retries: a call that a death cuts off is made again."""

    def __init__(self, backend, workload):
        self._backend, self._workload = backend, workload
        self._actor = ControllerActor(workload)
        self._calls = set()
        self.alive = True

    def restart(self):
        self._actor = ControllerActor(self._workload)
        for call in list(self._calls):
            call.cancel()

    async def call(self, method, *arguments):
        if self._backend.doubles():
            self._backend.spawn(self._deliver(method, arguments))
        return await self._deliver(method, arguments)

    async def _deliver(self, method, arguments):
        async def served():
            answer = await getattr(self._actor, method)(*arguments)
            await self._backend.pause()
            return answer

        while True:
            await self._backend.pause()
            call = self._backend.spawn(served())
            self._calls.add(call)
            call.add_done_callback(self._calls.discard)
            await asyncio.wait([call])
            if not call.cancelled():
                return call.result()

    async def handle(self, seen, events, mail):
        return await self.call("handle", seen, events, mail)

    async def predicted_end(self, now):
        return await self.call("predicted_end", now)

    async def next_announcement(self):
        return await self.call("next_announcement")

    def start_application(self, alone, tag, node):
        self._backend.actors.append(FakeActor(self._backend, self, alone.applications[0], tag))
        return self._backend.actors[-1]

    def kill(self):
        self.alive = False


class FakeActor:
    """An application actor and its process. A script finds its `spec`, `inputs` and `session` here."""

    def __init__(self, backend, controller, application, tag):
        self.backend, self.controller, self.application, self.tag = backend, controller, application, tag
        self.spec = self.inputs = self.session = None
        self.alive = True
        self.in_script = self.dismissed = False
        self._unresolved = set()
        self._calls = asyncio.Queue()
        self._serving = backend.spawn(self._serve())

    @property
    def is_early(self):
        starts = (each for each in self.backend.request.store.records() if isinstance(each, AttemptStarted))
        return any(each.log == self.spec.log and "early, while" in each.reason for each in starts)

    def key_of(self, name):
        return port_key(self.spec.run, name, self.spec.port_passes[name])

    def assign(self, alone, tag):
        assert not self._unresolved and not self.dismissed
        self.application, self.tag = alone.applications[0], tag
        self.spec = self.inputs = self.session = None

    def pid(self):
        return self._submit(self._give, self)[0]

    def warm_up(self, own_session, environ):
        return self._submit(self._give, None)[0]

    def take_turn(self, upstream):
        return self._submit(self._take_turn, *upstream)[0]

    def run(self, turn):
        return self._submit(self._run, turn)[0]

    def resolve(self, outcome, count):
        return self._submit(self._resolve, outcome, count=count)

    def kill(self):
        async def arrive():
            await self.backend.pause()
            self.kill_tree()

        self.dismissed = True
        self.backend.spawn(arrive())

    def is_running(self):
        return self.alive

    def kill_tree(self):
        self.alive = self.in_script = False
        self._serving.cancel()
        for future in self._unresolved:
            future.set_result(FAILED)
        self._unresolved.clear()

    def freeze(self):
        self._serving.cancel()

    def announce(self, port, location):
        self.backend.spawn(self.controller.call("announce", Announcement(self.tag, port, location)))

    def _submit(self, method, *arguments, count=1):
        if not self.alive:
            return [self.backend.resolved(FAILED) for _ in range(count)]
        futures = [self.backend.event_loop.create_future() for _ in range(count)]
        self._unresolved.update(futures)
        self._calls.put_nowait((method, arguments, futures))
        return futures

    async def _serve(self):
        while True:
            method, arguments, futures = await self._calls.get()
            given = [await asyncio.shield(each) if asyncio.isfuture(each) else each for each in arguments]
            await self.backend.pause()
            failed = any(each is FAILED for each in given)
            values = [FAILED] * len(futures) if failed else await method(*given)
            for future, value in zip(futures, values, strict=True):
                if future in self._unresolved:
                    self._unresolved.remove(future)
                    future.set_result(value)

    async def _give(self, value):
        return [value]

    async def _take_turn(self, *upstream):
        self.spec = await self.controller.call("turn", self.tag)
        self.session = self.spec.gateway
        produced = iter(upstream)
        ports = self.application.inputs
        self.inputs = [(next(produced) if isinstance(port, Edge) else port).location for port in ports]
        return [None]

    async def _run(self, _refusal):
        start, error, self.in_script = self.backend.clock.now(), None, True
        status = None
        try:
            await self.backend.script(self)
        except (ScriptFailed, SessionGone) as failure:
            error, status = str(failure), getattr(failure, "status", None)
        self.in_script = False
        return [Outcome(error, start, self.backend.clock.now(), status=status)]

    async def _resolve(self, _outcome):
        return [*await self.controller.call("published", self.tag), None]


@dataclass
class FakeProvider:
    backend: FakeBackend
    is_warm = False

    def executor_environ(self, environ):
        return {}

    def start(self, spec, log, tell):
        if not self.backend.starts_sessions:
            raise SessionFailed("Spark did not start")
        self.backend.sessions.append(FakeSession(self.backend, spec.size))
        seconds = self.backend.start_up
        self.backend.block(self.backend.request.workloads[0].start_up.average if seconds is None else seconds)
        return self.backend.sessions[-1].info


class FakeSession:
    """A session and its `host`. A job goes on after the script that began it, until that is evicted."""

    def __init__(self, backend, size=SIZE):
        self._backend = backend
        self._arrival = None
        self.info = SessionInfo(self, os.getpid(), size, size.executors, "http://127.0.0.1:4040", None)
        self.host = self
        self.alive = self.answers = True
        self.registered = size.executors
        self.ports, self.jobs = {}, {}

    async def run_job(self, tag, coroutine):
        """Raises `SessionGone` if the session dies under it."""
        job = self._backend.spawn(coroutine)
        self.jobs.setdefault(tag, []).append(job)
        if not self.alive:
            job.cancel()
        await asyncio.wait([job])
        if job.cancelled():
            raise SessionGone("the job was cancelled")

    def unfinished(self):
        return [tag for tag, jobs in self.jobs.items() if not all(job.done() for job in jobs)]

    def is_alive(self):
        return self.alive

    def kill(self):
        self.alive = self.answers = False
        self.ports.clear()
        for tag in list(self.jobs):
            self._cancel(tag)

    def executors(self):
        self.answer()
        return self.registered

    def resize(self, executors):
        """Executors take `TIME_TO_ADD` to come, and none goes while a memory port is held."""
        self.answer()
        if self._arrival:
            self._arrival.cancel()
        if executors > self.registered:
            loop = self._backend.event_loop
            self._arrival = loop.call_later(TIME_TO_ADD, setattr, self, "registered", executors)
        elif not self.ports:
            self.registered = executors

    def progress(self):
        self.answer()
        return {}

    def evict(self, tag, once_cancelled):
        self.answer()
        self._cancel(tag)
        once_cancelled()

    def free(self, keys):
        self.answer()
        for key in keys:
            self.ports.pop(key, None)

    def answer(self):
        if not self.answers:
            raise SessionGone("the Spark driver did not answer")

    def _cancel(self, tag):
        for job in self.jobs.pop(tag, ()):
            job.cancel()
