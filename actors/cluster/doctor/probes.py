"""What runs on a node. Sent by value, with only the standard library: Paceline may be missing there."""

import contextlib
import glob
import hashlib
import importlib.util
import os
import platform
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

PACKAGES = ("ray", "raydp", "pyspark", "paceline")

# How many files, and their bytes together.
Size = tuple[int, int]

_POLL = 0.2


def size_of(patterns: Sequence[str]) -> Size | None:
    """What Spark would read at the first of these paths, or else at these globs. None if nothing is there."""
    literal = patterns[:1] if os.path.exists(patterns[0]) else ()
    matches = literal or {match for pattern in patterns for match in glob.glob(pattern)}
    sizes = [size for match in matches for size in _file_sizes(match, frozenset())]
    return (len(sizes), sum(sizes)) if matches else None


def _file_sizes(path: str, above: frozenset[str]) -> Iterator[int]:
    with contextlib.suppress(OSError):  # unreadable, a broken link, or just gone: it counts for nothing
        if not os.path.isdir(path):
            yield os.path.getsize(path)
        elif (real := os.path.realpath(path)) not in above:
            for name in os.listdir(path):
                if not name.startswith((".", "_")):
                    yield from _file_sizes(os.path.join(path, name), above | {real})


def look(
    tokens: Sequence[str], needed: Sequence[str], inputs: Mapping[tuple[str, ...], Size], patience: float
) -> tuple[list[str], dict[tuple[str, ...], Size | None]]:
    """The token files that are not seen here, and the inputs of another size.

    A network file system shows news late, so `needed` tokens and the inputs get `patience` seconds.
    """
    give_up_at = time.monotonic() + patience
    unseen, differing = list(tokens), dict[tuple[str, ...], Size | None].fromkeys(inputs)
    while True:
        unseen = [token for token in unseen if not _is_seen(token)]
        differing = {each: size for each in differing if (size := size_of(each)) != inputs[each]}
        if not (differing or set(unseen).intersection(needed)) or time.monotonic() > give_up_at:
            return unseen, differing
        time.sleep(_POLL)


def _is_seen(token: str) -> bool:
    with contextlib.suppress(OSError):
        # Opening a folder makes an NFS client drop what it has cached about it.
        os.close(os.open(os.path.dirname(token), os.O_RDONLY))
    return os.path.exists(token)


def facts(in_ray: bool) -> dict[str, Any]:
    """What this process has to work with. `java` is None where Paceline, which finds it, is missing."""
    # Ray starts executors with the `java` on its PATH, whatever JAVA_HOME says.
    environ = {"PATH": os.environ.get("PATH", os.defpath)} if in_ray else os.environ
    return {
        "python": platform.python_version(),
        **{package: _version(package) for package in PACKAGES},
        "code": _code_digest(),
        "python_path": sys.executable,
        "raydp_path": _folder_of("raydp"),
        "free_disk": shutil.disk_usage(tempfile.gettempdir()).free >> 20,
        **_java(environ),
    }


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _folder_of(package: str) -> str | None:
    spec = importlib.util.find_spec(package)
    return os.path.dirname(spec.origin) if spec and spec.origin else None


def _code_digest() -> str | None:
    """Two checkouts may differ and yet have one version number."""
    folder = _folder_of("paceline")
    if folder is None:
        return None
    names = sorted(glob.glob("**/*.py", root_dir=folder, recursive=True))
    return hashlib.sha256(b"\0".join(Path(folder, name).read_bytes() for name in names)).hexdigest()[:8]


def _java(environ: Mapping[str, str]) -> dict[str, Any]:
    try:
        from paceline.actors.session.java import java_environment, major_version
        from paceline.dsl.errors import PipelineError
    except ImportError:
        return {"java": None, "java_fault": None}
    try:
        path = java_environment(environ).get("PATH")
    except PipelineError as error:
        return {"java": None, "java_fault": str(error)}
    return {"java": major_version(str(shutil.which("java", path=path))), "java_fault": None}
