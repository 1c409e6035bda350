"""What the processes that hold a session have in common, whoever starts the executors."""

import contextlib
import os
import shlex
import sys
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NoReturn

import psutil
import pyspark

from paceline.actors.session.spec import FromSession, SessionFailed, SessionSpec, ToSession
from paceline.actors.spark.executor import startup
from paceline.actors.spark.executor.python import NAMED_PYTHON, local_python
from paceline.actors.spark.executor.stand_in import DAEMON
from paceline.actors.spark.host import Host
from paceline.actors.spark.properties import write_properties
from paceline.actors.spark.script.settings import refuse_connect
from paceline.dsl.pipeline import SparkSettings
from paceline.failures import cause_of
from paceline.system.processes import Channel, exec_clean_up, is_running, kill_tree
from paceline.system.spark_release import installed_release

WATCH_INTERVAL = 0.5


def hold(channel: "Channel[FromSession, ToSession]", work: Callable[[SessionSpec], None]) -> NoReturn:
    """Waits for the order, and ends this process with all that it started once `work` is over."""
    order: SessionSpec | None = None
    try:
        if isinstance(asked := channel.recv(), SessionSpec):
            order = asked
            os.environ["SPARK_HOME"] = str(Path(pyspark.__file__).parent)
            work(order)
    except (EOFError, BrokenPipeError):
        pass
    except Exception as error:
        traceback.print_exc()
        with contextlib.suppress(OSError):
            channel.send(SessionFailed(cause_of(str(error)) or type(error).__name__))
    finally:
        if not is_running(os.getsid(0)):
            exec_clean_up(order.workdir if order else None)
        for child in psutil.Process().children():
            kill_tree(child.pid)
        os._exit(0)


def common_conf(settings: SparkSettings) -> dict[str, str]:
    """The block's `conf`, with Paceline's defaults and what the block's other keys stand for."""
    conf = {
        "spark.ui.showConsoleProgress": "false",
        # A task that ignores its cancellation costs its executor, which is then replaced.
        "spark.task.reaper.enabled": "true",
        "spark.task.reaper.killTimeout": "20s",
        **settings.conf,
    }
    if settings.driver_memory:
        conf["spark.driver.memory"] = f"{settings.driver_memory}m"
    archives = [_as_uri(*each.rsplit("#", 1)) for each in settings.archives]
    for key, items in (("spark.jars.packages", settings.packages), ("spark.archives", archives)):
        if items:
            conf[key] = ",".join(filter(None, (conf.get(key), *items)))
    return conf


def _as_uri(source: str, name: str) -> str:
    return f"{Path(source).as_uri() if source.startswith('/') else source}#{name}"


def prepare_shared_driver(order: SessionSpec, conf: dict[str, str], hidden: Mapping[str, str]) -> None:
    """Call before PySpark starts its JVM. That reads `hidden` from a private file."""
    refuse_connect(conf)
    conf.setdefault("spark.scheduler.mode", "FAIR")
    if growth := order.settings.executor_range:
        conf["spark.paceline.mostCores"] = str(growth.most * order.size.cores)
    conf["spark.python.daemon.module"] = DAEMON
    if order.cluster.embedded and not order.settings.master:
        conf[NAMED_PYTHON] = local_python(order.workdir)
    properties = write_properties(order.workdir / f"spark-{os.getpid()}.properties", hidden)
    os.environ.update(
        PYSPARK_PYTHON=sys.executable,
        PYSPARK_PIN_THREAD="true",
        PYSPARK_SUBMIT_ARGS=shlex.join(["--properties-file", properties, "pyspark-shell"]),
    )
    os.environ.pop("PYSPARK_GATEWAY_PORT", None)
    if installed_release().driver_has_workers:
        paths = (*startup.__path__, os.environ.get("PYTHONPATH"))
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    if order.settings.conf_dir:
        os.environ["SPARK_CONF_DIR"] = order.settings.conf_dir


def tidy(session: Host) -> None:
    """Frees what ended applications hold, also those whose processes died without a word."""
    session.sweep()
    for name, pid in session.owners().items():
        if not is_running(pid):
            session.evict(name)
            session.free([name])
