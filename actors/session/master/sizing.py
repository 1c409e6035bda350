"""How large a session on a master is. Only a standalone master is asked what it has."""

import os
from collections.abc import Sequence
from dataclasses import replace

from paceline.actors.cluster import jobs
from paceline.actors.session.java import java_environment
from paceline.actors.session.sizing import (
    Node,
    SessionSize,
    describe,
    left_beside,
    machine_cores,
    room_for,
    size_session,
)
from paceline.dsl.check.masters import local_threads
from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import SparkSettings

# spark-submit's own defaults.
_EXECUTORS, _CORES, _MEMORY = 2, 1, 1024
_SURVEY_LIMIT = 120.0
_SURVEY = jobs.RayJob[tuple[str, dict[str, str]], list[Node] | PipelineError](
    "paceline.actors.session.master.standalone"
)


def size_on_master(
    spark: SparkSettings, workers: Sequence[Node], beside: SessionSize | None = None
) -> SessionSize:
    """`beside` is a session that is on the same master meanwhile. Raises PipelineError if it cannot start."""
    assert spark.master
    if not spark.is_remote:
        threads = local_threads(spark.master) or machine_cores()
        return SessionSize(1, threads, spark.driver_memory or spark.memory or _MEMORY * threads, on_ray=False)
    is_standalone = spark.master.startswith("spark://")
    if is_standalone and (most := spark.conf.get("spark.cores.max", "")).isdecimal() and not spark.executors:
        spark = replace(spark, cores=spark.cores or _CORES, executors=max(1, int(most) // (spark.cores or 1)))
    if workers:
        return _size_on_workers(spark, workers, beside)
    size = spark.executors or _EXECUTORS, spark.cores or _CORES, spark.memory or _MEMORY
    return SessionSize(*size, on_ray=False)


def _size_on_workers(
    spark: SparkSettings, workers: Sequence[Node], beside: SessionSize | None
) -> SessionSize:
    """As under spark-submit, it starts with fewer executors than it asks for, if one fits."""
    if beside:
        granted = replace(beside, executors=min(beside.executors, room_for(beside, workers)), on_ray=True)
        workers = [each for each in left_beside(granted, workers, holds_cpus=True) if each.cpus]
    size = size_session(spark, workers, embedded=False) if workers else None
    if size is None or not room_for(size, workers):
        needs = f"an executor needs {describe([Node(size.cores, size.memory)])}, and " if size else ""
        has = f"have {describe(workers) or 'no core'}{' left' if beside else ''}"
        cure = "`executors`, `cores` or `memory` in the `spark` blocks" if beside else "`cores` or `memory`"
        raise PipelineError(
            f"The Spark session can never start: {needs}the workers of {spark.master} {has}. Lower {cure}."
        )
    return replace(size, on_ray=False)


def survey_workers(spark: SparkSettings) -> Sequence[Node]:
    """The live workers of a standalone master; none for a master of another kind. Takes a few seconds."""
    master = spark.master
    if not (master and master.startswith("spark://")):
        return ()
    java_environment(os.environ)
    with _SURVEY.asking(master) as channel:
        channel.send((master, dict(spark.conf)))
        if not channel.poll(_SURVEY_LIMIT):
            raise PipelineError(f"The Spark master at {master} did not answer in {_SURVEY_LIMIT:.0f} s.")
        return jobs.receive(channel, 0)
