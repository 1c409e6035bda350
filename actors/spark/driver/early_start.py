"""Starts the driver's JVM, and compiles Paceline's classes there, while RayDP starts its master's two."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from pyspark import SparkConf, SparkContext
from raydp.spark import SparkCluster

from paceline.actors.spark.java_classes import compile_into, shared_packages

_set_up_master: Any = SparkCluster._set_up_master


def overlap_with_master(classes: Path) -> None:
    cluster: Any = SparkCluster
    cluster._set_up_master = lambda *arguments, **named: _start_both(classes, *arguments, **named)


def _start_both(classes: Path, cluster: Any, *arguments: Any, **named: Any) -> None:
    conf = SparkConf(loadDefaults=False).setAll(list(cluster._configs.items()))
    with ThreadPoolExecutor(1) as beside:
        master = beside.submit(_set_up_master, cluster, *arguments, **named)
        SparkContext._ensure_initialized(conf=conf)
        compile_into(classes, shared_packages(cluster._configs), SparkContext._gateway)
        jvm: Any = SparkContext._jvm
        # Loading the parser and the built-in functions is most of what a first query costs.
        jvm.org.apache.spark.sql.catalyst.parser.CatalystSqlParser().parsePlan("SELECT a FROM b")
        jvm.org.apache.spark.sql.catalyst.analysis.FunctionRegistry.builtin()
        master.result()
    jvm.System.setProperty("spark.master", cluster.get_cluster_url())
