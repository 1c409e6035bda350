"""What stands in the script's place for a SQL file, an R script, and a JAR in the shared session."""

import os
import signal
import sys

from paceline.actors.runners.process import attach
from paceline.actors.runners.process.findings import Findings, shortened


def sql() -> None:
    from paceline.actors.runners.process.sql import run_sql

    _exit_with(run_sql(attach.spec.application, attach.spec.sql, attach.spec.outputs))


def jar() -> None:
    from paceline.actors.spark.script.shared_jar import run_jar

    _exit_with(run_jar(attach.spec.application, attach.spec.args, attach.spec.workspace.log))


def r() -> None:
    from paceline.actors.runners.process.r_script import run_r
    from paceline.actors.spark.r.installation import NoR

    try:
        status, error = run_r(attach.spec, attach.memory, attach.environ)
    except NoR as lack:
        status, error = 1, str(lack)
    if error:
        Findings(attach.spec.workspace.scratch).add("error", shortened(error))
    if status < 0:  # it ends as R did
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    if status:
        os._exit(status)  # an exit handler would compute the memory ports


def _exit_with(error: str | None) -> None:
    if error is not None:
        Findings(attach.spec.workspace.scratch).add("error", shortened(error))
        sys.exit(error)
