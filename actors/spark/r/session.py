"""Answers the calls that RBridge.java does not pass to Spark, as PySpark would for a script of its own.

So an R script's settings, added files, memory ports and `stop` follow the same rules as a Python script's.
"""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark import SparkContext
from pyspark.files import SparkFiles
from pyspark.sql import SparkSession

from paceline.actors.spark.script.memory import MemoryPorts
from paceline.actors.spark.workspace import Workspace

# As in RWorkers.java.
_ORDERS = "paceline.r"
# SparkR adds these to what the script asks for.
_DERBY_FOLDER, _LIBRARY_PATH = "spark.r.sql.derby.temp.dir", "spark.executorEnv.LD_LIBRARY_PATH"
# How long R waits for an answer: 31 days. Spark's 100 minutes count on heartbeats, which are not sent.
PATIENCE_SECONDS = str(31 * 24 * 3600)


def give_workers(tenant: Any, workspace: Workspace, *, rscript: str, otherwise: str, library: str) -> None:
    """Tells RDaemon.java, through each task. A host that lacks `rscript` starts `otherwise`."""
    orders = {
        "rscript": rscript,
        "otherwise": otherwise,
        "library": library,
        "timeout": PATIENCE_SECONDS,
        "tag": workspace.tag,
        "cwd": workspace.cwd,
        "log": workspace.log,
        "shipped": workspace.shipped,
        "driver_host": workspace.driver_host,
        "task_logs": str(workspace.task_logs),
        "lease": str(workspace.lease),
        "files": str(workspace.files),
    }
    tenant.mark(_ORDERS, json.dumps(orders))


class RSession:
    """`unheld` says why a memory port could not be made, since SparkR only warns of an error in `stop`."""

    def __init__(
        self, bridge: Any, memory: MemoryPorts, workspace: Workspace, is_failing: Callable[[], bool]
    ) -> None:
        self._bridge = bridge
        self._memory = memory
        self._workspace = workspace
        self._is_failing = is_failing
        self.unheld: str | None = None

    def context(self, *settings: str) -> Any:
        return _started(settings).sparkContext._jsc

    def session(self, *settings: str) -> Any:
        return _started(settings)._jsparkSession

    def finish(self) -> None:
        """Holds the memory ports. R asks as it ends, while its temporary files are still there."""
        if self.unheld or self._is_failing():
            return
        if self._bridge.madeFunctions():
            # A consumer's task could not run this script's functions with this script's variables and files.
            self._memory.cut_lineage(with_copy=not self._workspace.shipped)
        try:
            self._memory.collect_views()
        except Exception as error:
            self.unheld = described(error)

    def stop(self) -> None:
        self.finish()
        spark: Any = SparkSession._instantiatedSession
        if spark:
            with self._memory.ignoring_views():
                spark.stop()

    def add_file(self, path: str, recursive: str) -> None:
        context: Any = SparkContext._active_spark_context
        context.addFile(path, recursive == "true")

    def file(self, name: str) -> str:
        return SparkFiles.get(name) if name else SparkFiles.getRootDirectory()


def described(error: Exception) -> str:
    if isinstance(error, Py4JJavaError):
        with suppress(Exception):  # the session may be gone
            return str(error.java_exception.toString())
    return str(error)


def _started(pairs: Sequence[str]) -> Any:
    settings = dict(zip(pairs[::2], pairs[1::2], strict=True))
    settings.pop(_DERBY_FOLDER, None)
    if settings.get(_LIBRARY_PATH, "").startswith("$LD_LIBRARY_PATH:"):
        del settings[_LIBRARY_PATH]
    if not settings.get("spark.master"):
        settings.pop("spark.master", None)
    builder = SparkSession.builder
    for key, value in settings.items():
        builder.config(key, value)
    return builder.getOrCreate()
