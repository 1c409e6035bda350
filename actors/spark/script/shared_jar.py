"""A JAR with `isolated: false`: its main class runs in the shared driver JVM, as one of its tenants."""

import hashlib
import shutil
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock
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
    error: str | None = runner.instance().run(application.main_class, list(arguments), log)
    return f"The JAR makes a SparkContext of its own. {_ADVICE}" if error and _OWN_CONTEXT in error else error


def _admit(sc: Any, runner: Any, jar: Path, folder: Path) -> str | None:
    """A JVM keeps the first class of each name that it meets, so a different one is refused."""
    with jar.open("rb") as content:
        copy = folder / f"{hashlib.file_digest(content, 'sha256').hexdigest()}.jar"
    if copy.exists():
        return None
    ours = _classes(jar)
    for other in folder.glob("*.jar"):
        if clashes := [name for name, sum in _classes(other).items() if ours.get(name, sum) != sum]:
            return (
                f"The shared Spark session has already loaded another version of {clashes[0]}, which is in "
                f'{jar}. Remove `"isolated": false`; or, if the session is warm, end it with `paceline down`.'
            )
    exit_class = runner.bytecode("paceline.SharedJar$Exit")
    runner.instance().admit(str(jar), str(copy.with_suffix(".tamed")), exit_class)
    shutil.copyfile(jar, copy)
    sc._jsc.addJar(copy.as_uri())
    return None


def _classes(jar: Path) -> dict[str, int]:
    with zipfile.ZipFile(jar) as archive:
        entries = (each for each in archive.infolist() if not each.filename.endswith("module-info.class"))
        return {each.filename: each.CRC for each in entries if each.filename.endswith(".class")}
