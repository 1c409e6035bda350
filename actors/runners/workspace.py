"""Lays out an attempt's modules and added files."""

import os
from pathlib import Path

from paceline.actors.runners.base import Turn
from paceline.actors.spark.workspace import Workspace, copy_into
from paceline.dsl.pipeline import Application


def make_workspace(
    application: Application, tag: str, turn: Turn, slow_imports: tuple[str, ...] = ()
) -> Workspace:
    spec = turn.spec
    single_modules = [path for path in application.py_files if path.endswith(".py")]
    python_path = filter(None, turn.environment.get("PYTHONPATH", "").split(os.pathsep))
    import_paths = (
        os.path.dirname(os.path.realpath(application.path)),
        *(path for path in application.py_files if path not in single_modules),
        *(os.path.normpath(os.path.join(application.cwd, path)) for path in python_path),
    )
    workspace = Workspace(
        tag, application.cwd, spec.scratch, spec.log, import_paths, spec.ship_code, slow_imports
    )
    workspace.files.mkdir()
    for path in (*single_modules, *(file.path for file in application.files if not file.render)):
        copy_into(workspace.files, Path(path))
    for path in (file.path for file in application.files if file.render):
        rendered = turn.invocation.rendered[path]
        (workspace.files / Path(path).name).write_text(rendered, encoding="utf-8", newline="")
    workspace.lease.touch()
    return workspace
