"""Gives the attempt's folder and modules to the Python workers that Spark 4 starts in the driver.

They plan data sources and table functions, and read streams. No setting chooses their daemon.
"""

import importlib.machinery
import os
import runpy
import sys


def _start() -> None:
    python, *arguments = sys.orig_argv
    module = arguments[1] if arguments[:1] == ["-m"] else ""
    if module == "pyspark.daemon":
        os.execv(sys.executable, [python, "-m", "paceline.actors.spark.executor.daemon", *arguments[2:]])
    sys.path.remove(os.path.dirname(__file__))
    if (hidden := importlib.machinery.PathFinder.find_spec(__name__)) and hidden.origin:
        runpy.run_path(hidden.origin, run_name=__name__)
    if module.startswith("pyspark.") and "PACELINE_WORKSPACE" in os.environ:
        from paceline.actors.spark.executor.workers import serve_without_daemon

        serve_without_daemon()


if __name__ == "sitecustomize":
    _start()
