"""The spark-submit side. Its standard output holds the script's standard error too, as our logs do."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from cluster_kit import wait_for
from py4j.clientserver import ClientServer, JavaParameters, PythonParameters
from spark_examples import SPARK

from differential.cases import CONF, QUICK_JVM, SCRIPTS, TIMEOUT

_QUICK_JVM = f"{QUICK_JVM} -XX:+UseSerialGC"


@contextmanager
def _submitted(script_and_args, cwd):
    """Yields the process, and the file that takes its standard output."""
    conf = {**CONF, "spark.ui.enabled": "false", "spark.log.level": "WARN"}
    with tempfile.TemporaryDirectory() as home:
        # A home without pyspark.zip: Python then takes the installed package, which is already compiled.
        for name in ("bin", "jars"):
            Path(home, name).symlink_to(SPARK / name)
        command = [
            *(f"{home}/bin/spark-submit", "--master", "local[2]"),
            *("--driver-java-options", f"{_QUICK_JVM} -Djava.io.tmpdir={home}"),
            *(f"--conf={key}={value}" for key, value in conf.items()),
            *script_and_args,
        ]
        variables = {"PYSPARK_PYTHON": sys.executable, "SPARK_HOME": home, "SPARK_LAUNCHER_OPTS": _QUICK_JVM}
        printed = Path(home, "stdout")
        with printed.open("a") as stdout, (cwd.parent / "stderr").open("w") as stderr:
            process = subprocess.Popen(
                command, cwd=cwd, env=os.environ | variables, stdout=stdout, stderr=stderr, process_group=0
            )
        try:
            yield process, printed
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()


def _command(case):
    return [case.script, *case.args, *case.outputs]


def spark_submit(record):
    record.begin()
    start = time.monotonic()
    with _submitted(_command(record.case), record.work) as (process, printed):
        succeeded = process.wait(TIMEOUT) == 0
        record.save(succeeded, printed.read_text(errors="replace"), time.monotonic() - start)


@contextmanager
def shared_jvm():
    """Yields a function like `spark_submit`, which starts no JVM for each script and so takes much less time.

    spark-submit runs Python as a child of its JVM, with the gateway's address in the environment. Here one
    JVM serves such children in turn. Each has its own interpreter, and starts its own SparkContext.
    """
    with tempfile.TemporaryDirectory() as folder:
        cwd, saved = Path(folder, "work"), Path(folder, "environment.json")
        cwd.mkdir()
        with _submitted([SCRIPTS / "lend_gateway.py", saved], cwd) as (process, printed):
            wait_for(lambda: saved.exists() or process.poll() is not None, "spark-submit")
            assert saved.exists(), Path(folder, "stderr").read_text()
            environment = json.loads(saved.read_text())
            yield lambda record: _run_beside(record, environment, cwd, printed)


def _run_beside(record, environment, cwd, printed):
    record.begin()
    _move_contents(record.work, cwd)  # a JVM cannot change its working folder
    printed.write_text("")
    start = time.monotonic()
    with printed.open("a") as output:
        command = [sys.executable, *_command(record.case)]
        done = subprocess.run(
            command, cwd=cwd, env=environment, stdout=output, stderr=output, timeout=TIMEOUT
        )
    _stop_context(environment)
    _move_contents(cwd, record.work)
    text = printed.read_text(errors="replace").replace(str(cwd), str(record.work))
    record.save(done.returncode == 0, text, time.monotonic() - start)


def _move_contents(source, target):
    for each in source.iterdir():
        shutil.move(each, target)


def _stop_context(environment):
    port, secret = int(environment["PYSPARK_GATEWAY_PORT"]), environment["PYSPARK_GATEWAY_SECRET"]
    gateway = ClientServer(JavaParameters(port=port, auth_token=secret), PythonParameters(eager_load=False))
    spark = gateway.jvm.org.apache.spark
    active = getattr(getattr(spark, "SparkContext$"), "MODULE$").getActive()
    if active.isDefined():
        active.get().stop()
    spark.sql.SparkSession.clearDefaultSession()
    gateway.close()
