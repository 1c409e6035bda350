"""Fingerprints of scripts, of the local modules that they import, and of the files that a command names."""

import hashlib
import os
from pathlib import Path

from paceline.dsl.inspect.imports import script_files, with_imports
from paceline.dsl.inspect.r_scripts import sourced_files
from paceline.dsl.invocation import planned_args
from paceline.dsl.locations import local_path
from paceline.dsl.pipeline import Application, Pipeline

UNREADABLE = "unreadable"
# Before the path of a module that another host ran, and that differs here. It always counts as changed.
UNSEEN = "on another host: "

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
    """The script or the SQL file, the `py-files` that are files, and the local modules that those import."""
    if application.kind == "python":
        return script_files(application.path, application.cwd, application.py_files)
    if application.kind == "r":
        return sourced_files(application.path, application.cwd)
    return [application.path] if application.kind == "sql" else []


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
    if not named:
        return []
    ports = (*map(pipeline.source_of, application.inputs), *application.outputs)
    places = (local_path(port.location) for port in ports if port.kind == "path")
    data = {Path(place).resolve() for place in places if place}
    found: set[str] = set()
    for file in map(Path, named):
        real = file.resolve()
        if data.isdisjoint((real, *real.parents)):
            found.update(with_imports([file], [real.parent], []))
    return sorted(found)
