"""GraalPy's JARs: where they are kept, how they are fetched, and what a JVM needs to compile with them."""

import contextlib
import os
import subprocess
import tempfile
import time
import zipfile
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from pathlib import Path

from filelock import FileLock

from paceline.dsl.errors import PipelineError
from paceline.system.cache import cache_folder

FOLDER_KEY = "spark.paceline.functions.folder"
# Present where contexts should start with the executors, and not only when a task needs one.
CONTEXTS_KEY = "spark.paceline.functions.contexts"
VERSION = "23.1.5"
# Graal's compiler is tied to the JDK's version.
JAVAS = (17, 21)
_GRAAL = {
    "compiler": "compiler",
    "llvm": "llvm-api",
    "polyglot": "polyglot",
    "python": "python-language python-resources",
    "regex": "regex",
    "sdk": "collections jniutils nativeimage word",
    "shadowed": "icu4j json",
    "tools": "profiler-tool",
    "truffle": "truffle-api truffle-compiler truffle-nfi truffle-nfi-libffi truffle-runtime",
}
_ARTEFACTS = [
    *((f"org.graalvm.{group}", name, VERSION) for group, names in _GRAAL.items() for name in names.split()),
    *(("org.bouncycastle", f"{name}-jdk18on", "1.76") for name in ("bcpkix", "bcprov", "bcutil")),
    ("org.tukaani", "xz", "1.9"),
    ("net.java.dev.jna", "jna", "5.14.0"),
]
_ALL_MIB = 288
_PROGRESS_INTERVAL = 10.0
_SILENCE_LIMIT = 60.0
_FAILED = "GraalPy could not be fetched from Maven"
_CURE = "To use a mirror, set spark.jars.ivySettings in `spark.conf`."


def folder_in(environ: Mapping[str, str]) -> Path:
    return cache_folder(environ) / f"graalpy-{VERSION}"


def missing(folder: Path) -> list[tuple[str, str, str]]:
    return [each for each in _ARTEFACTS if not (folder / f"{each[1]}.jar").is_file()]


def damaged(folder: Path) -> list[str]:
    return sorted(jar.name for jar in folder.glob("*.jar") if not zipfile.is_zipfile(jar))


def java_options(folder: Path) -> list[str]:
    modules = os.pathsep.join(
        str(folder / f"{name}.jar") for name in ("word", "collections", "truffle-compiler")
    )
    return [
        "-XX:+UnlockExperimentalVMOptions",
        "-XX:+EnableJVMCI",
        f"--upgrade-module-path={folder / 'compiler.jar'}",
        f"--module-path={modules}",
    ]


def fetch(folder: Path, java: str, ivy_settings: str | None, tell: Callable[[str], object]) -> None:
    """With Spark's own Ivy, which checks each file's sum. Does nothing if all is there."""
    if not missing(folder):
        return
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"), tempfile.TemporaryDirectory(dir=folder.parent) as work:
        if not (wanted := missing(folder)):
            return
        tell(f"Fetching GraalPy from Maven into {folder}: {_ALL_MIB} MiB, once.")
        _download(_ivy_command(wanted, Path(work), java, ivy_settings), Path(work), tell)
        for jar in Path(work, "jars").iterdir():
            jar.rename(folder / jar.name)


def _ivy_command(
    wanted: list[tuple[str, str, str]], work: Path, java: str, settings: str | None
) -> list[str]:
    dependencies = "".join(
        f'<dependency org="{group}" name="{name}" rev="{version}" conf="default->master"/>'
        for group, name, version in wanted
    )
    (work / "ivy.xml").write_text(
        '<ivy-module version="2.0"><info organisation="paceline" module="functions"/>'
        f"<dependencies>{dependencies}</dependencies></ivy-module>"
    )
    spec = find_spec("pyspark")
    assert spec and spec.origin
    ivy = next(Path(spec.origin).with_name("jars").glob("ivy-*.jar"))
    command = [java, "-jar", str(ivy), "-warn", "-ivy", "ivy.xml", "-cache", str(work / "cache")]
    return [*command, "-retrieve", "jars/[module].[ext]", *(["-settings", settings] if settings else [])]


def _download(command: list[str], work: Path, tell: Callable[[str], object]) -> None:
    log, size, grew_at = work / "ivy.log", 0, time.monotonic()
    with log.open("w") as output:
        ivy = subprocess.Popen(command, cwd=work, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        while not _ends_soon(ivy):
            if (now := _size_of(work / "cache")) != size:
                size, grew_at = now, time.monotonic()
                tell(f"Fetching GraalPy: {size >> 20} of {_ALL_MIB} MiB.")
            elif time.monotonic() - grew_at > _SILENCE_LIMIT:
                raise PipelineError(f"{_FAILED}: nothing came for {_SILENCE_LIMIT:.0f} s. {_CURE}")
    finally:
        ivy.kill()
        ivy.wait()
    if ivy.returncode:
        lines = [each.strip(" \t:") for each in log.read_text().splitlines()]
        cause = next((each for each in lines if "not found" in each or "rror" in each), lines[-1])
        raise PipelineError(f"{_FAILED}: {cause}. {_CURE}")


def _ends_soon(process: "subprocess.Popen[bytes]") -> bool:
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(_PROGRESS_INTERVAL)
    return process.returncode is not None


def _size_of(folder: Path) -> int:
    total = 0
    for file in folder.rglob("*.*"):
        with contextlib.suppress(FileNotFoundError):  # Ivy renames what it has finished
            total += file.stat().st_size
    return total
