"""PySpark's worker daemon on an executor, serving one attempt and ending with it.

Spark starts a daemon for each distinct environment and never stops one; it does start another on demand.
"""

import contextlib
import gc
import glob
import importlib
import os
import shutil
import signal
import socket
import sys
import tempfile
from collections.abc import Callable, Mapping
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any

from paceline.actors.spark import effects, sample_guard
from paceline.actors.spark.executor.python import FOLDER_VARIABLE
from paceline.actors.spark.executor.shipping import receive
from paceline.actors.spark.workspace import VARIABLE, Workspace

# Set only where a master, and not Ray, started the executor.
_EXECUTOR_FOLDER = os.environ.get(FOLDER_VARIABLE)
# Set by spark.sql.pyspark.worker.logging.enabled: Spark then reads log records from standard output.
_WORKER_LOGGING = "PYSPARK_SPARK_SESSION_UUID"
_TICK = 0.25
_IDLE_TICKS = 40


class _Watch:
    """Ends the daemon when the attempt's lease is gone or, on a host that cannot see it, when idle."""

    def __init__(self, workspace: Workspace) -> None:
        self._lease = workspace.lease if os.path.exists(workspace.lease) else None
        self._idle_ticks = 0

    def __call__(self, _signal: int, _frame: FrameType | None) -> None:
        self._idle_ticks = 0 if has_children() else self._idle_ticks + 1
        if self._idle_ticks > _IDLE_TICKS or (self._lease and not self._lease.exists()):
            os.killpg(os.getpid(), signal.SIGKILL)


class _Worker:
    """Before each task, PySpark puts its shared folder on a worker's path, and then each added archive."""

    def __init__(self, workspace: Workspace, add_path: Callable[[str], object]) -> None:
        self._workspace = workspace
        self._add_path = add_path
        self._here: Workspace | None = None

    def add_path(self, path: str) -> object:
        """True tells Spark 4 that there may be new modules."""
        from pyspark.files import SparkFiles

        workspace = self._workspace
        if path == SparkFiles._root_directory:  # on a cluster it is ".", which the worker is about to leave
            path = SparkFiles._root_directory = os.path.join(_EXECUTOR_FOLDER or "", path)
        if self._here and path != SparkFiles._root_directory:
            return self._add_path(path.replace(workspace.scratch, self._here.scratch, 1))
        here = receive(workspace, path) if workspace.shipped else workspace
        if self._here is None:
            if _EXECUTOR_FOLDER:
                workspace.require_shared_outputs()
            self._here = here
            _move_in(here)
            _print_to(workspace.open_log_for_tasks())
            # Notes that stay on this host are not read, but what the rules forbid is still stopped.
            scratch = workspace.scratch if os.path.exists(workspace.lease) else here.scratch
            effects.watch(scratch)
            sample_guard.watch(scratch)
        return True


def serve_without_daemon() -> None:
    """For a worker that the driver starts directly."""
    workspace = Workspace.from_environment()
    _move_in(workspace)
    _print_to(workspace.open_log_for_tasks())


def _move_in(workspace: Workspace) -> None:
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    workspace.adopt()
    if numpys := sys.modules.get("numpy.random"):  # forks would all draw the same numbers
        numpys.seed()
    if _EXECUTOR_FOLDER:
        _link_session_files(Path(_EXECUTOR_FOLDER), workspace.files)
        os.chdir(workspace.files)
    elif os.path.isdir(workspace.cwd):
        os.chdir(workspace.cwd)
        sys.path.append(workspace.cwd)
    else:
        os.chdir(workspace.files)


def _link_session_files(executor_folder: Path, own_folder: Path) -> None:
    """On a cluster, tasks find archives and added files in their working folder."""
    for entry in executor_folder.iterdir():
        if not entry.name.startswith("paceline-") and not own_folder.is_relative_to(entry):
            with contextlib.suppress(FileExistsError):
                (own_folder / entry.name).symlink_to(entry)


def _unzip_pyspark(executor_folder: Path) -> None:
    """A zipped PySpark is compiled anew by every daemon, which takes seconds."""
    unzipped = executor_folder / "paceline-pyspark" / "site-packages"
    zipped = next((each for each in sys.path if each.endswith("pyspark.zip") and os.path.isfile(each)), None)
    if zipped is None:
        return
    if not unzipped.exists():
        unzipped.parent.mkdir(exist_ok=True)
        fresh = tempfile.mkdtemp(dir=unzipped.parent)
        shutil.unpack_archive(zipped, fresh)
        with contextlib.suppress(OSError):  # another daemon was quicker
            os.rename(fresh, unzipped)
    sys.path.insert(sys.path.index(zipped), str(unzipped))
    _drop_from_path(glob.escape(zipped))


def _print_to(log: int | None) -> None:
    if log is None:
        return
    os.dup2(log, 2)
    if _WORKER_LOGGING not in os.environ:
        os.dup2(log, 1)
        sys.stdout = sys.stderr  # which, unlike the daemon's standard output, is not held back in a buffer
    os.close(log)


def has_children() -> bool:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


def import_for(variables: Mapping[str, str]) -> None:
    """Makes the imports that the attempt's workers would each make."""
    gc.disable()  # imports make many objects and little garbage
    if "pyspark.daemon" not in sys.modules:
        if _EXECUTOR_FOLDER:
            _unzip_pyspark(Path(_EXECUTOR_FOLDER))
        else:  # the zipped copy has no bytecode, and the installed one is the same version
            _drop_from_path("*/pyspark.zip", "*/py4j-*-src.zip")
        _drop_from_path("*/spark-core_*.jar")  # it holds no module
        for name in ("org", "org.python"):  # namespaces in that JAR, where `copy` looked for Jython
            sys.modules.pop(name, None)
        importlib.import_module("pyspark.daemon")
    if VARIABLE in variables:
        importlib.import_module("pyspark.worker")
        for module in Workspace.decode(variables[VARIABLE]).slow_imports:
            with contextlib.suppress(ImportError):  # a task that needs it will say so
                importlib.import_module(module)
    gc.freeze()  # a worker collects garbage after every task, and would go over all these modules each time
    gc.enable()


def _drop_from_path(*patterns: str) -> None:
    """Before each task, Python reads the whole directory of every archive that it has ever looked in."""
    for entry in [each for each in sys.path if any(fnmatch(each, pattern) for pattern in patterns)]:
        sys.path.remove(entry)
        for looked_in in [each for each in sys.path_importer_cache if f"{each}/".startswith(f"{entry}/")]:
            del sys.path_importer_cache[looked_in]


def serve() -> None:
    from pyspark import daemon

    if VARIABLE in os.environ:  # Spark 4 finds and runs installed data sources for no application
        from pyspark import worker, worker_util

        workspace = Workspace.from_environment()
        hooks: Any = worker if hasattr(worker, "add_path") else worker_util
        hooks.add_path = _Worker(workspace, hooks.add_path).add_path
        os.setpgid(0, 0)
        signal.signal(signal.SIGALRM, _Watch(workspace))
        signal.setitimer(signal.ITIMER_REAL, _TICK, _TICK)
    module: Any = daemon
    module.worker = partial(_without_delay, daemon.worker)
    module.manager()


def _without_delay(worker: Callable[..., int], connection: socket.socket, *arguments: object) -> int:
    """For each task. Under Nagle's algorithm, either side may wait 40 ms for the other's delayed ACK."""
    if connection.family != socket.AF_UNIX:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, True)
    return worker(connection, *arguments)
