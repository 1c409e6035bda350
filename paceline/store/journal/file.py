"""An append-only file of checksummed entries. What follows the last whole entry is ignored, then cut off."""

import fcntl
import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import get_args

from paceline.store.journal.entries import Bookkeeping, Entry
from paceline.store.journal.records import Record
from paceline.store.packing import build, fields_of, pack, require_version, unpack, unpack_each

FORMAT = "paceline-journal"
VERSION = 1

_KINDS: dict[str, type[Entry]] = {kind.__name__: kind for kind in get_args(Entry)}


def _frame(content: object) -> bytes:
    payload = pack(content)
    return pack((zlib.crc32(payload), payload))


def _whole_frames(data: bytes) -> Iterator[tuple[bytes, int]]:
    """Each payload and the offset of its end, up to the first that is torn or damaged."""
    with suppress(ValueError, TypeError):
        for (checksum, payload), end in unpack_each(data):
            if zlib.crc32(payload) != checksum:
                return
            yield payload, end


def _application_of(entry: Entry) -> str | None:
    return getattr(entry, "application", None)


class Journal:
    """Safe to share between threads and processes: each call locks the file and first catches up."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._entries: list[Entry] = []
        self._by_application: dict[str, list[Entry]] = {}
        self._end = 0

    def entries(self) -> list[Entry]:
        return self._read(None)

    def entries_of(self, application: str) -> list[Entry]:
        """Those that name it. It takes no longer as the journal grows."""
        return self._read(application)

    def records(self) -> list[Record]:
        return [entry for entry in self.entries() if not isinstance(entry, Bookkeeping)]

    def append(self, entry: Entry, *, durable: bool = False) -> None:
        """After an OSError the entry is not in the journal."""
        data = _frame({"type": type(entry).__name__, **fields_of(entry)})
        descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            self._catch_up(descriptor)
            if self._end == 0:
                data = _frame({"format": FORMAT, "version": VERSION}) + data
            self._write(descriptor, data, durable)
        finally:
            os.close(descriptor)

    def _read(self, application: str | None) -> list[Entry]:
        """Changes nothing, since other threads may be reading too."""
        try:
            descriptor = os.open(self.path, os.O_RDONLY)
        except FileNotFoundError:
            return []
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH)
            start, fresh, _ = self._unread(descriptor)
            known = self._entries if application is None else self._by_application.get(application, [])
            wanted = [each for each in fresh if application in (None, _application_of(each))]
            return known + wanted if start else wanted
        finally:
            os.close(descriptor)

    def _catch_up(self, descriptor: int) -> None:
        start, fresh, self._end = self._unread(descriptor)
        if not start:
            self._entries, self._by_application = [], {}
        self._entries += fresh
        for entry in fresh:
            if (name := _application_of(entry)) is not None:
                self._by_application.setdefault(name, []).append(entry)

    def _write(self, descriptor: int, data: bytes, durable: bool) -> None:
        os.ftruncate(descriptor, self._end)
        try:
            written = 0
            while written < len(data):
                written += os.pwrite(descriptor, data[written:], self._end + written)
            if durable:
                os.fsync(descriptor)
        except OSError:
            os.ftruncate(descriptor, self._end)
            raise

    def _unread(self, descriptor: int) -> tuple[int, list[Entry], int]:
        """The whole entries since the last append, between their offsets. If the file has shrunk, all."""
        size = os.fstat(descriptor).st_size
        start = end = self._end if size >= self._end else 0
        entries = []
        for payload, offset in _whole_frames(os.pread(descriptor, size - start, start)):
            content = unpack(payload)
            if content.get("format") == FORMAT:
                require_version(self.path, content["version"], VERSION)
            elif kind := _KINDS.get(content["type"]):
                entries.append(build(kind, content))
            end = start + offset
        return start, entries, end
