"""Makes a new interpreter into one attempt's: its log, folder, arguments, modules and Spark session."""

import atexit
import gc
import importlib
import os
import socket
import sys
import threading
from collections.abc import Sequence
from typing import Any, cast

from paceline import app
from paceline.actors.runners.process import local_ports, python_writes
from paceline.actors.runners.process.channel import (
    Announce,
    Answer,
    AskStopAt,
    Channel,
    Ready,
    Request,
    ScriptSpec,
)
from paceline.actors.runners.process.findings import Findings, shortened

spec: ScriptSpec
memory: Any
# As the application was given it.
environ: dict[str, str]


def import_ahead(imports: Sequence[str]) -> None:
    gc.disable()  # imports make many objects and little garbage
    for module in imports:
        importlib.import_module(module)
    gc.freeze()
    gc.unfreeze()  # which puts them all in the oldest generation, without going over them
    gc.enable()


def await_turn(descriptor: int) -> None:
    """Returns when the script may run."""
    global spec
    os.set_inheritable(descriptor, False)
    channel: Channel[Ready, ScriptSpec] = Channel(socket.socket(fileno=descriptor))
    channel.send(Ready())
    spec = channel.receive() or os._exit(0)
    _enter(spec)
    _attach(spec, cast("Channel[Request, Answer]", channel))  # what it carries from here on


def _enter(spec: ScriptSpec) -> None:
    workspace = spec.workspace
    log = os.open(workspace.log, os.O_WRONLY | os.O_APPEND)
    os.dup2(log, 1)
    os.dup2(log, 2)
    os.close(log)
    os.chdir(workspace.cwd)
    sys.argv[1:] = spec.args
    sys.path_importer_cache.clear()  # an earlier application may have written modules meanwhile
    workspace.adopt()
    if not sys.flags.safe_path:
        del sys.path[0]  # Python is about to put the script's folder there


def _attach(spec: ScriptSpec, channel: Channel[Request, Answer]) -> None:
    from paceline.actors.runners.process.memory import RecordedPorts
    from paceline.actors.spark.script.tenant import Tenant

    global memory, environ
    environ = dict(os.environ)
    findings = Findings(spec.workspace.scratch)
    memory = RecordedPorts(spec, findings)
    tenant = Tenant(
        spec.gateway,
        name=spec.application.id,
        workspace=spec.workspace,
        memory=memory,
        conf=spec.conf,
        executor_env=spec.executor_env,
        upstream=spec.upstream,
    )
    tenant.install()
    app._installed = _Runtime(spec, channel, memory)
    process = os.getpid()
    if spec.application.functions != "python":
        _move_functions(spec, findings)

    # Registered first, so it runs after the script's own handlers and threads.
    @atexit.register
    def finish() -> None:
        if os.getpid() != process or hasattr(sys, "last_value"):
            return
        for path in tenant.added_files.local_sources:
            findings.add("module", path)
        try:
            memory.collect_views()
        except Exception as error:
            print(error, file=sys.stderr)
            findings.add("unheld", shortened(str(error)))

    findings.watch()
    if spec.application.kind != "r":  # R is watched from the inside, and this process only serves it
        local_ports.keep_local(spec.ports)
        python_writes.watch(spec.workspace.scratch)


def _move_functions(spec: ScriptSpec, findings: Findings) -> None:
    from paceline.actors.spark.functions.hooks import JvmFunctions

    functions, process = JvmFunctions(moving=spec.functions_in_jvm), os.getpid()
    functions.install()

    @atexit.register
    def report() -> None:
        if os.getpid() == process:
            functions.report()
            if functions.log.has_movable():
                findings.add("functions", "movable")


class _Runtime(app._Runtime):
    def __init__(self, spec: ScriptSpec, channel: Channel[Request, Answer], memory: Any) -> None:
        super().__init__(spec.ports)
        self._channel = channel
        self._memory = memory
        self._announced: set[int] = set()
        self._asking = threading.Lock()
        self._process = os.getpid()

    def load(self, name: str) -> Any:
        return self._memory.load(name)

    def hold(self, n: int, data: Any) -> None:
        if n in self._announced:
            raise RuntimeError(f"output {n} has been published, and cannot be written again")
        self._memory.hold(self.output(n).location, data)

    def publish(self, n: int) -> None:
        port = self.output(n)
        if port.kind == "memory":
            self._memory.require(port.location)
        if n not in self._announced:
            self._announced.add(n)
            self._ask(Announce(n))

    def time_left(self) -> float | None:
        self._stop_at = self._ask(AskStopAt()).stop_at
        return super().time_left()

    def _ask(self, request: Request) -> Answer:
        if os.getpid() != self._process:  # a forked child would take its parent's answers
            return Answer(self._stop_at)
        with self._asking:
            self._channel.send(request)
            answer = self._channel.receive() or os._exit(1)
        if answer.error:
            raise answer.error
        return answer
