"""Lays out an attempt's modules and added files."""

import os
from pathlib import Path

from paceline.actors.messages import AttemptSpec
from paceline.actors.runners.base import Turn
from paceline.actors.spark.workspace import Workspace, copy_into
from paceline.dsl.locations import local_path
from paceline.dsl.pipeline import Application
from paceline.store.backends.local import LocalPath
from paceline.store.outputs.claims import claim_path
from paceline.store.state import SIDE_FOLDER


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
    claims = _claims(application, spec) if spec.ship_code else {}
    workspace = Workspace(
        tag,
        application.cwd,
        spec.scratch,
        spec.log,
        import_paths,
        spec.ship_code,
        slow_imports,
        claims=claims,
    )
    workspace.files.mkdir()
    for path in (*single_modules, *(file.path for file in application.files if not file.render)):
        copy_into(workspace.files, Path(path))
    for path in (file.path for file in application.files if file.render):
        rendered = turn.invocation.rendered[path]
        (workspace.files / Path(path).name).write_text(rendered, encoding="utf-8", newline="")
    workspace.lease.touch()
    return workspace


def _claims(application: Application, spec: AttemptSpec) -> dict[str, str]:
    """The claim on a mount point lies outside it, and so says nothing of it."""
    found = {}
    for output, given in zip(application.outputs, spec.outputs, strict=True):
        if output.kind == "path" and output.check and (path := local_path(given)):
            place = LocalPath(Path(path)).real()
            side = next((each for each in place.parents if each.name == SIDE_FOLDER), place.side_folder)
            if (claim := claim_path(side, spec.run)).exists() and not os.path.ismount(place.path):
                found[output.location] = str(claim)
    return found
