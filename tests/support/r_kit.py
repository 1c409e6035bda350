"""R scripts in a test's project. `scripts/dev/fetch_r` installs R, and says where."""

import os
import textwrap
from pathlib import Path

import pytest

from paceline.system.spark_release import installed_release

R_FOLDER = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "paceline/r/bin")
WITH_R = {"PATH": f"{os.environ['PATH']}{os.pathsep}{R_FOLDER}"}

needs_r = pytest.mark.skipif(not (R_FOLDER / "Rscript").exists(), reason="run scripts/dev/fetch_r")
needs_spark4 = pytest.mark.skipif(not installed_release().runs_r, reason="needs the extra spark4")

# As in cluster_kit.py, scripts that run side by side meet through files.
_PRELUDE = """\
suppressPackageStartupMessages(library(SparkR))
args <- commandArgs(trailingOnly = TRUE)
HERE <- "{folder}"
signal <- function(name) invisible(file.create(file.path(HERE, name)))
await_signal <- function(name) {{
  for (n in 1:2400) if (file.access(file.path(HERE, name)) == 0) return(invisible()) else Sys.sleep(0.05)
  stop("no signal ", name)
}}
"""


def add_r(project, id, code, *, spark=True, **keys):
    """`code` finds `args`, and a session unless `spark` is false."""
    head = _PRELUDE.format(folder=project.folder) + ("invisible(sparkR.session())\n" if spark else "")
    project.write(f"{id}.R", head + textwrap.dedent(code))
    project.env = {**project.env, **WITH_R}
    project.add(id, path=f"{id}.R", **keys)
