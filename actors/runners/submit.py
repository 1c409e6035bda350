"""An application with a Spark session of its own: spark-submit against its `master`, or one of RayDP's."""

import json
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from paceline.actors.runners.base import Runner, Turn
from paceline.actors.runners.ending import run_to_end
from paceline.actors.runners.on_master import settings_on_master
from paceline.actors.runners.process.findings import Findings
from paceline.actors.runners.workspace import make_workspace
from paceline.actors.session.process import SessionProcess
from paceline.actors.session.spec import MasterInfo, SessionSpec
from paceline.actors.spark.executor.shipping import code_files, pack
from paceline.actors.spark.properties import write_properties
from paceline.actors.spark.workspace import Workspace
from paceline.dsl.invocation import Invocation
from paceline.dsl.pipeline import Application
from paceline.system.program import Program

_MAIN = Path(__file__).parent / "process" / "isolated_main.py"
# The session's own entries in these must stay.
_SEPARATORS = {
    "spark.driver.extraJavaOptions": " ",
    "spark.driver.extraClassPath": os.pathsep,
    "spark.yarn.tags": ",",
}


@dataclass(frozen=True)
class OwnSession:
    """`environ` is what a process needs to join the cluster."""

    order: SessionSpec
    folder: str
    log: Path
    environ: Mapping[str, str] = field(repr=False)


class SubmitRunner(Runner):
    def __init__(self, application: Application, tag: str, own: OwnSession) -> None:
        self._application = application
        self._tag = tag
        self._own = own
        self._master: SessionProcess
        self._program: Program

    def prepare(self, environment: Mapping[str, str] | None) -> None:
        """The master is a child of the actor, and ends with it."""
        own = self._own
        self._master = SessionProcess(own.folder, own.log, own.order.settings.master, own.environ)
        self._master.request(self._own.order)
        self._program = Program.supervised()

    def run(self, turn: Turn) -> str | None:
        application, invocation, spec = self._application, turn.invocation, turn.spec
        master = self._master.answer(MasterInfo)
        workspace = make_workspace(application, self._tag, turn)
        home = _spark_home()
        python = application.python or sys.executable
        order = self._own.order
        conf = _with_own_files(master.conf, application, invocation, workspace)
        if order.settings.is_remote:
            conf |= settings_on_master(
                order, conf, spec.scratch, python if application.kind == "python" else None
            )
        elif application.kind == "python":
            own_copy = () if application.python is None else map(str, (home / "python/lib").glob("*.zip"))
            conf["spark.executorEnv.PYTHONPATH"] = os.pathsep.join((*workspace.import_paths, *own_copy))
        properties = write_properties(Path(workspace.scratch, "spark.properties"), conf)
        command = [str(home / "bin/spark-submit"), "--master", master.url, "--properties-file", properties]
        env = {
            **turn.environment,
            **turn.runtime.environment(),
            **(master.environment if order.settings.master else order.cluster.environment),
            "SPARK_HOME": str(home),
            "PYSPARK_PYTHON": python,
            "PYSPARK_DRIVER_PYTHON": python,
        }
        if conf_dir := order.settings.conf_dir:
            env["SPARK_CONF_DIR"] = conf_dir
        if application.kind == "jar":
            main_class = ["--class", application.main_class] if application.main_class else []
            command += [*main_class, Path(application.path).as_uri(), *invocation.args]
        else:
            argv = [application.path, *invocation.args]
            script = {"master": master.url, "argv": argv, "scratch": spec.scratch}
            env["PACELINE_SCRIPT"] = json.dumps(script | {"ports": turn.runtime.description()})
            env["PYTHONPATH"] = os.pathsep.join((*workspace.import_paths[1:], str(workspace.files)))
            command.append(_MAIN.as_uri())
        self._program.start(command, cwd=application.cwd, env=env, log=spec.log)
        error = run_to_end(
            self._program, "spark-submit", spec.log, spec.outputs, Findings(spec.scratch).error
        )
        if order.settings.master and self._program.status == 0:
            self._master.stop(orderly=True)
        return error


def _spark_home() -> Path:
    spec = find_spec("pyspark")
    assert spec and spec.origin
    return Path(spec.origin).parent


def _with_own_files(
    session_conf: Mapping[str, str],
    application: Application,
    invocation: Invocation,
    workspace: Workspace,
) -> dict[str, str]:
    conf = {**session_conf, "spark.app.name": application.id, "spark.paceline.scratch": workspace.scratch}
    for key, value in invocation.conf.items():
        conf[key] = f"{conf[key]}{_SEPARATORS[key]}{value}" if key in _SEPARATORS and key in conf else value
    conf["spark.submit.deployMode"] = "client"
    conf.update({f"spark.executorEnv.{name}": value for name, value in invocation.env.items()})
    modules = workspace.import_paths if application.kind == "python" else ()
    added = sorted(workspace.files.iterdir())
    _extend(conf, "spark.jars", [Path(jar) for jar in application.jars])
    _extend(conf, "spark.files", added)
    _extend(conf, "spark.submit.pyFiles", _packed(modules, workspace) if workspace.shipped else [])
    return conf


def _packed(modules: tuple[str, ...], workspace: Workspace) -> list[Path]:
    archives = []
    for index, source in enumerate(map(Path, modules)):
        archives.append(source if source.is_file() else Path(workspace.scratch, f"code-{index}.zip"))
        if not source.is_file():
            files = code_files(source, with_data=index > 0)
            pack(archives[-1], [(path, str(path.relative_to(source))) for path in files])
    return archives


def _extend(conf: dict[str, str], key: str, paths: list[Path]) -> None:
    if paths:
        conf[key] = ",".join(filter(None, (conf.get(key), *(path.as_uri() for path in paths))))
