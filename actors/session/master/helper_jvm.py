"""A JVM that has Spark's classes and no Spark context, for questions to a cluster."""

import contextlib
import os
import shlex
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pyspark
from pyspark.java_gateway import launch_gateway

from paceline.actors.session.java_options import QUICK_START
from paceline.actors.spark.properties import write_properties

# The settings that let a client in.
_ACCESS = ("hadoop.", "kerberos.", "authenticate", "network.", "ssl.", "yarn.stagingDir", "yarn.tags")


@contextlib.contextmanager
def helper_jvm(conf: Mapping[str, str]) -> Iterator[Any]:
    """Gives its gateway. A new `SparkConf` there holds as much of `conf` as it takes to be let in."""
    settings = {key: value for key, value in conf.items() if key.removeprefix("spark.").startswith(_ACCESS)}
    with tempfile.TemporaryDirectory() as folder:
        options = f"{QUICK_START} {shlex.quote(f'-Djava.io.tmpdir={folder}')}"
        settings |= {"spark.master": "local", "spark.driver.extraJavaOptions": options}
        properties = write_properties(Path(folder, "spark.properties"), settings)
        os.environ.pop("PYSPARK_GATEWAY_PORT", None)
        os.environ.update(
            SPARK_HOME=str(Path(pyspark.__file__).parent),
            PYSPARK_SUBMIT_ARGS=shlex.join(["--properties-file", properties, "pyspark-shell"]),
        )
        gateway = launch_gateway()  # type: ignore[no-untyped-call]
        try:
            yield gateway
        finally:
            gateway.proc.kill()
            gateway.proc.wait()
