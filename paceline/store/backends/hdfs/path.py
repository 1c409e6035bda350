"""A path on HDFS, which renames in one step but cannot exchange two paths."""

import errno
import posixpath
import secrets
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from paceline.dsl import locations
from paceline.store.backends.base import DirectPath, Endpoints, RenamingPath, in_parallel
from paceline.store.backends.hdfs.client import client_for
from paceline.store.backends.hdfs.settings import HadoopSettings
from paceline.store.packing import ABANDONED_AFTER, PARTIAL_PREFIX
from paceline.store.state import SIDE_FOLDER, Listing

_HOW_TO_STATE = (
    "Hadoop's settings come from spark.hadoop.* in spark.conf, spark.conf-dir and HADOOP_CONF_DIR. "
    'If only Spark can reach it, give its ports "check": false'
)
_CHUNK_SIZE = 8 * 2**20
_NS_PER_MS = 10**6


class _Status(NamedTuple):
    """`flags` has d for a folder, e for what is encrypted, and s for a folder that allows snapshots."""

    flags: str
    size: int
    modified_ns: int
    id: int
    path: str

    @property
    def is_folder(self) -> bool:
        return "d" in self.flags


@dataclass(frozen=True)
class HdfsPath(RenamingPath, DirectPath):
    """`authority` is a name node or a name service. Empty, it stands for the default file system.

    It `is_elsewhere` if it is an earlier run's, and that run's name service of this name was another.
    """

    authority: str
    path: str
    settings: HadoopSettings = field(compare=False, repr=False)
    is_elsewhere: bool = field(default=False, compare=False)

    def __str__(self) -> str:
        return f"hdfs://{self.authority}{self.path}"

    def __truediv__(self, name: str) -> Self:
        return replace(self, path=posixpath.join(self.path, name.strip("/"))) if name else self

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def parent(self) -> Self:
        return replace(self, path=posixpath.dirname(self.path))

    @property
    def volume(self) -> str:
        return f"hdfs://{self.authority}"

    @property
    def endpoints(self) -> Endpoints:
        name_nodes = self.settings.name_nodes(self.authority)
        return {self.volume: " ".join(name_nodes)} if name_nodes else {}

    @property
    def is_in_reach(self) -> bool:
        return not self.is_elsewhere

    def unreachable_because(self) -> str | None:
        try:
            replace(self, path="/")._status()
        except OSError as error:
            return (
                f"cannot reach {self.volume if self.authority else self}: {error.strerror}. {_HOW_TO_STATE}"
            )
        return None

    def unwritable_because(self, *, replaced: bool) -> str | None:
        status = self._status()
        if status is None or not status.is_folder:
            return None
        if replaced and self == self.parent:
            return "it is the whole file system; use a folder inside it"
        if replaced and "s" in status.flags:
            return "it allows snapshots, which a new folder in its place would not; use a folder inside it"
        if replaced and "e" in status.flags and "e" not in (self.parent._status() or status).flags:
            return "it is an encryption zone, which a new folder in its place would not be; use one inside it"
        try:
            self._call("check-writable")
        except PermissionError:
            return "permission denied"
        return None

    def exists(self) -> bool:
        return self._status() is not None

    def has_input(self) -> bool:
        return bool(self._inputs())

    def is_unfinished(self) -> bool:
        return [each.name for each in self.children()] == ["_temporary"]

    def children(self, start: str = "") -> list[Self]:
        try:
            inside = [replace(self, path=each.path) for each in self._inside(self.path)]
        except PermissionError:
            return []
        return [each for each in inside if each.name.startswith(start)]

    def listing(self) -> Listing | None:
        status = self._status()
        return self._listing([status], f"{self.path.rstrip('/')}/") if status else None

    def input_listing(self) -> Listing | None:
        found = self._inputs()
        if not found:
            return None
        return self._listing(found, f"{self.path.rstrip('/')}/" if found[0].path == self.path else "")

    def last_change(self) -> float:
        # A file that is moved in keeps its old time, but its folder does not.
        found = (each for each in self._walk(self._inputs()) if not each.path.endswith(f"/{SIDE_FOLDER}"))
        return max((each.modified_ns for each in found), default=0) / 1e9

    def open_files(self) -> list[str]:
        paths = [each.path for each in self._inputs()]
        found = in_parallel(lambda path: self._statuses("list-open", path), paths)
        names = (each.path.removeprefix(f"{self.path}/") for files in found for each in files)
        return [name for name in names if SIDE_FOLDER not in name.split("/")]

    def side_folders_within(self) -> list[Self]:
        found = self._walk(self._statuses("status", self.path))
        return [replace(self, path=each.path) for each in found if each.path.endswith(f"/{SIDE_FOLDER}")]

    def read_bytes(self) -> bytes:
        """In one request, since a side file may be replaced between two."""
        return self._call("read-all")[0]

    def read_range(self, start: int, length: int) -> bytes:
        return self._call("read", str(start), str(length))[0]

    def write_bytes(self, data: bytes) -> None:
        partial = self.parent / f"{PARTIAL_PREFIX}{secrets.token_hex(8)}"
        try:
            partial.write_chunks([data], len(data))
            partial._call("rename", self.path, "OVERWRITE")
        except OSError:
            partial.tidy()
            raise

    def create(self, data: bytes) -> None:
        self.write_bytes(data)

    def write_chunks(self, chunks: Iterable[bytes | memoryview], size: int) -> None:
        handle = secrets.token_hex(8)
        self._call("create", handle)
        try:
            for chunk in chunks:
                self._call("write", handle, bytes(chunk))
        except BaseException:
            with suppress(OSError):
                self._call("close", handle)
            raise
        self._call("close", handle)

    def copy_to(self, target: Self) -> None:
        """HDFS has no links, and no copy of its own."""
        status = self._status()
        if status is None:
            raise FileNotFoundError(errno.ENOENT, "there is no such file", str(self))
        spans = (
            (start, min(_CHUNK_SIZE, status.size - start)) for start in range(0, status.size, _CHUNK_SIZE)
        )
        target.write_chunks((self.read_range(*span) for span in spans), status.size)

    def set_time(self, modified_ns: int) -> None:
        self._call("set-time", str(modified_ns // _NS_PER_MS))

    def make_folder(self) -> None:
        self._call("make-folder")

    def remove(self) -> None:
        with suppress(NotADirectoryError):
            self._call("delete", "recursive")

    def remove_if_empty(self) -> None:
        with suppress(OSError):
            self._call("delete", "if-empty")

    def remove_partial_files(self) -> None:
        with suppress(OSError):
            for each in self._inside(self.path):
                is_partial = posixpath.basename(each.path).startswith(PARTIAL_PREFIX)
                if is_partial and each.modified_ns / 1e9 < time.time() - ABANDONED_AFTER:
                    replace(self, path=each.path).remove()

    def inode(self) -> int | None:
        status = self._status()
        return status.id if status else None

    def flush(self) -> None:
        """A file that has been closed is on all its replicas. One that has not may lack its end."""
        if names := self.open_files():
            raise OSError(errno.EBUSY, f"{names[0]} was never closed, and may be incomplete", str(self))

    def rename(self, target: Self) -> None:
        self._call("rename", target.path, "NONE")

    def _call(self, operation: str, *arguments: str | bytes) -> list[bytes]:
        if self.is_elsewhere:
            advice = (
                "an earlier run was cut short while publishing to another HDFS of this name; resume it first"
            )
            raise OSError(errno.EIO, advice, str(self))
        return client_for(self.settings, self.authority).call(operation, self.path, *arguments)

    def _statuses(self, operation: str, path: str) -> list[_Status]:
        try:
            rows = [each.decode().split(" ", 4) for each in replace(self, path=path)._call(operation)]
        except (FileNotFoundError, NotADirectoryError):
            return []
        return [
            _Status(flags, int(size), int(at) * _NS_PER_MS, int(id), path)
            for flags, size, at, id, path in rows
        ]

    def _status(self) -> _Status | None:
        return next(iter(self._statuses("status", self.path)), None)

    def _inside(self, folder: str) -> list[_Status]:
        """Hadoop lists a file as itself."""
        return [each for each in self._statuses("list", folder) if each.path != folder]

    def _inputs(self) -> list[_Status]:
        """The path itself, or else what it finds as a glob."""
        found = self._statuses("status", self.path)
        if found or not locations.is_glob(self.path):
            return found
        try:
            matches = self._statuses("glob", self.path)
        except OSError as error:
            if error.errno != errno.EINVAL:  # a name with a stray bracket is no pattern
                raise
            return []
        return [each for each in matches if SIDE_FOLDER not in each.path.split("/")]

    def _walk(self, level: Sequence[_Status]) -> list[_Status]:
        """These and all that is below them, but for what is inside a side folder on the way."""
        found = list(level)
        folders = [each.path for each in level if each.is_folder]
        while folders:
            level = [each for inside in in_parallel(self._inside, folders) for each in inside]
            found += level
            folders = [
                each.path for each in level if each.is_folder and not each.path.endswith(f"/{SIDE_FOLDER}")
            ]
        return found

    def _listing(self, roots: Sequence[_Status], start: str) -> Listing:
        return {
            "" if each.path == self.path else each.path.removeprefix(start): (each.size, each.modified_ns)
            for each in self._walk(roots)
            if not each.is_folder
        }
