"""The program that an executor starts as Python.

On hosts where Paceline is not installed, Spark gives it two files: Paceline's modules, and a script that
starts a Python which finds those.
"""

import os
import re
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote, urlsplit

from paceline.actors.spark.executor.shipping import pack
from paceline.system.spark_release import installed_release

PYTHON = "spark.paceline.python"
# The one that a script's functions name. An executor starts its own in that one's place.
NAMED_PYTHON = "spark.paceline.namedPython"
# In the daemon's environment: the executor's own folder, where Spark puts files and unpacks archives.
FOLDER_VARIABLE = "PACELINE_EXECUTOR_FOLDER"
_SCRIPT_NAME, _MODULES_NAME = "paceline-python", "paceline-modules.zip"
# A packed environment whose link to Python is broken must fail, and not give way to another Python.
_SCRIPT = """\
#!/bin/sh
here=$(cd "${{0%/*}}" && pwd)
export {variable}="$here" PYTHONPATH="$here/{modules}${{PYTHONPATH:+:$PYTHONPATH}}"
for python in {candidates}; do
  if [ -L "$python" ] || command -v "$python" >/dev/null; then exec "$python" "$@"; fi
done
echo "paceline: this host has no Python: it lacks" {candidates} >&2
exit 127
"""
_STAND_IN = """\
#!{python} -IS
import sys
sys.path.append({packages!a})
from paceline.actors.spark.executor import stand_in
stand_in.main()
"""
# What any kernel takes after `#!`.
_PLAIN_PATH = re.compile(r"[!-~]{1,120}")


def local_python(folder: Path) -> str:
    """For executors on this machine: a script that is quicker to get a daemon, if one can be run there."""
    if not _PLAIN_PATH.fullmatch(sys.executable):
        return sys.executable
    script = folder / f"{_SCRIPT_NAME}-{os.getpid()}"
    script.write_text(_STAND_IN.format(python=sys.executable, packages=str(Path(__file__).parents[4])))
    script.chmod(0o700)
    return str(script) if os.access(script, os.X_OK) else sys.executable


def python_settings(folder: Path, conf: Mapping[str, str], drivers_python: str) -> dict[str, str]:
    """Makes the two files in `folder`. SessionPlugin.java adds them, since a script may set spark.files."""
    script, modules = folder / _SCRIPT_NAME, folder / _MODULES_NAME
    candidates = " ".join(
        f'"$here"/{shlex.quote(each)}' if "/" in each and each[0] != "/" else shlex.quote(each)
        for each in _candidates(conf, drivers_python)
    )
    script.write_text(_SCRIPT.format(variable=FOLDER_VARIABLE, modules=_MODULES_NAME, candidates=candidates))
    package = Path(__file__).parents[3]
    walked = os.walk(package, followlinks=True)
    sources = [Path(parent, name) for parent, _, names in walked for name in names if name.endswith(".py")]
    pack(modules, [(path, str(path.relative_to(package.parent))) for path in sources])
    return {
        PYTHON: f"./{_SCRIPT_NAME}",
        NAMED_PYTHON: drivers_python if installed_release().driver_has_workers else f"./{_SCRIPT_NAME}",
        "spark.paceline.files": f"{script.as_uri()} {modules.as_uri()}",
    }


def _candidates(conf: Mapping[str, str], drivers_python: str) -> list[str]:
    if named := conf.get("spark.pyspark.python"):
        return [named]
    listed = ",".join(conf.get(key, "") for key in ("spark.archives", "spark.yarn.dist.archives"))
    archives = [urlsplit(each.strip()) for each in listed.split(",") if each.strip()]
    packed = [f"{each.fragment or os.path.basename(unquote(each.path))}/bin/python" for each in archives]
    same_version = [f"python3.{sys.version_info.minor}"] if drivers_python == sys.executable else []
    return [*packed, drivers_python, *same_version, "python3"]
