"""A session's application on YARN: why it waits, and its end if the driver dies.

An application that runs ends by itself when it loses its driver. One that is still in the queue would stay
there. So a process outside the run waits for the session's holder to go, and then withdraws it by its tag.
"""

import contextlib
import os
import re
import secrets
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from py4j.protocol import Py4JJavaError

from paceline.system.processes import Channel, spawn

TAGS = "spark.yarn.tags"
_WITHDRAWAL_LIMIT = 120
# Hadoop's defaults would try for a quarter of an hour.
_IMPATIENT = {
    "yarn.resourcemanager.connect.max-wait.ms": "10000",
    "yarn.resourcemanager.connect.retry-interval.ms": "1000",
    "ipc.client.connect.max.retries": "0",
    "ipc.client.connect.max.retries.on.timeouts": "0",
    "ipc.client.connect.timeout": "5000",
}


def tagged(conf: Mapping[str, str]) -> dict[str, str]:
    return {**conf, TAGS: ",".join(filter(None, (conf.get(TAGS), f"paceline-{secrets.token_hex(8)}")))}


class Applications:
    """Those with the session's own tag, in a JVM that was started with the session's settings."""

    def __init__(self, jvm: Any) -> None:
        self._jvm = jvm
        self._spark = jvm.org.apache.spark.SparkConf()
        self._hadoop = jvm.org.apache.spark.deploy.SparkHadoopUtil.get().newConfiguration(self._spark)
        yarn = jvm.org.apache.hadoop.yarn
        conf = yarn.conf.YarnConfiguration(self._hadoop)
        for key, value in _IMPATIENT.items():
            conf.set(key, value)
        self._client = yarn.client.api.YarnClient.createYarnClient()
        self._client.init(conf)
        self._client.start()

    def require_answer(self) -> None:
        try:
            self._reports()
        except Py4JJavaError as error:
            said = error.java_exception.toString().splitlines()[0].partition("; For more details")[0]
            raise ConnectionError(f"YARN's ResourceManager does not answer ({said})") from None

    def why_waiting(self) -> str | None:
        """None until the application is submitted."""
        try:
            reports = self._reports()
        except Py4JJavaError:  # it may be restarted meanwhile
            return "YARN's ResourceManager does not answer"
        for report in reports:
            # Between the time stamp and the figures, which keep changing.
            said = re.sub(r"^\[.*?\]|Details ?:.*", "", report.getDiagnostics() or "", flags=re.DOTALL)
            where = f'{report.getApplicationId().toString()} is in YARN\'s queue "{report.getQueue()}"'
            return f"{where}: {' '.join(said.split()).rstrip('.')}" if said.strip() else where
        return None

    def withdraw(self) -> bool:
        """Whether there was one. What was uploaded for it goes too."""
        reports = self._reports()
        for application in (each.getApplicationId() for each in reports):
            self._client.killApplication(application)
            files = self._jvm.org.apache.hadoop.fs
            chosen = self._spark.get("spark.yarn.stagingDir", "")
            home = files.Path(chosen) if chosen else files.FileSystem.get(self._hadoop).getHomeDirectory()
            if chosen:
                user = self._jvm.org.apache.hadoop.security.UserGroupInformation.getCurrentUser()
                home = files.Path(home, user.getShortUserName())
            uploads = files.Path(home, f".sparkStaging/{application.toString()}")
            home.getFileSystem(self._hadoop).delete(uploads, True)
        return bool(reports)

    def _reports(self) -> list[Any]:
        state = self._jvm.org.apache.hadoop.yarn.api.records.YarnApplicationState
        states = self._jvm.java.util.EnumSet.allOf(state.NEW.getDeclaringClass())
        tag = self._spark.get(TAGS).rpartition(",")[2]
        return list(self._client.getApplications({"SPARK"}, states, {tag}))


class Withdrawal:
    """Unless it is called off, it withdraws the application once this process has ended, however it ends."""

    def __init__(self, conf: Mapping[str, str]) -> None:
        self._channel: Channel[dict[str, str] | None, None]
        process: subprocess.Popen[bytes]
        log = Path(f"/proc/self/fd/{sys.stderr.fileno()}")
        process, self._channel = spawn(__name__, log=log, cwd="/", env=os.environ, new_session=True)
        self._channel.send(dict(conf))
        process.wait()

    def call_off(self) -> None:
        self._channel.send(None)


def main(channel: "Channel[None, dict[str, str] | None]") -> None:
    conf = channel.recv()
    if os.fork():  # so that it is no descendant of what is killed
        return
    with contextlib.suppress(EOFError, ConnectionError):
        channel.recv()
        return
    from paceline.actors.session.master.helper_jvm import helper_jvm

    signal.alarm(_WITHDRAWAL_LIMIT)  # the JVM ends with this process
    with helper_jvm(conf or {}) as gateway:
        Applications(gateway.jvm).withdraw()
