"""Makes this process's PySpark attach to the shared session wherever a script would start its own.

Nothing connects until the script asks for a context. The other half is Tenant.java.
"""

import functools
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyspark.context
from pyspark import SparkConf, SparkContext
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession, SQLContext

from paceline.actors.spark.executor.python import NAMED_PYTHON
from paceline.actors.spark.executor.shipping import Shipper
from paceline.actors.spark.gateway import Gateway
from paceline.actors.spark.host import Host, tenants_of
from paceline.actors.spark.script import accumulators
from paceline.actors.spark.script.added_files import AddedFiles
from paceline.actors.spark.script.jvm_start import JvmStart, give_executors
from paceline.actors.spark.script.memory import MemoryPorts
from paceline.actors.spark.script.settings import EXECUTOR_OPTIONS, ScriptSettings
from paceline.actors.spark.workspace import VARIABLE, Workspace

_CHECK_PATHS = "spark.paceline.sharedPaths.check"
_init_context: Any = SparkContext._do_init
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
        upstream: Sequence[str] = (),
    ) -> None:
        self._address = gateway
        self._tag = workspace.tag
        self._name = name
        self._workspace = workspace
        self._memory = memory
        self._conf = {key: value for key, value in conf.items() if key != "spark.master"}
        self._executor_env = executor_env
        self._upstream = upstream
        self._sql_defaults: dict[str, str] = {}
        self._context_conf: dict[str, str] = {}
        self._shipper = Shipper(workspace)
        self.added_files = AddedFiles(workspace.files, self._shipper.send_news)
        self._jvm_start = JvmStart(executor_env)
        self._tenants: Any = None
        self._jvm_tenant: Any = None
        self._settings: ScriptSettings

    def install(self) -> None:
        self.added_files.install()
        self._memory.install()
        accumulators.await_updates_when_read(lambda: self._jvm_tenant)
        os.environ["SPARK_HOME"] = os.path.dirname(pyspark.__file__)
        module: Any = pyspark.context
        module.launch_gateway = lambda _conf=None: self._connect()
        context: Any = SparkContext
        context._do_init = lambda *arguments: self._init_context(*arguments)
        context.stop = lambda sc: self._stop_context(sc)
        session: Any = SparkSession
        session.__init__ = lambda *arguments, **named: self._init_session(*arguments, **named)
        session.stop = _stop_session
        session.Builder.getOrCreate = functools.wraps(_get_or_create)(lambda each: self._get_or_create(each))
        conf: Any = SparkConf
        conf.__init__ = lambda *arguments, **named: self._init_conf(*arguments, **named)
        conf.getAll = lambda settings: self._all_of(settings)

    def _connect(self) -> Any:
        gateway = _open(Host(self._address).admit(self._workspace, self._name))
        self._tenants = tenants_of(gateway)
        self._jvm_tenant = self._tenants.tenant(self._tag)
        client = gateway._gateway_client
        create_connection = client._create_new_connection

        def connect_thread() -> Any:
            connection = create_connection()
            self._jvm_tenant.enter()
            return connection

        client._create_new_connection = connect_thread
        self._jvm_tenant.enter()
        self._jvm_tenant.follow("\0".join(self._upstream))
        self._jvm_start.apply(self._tenants, self._jvm_tenant, gateway.jvm.System)
        shared = dict(SparkConf(_jconf=self._jvm_tenant.context().getConf()).getAll())
        self._sql_defaults = self._jvm_start.sql_defaults(self._tenants, shared)
        defaults = SparkConf(_jvm=gateway.jvm)
        self._settings = ScriptSettings(shared, dict(defaults.getAll()), self._workspace.cwd)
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
        # One that was made before the JVM was reached has no defaults yet, such as `setSystemProperty`'s.
        asked = {} if conf and conf._jconf is not None else dict(SparkConf().getAll())
        asked.update(conf.getAll() if conf else ())
        asked.update(
            {key: value for key, value in (("spark.master", master), ("spark.app.name", name)) if value}
        )
        defaults = {"spark.app.name": self._name, **self._sql_defaults}
        self._context_conf = {**defaults, **self._conf, **self._settings.accept(asked)}
        for key, value in self._settings.unlike_shared(self._context_conf).items():
            self._jvm_tenant.configure(key, value)
        if options := self._context_conf.get(EXECUTOR_OPTIONS):
            give_executors(options, self._jvm_tenant, sc._jvm.System)
        own = self._jvm_tenant.context()
        settings = SparkConf(_jconf=own.sc().conf())
        _init_context(
            sc, None, None, None, py_files, environment, batch_size, serializer, settings, own, *profilers
        )
        self._jvm_tenant.removeAtEnd(sc._temp_dir)
        workspace = self._workspace
        if workspace.claims and settings.get(_CHECK_PATHS, "true").strip().lower() == "false":
            workspace = replace(workspace, claims={})
        sc.environment = {
            **self._executor_env,
            **sc.environment,
            "PYTHONSAFEPATH": "1",
            VARIABLE: workspace.encode(),
        }
        sc.pythonExec = settings.get(NAMED_PYTHON, sys.executable)
        sc._python_includes = [str(self._workspace.files / name) for name in sc._python_includes]
        self._shipper.send_news(sc)
        sc._javaAccumulator = self._jvm_tenant.relay(sc._javaAccumulator)

    def _stop_context(self, sc: Any) -> None:
        if getattr(sc, "_jsc", None):
            if not _is_failing():
                self._memory.collect_views()
            sc._jsc = None
            self._jvm_tenant.renew()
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
        settings = self._settings.accept(options or {})
        if first:  # each setting costs a call, so those that the session has are left out
            later = {key: value for key, value in settings.items() if self._context_conf.get(key) != value}
            settings = self._settings.unlike_shared(self._context_conf) | later
        _init_session(session, sparkContext, jsparkSession or self._jvm_tenant.session(), settings)
        if first:
            self._memory.offer_views(session)


def _is_failing() -> bool:
    """A `with` or a `finally` also stops the context of a script that fails."""
    error = sys.exception()
    return error.code not in (None, 0) if isinstance(error, SystemExit) else error is not None


def _open(address: Gateway) -> Any:
    """PySpark takes the address from the environment, where the script's children must not find it."""
    variables = {
        "PYSPARK_GATEWAY_PORT": str(address.port),
        "PYSPARK_GATEWAY_SECRET": address.secret,
        "PYSPARK_PIN_THREAD": "true",
    }
    before = {name: os.environ[name] for name in variables.keys() & os.environ.keys()}
    os.environ.update(variables)
    try:
        gateway = launch_gateway()  # type: ignore[no-untyped-call]
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
    gateway.callback_server_parameters.auth_token = address.secret
    return gateway


def _stop_session(session: Any) -> None:
    session._sc.stop()
    SparkSession._instantiatedSession = SparkSession._activeSession = None
    SQLContext._instantiatedContext = None
