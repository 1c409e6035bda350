"""Real HDFS, and YARN if asked for, on loopback: Hadoop's mini cluster."""

import itertools
import os
import shutil
import subprocess
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote_plus, unquote_plus
from xml.sax.saxutils import escape

import psutil
from s3_kit import free_ports, require_package

NAME_SERVICE = "lab"
_JARS = (
    *(f"org.apache.hadoop:hadoop-client-{part}:3.3.6" for part in ("api", "runtime", "minicluster")),
    *(f"org.bouncycastle:{part}-jdk15on:1.70" for part in ("bcprov", "bcpkix", "bcutil")),
    "org.slf4j:slf4j-api:1.7.36",
    "org.slf4j:slf4j-reload4j:1.7.36",
    "ch.qos.reload4j:reload4j:1.2.19",
    "commons-logging:commons-logging:1.1.3",
    "jakarta.xml.bind:jakarta.xml.bind-api:2.3.2",
    "jakarta.activation:jakarta.activation-api:1.2.1",
    "junit:junit:4.13.2",
)
_CLIENT = {
    "dfs.replication": 1,
    # Or closing a file may sleep for 400 ms.
    "dfs.client.block.write.locateFollowingBlock.initial.delay.ms": 5,
    "dfs.client.block.write.locateFollowingBlock.retries": 14,
}
_SERVER = {
    **_CLIENT,
    "dfs.namenode.fs-limits.min-block-size": 0,
    "dfs.heartbeat.interval": 1,
    "yarn.scheduler.capacity.root.queues": "default",
    "yarn.scheduler.capacity.root.default.capacity": 100,
    "yarn.scheduler.capacity.maximum-am-resource-percent": 1,
    "yarn.scheduler.minimum-allocation-mb": 128,
    "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 200,
    "yarn.nodemanager.disk-health-checker.enable": "false",
    "yarn.nodemanager.pmem-check-enabled": "false",
    "yarn.nodemanager.vmem-check-enabled": "false",
    "yarn.minicluster.yarn.nodemanager.resource.memory-mb": 6144,
}

KERBEROS = {
    "hadoop.security.authentication": "kerberos",
    "dfs.namenode.kerberos.principal": "hdfs/localhost@EXAMPLE.COM",
    "dfs.data.transfer.protection": "privacy",
}


def kerberos_servers(folder):
    """The `settings` for an HDFS with a KDC. Its clients need `KERBEROS` and the KDC's files."""
    keytabs = ("namenode.keytab.file", "datanode.keytab.file", "web.authentication.kerberos.keytab")
    return {
        **KERBEROS,
        **{f"dfs.{each}": folder / "keytab" for each in keytabs},
        "kdc.port": free_ports(1)[0],
        "dfs.datanode.kerberos.principal": "hdfs/localhost@EXAMPLE.COM",
        "dfs.web.authentication.kerberos.principal": "HTTP/localhost@EXAMPLE.COM",
        "dfs.block.access.token.enable": "true",
        "ignore.secure.ports.for.testing": "true",
    }


def jar_of(artifact):
    require_package(artifact)
    group, name, version = artifact.split(":")
    return Path.home().joinpath(".m2/repository", *group.split("."), name, version, f"{name}-{version}.jar")


def write_site(file, settings):
    rows = (
        f"<property><name>{key}</name><value>{escape(str(value))}</value></property>\n"
        for key, value in settings.items()
    )
    file.parent.mkdir(exist_ok=True)
    file.write_text(f"<configuration>\n{''.join(rows)}</configuration>\n")


class Hadoop:
    """`uri` is its fs.defaultFS. `environ` sets a client up for it, and so does `conf`, for Spark.

    Its own methods take a path or a URI, and do not go through Paceline's client.
    """

    def __init__(self, process, folder):
        self._process, self._log, self._lock = process, folder / "hadoop.log", threading.Lock()
        self._numbers = itertools.count()
        addresses = [each.split("=") for each in self._answer()]
        self.name_nodes = [address for key, address in addresses if key == "name-node"]
        is_ha = len(self.name_nodes) > 1
        self.uri = f"hdfs://{NAME_SERVICE if is_ha else self.name_nodes[0]}"
        sites = {
            "core": {"fs.defaultFS": self.uri},
            "hdfs": _CLIENT | (_name_service(self.name_nodes) if is_ha else {}),
            "yarn": {key: address for key, address in addresses if key != "name-node"},
        }
        self.conf_dir = folder / "conf"
        for name, settings in sites.items():
            write_site(self.conf_dir / f"{name}-site.xml", settings)
        self.environ = {"HADOOP_CONF_DIR": str(self.conf_dir)}
        self.conf = {
            f"spark.hadoop.{key}": str(value) for each in sites.values() for key, value in each.items()
        }

    def new_folder(self):
        return f"{self.uri}/data/{next(self._numbers)}"

    def write(self, uri, text):
        self._ask("write", uri, text)

    def leave_open(self, uri, text):
        """As a writer does that has flushed the file, and not closed it yet."""
        self._ask("leave-open", uri, text)

    def read(self, uri):
        return self._ask("read", uri)[0]

    def names(self, uri):
        """Of the files below a folder."""
        start = _path(uri) + "/"
        return sorted(each.removeprefix(start) for each in self._ask("files", uri) if each.startswith(start))

    def remove(self, uri):
        self._ask("remove", uri)

    def chmod(self, uri, mode):
        self._ask("chmod", uri, f"{mode:o}")

    def fail_over(self):
        self._ask("fail-over")

    @contextmanager
    def name_node_down(self):
        """For a cluster that has only one."""
        self._ask("stop-name-node")
        try:
            yield
        finally:
            self._ask("start-name-node")

    def lines(self, uri):
        """Sorted, of all the parts below a folder."""
        parts = (name for name in self.names(uri) if name.rpartition("/")[2].startswith("part-"))
        return sorted(line for name in parts for line in self.read(f"{uri}/{name}").splitlines())

    def applications(self):
        """YARN's state of each, such as RUNNING or KILLED, by id."""
        return dict(each.split("=") for each in self._ask("applications"))

    def containers(self):
        """The processes that YARN has started."""
        return psutil.Process(self._process.pid).children(recursive=True)

    def _ask(self, operation, uri="/", text=""):
        with self._lock:
            print(*map(quote_plus, (operation, _path(uri), text)), file=self._process.stdin, flush=True)
            return self._answer()

    def _answer(self):
        outcome, *words = map(unquote_plus, self._process.stdout.readline().rstrip("\n").split(" "))
        assert outcome == "ok", words or self._log.read_text()[-5000:]
        return words


def _path(uri):
    return "/" + uri.removeprefix("hdfs://").partition("/")[2]


def _name_service(name_nodes):
    provider = "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"
    return {
        "dfs.nameservices": NAME_SERVICE,
        f"dfs.ha.namenodes.{NAME_SERVICE}": ",".join(f"nn{n}" for n in range(len(name_nodes))),
        **{f"dfs.namenode.rpc-address.{NAME_SERVICE}.nn{n}": each for n, each in enumerate(name_nodes)},
        f"dfs.client.failover.proxy.provider.{NAME_SERVICE}": provider,
    }


@contextmanager
def running_hadoop(folder, *, name_nodes=1, yarn_nodes=0, settings=None):
    """With several `name_nodes` it is a name service with high availability. `settings` are the servers'."""
    java = Path(shutil.which("javac")).resolve().with_name("java")
    command = [
        *(java, "-Xmx768m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"),
        *("--add-opens=java.base/java.lang=ALL-UNNAMED", f"-Djava.io.tmpdir={folder}"),
        *("-cp", os.pathsep.join(str(jar_of(each)) for each in _JARS)),
        *(Path(__file__).with_name("MiniHadoop.java"), folder, name_nodes, yarn_nodes),
        *(f"{key}={value}" for key, value in (_SERVER | (settings or {})).items()),
    ]
    with (
        (folder / "hadoop.log").open("w") as log,
        subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env=os.environ | {"JAVA_HOME": str(java.parents[1])},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
        ) as process,
    ):
        try:
            yield Hadoop(process, folder)
        finally:
            for container in psutil.Process(process.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    container.kill()
            process.kill()
