"""Python imports this as it starts, because the actor has put this folder first on PYTHONPATH.

It waits here for the attempt's turn. Python itself then runs the script and ends the process, so there is
no imitation of either that could differ from `python script.py`.
"""

import importlib.machinery
import json
import os
import sys
from collections.abc import Mapping
from types import ModuleType

_VARIABLE = "PACELINE_START"


class _Pinned:
    """Finds Paceline and its PySpark where the actor has them, whatever PYTHONPATH holds."""

    def __init__(self, folders: Mapping[str, str]) -> None:
        self._folders = folders

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        folder = self._folders.get(name)
        return importlib.machinery.PathFinder.find_spec(name, [folder]) if folder else None


def _step_aside(python_path: str | None) -> None:
    """The script, and its children, see the path and the `sitecustomize` that they would have had."""
    del sys.path[0]
    if python_path is None:
        del os.environ["PYTHONPATH"]
    else:
        os.environ["PYTHONPATH"] = python_path
    this: ModuleType = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)
    except Exception as error:  # Python goes on after these too
        if getattr(error, "name", None) != __name__:
            print(f"Error in sitecustomize: {error!r}", file=sys.stderr)
    sys.modules.setdefault(__name__, this)


def _start() -> None:
    start = json.loads(os.environ.pop(_VARIABLE))
    _step_aside(start["python_path"])
    sys.meta_path.insert(0, _Pinned(start["packages"]))
    from paceline.actors.runners.process import teardown

    teardown.register()
    from paceline.actors.runners.process import attach

    attach.import_ahead(start["imports"])
    if "listener" in start:
        from paceline.actors.runners.process import fork_server

        start["channel"] = fork_server.serve(start["listener"], start["setting"])
        teardown.begin()
    attach.await_turn(start["channel"])


if __name__ == "sitecustomize":
    try:
        _start()
    except BaseException:  # Python would otherwise run the script, outside the shared session
        sys.excepthook(*sys.exc_info())
        os._exit(1)
