"""Versioned msgpack documents, written whole and under a lock. Readers ignore unknown fields."""

import errno
import fcntl
import logging
import os
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import fields, is_dataclass
from datetime import date, time
from functools import cache
from pathlib import Path
from time import monotonic, sleep
from typing import Any, ClassVar, Protocol, TypeVar

import msgpack

from paceline.dsl.errors import PipelineError
from paceline.store.state import remove_file

PARTIAL_PREFIX = ".partial-"
# Seconds after which a partial file is taken for one whose writer was killed.
ABANDONED_AFTER = 3600.0
_QUIET_WAIT = 1.0
_UNPACKING = {"use_list": False, "strict_map_key": False, "unicode_errors": "surrogatepass"}

T = TypeVar("T")


class Document(Protocol):
    """A dataclass that is stored as one file."""

    FORMAT: ClassVar[str]
    VERSION: ClassVar[int]


class Readable(Protocol):
    def read_bytes(self) -> bytes: ...


D = TypeVar("D", bound=Document)


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return fields_of(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, frozenset):
        return sorted(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise TypeError(f"cannot store a {type(value).__name__}")


def fields_of(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in fields(value)}


def build(kind: type[T], stored: Mapping[str, Any]) -> T:
    known = _field_names(kind)  # type: ignore[arg-type]
    return kind(**{name: value for name, value in stored.items() if name in known})


@cache
def _field_names(kind: type) -> frozenset[str]:
    return frozenset(field.name for field in fields(kind))


def build_tuple(kind: type[T], stored: Sequence[Any]) -> T:
    """A NamedTuple is stored as an array, so its unknown fields are those at the end."""
    return kind(*stored[: len(kind._fields)])  # type: ignore[attr-defined]


def pack(value: object) -> bytes:
    # File names that are not UTF-8 reach Python as lone surrogates.
    return bytes(msgpack.packb(value, default=_plain, unicode_errors="surrogatepass"))


def unpack(data: bytes) -> Any:
    return msgpack.unpackb(data, **_UNPACKING)


def unpack_each(data: bytes) -> Iterator[tuple[Any, int]]:
    """Each value of a stream and the offset of its end, up to the first that is torn or damaged."""
    unpacker = msgpack.Unpacker(max_buffer_size=max(len(data), 1024), **_UNPACKING)
    unpacker.feed(data)
    with suppress(ValueError, TypeError, msgpack.UnpackException):
        for value in unpacker:
            yield value, unpacker.tell()


def require_version(path: object, found: int, known: int) -> None:
    if found > known:
        raise PipelineError(
            f"{path} has format version {found}, and this Paceline reads up to {known}: upgrade Paceline"
        )


def read_document(kind: type[D], path: Readable) -> D | None:
    """None if the file is absent or damaged."""
    try:
        stored = unpack(path.read_bytes())
        if stored["format"] != kind.FORMAT:
            return None
        require_version(path, stored["version"], kind.VERSION)
        return build(kind, stored)
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError, KeyError):
        return None


def pack_document(document: Document) -> bytes:
    return pack({"format": document.FORMAT, "version": document.VERSION, **fields_of(document)})


def write_document(document: Document, path: Path) -> None:
    write_atomically(path, pack_document(document))


def write_atomically(path: Path, data: bytes, mode: int = 0o600) -> None:
    """Replace `path` whole or not at all, durably."""
    aside = path.with_name(f"{PARTIAL_PREFIX}{secrets.token_hex(8)}")
    try:
        with open(os.open(aside, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(aside, path)
    except OSError:
        remove_file(aside)
        raise
    sync(path.parent)


@contextmanager
def exclusively(lock: Path, timeout: float | None = None) -> Iterator[None]:
    """Raises TimeoutError if another holds the lock for longer than `timeout`."""
    descriptor = os.open(lock, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        began, said = monotonic(), False
        while not _take(descriptor):
            waited = monotonic() - began
            if timeout is not None and waited >= timeout:
                raise TimeoutError(errno.ETIMEDOUT, "another process holds the lock", str(lock))
            if timeout is None and waited >= _QUIET_WAIT and not said:
                logging.getLogger("paceline").warning("Waiting for another process to release %s.", lock)
                said = True
            sleep(0.02)
        yield
    finally:
        os.close(descriptor)


def _take(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def sync(path: Path) -> None:
    """Flush a file, or a folder's entries, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
