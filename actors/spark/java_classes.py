"""Compiles this package's Java files with the compiler that Spark carries, so that users need no JDK.

The classes are kept in the user's cache for the next session.
"""

import contextlib
import os
import shutil
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from paceline.actors.spark.functions.artefacts import FOLDER_KEY
from paceline.actors.spark.functions.runtime import guest_source
from paceline.actors.spark.java_sources import SOURCES, source_of
from paceline.store.state import digest
from paceline.system.cache import cache_folder
from paceline.system.spark_release import installed_release, pyspark_version

_CLASS_PATH = "spark.driver.extraClassPath"
_KEPT = 16
EVERY_SESSION = ("common", "files", "writes")


def settings_for(classes: Path, class_path: str | None) -> dict[str, str]:
    """A driver may start while the folder is still empty. Its context needs it filled."""
    classes.mkdir(exist_ok=True)
    return {
        _CLASS_PATH: os.pathsep.join(filter(None, (class_path, str(classes)))),
        "spark.plugins.defaultList": "paceline.SessionPlugin",
        "spark.paceline.classes": f"{classes}.jar",
    }


def move_last(classes: Path, conf: dict[str, str]) -> None:
    """Puts them after RayDP's JARs where that is harmless, since a class archive must match the start."""
    first, *others = conf[_CLASS_PATH].split(os.pathsep)
    if first == str(classes) and not installed_release().hides_raydp_classes:
        conf[_CLASS_PATH] = os.pathsep.join((*others, first))


def shared_packages(conf: Mapping[str, str]) -> tuple[str, ...]:
    return (*EVERY_SESSION, "session", *(["functions"] if FOLDER_KEY in conf else []))


def compile_into(classes: Path, packages: Sequence[str], gateway: Any) -> None:
    """Unless another session has. `gateway` leads to any JVM on this host that has Spark's jars."""
    with FileLock(f"{classes}.lock"):
        if os.path.exists(f"{classes}.jar"):
            return
        folders = [*packages, f"versions/{installed_release().java_folder}"]
        files = {path.name: source_of(path) for each in folders for path in (SOURCES / each).glob("*.java")}
        resources = {"paceline/guest.py": guest_source()} if "functions" in packages else {}
        java = gateway.jvm.System.getProperty("java.version")
        key = digest(repr((java, pyspark_version(), sorted(files.items()), resources)))
        kept, jar = cache_folder() / "classes" / f"{key[:32]}.jar", Path(f"{classes}.zip")
        try:
            shutil.copyfile(kept, jar)
            shutil.unpack_archive(jar, classes)
        except (OSError, zipfile.BadZipFile):
            # Not in place: the compiler would load what it has just written, and see less of it.
            with tempfile.TemporaryDirectory(dir=classes.parent) as fresh:
                _compile(files, fresh, gateway)
                for name, text in resources.items():
                    Path(fresh, name).write_text(text, encoding="utf-8")
                shutil.copytree(fresh, classes, dirs_exist_ok=True)
            shutil.make_archive(str(classes), "zip", classes)
            _keep(jar, kept)
        jar.rename(f"{classes}.jar")


def _keep(jar: Path, place: Path) -> None:
    with contextlib.suppress(OSError):  # the next session compiles them again
        place.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        os.rename(shutil.copyfile(jar, place.with_suffix(f".{os.getpid()}")), place)
        for old in sorted(place.parent.iterdir(), key=os.path.getmtime)[:-_KEPT]:
            old.unlink()


def _compile(texts: Mapping[str, str], folder: str, gateway: Any) -> None:
    java, janino = gateway.jvm.java, gateway.jvm.org.codehaus.janino
    sources = [Path(folder, name) for name in sorted(texts)]
    for source in sources:
        source.write_text(texts[source.name])
    files = gateway.new_array(java.io.File, len(sources))
    files[:] = [java.io.File(str(path)) for path in sources]
    compiler = janino.Compiler()
    compiler.setIClassLoader(janino.ClassLoaderIClassLoader())
    compiler.setDestinationDirectory(java.io.File(folder), True)
    compiler.setDebugSource(True)
    compiler.setDebugLines(True)
    compiler.compile(files)
    for source in sources:
        source.unlink()
