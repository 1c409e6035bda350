"""What stands in the script's place for a SQL file, and for a JAR in the shared session."""

import sys

from paceline.actors.runners.process import attach
from paceline.actors.runners.process.findings import Findings, shortened


def sql() -> None:
    from paceline.actors.runners.process.sql import run_sql

    _exit_with(run_sql(attach.spec.application, attach.spec.sql, attach.spec.outputs))


def jar() -> None:
    from paceline.actors.spark.script.shared_jar import run_jar

    _exit_with(run_jar(attach.spec.application, attach.spec.args, attach.spec.workspace.log))


def _exit_with(error: str | None) -> None:
    if error is not None:
        Findings(attach.spec.workspace.scratch).add("error", shortened(error))
        sys.exit(error)
