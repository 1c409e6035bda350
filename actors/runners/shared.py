"""Runs a script, a SQL file or a JAR through a Python process that attaches to the shared Spark session."""

import signal
from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path

from paceline.actors.runners.base import Runner, Turn
from paceline.actors.runners.ending import run_to_end
from paceline.actors.runners.interpreter import Interpreter, Launch
from paceline.actors.runners.process.channel import ScriptSpec
from paceline.actors.runners.process.findings import Findings
from paceline.actors.runners.workspace import make_workspace
from paceline.dsl.pipeline import Application

# What to import ahead of the turn, by what the script mentions.
_SLOW_IMPORTS = {b"pyspark.ml.": "pyspark.ml", b"pyspark.mllib.": "pyspark.mllib.classification"}
_SECOND_STREAMING_CONTEXT = "Only one StreamingContext may be started in this JVM"
_ONE_STREAMING_CONTEXT = (
    "Another application is running DStreams in the shared Spark session, which has room for one. "
    'Give both the same `lock`, or give one "isolated": true.'
)


class SharedRunner(Runner):
    NAME: str

    def __init__(self, application: Application, tag: str) -> None:
        self._application = application
        self._tag = tag
        self._interpreter: Interpreter | None = None

    @abstractmethod
    def python_arguments(self) -> tuple[str, ...]: ...

    def slow_imports(self) -> tuple[str, ...]:
        return ()

    def prepare(self, environment: Mapping[str, str] | None) -> None:
        if environment is not None:
            launch = Launch(self.python_arguments(), self._application.cwd, environment, self.slow_imports())
            self._interpreter = Interpreter(launch)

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

    def python_arguments(self) -> tuple[str, ...]:
        return (self._application.path,)

    def slow_imports(self) -> tuple[str, ...]:
        source = Path(self._application.path).read_bytes()
        return tuple(name for mention, name in _SLOW_IMPORTS.items() if mention in source)


class SqlRunner(SharedRunner):
    NAME = "The SQL file"

    def python_arguments(self) -> tuple[str, ...]:
        return _calling("sql")


class JarRunner(SharedRunner):
    NAME = "The JAR"

    def python_arguments(self) -> tuple[str, ...]:
        return _calling("jar")


class RRunner(SharedRunner):
    NAME = "The script"

    def python_arguments(self) -> tuple[str, ...]:
        return _calling("r")


def _calling(function: str) -> tuple[str, ...]:
    return ("-P", "-c", f"from paceline.actors.runners.process import main; main.{function}()")
