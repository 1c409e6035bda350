"""A class-data sharing archive, from which a session's JVMs map Spark's classes ready parsed and verified.

Each JVM lists the classes that it loads. The archive is made from those lists while a session runs, with
processor time that nothing else wants. A JVM checks it against its JARs, and does without one that is stale.
"""

import contextlib
import os
import shlex
import shutil
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from filelock import FileLock, Timeout

from paceline.actors.session.java_options import QUICK_START
from paceline.actors.spark.java_sources import SOURCES
from paceline.store.state import digest
from paceline.system.cache import cache_folder

_LEAST_JAVA = 17
# It is made again once the sessions have met this many times the classes that it holds.
_GROWTH = 1.2
_KEPT = 4
_MAKING_LIMIT = 900.0
_FIRST_PAUSE = 10.0
_WAIT_LIMIT = 30.0
_IDLE = 19  # as niceness


class ClassArchive:
    """For the JVMs whose class path begins with `class_path`. Their lists go in `workdir`."""

    def __init__(self, class_path: Sequence[str], java_version: int | None, workdir: Path) -> None:
        java = os.path.realpath(shutil.which("java") or "java")
        stamps = [(file, os.stat(file).st_mtime_ns) for file in (java, *_jars(class_path))]
        self._folder = cache_folder() / "class-archives" / digest(repr(stamps))[:16]
        self._archive, self._listed = self._folder / "classes.jsa", self._folder / "classes.lst"
        self._class_path = os.pathsep.join(class_path)
        self._workdir = workdir
        self._is_possible = (java_version or 0) >= _LEAST_JAVA

    def java_options(self) -> list[str]:
        if not self._is_possible:
            return []
        options = [f"-XX:DumpLoadedClassList={self._workdir}/classes-%p.lst", "-Xlog:cds*=off"]
        with contextlib.suppress(OSError):
            if self._archive.exists():
                options.append(f"-XX:SharedArchiveFile={self._archive}")
                self._folder.touch()
        return [shlex.quote(each) for each in options]

    def keep_up(self, *, can_wait: bool) -> None:
        """Goes on for as long as this process. A caller that `can_wait` waits a little for a first one."""
        is_urgent, tried = can_wait and not self._archive.exists(), threading.Event()

        def work() -> None:
            goes_on = not is_urgent or self._update(niceness=0)
            tried.set()
            pause = _FIRST_PAUSE
            while goes_on:
                time.sleep(pause)  # a short run could not finish one, and most classes come early
                goes_on = self._update(_IDLE)
                pause *= 2

        threading.Thread(target=work, daemon=True).start()
        tried.wait(_WAIT_LIMIT if is_urgent else 0)

    def _update(self, niceness: int) -> bool:
        """Whether there is a point in calling it again. No result depends on it, so it never raises."""
        if not self._is_possible:
            return False
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(self._folder / "lock", blocking=False):
                archived = _classes_in(self._listed) if self._archive.exists() else {}
                met = dict(archived)
                for listed in sorted(self._workdir.glob("classes-*.lst")):
                    met |= _classes_in(listed)
                if len(met) > _GROWTH * len(archived):
                    self._make(list(met), niceness)
        except Timeout:  # another session is at it
            pass
        except (OSError, subprocess.SubprocessError) as error:
            print(f"paceline: no class archive was made, so Spark will start more slowly: {error}")
            return False
        return True

    def _make(self, classes: list[str], niceness: int) -> None:
        for unfinished in self._folder.glob("new-*"):
            unfinished.unlink()
        # Its own names, since the JVM of a killed session may still be at work.
        listed, archive = (self._folder / f"new-{os.getpid()}.{kind}" for kind in ("lst", "jsa"))
        listed.write_text("".join(f"{line}\n" for line in classes))
        # Not -Xshare:dump, which runs with no compiler and takes three times as long.
        java = ["java", f"-XX:ArchiveClassesAtExit={archive}", *QUICK_START.split(), "-cp", self._class_path]
        loader = ["org.codehaus.janino.SimpleCompiler", SOURCES / "LoadClasses.java", "paceline.LoadClasses"]
        subprocess.run(
            ["nice", "-n", str(niceness), *java, *map(str, loader), str(listed)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            cwd=self._workdir,
            timeout=_MAKING_LIMIT,
            check=True,
        )
        with archive.open("rb") as made:
            os.fsync(made.fileno())  # a JVM does not check the whole file, and could crash on a torn one
        listed.replace(self._listed)
        archive.replace(self._archive)
        for old in sorted(self._folder.parent.iterdir(), key=os.path.getmtime)[:-_KEPT]:
            shutil.rmtree(old, ignore_errors=True)


def _jars(class_path: Sequence[str]) -> Iterator[str]:
    for entry in class_path:
        yield from map(str, Path(entry).parent.glob("*.jar")) if entry.endswith("*") else [entry]


def _classes_in(listed: Path) -> dict[str, None]:
    """In order, less a last line that is still being written, and classes of other loaders."""
    *lines, _ = listed.read_text(encoding="latin-1").split("\n")
    wanted = (line for line in lines if " source: " not in line and not line.startswith(("#", "@")))
    return dict.fromkeys(line.partition(" id: ")[0] for line in wanted if line.isascii())
