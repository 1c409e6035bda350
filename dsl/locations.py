"""Paths, globs and URIs."""

import glob
import os
import re
from collections.abc import Callable, Iterator
from itertools import islice

from paceline.dsl.schema.findings import Findings, Position

_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:/|jdbc:")
_FILE_URI = re.compile(r"file:(?://(?:localhost)?)?(/(?!/).*)", re.IGNORECASE | re.DOTALL)
_S3_URI = re.compile(r"s3a?:(?://([^/]*))?(/.*)?", re.IGNORECASE | re.DOTALL)
_HDFS_URI = re.compile(r"hdfs:(?://([^/]*))?(/.*)?", re.DOTALL)
_GLOB = re.compile(r"[*?\[{]")
_ALTERNATIVES = re.compile(r"\{([^{}]*)\}")
_MAX_ALTERNATIVES = 1000
_NAME_NODE_PORT = ":8020"  # which a URI may leave out

Address = tuple[str, ...]


def is_uri(location: str) -> bool:
    return _URI.match(location) is not None


def bucket_and_key(location: str) -> tuple[str, str] | None:
    """The parts of an `s3:` or `s3a:` URI, either of which may be empty; None for any other location."""
    match = _S3_URI.fullmatch(location) if is_uri(location) else None
    return (match[1] or "", (match[2] or "").strip("/")) if match else None


def authority_and_path(location: str) -> tuple[str, str] | None:
    """The parts of an `hdfs:` URI; None for any other location. No authority means the default one."""
    match = _HDFS_URI.fullmatch(location) if is_uri(location) else None
    return (match[1] or "", "/" + (match[2] or "").strip("/")) if match else None


def is_reachable(location: str) -> bool:
    """Whether Paceline itself can reach the storage, and not only Spark."""
    return any(each(location) is not None for each in (local_path, bucket_and_key, authority_and_path))


def is_glob(location: str) -> bool:
    return _GLOB.search(location) is not None


def split_glob(location: str) -> tuple[str, str | None]:
    """The folder above the first name that holds a pattern, and the rest. With no pattern, all and None."""
    match = _GLOB.search(location)
    cut = location.rfind("/", 0, match.start()) if match else -1
    return (location[:cut], location[cut + 1 :]) if cut > 0 else (location, None)


def local_path(location: str) -> str | None:
    """The path on this machine that a location names; None for a URI of other storage.

    As in Spark, a `file:` URI is not percent-decoded.
    """
    if match := _FILE_URI.fullmatch(location):
        return match[1]
    return None if is_uri(location) else location


def absolute(path: str, folder: str) -> str:
    """The path from `folder`. Symbolic links stay, except where a `..` after one depends on its target."""
    joined = os.path.join(folder, os.path.expanduser(path))
    head, parent, tail = f"{joined}/".rpartition("/../")
    if parent:
        joined = f"{os.path.realpath(f'{head}/..')}/{tail}"
    return "/" + os.path.normpath(joined).lstrip("/")


def glob_patterns(pattern: str) -> list[str]:
    """Python's patterns for one of Hadoop's, which also has `{a,b}` and `[^a]`."""
    return list(islice(_expand_alternatives(pattern.replace("[^", "[!")), _MAX_ALTERNATIVES))


def _expand_alternatives(pattern: str) -> Iterator[str]:
    pending = [pattern]
    while pending:
        current = pending.pop()
        if match := _ALTERNATIVES.search(current):
            choices = reversed(match[1].split(",")[:_MAX_ALTERNATIVES])
            pending += (current[: match.start()] + choice + current[match.end() :] for choice in choices)
        else:
            yield current


def matches_something(pattern: str) -> bool:
    if os.path.exists(pattern):
        return True
    return is_glob(pattern) and any(any(glob.iglob(each)) for each in glob_patterns(pattern))


def matches_another(location: str) -> bool:
    """Whether a local path, read as a pattern, names something besides itself."""
    path = local_path(location) or ""
    return any(match != path for each in glob_patterns(path) for match in glob.iglob(each))


def existing(
    written: str, place: Position, noun: str, exists: Callable[[str], bool], findings: Findings
) -> str:
    """The absolute path; empty after a fault."""
    local = local_path(written)
    if local is None:
        findings.add(place, f"must be a local {noun}, not a URI")
        return ""
    path = absolute(local, place.folder)
    if not exists(path):
        report_missing(noun, path, place, findings)
        return ""
    return path


def report_missing(noun: str, path: str, place: Position, findings: Findings) -> None:
    """Add the fault for a path that is not there, with the nearest name in its folder."""
    folder, name = os.path.split(path)
    try:
        neighbours = os.listdir(folder)
    except OSError:
        neighbours = []
    hint = findings.suggest(name, (each for each in neighbours if each != name))
    if "\\" in name:
        hint = "; folders are separated by /"
    findings.add(place, f"there is no {noun} at {path}{hint}")


def addresses(location: str, kind: str) -> tuple[Address, ...]:
    """A location's parts, in each spelling under which another could name it. The last has no links."""
    if kind == "memory":
        return (("mem:", location.lower()),)
    if kind == "table":
        return (("table:", location.lower().replace("`", "").removeprefix("default.")),)
    if parts := authority_and_path(location):
        return (_parts(f"hdfs://{parts[0].lower().removesuffix(_NAME_NODE_PORT)}", parts[1]),)
    path = local_path(location)
    if path is None:
        scheme, _, rest = location.partition(":")
        return (_parts("s3:" if scheme.lower() in ("s3a", "s3n") else f"{scheme.lower()}:", rest),)
    return tuple(dict.fromkeys(_parts("/", each) for each in (path, os.path.realpath(path))))


def _parts(root: str, path: str) -> Address:
    return (root, *filter(None, os.path.normpath(path).split("/")))
