"""Fingerprints of scripts, of the local modules that they import, and of the files that a command names.

Imports are followed in the source, because one inside a function may only ever happen on an executor.
"""

import ast
import hashlib
import os
import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from paceline.dsl.graph import Application, Pipeline
from paceline.dsl.invocation import planned_args
from paceline.dsl.locations import local_path

UNREADABLE = "unreadable"

# /dev/stdout, for one, is a regular file whenever output is redirected.
_NOT_STORAGE = ("/dev/fd/", "/dev/std", "/proc/", "/sys/")


def content_digest(path: str) -> str:
    """Of a file, or of the files in a folder."""
    try:
        if os.path.isdir(path):
            files = sorted(str(each) for each in Path(path).rglob("*") if _is_content(each))
            parts = [(os.path.relpath(each, path), content_digest(each)) for each in files]
            return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except OSError:
        return UNREADABLE


def _is_content(path: Path) -> bool:
    return path.is_file() and "__pycache__" not in path.parts


def code_files(application: Application) -> list[str]:
    """The script, the `py-files` that are files, and the local modules that those import, transitively."""
    if application.kind != "python":
        return []
    added = [Path(each) for each in application.py_files]
    script = Path(application.path)
    packages = [each for each in added if each.is_dir()]
    roots = list(dict.fromkeys((script.resolve().parent, script.parent, Path(application.cwd), *packages)))
    return _with_imports([script, *(each for each in added if each not in packages)], roots, packages)


def jar_files(application: Application) -> list[str]:
    """In the order of the class path."""
    return [application.path, *application.jars] if application.kind == "jar" else list(application.jars)


def command_files(pipeline: Pipeline, application: Application, level: int) -> list[str]:
    """The files that a command names, other than in its ports, and what Python ones among them import."""
    if application.kind != "command":
        return []
    program, *arguments = planned_args(pipeline, application, level)
    words = [program] if "/" in program else []
    words += (each for word in arguments for each in (word, word.partition("=")[2]))
    paths = (os.path.join(application.cwd, path) for path in map(local_path, words) if path)
    named = [path for path in paths if os.path.isfile(path) and not path.startswith(_NOT_STORAGE)]
    ports = (*map(pipeline.source_of, application.inputs), *application.outputs)
    places = (local_path(port.location) for port in ports if port.kind == "path")
    data = {Path(place).resolve() for place in places if place}
    found: set[str] = set()
    for file in map(Path, named):
        real = file.resolve()
        if data.isdisjoint((real, *real.parents)):
            found.update(_with_imports([file], [real.parent], []))
    return sorted(found)


def _with_imports(files: Sequence[Path], roots: Sequence[Path], packages: Sequence[Path]) -> list[str]:
    found: dict[Path, None] = {}
    waiting = list(files)
    while waiting:
        file = waiting.pop()
        if file not in found:
            found[file] = None
            waiting += _imported_by(file, roots, packages)
    return sorted(map(str, found))


def _imported_by(file: Path, roots: Sequence[Path], packages: Sequence[Path]) -> Iterator[Path]:
    try:
        source = file.read_bytes() if file.suffix == ".py" else b""
    except OSError:
        return
    for dots, parts in _imports(source):
        if dots:
            starts = list(file.parents[dots - 1 : dots])
            yield from (start / "__init__.py" for start in starts if os.path.isfile(start / "__init__.py"))
        else:
            starts = [*roots, *(package.parent for package in packages if package.name == parts[0])]
        for start in starts:
            yield from _files_along(start, parts)


def _files_along(folder: Path, parts: Sequence[str]) -> Iterator[Path]:
    """What importing a dotted name runs: each package's `__init__`, then the module."""
    for part in parts:
        if part == "*":  # `__all__` may name any of the package's modules
            yield from folder.glob("*.py")
            return
        candidates = (folder / f"{part}.py", folder / part / "__init__.py")
        yield from filter(os.path.isfile, candidates)
        folder /= part
        if not os.path.isdir(folder):
            return


@lru_cache(maxsize=1024)
def _imports(source: bytes) -> frozenset[tuple[int, tuple[str, ...]]]:
    """Each import as its number of leading dots and its dotted name."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return frozenset()  # running it will say what is wrong
    names: set[tuple[int, tuple[str, ...]]] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names |= {(0, tuple(alias.name.split("."))) for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            module = node.module.split(".") if node.module else []
            names |= {(node.level, (*module, alias.name)) for alias in node.names}
    return frozenset(names)
