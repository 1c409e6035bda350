"""Starts the driver's JVM, and gives it Paceline's classes, while RayDP's master starts."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from pyspark import SparkConf, SparkContext
from raydp.spark import SparkCluster

from paceline.actors.spark.java_classes import compile_into, move_last, shared_packages


def overlap_with_master(classes: Path) -> None:
    cluster: Any = SparkCluster
    set_up_master = cluster._set_up_master

    def start_both(self: Any, **named: Any) -> None:
        move_last(classes, self._configs)
        with ThreadPoolExecutor(1) as beside:
            master = beside.submit(set_up_master, self, **named)
            jvm = _start_driver(classes, self._configs)
            master.result()
        jvm.System.setProperty("spark.master", self.get_cluster_url())

    cluster._set_up_master = start_both


def _start_driver(classes: Path, conf: dict[str, str]) -> Any:
    SparkContext._ensure_initialized(conf=SparkConf(loadDefaults=False).setAll(list(conf.items())))
    compile_into(classes, shared_packages(conf), SparkContext._gateway)
    return SparkContext._jvm
