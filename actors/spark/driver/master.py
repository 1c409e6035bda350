"""RayDP's master, in one JVM beside the session's process, and closed to other users of its host.

As RayDP starts it, it is a Python actor and two JVMs in series, with ports that run code for anyone.
"""

import os
import shlex
import subprocess
import tempfile
import time
from importlib import metadata
from pathlib import Path
from typing import Any

import pyspark
import ray
from packaging.requirements import Requirement
from py4j.java_gateway import GatewayParameters, JavaGateway
from raydp import versions
from raydp.spark import SparkCluster, ray_cluster_master

SECRET_FILE = "spark.paceline.credentials"

_raydp: Any = ray_cluster_master
_RayDPMaster: Any = _raydp.RayDPSparkMaster.__ray_actor_class__


class Master:
    """Its JVM is a Ray job that owns the executors, and ends with this process."""

    def __init__(self, configs: dict[str, str]) -> None:
        # It starts no more executors than this setting says, and counts a restarted one twice.
        # The driver has its own copy of the setting, for the first executors.
        if cores := configs.get("spark.paceline.mostCores"):
            configs = configs | {"spark.executor.instances": str(2 * int(cores))}
        raydps = _RayDPMaster(configs)
        class_path = os.pathsep.join(raydps._prepare_jvm_classpath())
        self.gateway = _launch(_java_options(configs), class_path)
        jvm = self.gateway.jvm
        for key, value in configs.items():
            jvm.System.setProperty(key, value)
        master = jvm.org.apache.spark.deploy.raydp.RayAppMaster
        master.setProperties(raydps._generate_ray_configs())
        jvm.io.ray.api.Ray.init()
        self._master = master(class_path)
        self.url: str = self._master.getMasterUrl()


def raydp_class_path() -> list[str]:
    """What each JVM of a session has, unless its settings add to that."""
    return list(_RayDPMaster({})._prepare_jvm_classpath())


def replace_raydp_master() -> None:
    """A `SparkCluster` then has a `master`."""
    _check_pyspark()
    cluster: Any = SparkCluster
    cluster._set_up_master = lambda self, **_: setattr(self, "master", Master(self._configs))
    cluster.get_cluster_url = lambda self: self.master.url
    cluster._spark_master_handle = None


def _launch(options: list[str], class_path: str) -> Any:
    """Spark's own gateway server asks for a token, and ends when its standard input does."""
    command = ["java", *options, "-cp", class_path, "org.apache.spark.api.python.PythonGatewayServer"]
    with tempfile.TemporaryDirectory() as folder:
        address = Path(folder, "address")
        variables = {"_PYSPARK_DRIVER_CONN_INFO_PATH": str(address), "PYSPARK_PIN_THREAD": "false"}
        process = subprocess.Popen(command, stdin=subprocess.PIPE, env={**os.environ, **variables})
        while not address.exists():
            if process.poll() is not None:
                raise OSError(f"the JVM of RayDP's master exited with status {process.returncode}")
            time.sleep(0.02)
        fields = address.read_bytes()  # the port, the token's length, the token
    port, token = int.from_bytes(fields[:4]), fields[8:].decode()
    parameters = GatewayParameters(port=port, auth_token=token, auto_convert=True)
    return JavaGateway(gateway_parameters=parameters, java_process=process)


def _java_options(conf: dict[str, str]) -> list[str]:
    node: Any = ray._private.worker._global_node
    authentication = ["-Dspark.authenticate=true", f"-Dhadoop.token.files={conf[SECRET_FILE]}"]
    return [
        *shlex.split(conf[_raydp.RAYDP_APPMASTER_EXTRA_JAVA_OPTIONS]),
        *shlex.split(os.environ.get("JAVA_OPTS", "")),
        f"-javaagent:{conf[_raydp.SPARK_JAVAAGENT]}",
        f"-Dray.logging.dir={node.get_logs_dir_path()}",
        f"-D{_raydp.SPARK_RAY_LOG4J_FACTORY_CLASS_KEY}={versions.RAY_LOG4J_VERSION}",
        f"-D{versions.RAY_LOG4J_CONFIG_FILE_NAME_KEY}={conf[_raydp.RAY_LOG4J_CONFIG_FILE_NAME]}",
        *authentication,
        # Ray gives these to each JVM of this job: the executors, and a shuffle service.
        *(f"-Dray.job.jvm-options.{number}={option}" for number, option in enumerate(authentication)),
    ]


def _check_pyspark() -> None:
    """pip only warns when one of the two is replaced later, and the executors would then never start."""
    needs = map(Requirement, metadata.requires("raydp") or ())
    allowed = next(each.specifier for each in needs if each.name == "pyspark")
    if not allowed.contains(pyspark.__version__, prereleases=True):
        raise RuntimeError(
            f"RayDP {metadata.version('raydp')} needs pyspark{allowed}, but {pyspark.__version__} is "
            "installed. See docs/guide/spark-versions.md."
        )
