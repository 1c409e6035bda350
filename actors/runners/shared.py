"""Runs a script, a SQL file or a JAR through a Python process that attaches to the shared Spark session."""

import json
import os
import signal
import socket
import sys
import tempfile
import threading
from abc import abstractmethod
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from paceline.actors.runners.app_runtime import AppRuntime
from paceline.actors.runners.base import Runner, Turn
from paceline.actors.runners.ending import run_to_end
from paceline.actors.runners.process.channel import Announce, Answer, Channel, Ready, Request, ScriptSpec
from paceline.actors.runners.process.findings import Findings
from paceline.actors.runners.workspace import make_workspace
from paceline.dsl.pipeline import Application
from paceline.system.program import Program

_STARTUP = str(Path(__file__).parent / "process" / "startup")
_PINNED = ("paceline", "pyspark", "py4j")
_ALWAYS_IMPORTED = ("paceline.actors.spark.script.tenant", "paceline.actors.runners.process.memory")
# What else to import ahead of the turn, by what the script mentions.
_SLOW_IMPORTS = {b"pyspark.ml.": "pyspark.ml", b"pyspark.mllib.": "pyspark.mllib.classification"}
_SECOND_STREAMING_CONTEXT = "Only one StreamingContext may be started in this JVM"
_ONE_STREAMING_CONTEXT = (
    "Another application is running DStreams in the shared Spark session, which has room for one. "
    'Give both the same `lock`, or give one "isolated": true.'
)


class _Interpreter:
    """A Python that has been started with `environment`, and waits for its turn before it runs anything."""

    def __init__(
        self, arguments: list[str], cwd: str, environment: Mapping[str, str], imports: tuple[str, ...]
    ) -> None:
        self.environment = environment
        self.early_output = tempfile.TemporaryFile()  # noqa: SIM115
        ours, theirs = socket.socketpair()
        self.channel: Channel[ScriptSpec | Answer, Ready | Request] = Channel(ours)
        python_path = environment.get("PYTHONPATH")
        start = {
            "channel": theirs.fileno(),
            "python_path": python_path,
            "packages": {name: _folder_holding(name) for name in _PINNED},
            "imports": (*_ALWAYS_IMPORTED, *imports),
        }
        with theirs:
            self.program = Program(keep_fds=[theirs.fileno()], output=self.early_output)
        env = {
            "PYTHONUNBUFFERED": "YES",  # as under spark-submit
            **environment,
            "PYTHONPATH": os.pathsep.join(filter(None, (_STARTUP, python_path))),
            "PACELINE_START": json.dumps(start),
        }
        self.program.start([sys.executable, *arguments], cwd=cwd, env=env, log=None)
        self.is_ready = self.channel.receive() is not None

    def begin(self, spec: ScriptSpec, runtime: AppRuntime) -> None:
        with self.early_output, open(spec.workspace.log, "ab") as log:
            self.early_output.seek(0)
            log.write(self.early_output.read())
        if self.is_ready:
            self.channel.send(spec)
            threading.Thread(target=self._serve, args=(runtime,), daemon=True).start()

    def _serve(self, runtime: AppRuntime) -> None:
        while request := self.channel.receive():
            try:
                if isinstance(request, Announce):
                    runtime.announce(request.port)
                answer = Answer(runtime.stop_at())
            except OSError as error:
                answer = Answer(error=error)
            self.channel.send(answer)


class SharedRunner(Runner):
    NAME: str

    def __init__(self, application: Application, tag: str) -> None:
        self._application = application
        self._tag = tag
        self._interpreter: _Interpreter | None = None

    @abstractmethod
    def python_arguments(self) -> list[str]: ...

    def slow_imports(self) -> tuple[str, ...]:
        return ()

    def prepare(self, environment: Mapping[str, str] | None) -> None:
        if environment is not None:
            self._interpreter = _Interpreter(
                self.python_arguments(), self._application.cwd, environment, self.slow_imports()
            )

    def get_ready(self, turn: Turn) -> None:
        waiting = self._interpreter
        if waiting and waiting.environment == turn.environment and waiting.program.is_running():
            return
        if waiting:
            waiting.program.end()
        self.prepare(turn.environment)

    def run(self, turn: Turn) -> str | None:
        assert self._interpreter
        self._interpreter.begin(self._script_spec(turn), turn.runtime)
        findings, spec = Findings(turn.spec.scratch), turn.spec
        error = run_to_end(self._interpreter.program, self.NAME, spec.log, spec.outputs, findings.error)
        if error and _SECOND_STREAMING_CONTEXT in error:
            return _ONE_STREAMING_CONTEXT  # the log has Spark's own error
        return error or self._missing_memory_port(findings)

    def was_lost(self) -> bool:
        """SIGKILL comes from outside, as when the machine runs short of memory."""
        return self._interpreter is not None and self._interpreter.program.status == -signal.SIGKILL

    def _script_spec(self, turn: Turn) -> ScriptSpec:
        application, spec, invocation = self._application, turn.spec, turn.invocation
        assert spec.gateway
        executor_env = {**spec.executor_environ, **invocation.env}
        # The workspace carries the module path, which must wait until the daemon has made its own imports.
        executor_env.pop("PYTHONPATH", None)
        return ScriptSpec(
            application=application,
            workspace=make_workspace(application, self._tag, turn, self.slow_imports()),
            gateway=spec.gateway,
            run=spec.run,
            upstream=spec.upstream,
            coordinator_pid=spec.driver_pid,
            memory_inputs=tuple(source.location for source in spec.sources if source.kind == "memory"),
            outputs=spec.outputs,
            ports=turn.runtime.description(),
            args=invocation.args,
            conf=invocation.conf,
            executor_env=executor_env,
            sql=invocation.rendered.get(application.path, ""),
            port_passes=spec.port_passes,
            functions_in_jvm=spec.functions_in_jvm,
        )

    def _missing_memory_port(self, findings: Findings) -> str | None:
        held = findings.all("held")
        for output in self._application.outputs:
            if output.kind == "memory" and output.location not in held:
                advice = (
                    f"nothing was written to mem:{output.location}: "
                    "use app.write, or make a view of that name"
                )
                return next(iter(findings.all("unheld")), advice)
        return None


class PythonRunner(SharedRunner):
    NAME = "The script"

    def python_arguments(self) -> list[str]:
        return [self._application.path]

    def slow_imports(self) -> tuple[str, ...]:
        source = Path(self._application.path).read_bytes()
        return tuple(name for mention, name in _SLOW_IMPORTS.items() if mention in source)


class SqlRunner(SharedRunner):
    NAME = "The SQL file"

    def python_arguments(self) -> list[str]:
        return _calling("sql")


class JarRunner(SharedRunner):
    NAME = "The JAR"

    def python_arguments(self) -> list[str]:
        return _calling("jar")


class RRunner(SharedRunner):
    NAME = "The script"

    def python_arguments(self) -> list[str]:
        return _calling("r")


def _calling(function: str) -> list[str]:
    return ["-P", "-c", f"from paceline.actors.runners.process import main; main.{function}()"]


def _folder_holding(package: str) -> str:
    spec = find_spec(package)
    assert spec and spec.origin
    return str(Path(spec.origin).parents[1])
