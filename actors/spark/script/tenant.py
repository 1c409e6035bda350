"""Makes this process's PySpark attach to the shared session wherever a script would start its own.

Nothing connects until the script asks for a context. The other half is Tenants.java.
"""

import os
import sys
import threading
import weakref
from collections.abc import Mapping
from typing import Any
from unittest import mock

import pyspark.context
from py4j.protocol import Py4JNetworkError
from pyspark import SparkConf, SparkContext
from pyspark.java_gateway import launch_gateway
from pyspark.sql import Catalog, SparkSession, SQLContext

from paceline.actors.spark.executor.shipping import Shipper
from paceline.actors.spark.gateway import Gateway
from paceline.actors.spark.host import tenants_of
from paceline.actors.spark.script.added_files import AddedFiles
from paceline.actors.spark.script.memory import MemoryPorts
from paceline.actors.spark.script.settings import ScriptSettings
from paceline.actors.spark.workspace import VARIABLE, Workspace

_init_context: Any = SparkContext._do_init
_make_accumulator: Any = SparkContext.accumulator
_init_conf: Any = SparkConf.__init__
_init_session: Any = SparkSession.__init__
_get_or_create: Any = SparkSession.Builder.getOrCreate


class Tenant:
    def __init__(
        self,
        gateway: Gateway,
        *,
        name: str,
        workspace: Workspace,
        memory: MemoryPorts,
        conf: Mapping[str, str],
        executor_env: Mapping[str, str],
    ) -> None:
        self._address = gateway
        self._tag = workspace.tag
        self._name = name
        self._workspace = workspace
        self._memory = memory
        self._conf = {key: value for key, value in conf.items() if key != "spark.master"}
        self._executor_env = executor_env
        self._connections: weakref.WeakSet[Any] = weakref.WeakSet()
        self._connecting = threading.RLock()
        self._disconnected = False
        self._context_conf: dict[str, str] = {}
        self._shipper = Shipper(workspace)
        self.added_files = AddedFiles(workspace.files, self._shipper.send_news)
        self._tenants: Any = None
        self._settings: ScriptSettings

    def install(self) -> None:
        self.added_files.install()
        self._memory.install()
        os.environ["SPARK_HOME"] = os.path.dirname(pyspark.__file__)
        module: Any = pyspark.context
        module.launch_gateway = lambda _conf=None: self._connect()
        context: Any = SparkContext
        context._do_init = lambda *arguments: self._init_context(*arguments)
        context.stop = lambda sc: self._stop_context(sc)
        context.accumulator = _accumulator
        context.cancelAllJobs = lambda sc: sc.cancelJobsWithTag(self._tag)
        context.clearJobTags = lambda sc: sc.setLocalProperty("spark.job.tags", self._tag)
        session: Any = SparkSession
        session.__init__ = lambda *arguments, **named: self._init_session(*arguments, **named)
        session.stop = _stop_session
        session.Builder.getOrCreate = lambda builder: self._get_or_create(builder)
        conf: Any = SparkConf
        conf.__init__ = lambda *arguments, **named: self._init_conf(*arguments, **named)
        conf.getAll = lambda settings: self._all_of(settings)
        catalog: Any = Catalog
        catalog.clearCache = lambda _: self._tenants.uncacheFrames(self._tag)

    def disconnect(self) -> None:
        """Lets the JVM threads that served this process end."""
        with self._connecting:
            self._disconnected = True
            for connection in list(self._connections):
                connection.close()

    def _connect(self) -> Any:
        variables = {
            "PYSPARK_GATEWAY_PORT": str(self._address.port),
            "PYSPARK_GATEWAY_SECRET": self._address.secret,
            "PYSPARK_PIN_THREAD": "true",
        }
        with mock.patch.dict(os.environ, variables):
            gateway = launch_gateway()  # type: ignore[no-untyped-call]
        self._tenants = tenants_of(gateway)
        self._tenants.admit(self._tag, self._name, self._workspace.cwd, os.getpid())
        client = gateway._gateway_client
        create_connection = client._create_new_connection

        def enter(connection: Any) -> Any:
            self._connections.add(connection)
            self._tenants.enter(self._tag)
            return connection

        def connect_thread() -> Any:
            with self._connecting:
                if self._disconnected:  # py4j's finalizer thread would otherwise come back, and stay
                    raise Py4JNetworkError("The application has ended.")
                return enter(create_connection())

        client._create_new_connection = connect_thread
        enter(client.get_thread_connection())
        shared = SparkConf(_jconf=self._tenants.context().getConf())
        defaults = SparkConf(_jvm=gateway.jvm)
        self._settings = ScriptSettings(dict(shared.getAll()), dict(defaults.getAll()), self._workspace.cwd)
        return gateway

    def _init_conf(self, conf: Any, loadDefaults: bool = True, _jvm: Any = None, _jconf: Any = None) -> None:
        """As under spark-submit, the defaults include the application's own `conf`."""
        _init_conf(conf, loadDefaults, _jvm, _jconf)
        if loadDefaults and _jconf is None and conf._jconf is not None:
            conf.setAll([("spark.app.name", self._name), *self._conf.items()])

    def _all_of(self, conf: Any) -> list[tuple[str, str]]:
        if conf._jconf is None:
            return list(conf._conf.items())
        fields = self._tenants.settings(conf._jconf).split("\0")
        return list(zip(fields[:-1:2], fields[1::2], strict=True))

    def _init_context(
        self,
        sc: Any,
        master: str | None,
        name: str | None,
        _spark_home: str | None,
        py_files: list[str] | None,
        environment: dict[str, str] | None,
        batch_size: int,
        serializer: object,
        conf: SparkConf | None,
        _jsc: object,
        *profilers: object,
    ) -> None:
        asked = dict(conf.getAll()) if conf else {}
        asked.update(
            {key: value for key, value in (("spark.master", master), ("spark.app.name", name)) if value}
        )
        self._context_conf = {"spark.app.name": self._name, **self._conf, **self._settings.accept(asked)}
        shared = self._tenants.context()
        private = SparkConf(_jconf=shared.getConf()).setAll(list(self._context_conf.items()))
        _init_context(
            sc, None, None, None, py_files, environment, batch_size, serializer, private, shared, *profilers
        )
        sc._conf = private
        sc.environment = {
            **self._executor_env,
            **sc.environment,
            "PYTHONSAFEPATH": "1",
            VARIABLE: self._workspace.encode(),
        }
        sc.pythonExec = sys.executable
        sc._python_includes = [str(self._workspace.files / name) for name in sc._python_includes]
        self._shipper.send_news(sc)
        # Spark's scheduler waits on this process after every task that carries the accumulator.
        sc._unused_accumulator, sc._javaAccumulator = sc._javaAccumulator, None

    def _stop_context(self, sc: Any) -> None:
        if getattr(sc, "_jsc", None):
            if not _is_failing():
                self._memory.collect_views()
            sc._jsc = None
            self._tenants.renew(self._tag)
        SparkContext._active_spark_context = None

    def _get_or_create(self, builder: Any) -> Any:
        SparkContext._ensure_initialized()
        builder._options = self._settings.accept(builder._options)
        return _get_or_create(builder)

    def _init_session(
        self,
        session: Any,
        sparkContext: Any,
        jsparkSession: Any = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        current: Any = SparkSession._instantiatedSession
        first = current is None or current._sc._jsc is None
        if first:
            # Done here so that PySpark does not make it the whole JVM's default session.
            session._sc = sparkContext
            SparkSession._instantiatedSession = SparkSession._activeSession = session
        settings = {**(self._context_conf if first else {}), **self._settings.accept(options or {})}
        _init_session(session, sparkContext, jsparkSession or self._tenants.session(self._tag), settings)
        if first:
            self._memory.offer_views(session)


def _is_failing() -> bool:
    """A `with` or a `finally` also stops the context of a script that fails."""
    error = sys.exception()
    return error.code not in (None, 0) if isinstance(error, SystemExit) else error is not None


def _accumulator(sc: Any, *arguments: Any, **named: Any) -> Any:
    sc._javaAccumulator = sc._unused_accumulator
    return _make_accumulator(sc, *arguments, **named)


def _stop_session(session: Any) -> None:
    session._sc.stop()
    SparkSession._instantiatedSession = SparkSession._activeSession = None
    SQLContext._instantiatedContext = None
