"""A JAR with `isolated: false`: its main class runs in the shared driver JVM, as one of its tenants."""

import hashlib
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock
from pyspark.errors import UnsupportedOperationException
from pyspark.sql import SparkSession

from paceline.actors.spark.host import extension
from paceline.dsl.pipeline import Application

_OWN_CONTEXT = "Only one SparkContext"
_ADVICE = 'Let it use SparkSession.builder().getOrCreate(), or remove `"isolated": false`.'


def run_jar(application: Application, arguments: Sequence[str], log: str) -> str | None:
    """Why it failed, or None."""
    sc: Any = SparkSession.builder.getOrCreate().sparkContext
    folder = Path(sc._temp_dir).parent / "jars"
    folder.mkdir(exist_ok=True)
    runner = extension(sc, "SharedJar")
    with FileLock(folder / "lock"):
        for jar in map(Path, (application.path, *application.jars)):
            if clash := _admit(sc, runner, jar, folder):
                return clash
    error: str | None = runner.instance().run(application.main_class, list(arguments))
    return f"The JAR makes a SparkContext of its own. {_ADVICE}" if error and _OWN_CONTEXT in error else error


def _admit(sc: Any, runner: Any, jar: Path, folder: Path) -> str | None:
    """Why it cannot be loaded, or None."""
    with jar.open("rb") as content:
        copy = folder / f"{hashlib.file_digest(content, 'sha256').hexdigest()}.jar"
    admitted = copy.with_suffix(".admitted")
    if admitted.exists():
        return None
    shutil.copyfile(jar, copy)
    try:
        sc._jsc.addJar(copy.as_uri())
    except UnsupportedOperationException as clash:
        return str(clash).replace(str(copy), str(jar))
    exit_class = runner.bytecode("paceline.SharedJar$Exit")
    runner.instance().admit(str(jar), str(copy.with_suffix(".tamed")), exit_class)
    admitted.touch()
    return None
