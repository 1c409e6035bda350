"""Runs a script, a SQL file or a JAR in this process, attached to the shared Spark session."""

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException

from paceline.actors.messages import AttemptSpec
from paceline.actors.runners.app_runtime import AppRuntime
from paceline.actors.runners.script import run_script
from paceline.actors.spark.script.memory import MemoryPorts
from paceline.actors.spark.script.tenant import Tenant
from paceline.actors.spark.workspace import Workspace
from paceline.dsl.invocation import Invocation
from paceline.dsl.pipeline import Application


def run_attached(
    application: Application,
    invocation: Invocation,
    spec: AttemptSpec,
    workspace: Workspace,
    runtime: AppRuntime,
) -> tuple[str | None, list[str]]:
    """Why it failed, or None; and the local files that it used."""
    assert spec.gateway
    memory = MemoryPorts(
        run=spec.run,
        tag=workspace.tag,
        owner=spec.driver_pid,
        inputs=[source.location for source in spec.sources if source.kind == "memory"],
        outputs=application.outputs,
        scratch=spec.scratch,
    )
    executor_env = {**spec.executor_environ, **invocation.env}
    # The workspace carries the module path, which must wait until the daemon has made its own imports.
    executor_env.pop("PYTHONPATH", None)
    tenant = Tenant(
        spec.gateway,
        name=application.id,
        workspace=workspace,
        memory=memory,
        conf=invocation.conf,
        executor_env=executor_env,
    )
    tenant.install()
    runtime.serve(memory)
    workspace.adopt()
    modules: list[str] = []
    try:
        error, modules = _run(application, invocation, spec)
        if error is None:
            memory.require_all()
    except (LookupError, Py4JError, PySparkException) as trouble:
        error = str(trouble)
    tenant.disconnect()
    return error, [*modules, *tenant.added_files.local_sources]


def _run(application: Application, invocation: Invocation, spec: AttemptSpec) -> tuple[str | None, list[str]]:
    if application.kind == "sql":
        from paceline.actors.runners.sql import run_sql

        return run_sql(application, invocation.rendered[application.path], spec.outputs), []
    if application.kind == "jar":
        from paceline.actors.spark.script.shared_jar import run_jar

        return run_jar(application, invocation.args, spec.log), []
    return run_script(application.path, invocation.args)
