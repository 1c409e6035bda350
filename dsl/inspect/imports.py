"""The local modules that a script imports, and its use of `paceline.app`.

Imports are followed in the source, because one inside a function may only ever happen on an executor.
"""

import ast
import os
import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

_APP = ("paceline", "app")


class AppUse(NamedTuple):
    imports_it: bool
    calls_rounds: bool


class _Outline(NamedTuple):
    """`imports` holds each import as its number of leading dots and its dotted name."""

    imports: frozenset[tuple[int, tuple[str, ...]]] = frozenset()
    calls_rounds: bool = False


def app_use(script: str, cwd: str, py_files: Sequence[str]) -> AppUse:
    outlines = [_outline_of(Path(each)) for each in script_files(script, cwd, py_files)]
    imports_it = any(not dots and parts[:2] == _APP for each in outlines for dots, parts in each.imports)
    return AppUse(imports_it, imports_it and any(each.calls_rounds for each in outlines))


def script_files(path: str, cwd: str, py_files: Sequence[str]) -> list[str]:
    """The script, the `py-files` that are files, and the local modules that those import, transitively."""
    added = [Path(each) for each in py_files]
    script = Path(path)
    packages = [each for each in added if each.is_dir()]
    roots = list(dict.fromkeys((script.resolve().parent, script.parent, Path(cwd), *packages)))
    return with_imports([script, *(each for each in added if each not in packages)], roots, packages)


def with_imports(files: Sequence[Path], roots: Sequence[Path], packages: Sequence[Path]) -> list[str]:
    found: dict[Path, None] = {}
    waiting = list(files)
    while waiting:
        file = waiting.pop()
        if file not in found:
            found[file] = None
            waiting += _imported_by(file, roots, packages)
    return sorted(map(str, found))


def _imported_by(file: Path, roots: Sequence[Path], packages: Sequence[Path]) -> Iterator[Path]:
    for dots, parts in _outline_of(file).imports:
        if not dots and parts[0] == _APP[0]:
            continue  # Paceline's own source may lie beside a script, and is no part of it.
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


def _outline_of(file: Path) -> _Outline:
    try:
        return _outline(file.read_bytes() if file.suffix == ".py" else b"")
    except OSError:
        return _Outline()


@lru_cache(maxsize=1024)
def _outline(source: bytes) -> _Outline:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return _Outline()  # running it will say what is wrong
    imports: set[tuple[int, tuple[str, ...]]] = set()
    renamed: dict[str, str] = {}
    called: list[ast.expr] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports |= {(0, tuple(alias.name.split("."))) for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            module = node.module.split(".") if node.module else []
            imports |= {(node.level, (*module, alias.name)) for alias in node.names}
        elif isinstance(node, ast.alias):
            renamed[node.asname or node.name] = node.name.rpartition(".")[2]
        elif isinstance(node, ast.Call):
            called.append(node.func)
    if (0, (*_APP, "*")) in imports:
        renamed["rounds"] = "rounds"
    return _Outline(frozenset(imports), any(_is_rounds(each, renamed) for each in called))


def _is_rounds(function: ast.expr, imported: dict[str, str]) -> bool:
    """`imported` maps each imported name to the one that it has at home."""
    match function:
        case ast.Name(id=name):
            return imported.get(name) == "rounds"
        case ast.Attribute(attr="rounds", value=ast.Name(id=owner) | ast.Attribute(attr=owner)):
            return imported.get(owner, owner) == "app"
    return False
