"""Fingerprints of scripts and of the local modules that they import.

Imports are followed in the source, because one inside a function may only ever happen on an executor.
"""

import ast
import hashlib
import os
import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from paceline.dsl.graph import Application

UNREADABLE = "unreadable"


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
    added = [Path(each) for each in application.py_files]
    script = Path(application.path)
    packages = [each for each in added if each.is_dir()]
    roots = list(dict.fromkeys((script.resolve().parent, script.parent, Path(application.cwd), *packages)))
    found: dict[Path, None] = {}
    waiting = [script, *(each for each in added if each not in packages)]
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
