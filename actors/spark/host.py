"""The shared driver JVM as its owner sees it: install Tenants.java there, and end tenants."""

import time
from collections.abc import Callable, Iterable
from importlib import resources
from pathlib import Path
from typing import Any

from py4j.clientserver import ClientServer, JavaParameters, PythonParameters
from py4j.java_gateway import JavaObject
from py4j.protocol import Py4JError

from paceline.actors.spark.gateway import Gateway

_INTERRUPT_AFTER = 5.0
_EVICTION_LIMIT = 45.0
_ANSWER_LIMIT = 60.0


class SessionGone(Exception):
    """The driver JVM does not answer, or cannot be rid of an application."""


def tenants_of(gateway: Any) -> Any:
    return JavaObject("paceline", gateway._gateway_client)


def port_key(run: str, name: str) -> str:
    return f"{run}/{name}"


def extension(sc: Any, name: str, *, for_executors: bool = False) -> Any:
    """One of this package's Java files, compiled the first time that the session needs it."""
    tenants = tenants_of(sc._gateway)
    jar = str(Path(sc._temp_dir).with_name(f"paceline-{name}.jar")) if for_executors else None
    return tenants.extension(name, _source(name), jar)


def _source(name: str) -> str:
    return resources.files(__package__).joinpath("jvm", f"{name}.java").read_text()


def install(spark: Any) -> Gateway:
    """Makes a fresh session fit for sharing."""
    gateway = spark.sparkContext._gateway
    compiler = gateway.jvm.org.codehaus.janino.SimpleCompiler()
    compiler.cook(_source("Tenants"))
    tenants = compiler.getClassLoader().loadClass("paceline.Tenants").newInstance()
    tenants.install(spark._jsparkSession, gateway.java_gateway_server.getGateway())
    return Gateway(gateway.gateway_parameters.port, gateway.gateway_parameters.auth_token)


def load_sql_classes(spark: Any) -> None:
    """Plans a query and runs no job: useful work for the driver while the executors start."""
    spark.sql("SELECT id % 2, count(*) FROM range(2) GROUP BY 1")._jdf.queryExecution().executedPlan()


class Host:
    """A connection to the driver JVM. Safe to share between threads. Calls raise `SessionGone`."""

    def __init__(self, gateway: Gateway) -> None:
        parameters = JavaParameters(port=gateway.port, auth_token=gateway.secret, read_timeout=_ANSWER_LIMIT)
        self._gateway = ClientServer(parameters, PythonParameters(port=0, eager_load=False))
        self._tenants = tenants_of(self._gateway)

    def executors(self) -> int:
        count: int = self._call("executors")
        if count < 0:
            raise SessionGone("the Spark context was stopped")
        return count

    def owners(self) -> dict[str, int]:
        """The process that each tenant, by tag, and each memory port, by key, must not outlive."""
        lines = (line.partition(" ") for line in self._call("owners").splitlines())
        return {name: int(pid) for pid, _, name in lines}

    def progress(self) -> dict[str, tuple[int, int]]:
        """The finished and total tasks of each tenant's running stages, by tag."""
        tasks: dict[str, tuple[int, int]] = {}
        for tag, done, total in map(str.split, self._call("progress").splitlines()):
            before = tasks.get(tag, (0, 0))
            tasks[tag] = before[0] + int(done), before[1] + int(total)
        return tasks

    def evict(self, tag: str, once_cancelled: Callable[[], None] = lambda: None) -> None:
        """Returns when the tenant's threads, jobs, tasks and caches are gone."""
        began = time.monotonic()
        gone = self._call("evict", tag, False)
        once_cancelled()
        while not gone:
            waited = time.monotonic() - began
            if waited > _EVICTION_LIMIT:
                raise SessionGone(f"an application's Spark work was still running after {waited:.0f} s")
            time.sleep(0.01)
            gone = self._call("evict", tag, waited > _INTERRUPT_AFTER)

    def free(self, ports: Iterable[str]) -> None:
        for key in ports:
            self._call("free", key)

    def refresh(self, paths: Iterable[str]) -> None:
        """Has what is cached of these paths read again."""
        for path in paths:
            self._call("refresh", path)

    def _call(self, method: str, *arguments: object) -> Any:
        try:
            return getattr(self._tenants, method)(*arguments)
        except (Py4JError, OSError) as error:
            raise SessionGone(f"the Spark driver did not answer ({type(error).__name__})") from error
