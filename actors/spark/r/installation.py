"""Finds the R and the SparkR that an application would use. Imports no Spark."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass

from paceline.system.spark_release import installed_release

_INSTALL = "`micromamba install -c conda-forge r-sparkr` installs R and SparkR"
_ANSWER_LIMIT = 60.0
_MARK = "paceline:"
# Spark's own distribution has the package under its home.
_FIND_SPARKR = (
    "home <- find.package('SparkR', c(.libPaths(), file.path(Sys.getenv('SPARK_HOME'), 'R', 'lib')), TRUE);"
    "version <- if (length(home)) read.dcf(file.path(home[1], 'DESCRIPTION'), 'Version') else '';"
    f"writeLines(c('', '{_MARK}', version, dirname(c(home, '')[1])))"
)


class NoR(Exception):
    """The message says what to install."""


@dataclass(frozen=True)
class Installation:
    rscript: str
    library: str


def workers_command(conf: Mapping[str, str]) -> str:
    return conf.get("spark.r.command") or conf.get("spark.sparkr.r.command") or "Rscript"


def find_r(conf: Mapping[str, str], environ: Mapping[str, str], cwd: str) -> Installation:
    """`conf` is the session's, and the others are the application's. Raises NoR."""
    release = installed_release()
    if not release.runs_r:
        raise NoR(
            f"R scripts need Spark 4, and this is Spark {release.name}. In Paceline's folder, "
            f'`pip install ".[spark4]"` gives Spark 4, and {_INSTALL}.'
        )
    command = conf.get("spark.r.driver.command") or workers_command(conf)
    rscript = shutil.which(command, path=environ.get("PATH", os.defpath))
    if rscript is None:
        lack = f"There is no program {command}" if "/" in command else f"{command} is not on PATH"
        raise NoR(f"{lack}: {_INSTALL}.")
    rscript = os.path.abspath(rscript)
    version, library = _sparkr_of(rscript, environ, cwd)
    if not version:
        raise NoR(
            f"{rscript} has no SparkR package: {_INSTALL}. Or set SPARK_HOME to a Spark 4 that has R/lib."
        )
    if not version.startswith("4."):
        raise NoR(f"{library} has SparkR {version}, and Spark {release.name} needs SparkR 4: {_INSTALL}.")
    return Installation(rscript, library)


def _sparkr_of(rscript: str, environ: Mapping[str, str], cwd: str) -> tuple[str, str]:
    try:
        answer = subprocess.run(
            [rscript, "--no-init-file", "--default-packages=NULL", "-e", _FIND_SPARKR],
            env=environ,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_ANSWER_LIMIT,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NoR(f"{rscript} does not work ({type(error).__name__}): {_INSTALL}.") from error
    lines = answer.stdout.partition(f"\n{_MARK}\n")[2].splitlines()
    if len(lines) < 2:
        raise NoR(f"{rscript} does not work ({answer.stderr.strip()[-300:]}): {_INSTALL}.")
    return lines[0], lines[1]
