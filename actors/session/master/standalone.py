"""The process that asks a standalone master which workers it has."""

from collections.abc import Mapping
from typing import Any

from py4j.protocol import Py4JJavaError

from paceline.actors.session.master.helper_jvm import helper_jvm
from paceline.actors.session.master.reach import answering
from paceline.actors.session.sizing import Node
from paceline.dsl.errors import PipelineError
from paceline.system.processes import Channel

_ANSWER_LIMIT = "20s"


def main(channel: "Channel[list[Node] | PipelineError, tuple[str, dict[str, str]]]") -> None:
    try:
        channel.send(workers_of(*channel.recv()))
    except PipelineError as error:
        channel.send(error)


def workers_of(master: str, conf: Mapping[str, str]) -> list[Node]:
    """Of several masters, those on standby know of no worker."""
    addresses = answering(master)
    with helper_jvm(conf) as gateway:
        try:
            states = [_state(gateway.jvm, address) for address in addresses]
        except Py4JJavaError as error:
            cause = error.java_exception.getCause() or error.java_exception
            raise PipelineError(
                f"{master} did not answer as a Spark master does ({cause.toString().splitlines()[0][:300]}). "
                "Check the port, that PySpark here has the cluster's version, and any spark.authenticate."
            ) from None
        workers = (worker for state in states for worker in state.workers() if worker.isAlive())
        return [Node(each.cores(), each.memory(), is_here=False) for each in workers if each.cores()]


def _state(jvm: Any, address: str) -> Any:
    """As Spark's own client for cluster mode asks for it."""
    spark = jvm.org.apache.spark
    conf = spark.SparkConf().set("spark.rpc.askTimeout", _ANSWER_LIMIT)
    conf.set("spark.rpc.lookupTimeout", _ANSWER_LIMIT)
    security = spark.SecurityManager(conf, jvm.scala.Option.empty(), _secret_file_setting(spark))
    client = spark.rpc.RpcEnv.create("paceline", "localhost", 0, conf, security, True)
    endpoint = client.setupEndpointRef(spark.rpc.RpcAddress.fromSparkURL(f"spark://{address}"), "Master")
    question = getattr(getattr(spark.deploy, "DeployMessages$RequestMasterState$"), "MODULE$")
    return endpoint.askSync(question, jvm.scala.reflect.ClassTag.Any())


def _secret_file_setting(spark: Any) -> Any:
    return getattr(spark.SecurityManager, "$lessinit$greater$default$3")()
