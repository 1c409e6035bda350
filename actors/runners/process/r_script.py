"""A `.R` file as an application: starts Rscript as spark-submit does, and serves it until it ends."""

import re
import secrets
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pyspark
from pyspark import SparkContext

from paceline.actors.runners.process import local_ports, python_writes
from paceline.actors.runners.process.channel import ScriptSpec
from paceline.actors.runners.process.findings import Findings
from paceline.actors.spark import r
from paceline.actors.spark.host import tenants_of
from paceline.actors.spark.java_sources import SOURCES, source_of
from paceline.actors.spark.r.installation import Installation, find_r, workers_command
from paceline.actors.spark.r.session import PATIENCE_SECONDS, RSession, described, give_workers
from paceline.actors.spark.script.memory import MemoryPorts

# SparkR's and R's own functions, through which an error only passes.
_PASSED_ON = re.compile(r"\AError in (?:handleErrors|h|value\[\[3L\]\])\(.*?\): ")
_FROM_A_WORKER = re.compile(
    r"^R worker produced errors: (.*?)(?=\n\s*\n|\n\tat|\Z)", re.MULTILINE | re.DOTALL
)


def run_r(spec: ScriptSpec, memory: MemoryPorts, environ: Mapping[str, str]) -> tuple[int, str | None]:
    """R's exit status, and why it failed if that is known. Raises NoR."""
    workspace = spec.workspace
    SparkContext._ensure_initialized()
    tenants = tenants_of(SparkContext._gateway)
    tenant = tenants.tenant(workspace.tag)
    conf = dict(pyspark.SparkConf(_jconf=tenant.context().getConf()).getAll())
    found = find_r(conf, environ, workspace.cwd)
    command = workers_command(conf)
    rscript = found.rscript if command == "Rscript" else command
    give_workers(tenant, workspace, rscript=rscript, otherwise=command, library=found.library)

    secret = secrets.token_hex(32)
    bridge = tenants.extension("RBridge", source_of(SOURCES / "RBridge.java"), None).instance()
    bridge = bridge.open(tenant, secret)
    if patterns := local_ports.patterns_for(spec.ports):
        bridge.keepLocal(*patterns)
    error_file = Path(workspace.scratch, "r-error")  # profile.R writes it
    session = RSession(bridge, memory, workspace, error_file.exists)
    env = {
        **environ,
        **_variables(spec, found),
        "EXISTING_SPARKR_BACKEND_PORT": str(bridge.port()),
        "SPARKR_BACKEND_AUTH_SECRET": secret,
    }
    script = subprocess.Popen([found.rscript, spec.application.path, *spec.args], env=env)
    _serve(bridge, _answers(session, workspace.scratch), script)

    if script.returncode:
        stated = script.returncode == 1 and error_file.exists()
        return script.returncode, _cause_in(error_file.read_text(errors="replace")) if stated else None
    error_file.unlink(missing_ok=True)  # it went on after that error
    session.finish()
    error = session.unheld or _missing_view(spec)
    return (1, _cause_in(error)) if error else (0, None)


def _variables(spec: ScriptSpec, found: Installation) -> dict[str, str]:
    scratch = spec.workspace.scratch
    return {
        "SPARK_HOME": _spark_home(Path(scratch, "spark-home"), found.library),
        "SPARKR_PACKAGE_DIR": found.library,
        "SPARKR_BACKEND_CONNECTION_TIMEOUT": PATIENCE_SECONDS,
        "R_PROFILE_USER": str(Path(r.__file__).with_name("profile.R")),
        "PACELINE_SCRATCH": scratch,
        "PACELINE_R_SCRIPT": spec.application.path,
        "PACELINE_R_STAGING": "\n".join(python_writes.staging_marks(scratch)),
    }


def _spark_home(home: Path, library: str) -> str:
    """PySpark's, with the R/lib from which many scripts load SparkR."""
    (home / "R/lib").mkdir(parents=True)
    (home / "R/lib/SparkR").symlink_to(Path(library, "SparkR"))
    for name in ("bin", "data", "examples", "jars", "python"):
        (home / name).symlink_to(Path(pyspark.__file__).with_name(name))
    return str(home)


def _answers(session: RSession, scratch: str) -> dict[str, Callable[..., object]]:
    """By the names that RBridge.java asks with."""
    watcher = python_writes.Watcher(scratch, python_writes.staging_marks(scratch))
    own = (session.context, session.session, session.finish, session.stop, session.add_file, session.file)
    return {
        **{each.__name__: each for each in own},
        "note": watcher.note_if_staged,
        "failed": watcher.note_failure,
    }


def _serve(
    bridge: Any, answers: Mapping[str, Callable[..., object]], script: subprocess.Popen[bytes]
) -> None:
    while script.poll() is None:
        if question := bridge.question():
            name, *arguments = question.split("\0")
            try:
                value, error = answers[name](*arguments), None
            except Exception as failure:  # it becomes an error in R
                value, error = None, described(failure)
            bridge.answer(value, error)


def _missing_view(spec: ScriptSpec) -> str | None:
    held = Findings(spec.workspace.scratch).all("held")
    ports = (each.location for each in spec.application.outputs if each.kind == "memory")
    name = next((each for each in ports if each not in held), None)
    return name and f'nothing was written to mem:{name}: call createOrReplaceTempView(df, "{name}")'


def _cause_in(error: str) -> str:
    """An error that came through Spark holds Java's whole stack, and a worker's lines once for each try."""
    if worker := _FROM_A_WORKER.search(error):
        lines = list(dict.fromkeys(worker[1].replace(" : \n  ", " : ").splitlines()))
        start = next((at for at, line in enumerate(lines) if line.startswith("Error")), 0)
        return "R failed on an executor. " + "\n".join(lines[start:])
    lines = _PASSED_ON.sub("Error: ", error).splitlines()
    return "\n".join(line for line in lines if not line.startswith(("\tat", "\t... ")))
