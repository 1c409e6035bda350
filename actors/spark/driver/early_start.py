"""Starts the driver's JVM while RayDP starts its master's two, and not after them."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from pyspark import SparkConf, SparkContext
from raydp.spark import SparkCluster

_set_up_master: Any = SparkCluster._set_up_master


def overlap_with_master() -> None:
    cluster: Any = SparkCluster
    cluster._set_up_master = _start_both


def _start_both(cluster: Any, *arguments: Any, **named: Any) -> None:
    conf = SparkConf(loadDefaults=False).setAll(list(cluster._configs.items()))
    with ThreadPoolExecutor(1) as beside:
        master = beside.submit(_set_up_master, cluster, *arguments, **named)
        SparkContext._ensure_initialized(conf=conf)
        jvm: Any = SparkContext._jvm
        # Loading the parser and the built-in functions is most of what a first query costs.
        jvm.org.apache.spark.sql.catalyst.parser.CatalystSqlParser().parsePlan("SELECT a FROM b")
        jvm.org.apache.spark.sql.catalyst.analysis.FunctionRegistry.builtin()
        master.result()
    jvm.System.setProperty("spark.master", cluster.get_cluster_url())
