"""A real standalone cluster whose workers are other hosts, and a real YARN, behind one interface."""

import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tarfile
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pyspark
import pytest
from cluster_kit import QUICK_JVM, describe, wait_for
from hadoop_kit import running_hadoop

SPARK_HOME = Path(pyspark.__file__).parent
BASE_PYTHON = Path(sys._base_executable)
EDGE = "10.78.0.1"
_PORT, _WEB_PORT = 7077, 8080
_CHECKOUT = Path(__file__).parents[2]
_ACTIVE = ("NEW", "NEW_SAVING", "SUBMITTED", "ACCEPTED", "RUNNING")
# A host has its own network, processes, name and /tmp. It keeps Spark and the shared folder, and loses every
# folder that holds Paceline or a package.
_BOOT = """
    until ip link set eth0 up 2>/dev/null; do sleep 0.05; done
    ip address add "$ADDRESS/24" dev eth0; ip link set lo up; hostname "$NAME"
    mount -t tmpfs tmpfs /run; mkdir /run/spark /run/shared
    mount --bind "$SPARK" /run/spark; mount --bind "$SHARED" /run/shared
    printf '127.0.0.1 localhost\\n%s %s\\n' "$ADDRESS" "$NAME" >/run/hosts; mount --bind /run/hosts /etc/hosts
    cd /; for folder in "$@"; do [ ! -d "$folder" ] || mount -t tmpfs tmpfs "$folder"; done
    mkdir -p "$SHARED"; [ -z "$SHARES" ] || mount --bind /run/shared "$SHARED"
    /run/spark/bin/spark-class org.apache.spark.deploy.worker.Worker \\
        --host "$ADDRESS" --cores "$CORES" --memory 3g --work-dir /tmp/work "$MASTER" &
    wait
"""


def _ip(line):
    subprocess.run(["ip", *line.split()], check=True)


def _daemon_environment(home):
    java = Path(shutil.which("java")).resolve().parents[1]
    return {
        "PATH": f"{BASE_PYTHON.parent}:/usr/sbin:/usr/bin:/sbin:/bin",
        "JAVA_HOME": os.environ.get("JAVA_HOME", str(java)),
        "SPARK_HOME": str(home),
        "SPARK_SCALA_VERSION": next(SPARK_HOME.glob("jars/spark-core_*")).name.split("_")[1][:4],
        "SPARK_DAEMON_JAVA_OPTS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "SPARK_DAEMON_MEMORY": "512m",
    }


class Standalone:
    """`shared` is the one folder that its workers have in common with this host."""

    def __init__(self, folder, cores):
        self.master = f"spark://{EDGE}:{_PORT}"
        # Or a fetch from a host that has lost power waits for over a minute.
        conf = {
            **QUICK_JVM,
            "spark.shuffle.io.connectionCreationTimeout": "5s",
            "spark.shuffle.io.maxRetries": 0,
        }
        self.spark = {"master": self.master, "memory": "512m", "conf": conf}
        self.env = {}
        self.shared = folder / "shared"
        self.shared.mkdir()
        self.hosts = {}
        self.master_process = None
        self._folder, self._cores, self._booted = folder, cores, 0

    def state(self):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with (
            suppress(OSError, json.JSONDecodeError),
            direct.open(f"http://{EDGE}:{_WEB_PORT}/json/", timeout=30) as page,
        ):
            return json.load(page)
        return None

    def active(self):
        return [each["id"] for each in self.state()["activeapps"]]

    def boot(self, count, shares=True):
        for _ in range(count):
            self._boot(shares)
        wait_for(lambda: (self.state() or {}).get("aliveworkers") == len(self.hosts), "the workers")

    def _boot(self, shares):
        self._booted += 1
        name, address = f"worker{self._booted}", f"10.78.0.{10 + self._booted}"
        hidden = dict.fromkeys(map(str, (SPARK_HOME.parent, sys.prefix, _CHECKOUT, self._folder, "/tmp")))
        given = {"NAME": name, "ADDRESS": address, "MASTER": self.master, "CORES": str(self._cores)}
        given["SHARES"] = "yes" if shares else ""
        apart = shlex.split("unshare --net --mount --uts --pid --mount-proc --fork --kill-child")
        with (self._folder / f"{name}.log").open("w") as log:
            host = self.hosts[name] = subprocess.Popen(
                [*apart, "bash", "-ec", _BOOT, "boot", *hidden],
                env=_daemon_environment("/run/spark") | given | {"SPARK": SPARK_HOME, "SHARED": self.shared},
                stdout=log,
                stderr=log,
            )
        ours = os.readlink("/proc/self/ns/net")
        wait_for(lambda: os.readlink(f"/proc/{host.pid}/ns/net") != ours, "the host's network")
        _ip(f"link add {name} master spark-lan up type veth peer name eth0 netns {host.pid}")

    def power_off(self, host):
        self.hosts[host].kill()
        self.hosts.pop(host).wait()

    def kill_worker(self, host, _executor_pid):
        """The worker with all that runs on its host. Another host takes its place."""
        self.power_off(host)
        self.boot(1)


@contextmanager
def running_standalone(folder, workers=2, cores=2):
    if os.geteuid() or [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.skip("it makes test hosts, and so needs root and a network of its own (see testing.md)")
    cluster = Standalone(folder, cores)
    with ExitStack() as afterwards, (folder / "master.log").open("w") as log:
        _ip("link add spark-lan up type bridge")
        afterwards.callback(_ip, "link delete spark-lan")
        _ip(f"address add {EDGE}/24 dev spark-lan")
        options = f"--host {EDGE} --port {_PORT} --webui-port {_WEB_PORT}".split()
        master = cluster.master_process = subprocess.Popen(
            [SPARK_HOME / "bin/spark-class", "org.apache.spark.deploy.master.Master", *options],
            env=_daemon_environment(SPARK_HOME) | {"SPARK_LOCAL_IP": EDGE},
            stdout=log,
            stderr=log,
        )
        afterwards.callback(
            lambda: [(each.kill(), each.wait()) for each in (master, *cluster.hosts.values())]
        )
        wait_for(cluster.state, "the master")
        cluster.boot(workers)
        yield cluster


class Yarn:
    """Its queue `single` runs one application at a time. Its executors are on this host."""

    def __init__(self, hadoop, folder):
        self.hadoop = hadoop
        self.master = "yarn"
        conf = {
            **QUICK_JVM,
            "spark.yarn.jars": f"local:{SPARK_HOME}/jars/*",
            "spark.yarn.am.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        }
        self.spark = {"master": "yarn", "memory": "512m", "conf": conf}
        self.env = {**hadoop.environ, "SPARK_LOCAL_IP": "127.0.0.1"}
        self.shared = folder / "shared"
        self.shared.mkdir()

    def active(self):
        return [name for name, state in self.hadoop.applications().items() if state in _ACTIVE]

    def kill_worker(self, _host, executor_pid):
        """The mini cluster's node managers share a JVM, so it is the container that goes."""
        (executor,) = (each for each in self.hadoop.containers() if each.pid == executor_pid)
        assert "ExecutorBackend" in describe(executor)
        for process in (*executor.children(recursive=True), executor):
            process.send_signal(signal.SIGKILL)


@contextmanager
def running_yarn(folder):
    queues = {"queues": "default,single"}
    for name in ("default", "single"):
        queues |= {f"{name}.capacity": 50, f"{name}.user-limit-factor": 2}
    queues["single.maximum-am-resource-percent"] = 0.01
    settings = {f"yarn.scheduler.capacity.root.{key}": value for key, value in queues.items()}
    (folder / "hadoop").mkdir()
    with running_hadoop(folder / "hadoop", yarn_nodes=1, settings=settings) as hadoop:
        yield Yarn(hadoop, folder)


def pack_environment(folder):
    """A virtual environment that alone has the module `only_packed`."""
    environment = folder / "environment"
    subprocess.run([BASE_PYTHON, "-m", "venv", "--without-pip", environment], check=True)
    next(environment.glob("lib/python*/site-packages")).joinpath("only_packed.py").write_text("ANSWER = 42\n")
    with tarfile.open(folder / "env.tar.gz", "w:gz") as archive:
        archive.add(environment, ".")
    shutil.rmtree(environment)
    return folder / "env.tar.gz"
