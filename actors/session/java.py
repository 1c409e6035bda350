"""Checks the installed Spark and finds the Java that it will use, before anything depends on them."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping

from paceline.dsl.errors import PipelineError
from paceline.system.spark_release import installed_release, untested_reason


def java_environment(environ: Mapping[str, str]) -> dict[str, str]:
    """Variables that give Spark, which reads JAVA_HOME, and RayDP, which reads PATH, the same Java."""
    if reason := untested_reason():
        raise PipelineError(reason)
    release = installed_release()
    *others, newest = map(str, release.javas)
    javas = f"{', '.join(others)} or {newest}"
    advice = f"Spark {release.name} needs Java {javas}, so install one and point JAVA_HOME at it."
    home, path = environ.get("JAVA_HOME"), environ.get("PATH", os.defpath)
    java = shutil.which("java", path=os.path.join(home, "bin") if home else path)
    if java is None:
        where = f"JAVA_HOME is {home}, which has no bin/java" if home else "Java was not found on PATH"
        raise PipelineError(f"{where}: {advice}")
    version = major_version(java)
    if version not in release.javas:
        found = f"is Java {version}" if version else "is not a working Java"
        raise PipelineError(f"{java} {found}: {advice}")
    return {"PATH": os.pathsep.join((os.path.dirname(java), path))} if home else {}


def major_version(java: str) -> int | None:
    try:
        answer = subprocess.run([java, "-version"], capture_output=True, text=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    match = re.search(r'version "(?:1\.)?(\d+)', answer.stderr + answer.stdout)
    return int(match[1]) if match else None
