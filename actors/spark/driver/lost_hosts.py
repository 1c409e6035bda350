"""Tells Spark of hosts that Ray has given up for dead.

A host that loses power closes no connection, and Spark would wait minutes for the tasks that ran there.
"""

from typing import Any

import ray


def drop_lost_executors(spark: Any) -> None:
    """Their tasks run again elsewhere. Ray itself starts the executors again where there is room."""
    nodes = ray.nodes()  # type: ignore[no-untyped-call]
    alive = {node["NodeManagerAddress"] for node in nodes if node["Alive"]}
    for address in {node["NodeManagerAddress"] for node in nodes} - alive:
        context, jvm = spark.sparkContext._jsc.sc(), spark.sparkContext._jvm
        executors = context.taskScheduler().getExecutorsAliveOnHost(address)
        for executor in executors.get().mkString(" ").split() if executors.isDefined() else ():
            reason = jvm.org.apache.spark.scheduler.ExecutorProcessLost(
                f"the host {address} has left the Ray cluster", jvm.scala.Some(address), False
            )
            context.schedulerBackend().removeExecutor(executor, reason)
