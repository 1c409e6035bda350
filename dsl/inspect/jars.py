"""Finds a JAR's main class, and refuses code that this Spark cannot load. No JVM is started."""

import os
import re
import zlib
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from zipfile import BadZipFile, ZipFile

from paceline.dsl.inspect.class_files import ClassFile, read_class
from paceline.dsl.schema.findings import Findings, Positioned
from paceline.system.spark_release import installed_release

# A fat JAR has tens of thousands of classes, and a few of them tell as much as all.
_CLASSES_READ = 200
_BYTES_READ = 4 * 1024 * 1024
_DAMAGE = (BadZipFile, EOFError, zlib.error, RuntimeError, ValueError)
_FOR_ONE_JAVA = re.compile(r"^META-INF/versions/[0-9]+/")
_MAIN_CLASS = re.compile(rb"^Main-Class: *(\S+)", re.IGNORECASE | re.MULTILINE)
_BUNDLED_SCALA = re.compile(rb"^version\.number *= *(2\.1[0-3])\.[0-9]", re.MULTILINE)


class _NoJar(Exception):
    """Says why a file cannot be read as a JAR."""


class _Jar:
    def __init__(self, path: str) -> None:
        self.path = path
        self._versions: dict[str, str | None] = {}
        with self._open() as archive:
            self._entries = frozenset(archive.namelist())
        self.classes = {
            _FOR_ONE_JAVA.sub("", entry).removesuffix(".class").replace("/", "."): entry
            for entry in sorted(self._entries)
            if entry.endswith(".class")
        }

    @cached_property
    def manifest_class(self) -> str | None:
        lines = self._read("META-INF/MANIFEST.MF").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        match = _MAIN_CLASS.search(lines.partition(b"\n\n")[0].replace(b"\n ", b""))
        return match[1].decode(errors="replace").replace("/", ".") if match else None

    @cached_property
    def runnable(self) -> list[str]:
        names = [name for name in self.classes if not name.endswith("$")]
        return [name for name, each in self._sample(names) if each.has_main]

    def scala_version(self, main_class: str | None) -> str | None:
        """Judged by content alone. Beside a main class, the libraries of a fat JAR are not consulted."""
        main = main_class if main_class in self.classes else ""
        if main not in self._versions:
            self._versions[main] = self._find_scala_version(main)
        return self._versions[main]

    def _find_scala_version(self, main: str) -> str | None:
        if any(name.endswith(".scala.Predef") for name in self.classes):
            return None  # It brings a shaded Scala of its own.
        project = ".".join(main.split(".")[:-1][:2])
        own = [name for name in self.classes if name.startswith(project)]
        own.sort(key=lambda name: not name.startswith(main))
        if any(self.classes[name].removesuffix(".class") + ".tasty" in self._entries for name in own):
            return "3"
        seen = [version for _, each in self._sample(own) if (version := each.scala_version)]
        if seen:
            # A library may hold an adapter for each version.
            spark_scala = installed_release().scalas[0]
            return spark_scala if spark_scala in seen and not main else seen[0]
        bundled = _BUNDLED_SCALA.search(self._read("library.properties"))
        return bundled[1].decode() if bundled else None

    def _sample(self, names: Sequence[str]) -> Iterator[tuple[str, ClassFile]]:
        with self._open() as archive:
            for name in names[:_CLASSES_READ]:
                yield name, read_class(self._read_from(archive, self.classes[name]))

    def _read(self, entry: str) -> bytes:
        if entry not in self._entries:
            return b""
        with self._open() as archive:
            return self._read_from(archive, entry)

    def _read_from(self, archive: ZipFile, entry: str) -> bytes:
        try:
            with archive.open(entry) as file:
                return file.read(_BYTES_READ)
        except (*_DAMAGE, OSError):
            raise _NoJar(f"{self.path} is damaged: its entry {entry} cannot be read") from None

    def _open(self) -> ZipFile:
        try:
            return ZipFile(self.path)
        except _DAMAGE:
            raise _NoJar(f"{self.path} is not a JAR: it is no zip archive, or was cut short") from None
        except OSError as error:
            raise _NoJar(f"{self.path} cannot be read: {error.strerror}") from None


def _jar_at(path: str) -> _Jar:
    status = os.stat(path)
    return _remembered_jar(path, (status.st_ino, status.st_size, status.st_ctime_ns))


@lru_cache(maxsize=64)
def _remembered_jar(path: str, stamp: tuple[int, ...]) -> _Jar:
    """Many applications may name one JAR."""
    return _Jar(path)


def check_jars(paths: Sequence[Positioned[str]], main_class: str | None, findings: Findings) -> None:
    """An empty path has been reported already."""
    scalas = installed_release().scalas
    for each in paths:
        try:
            version = _jar_at(each.value).scala_version(main_class) if each.value else None
        except _NoJar as error:
            findings.add(each.place, str(error))
            continue
        if version not in (None, *scalas):
            findings.add(
                each.place,
                f"{each.value} was built for Scala {version}, and this Spark runs Scala {scalas[0]}; "
                f"use a build for {scalas[0]}",
            )


def find_main_class(paths: Sequence[str], given: Positioned[str | None], findings: Findings) -> str | None:
    """The given class, else the one in the first JAR's manifest. It may lie in any of the JARs."""
    if not all(paths):
        return given.value
    try:
        jars = [_jar_at(path) for path in paths]
        name = given.value or jars[0].manifest_class
        if name is None:
            message = f'the manifest of {paths[0]} names no Main-Class, so "class" is required'
            findings.add(given.place, message + _choices(jars[0]))
        elif not any(name in jar.classes for jar in jars):
            origin = "" if given.value else ", which the manifest names,"
            where = paths[0] + (" or in its jars" if paths[1:] else "")
            hint = _near_miss(name, jars, findings) or _choices(jars[0])
            findings.add(given.place, f'there is no class "{name}"{origin} in {where}{hint}')
    except _NoJar:  # check_jars reports it
        return given.value
    return name


def _near_miss(name: str, jars: Sequence[_Jar], findings: Findings) -> str:
    classes = [each for jar in jars for each in jar.classes if not re.search(r"\$(?![^\W\d])", each)]
    simple = re.split(r"[./]", name.removesuffix(".class"))[-1].lower()
    namesakes = [each for each in classes if each.rpartition(".")[2].lower() == simple]
    if namesakes:
        return findings.suggest(name, namesakes) or f'; did you mean "{namesakes[0]}"?'
    return findings.suggest(name, classes)


def _choices(jar: _Jar) -> str:
    return f"; a main method is in {', '.join(jar.runnable[:5])}" if jar.runnable else ""
