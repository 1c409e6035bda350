"""RayDP's master, closed to other users of its hosts.

As RayDP starts it, its py4j port and its RPC port both run code for anyone who connects.
"""

import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import pyspark
import ray
from packaging.requirements import Requirement
from py4j.java_gateway import GatewayParameters, JavaGateway
from raydp import versions
from raydp.spark import ray_cluster, ray_cluster_master

from paceline.actors.spark.java_classes import compile_into

SECRET_FILE = "spark.paceline.credentials"

_raydp: Any = ray_cluster_master
_RayDPMaster: Any = _raydp.RayDPSparkMaster.__ray_actor_class__


class PrivateMaster(_RayDPMaster):  # type: ignore[misc]
    def __init__(self, configs: dict[str, str]) -> None:
        """It starts no more executors than this setting says, and counts a restarted one twice.

        The driver has its own copy of the setting, for the first executors.
        """
        if cores := configs.get("spark.paceline.mostCores"):
            configs = configs | {"spark.executor.instances": str(2 * int(cores))}
        super().__init__(configs)

    def _launch_gateway(self, class_path: str, _popen_options: object = None) -> Any:
        """Spark's own gateway server asks for a token, and can make RayDP's entry point as well."""
        command = [
            "java",
            *self._java_options(),
            "-cp",
            class_path,
            "org.apache.spark.api.python.PythonGatewayServer",
        ]
        with tempfile.TemporaryDirectory() as folder:
            address = Path(folder, "address")
            variables = {"_PYSPARK_DRIVER_CONN_INFO_PATH": str(address), "PYSPARK_PIN_THREAD": "false"}
            # It ends when its standard input does.
            process = subprocess.Popen(command, stdin=subprocess.PIPE, env={**os.environ, **variables})
            while not address.exists():
                if process.poll() is not None:
                    raise OSError(f"the JVM of RayDP's master exited with status {process.returncode}")
                time.sleep(0.05)
            fields = address.read_bytes()  # the port, the token's length, the token
        port, token = int.from_bytes(fields[:4]), fields[8:].decode()
        gateway = JavaGateway(
            gateway_parameters=GatewayParameters(port=port, auth_token=token, auto_convert=True)
        )
        gateway.proc = process
        gateway.entry_point = gateway.jvm.org.apache.spark.deploy.raydp.AppMasterEntryPoint()
        return gateway

    def _java_options(self) -> list[str]:
        conf = self._configs
        node: Any = ray._private.worker._global_node
        return [
            *shlex.split(conf[_raydp.RAYDP_APPMASTER_EXTRA_JAVA_OPTIONS]),
            *shlex.split(os.environ.get("JAVA_OPTS", "")),
            f"-javaagent:{conf[_raydp.SPARK_JAVAAGENT]}",
            f"-Dray.logging.dir={node.get_logs_dir_path()}",
            f"-D{_raydp.SPARK_RAY_LOG4J_FACTORY_CLASS_KEY}={versions.RAY_LOG4J_VERSION}",
            f"-D{versions.RAY_LOG4J_CONFIG_FILE_NAME_KEY}={conf[_raydp.RAY_LOG4J_CONFIG_FILE_NAME]}",
            # Ray gives these to each JVM of this job: the master proper, the executors, a shuffle service.
            "-Dray.job.jvm-options.0=-Dspark.authenticate=true",
            f"-Dray.job.jvm-options.1=-Dhadoop.token.files={conf[SECRET_FILE]}",
        ]

    def compile(self, classes: Path, packages: Sequence[str]) -> None:
        compile_into(classes, packages, self._gateway)


def replace_raydp_master() -> None:
    _check_pyspark()
    module: Any = ray_cluster
    module.RayDPSparkMaster = ray.remote(PrivateMaster)


def _check_pyspark() -> None:
    """pip only warns when one of the two is replaced later, and the executors would then never start."""
    needs = map(Requirement, metadata.requires("raydp") or ())
    allowed = next(each.specifier for each in needs if each.name == "pyspark")
    if not allowed.contains(pyspark.__version__, prereleases=True):
        raise RuntimeError(
            f"RayDP {metadata.version('raydp')} needs pyspark{allowed}, but {pyspark.__version__} is "
            "installed. See docs/guide/spark-versions.md."
        )


def compile_on_master(cluster: Any, classes: Path, packages: Sequence[str]) -> None:
    """For a driver that is yet to start."""
    ray.get(cluster._spark_master_handle.compile.remote(classes, packages))
