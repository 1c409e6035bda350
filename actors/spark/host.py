"""The shared driver JVM as its owner sees it: install Tenants.java there, and end tenants."""

import os
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from py4j.clientserver import ClientServer, JavaParameters, PythonParameters
from py4j.protocol import Py4JError, Py4JJavaError

from paceline.actors.spark.gateway import Gateway
from paceline.actors.spark.java_sources import SOURCES, source_of
from paceline.actors.spark.workspace import Workspace
from paceline.dsl.pipeline import Application

_INTERRUPT_AFTER = 5.0
_EVICTION_LIMIT = 45.0
_EVICTION_TRIES = 5
_ANSWER_LIMIT = 60.0


class SessionGone(Exception):
    """The driver JVM does not answer, or cannot be rid of an application."""


class DriverError(Exception):
    """The driver JVM is alive, and a call threw. The message is Java's."""


@dataclass(frozen=True)
class SparkProgress:
    """The finished and total tasks of a tenant's running stages, and the terms of a `Shape`."""

    done: int
    total: int
    position: float
    busy: float
    stages: bytes


def tenants_of(gateway: Any) -> Any:
    return gateway.entry_point


def port_scope(run: str, application: Application) -> str:
    """The days of a backfill use the same names for their memory ports."""
    return f"{run}/{application.day.value}" if application.day else run


def port_key(run: str, name: str, pass_number: int = 1) -> str:
    """An improvement holds its ports beside the earlier ones, since it may be abandoned."""
    return f"{run}/{name}" if pass_number == 1 else f"{run}/{name}/{pass_number}"


def extension(sc: Any, name: str, *, for_executors: bool = False) -> Any:
    """One of this package's Java files, compiled the first time that the session needs it."""
    tenants = tenants_of(sc._gateway)
    jar = str(Path(sc._temp_dir).with_name(f"paceline-{name}.jar")) if for_executors else None
    return tenants.extension(name, source_of(SOURCES / f"{name}.java"), jar)


def install(spark: Any) -> Gateway:
    """Makes a fresh session fit for sharing."""
    gateway = spark.sparkContext._gateway
    address = Gateway(gateway.gateway_parameters.port, gateway.gateway_parameters.auth_token)
    tenants = gateway.jvm.paceline.Tenants()
    tenants.install(spark._jsparkSession, gateway.java_gateway_server.getGateway(), address.secret)
    return address


def ui_address(spark: Any) -> str | None:
    """With the token that it asks for."""
    address: str | None = spark._jvm.paceline.UiFilter.address(spark._jsc.sc())
    return address


def load_sql_classes(spark: Any) -> None:
    """Plans a query and runs no job: useful work for the driver while the executors start."""
    spark.sql("SELECT id % 2, count(*) FROM range(2) GROUP BY 1")._jdf.queryExecution().executedPlan()


class Host:
    """A connection to the driver JVM, which threads may share. Raises `SessionGone` or `DriverError`."""

    def __init__(self, gateway: Gateway) -> None:
        parameters = JavaParameters(port=gateway.port, auth_token=gateway.secret, read_timeout=_ANSWER_LIMIT)
        self._gateway = ClientServer(parameters, PythonParameters(port=0, eager_load=False))
        self._address = gateway
        self._tenants = tenants_of(self._gateway)

    def executors(self) -> int:
        count: int = self._call("executors")
        if count < 0:
            raise SessionGone("the Spark context was stopped")
        return count

    def resize(self, executors: int) -> None:
        """Holds until this process ends. Each executor too many goes as soon as it is spare."""
        self._try("resize", os.getpid(), executors)

    def wanted_executors(self) -> int:
        count: int = self._call("wantedExecutors")
        return count

    def request_executors(self, total: int) -> None:
        self._try("requestExecutors", total)

    def examine_hosts(self, needs: str) -> list[str]:
        """Runs a task on each executor."""
        reports: str = self._call("examineHosts", needs)
        return reports.splitlines()

    def owners(self) -> dict[str, int]:
        """The process that each tenant, by tag, and each memory port or size, by key, must not outlive."""
        lines = (line.partition(" ") for line in self._call("owners").splitlines())
        return {name: int(pid) for pid, _, name in lines}

    def progress(self) -> dict[str, SparkProgress]:
        """By tag."""
        lines = (line.split(" ") for line in (self._try("progress") or "").splitlines())
        return {
            tag: SparkProgress(
                int(done), int(total), round(float(position), 9), int(busy) / 1e9, bytes.fromhex(stages)
            )
            for tag, done, total, position, busy, stages in lines
        }

    def evict(self, tag: str, once_cancelled: Callable[[], None] = lambda: None) -> None:
        """Returns when the tenant's threads, jobs, tasks and caches are gone."""
        began = time.monotonic()
        gone = self._evict_once(tag, interrupt=False)
        once_cancelled()
        while not gone:
            waited = time.monotonic() - began
            if waited > _EVICTION_LIMIT:
                raise SessionGone(f"an application's Spark work was still running after {waited:.0f} s")
            time.sleep(0.01)
            gone = self._evict_once(tag, interrupt=waited > _INTERRUPT_AFTER)

    def _evict_once(self, tag: str, *, interrupt: bool) -> bool:
        """A session that keeps failing at this must go: the application's work could still write."""
        for _ in range(_EVICTION_TRIES):
            try:
                return bool(self._call("evict", tag, interrupt))
            except DriverError as error:
                last = error
        raise SessionGone(f"an application's Spark work could not be ended: {last}")

    def free(self, ports: Iterable[str]) -> None:
        for key in ports:
            self._try("free", key)

    def sweep(self) -> None:
        self._try("sweep")

    def admit(self, workspace: Workspace, name: str) -> Gateway:
        """The calling process becomes a tenant, with a way in of its own."""
        places = workspace.cwd, workspace.scratch, workspace.log, str(workspace.task_logs)
        port = self._call("admit", workspace.tag, name, *places, os.getpid())
        self._gateway.close()
        return replace(self._address, port=port)

    def _try(self, method: str, *arguments: object) -> Any:
        """For what no result depends on."""
        try:
            return self._call(method, *arguments)
        except DriverError as error:
            print(f"paceline: the Spark driver's `{method}` threw {error}", file=sys.stderr)
            return None

    def _call(self, method: str, *arguments: object) -> Any:
        try:
            return getattr(self._tenants, method)(*arguments)
        except Py4JJavaError as error:
            raise DriverError(error.java_exception.toString()) from None
        except (Py4JError, OSError) as error:
            raise SessionGone(f"the Spark driver did not answer ({type(error).__name__})") from error
