"""Compiles this package's Java files with the compiler that Spark carries, so that users need no JDK.

`jvm/common` is for every Spark session and its executors, `jvm/writes` for every driver, and `jvm/session`
for the shared one, with `jvm/functions` if an application asks for that. `jvm/versions` holds the calls that
differ between the releases of Spark.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from paceline.actors.spark.functions.artefacts import FOLDER_KEY
from paceline.actors.spark.functions.runtime import guest_source
from paceline.system.spark_release import installed_release

SOURCES = Path(__file__).with_name("jvm")


def source_of(file: Path) -> str:
    """With its imports as the installed Spark names them."""
    text = file.read_text()
    for old, new in installed_release().java_imports.items():
        text = re.sub(rf"^import {re.escape(old)}\b", f"import {new}", text, flags=re.MULTILINE)
    return text


def settings_for(classes: Path, class_path: str | None) -> dict[str, str]:
    """A driver may start while the folder is still empty. Its context needs it filled."""
    classes.mkdir(exist_ok=True)
    return {
        "spark.driver.extraClassPath": os.pathsep.join(filter(None, (class_path, str(classes)))),
        "spark.plugins.defaultList": "paceline.SessionPlugin",
        "spark.paceline.classes": f"{classes}.jar",
    }


def shared_packages(conf: Mapping[str, str]) -> tuple[str, ...]:
    return ("common", "writes", "session", *(["functions"] if FOLDER_KEY in conf else []))


def compile_into(classes: Path, packages: Sequence[str], gateway: Any) -> None:
    """Unless another session has. `gateway` leads to any JVM on this host that has Spark's jars."""
    with FileLock(f"{classes}.lock"):
        if not os.path.exists(f"{classes}.jar"):
            # Not in place: the compiler would load what it has just written, and see less of it.
            with tempfile.TemporaryDirectory(dir=classes.parent) as fresh:
                _compile(packages, fresh, gateway)
                if "functions" in packages:
                    Path(fresh, "paceline", "guest.py").write_text(guest_source(), encoding="utf-8")
                shutil.copytree(fresh, classes, dirs_exist_ok=True)
            os.rename(shutil.make_archive(str(classes), "zip", classes), f"{classes}.jar")


def _compile(packages: Sequence[str], folder: str, gateway: Any) -> None:
    java, janino = gateway.jvm.java, gateway.jvm.org.codehaus.janino
    packages = [*packages, f"versions/{installed_release().java_folder}"]
    originals = [path for package in packages for path in sorted((SOURCES / package).glob("*.java"))]
    sources = [Path(folder, path.name) for path in originals]
    for original, source in zip(originals, sources, strict=True):
        source.write_text(source_of(original))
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
