"""Gives the attempt's folder and modules to the workers that Spark 4's driver starts without a daemon.

They read a stream from a Python data source, or set up a stateful processor.
"""

import importlib.machinery
import os
import runpy
import sys


def _start() -> None:
    sys.path.remove(os.path.dirname(__file__))
    if (hidden := importlib.machinery.PathFinder.find_spec(__name__)) and hidden.origin:
        runpy.run_path(hidden.origin, run_name=__name__)
    if "PACELINE_WORKSPACE" in os.environ and "-m pyspark.sql.streaming." in " ".join(sys.orig_argv):
        from paceline.actors.spark.executor.daemon import serve_without_daemon

        serve_without_daemon()


if __name__ == "sitecustomize":
    _start()
