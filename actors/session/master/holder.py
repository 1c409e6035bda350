"""The process that holds one session on a master, or gets one ready for an isolated application."""

import contextlib
import os
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from py4j.protocol import Py4JError, Py4JJavaError
from pyspark import SparkContext
from pyspark.sql import SparkSession

from paceline.actors.session import holding
from paceline.actors.session.master import yarn
from paceline.actors.session.master.conf import conf_on_master, environment_on_master
from paceline.actors.session.master.helper_jvm import helper_jvm
from paceline.actors.session.master.queue import QueueWait
from paceline.actors.session.spec import FromSession, MasterInfo, SessionInfo, SessionSpec, ToSession
from paceline.actors.spark import host
from paceline.actors.spark.driver.upkeep import rehearse
from paceline.actors.spark.executor.python import NAMED_PYTHON, python_settings
from paceline.actors.spark.java_classes import EVERY_SESSION, compile_into, shared_packages
from paceline.system.processes import Channel

# After the first executor, in seconds. Those that come later join the running session.
_WAIT_FOR_ALL_EXECUTORS = 10.0
_POLL = 0.05
_YARN_POLL = 0.5


def main(channel: "Channel[FromSession, ToSession]") -> None:
    holding.hold(channel, lambda order: _Holder(channel, order).hold())


class _Holder:
    def __init__(self, channel: "Channel[FromSession, ToSession]", order: SessionSpec) -> None:
        self._channel = channel
        self._order = order
        self._classes = order.workdir / ("isolated-classes" if order.isolated else "shared-classes")
        self._queued = order.workdir / f"queued-{os.getpid()}"
        self._environment = environment_on_master(order)
        self._conf = conf_on_master(order, self._classes)
        # An embedded Ray keeps to loopback, where no executor of a cluster could reach the driver.
        os.environ.pop("SPARK_LOCAL_IP", None)
        os.environ.update(self._environment)
        self._withdrawal = yarn.Withdrawal(self._conf) if order.settings.master == "yarn" else None
        self._applications: yarn.Applications | None = None

    def hold(self) -> None:
        if self._order.isolated:
            self._stand_by()
            return
        try:
            self._hold_session()
        finally:
            # Quicker than the withdrawal, which has a JVM to start.
            with contextlib.suppress(Py4JError):
                if self._withdrawal and self._applications and self._applications.withdraw():
                    self._leave_nothing_to_withdraw()

    def _stand_by(self) -> None:
        """The application's own spark-submit is the driver. `Stop` says that it has ended in good order."""
        if self._withdrawal or not os.path.exists(f"{self._classes}.jar"):
            with helper_jvm(self._conf) as gateway:
                compile_into(self._classes, EVERY_SESSION, gateway)
                if self._withdrawal:
                    yarn.Applications(gateway.jvm).require_answer()
        self._channel.send(MasterInfo(self._conf["spark.master"], self._conf, self._environment))
        self._channel.recv()
        self._leave_nothing_to_withdraw()

    def _leave_nothing_to_withdraw(self) -> None:
        if self._withdrawal:
            self._withdrawal.call_off()
            self._withdrawal = None

    def _hold_session(self) -> None:
        order = self._order
        queue = QueueWait(order, self._channel.send)
        beside = ThreadPoolExecutor(1)
        self._await(beside.submit(self._start_jvm), lambda: None)
        if self._withdrawal:
            applications = yarn.Applications(SparkContext._jvm)
            applications.require_answer()
            self._applications = applications
        spark = self._await(
            beside.submit(SparkSession.builder.getOrCreate), lambda: self._look_at_yarn(queue)
        )
        try:
            gateway = host.install(spark)
            host.load_sql_classes(spark)
            session = host.Host(gateway)
            executors = self._await_executors(session, queue)
            if order.stays_warm:
                # Executors that cannot run Python still serve the rest, and each run says what they lack.
                with contextlib.suppress(Py4JJavaError):
                    rehearse(spark, with_files=not order.settings.is_remote, with_mllib=order.uses_mllib)
            ui = host.ui_address(spark)
            self._channel.send(
                SessionInfo(
                    gateway,
                    os.getpid(),
                    order.size,
                    executors,
                    ui,
                    queued=self._queued,
                    out_of_memory=order.out_of_memory,
                )
            )
            self._watch(spark, session)
        except (EOFError, TimeoutError):
            spark.stop()
            raise
        spark.stop()
        self._leave_nothing_to_withdraw()

    def _start_jvm(self) -> None:
        order, conf = self._order, self._conf
        if order.settings.is_remote:
            conf |= python_settings(Path(tempfile.mkdtemp(dir=order.workdir)), conf, sys.executable)
        holding.prepare_shared_driver(order, conf, hidden=conf)
        os.environ["PYSPARK_PYTHON"] = conf.get(NAMED_PYTHON, sys.executable)
        SparkContext._ensure_initialized()
        compile_into(self._classes, shared_packages(conf), SparkContext._gateway)

    def _await(self, work: "Future[Any]", meanwhile: Callable[[], None]) -> Any:
        while not wait([work], _YARN_POLL).done:
            self._leave_if_told()
            meanwhile()
        return work.result()

    def _look_at_yarn(self, queue: QueueWait) -> None:
        if self._applications and (why := self._applications.why_waiting()):
            queue.go_on(why)

    def _await_executors(self, session: host.Host, queue: QueueWait) -> int:
        while not session.executors():
            self._leave_if_told(_POLL)
            queue.go_on()
        give_up_at = time.monotonic() + _WAIT_FOR_ALL_EXECUTORS
        while session.executors() < self._order.size.executors and time.monotonic() < give_up_at:
            self._leave_if_told(_POLL)
        return max(1, session.executors())

    def _leave_if_told(self, within: float = 0.0) -> None:
        if self._channel.poll(within):
            raise EOFError

    def _watch(self, spark: Any, session: host.Host) -> None:
        """Returns when the owner hangs up. With dynamic allocation, an idle session may have no executor."""
        queue: QueueWait | None = None
        while not self._channel.poll(holding.WATCH_INTERVAL):
            if session.executors() or not spark.sparkContext.statusTracker().getActiveJobsIds():
                queue = None
                self._queued.unlink(missing_ok=True)
            else:
                queue = queue or QueueWait(self._order, lambda _: self._queued.touch())
                queue.go_on()
            holding.tidy(session)
