"""Users' data in a local or shared POSIX folder."""

import ctypes
import errno
import glob
import os
import shutil
import stat
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from paceline.dsl import locations
from paceline.dsl.pipeline import Pipeline
from paceline.store.backends.base import DirectPath, RenamingPath, Storage
from paceline.store.packing import ABANDONED_AFTER, PARTIAL_PREFIX, sync, write_atomically
from paceline.store.state import SIDE_FOLDER, STATE_FOLDER, Listing

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2
_renameat2 = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)


@dataclass(frozen=True)
class LocalPath(RenamingPath, DirectPath):
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> Self:
        return type(self)(self.path / name)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def parent(self) -> Self:
        return type(self)(self.path.parent)

    @property
    def local(self) -> Path:
        return self.path

    def real(self) -> Self:
        return type(self)(Path(os.path.realpath(self.path)))

    def unwritable_because(self, *, replaced: bool) -> str | None:
        if replaced and os.path.ismount(self.path):
            return "it is a mount point, which cannot be replaced; use a folder inside it"
        if self.path.is_dir() and not os.access(self.path, os.W_OK | os.X_OK):
            return "permission denied"
        return None

    def exists(self) -> bool:
        return self.path.exists()

    def has_input(self) -> bool:
        return locations.matches_something(str(self.path))

    def is_unfinished(self) -> bool:
        return self.path.is_dir() and os.listdir(self.path) == ["_temporary"]

    def children(self, start: str = "") -> Sequence[Self]:
        return [type(self)(each) for each in self.path.glob(f"{glob.escape(start)}*")]

    def listing(self) -> Listing | None:
        return dict(_files(str(self.path), as_input=False)) if os.path.lexists(self.path) else None

    def input_listing(self) -> Listing | None:
        """Links are followed, and state folders are left out."""
        if os.path.exists(self.path):
            return dict(_files(str(self.path), as_input=True))
        patterns = locations.glob_patterns(str(self.path))
        matches = {match for pattern in patterns for match in glob.glob(pattern)}
        files = {f"{match}/{name}": each for match in matches for name, each in _files(match, as_input=True)}
        return files if matches else None

    def last_change(self) -> float:
        # A file that is moved or copied in may keep its old time, but its folder does not.
        files = self.input_listing() or {}
        folders = {os.path.dirname(os.path.join(self.path, name).rstrip("/")) for name in files if name}
        stamps = [stamp for _, stamp in files.values()] + [os.stat(each).st_mtime_ns for each in folders]
        return max(stamps, default=0) / 1e9

    def side_folders_within(self) -> Sequence[Self]:
        above = (parent for parent, folders, _ in os.walk(self.path) if SIDE_FOLDER in folders)
        return [type(self)(Path(parent, SIDE_FOLDER)) for parent in above]

    def read_bytes(self) -> bytes:
        return self.path.read_bytes()

    def write_bytes(self, data: bytes) -> None:
        write_atomically(self.path, data, mode=0o666)

    def create(self, data: bytes) -> None:
        # A run that is closing removes the folder if it is empty, perhaps between these two steps.
        with suppress(FileNotFoundError):
            self.parent.make_folder()
            return self.write_bytes(data)
        self.parent.make_folder()
        return self.write_bytes(data)

    def read_range(self, start: int, length: int) -> bytes:
        with self.path.open("rb") as file:
            file.seek(start)
            return file.read(length)

    def write_chunks(self, chunks: Iterable[bytes | memoryview], size: int) -> None:
        with self.path.open("xb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())  # now, while other files are on their way, and not all at the end

    def copy_to(self, target: Self) -> None:
        shutil.copyfile(self.path, target.path)

    def set_time(self, modified_ns: int) -> None:
        os.utime(self.path, ns=(modified_ns, modified_ns))

    def make_folder(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)

    def remove(self) -> None:
        if self.path.is_dir() and not self.path.is_symlink():
            shutil.rmtree(self.path)
        else:
            self.path.unlink(missing_ok=True)

    def tidy(self) -> bool:
        if super().tidy():
            return True
        for parent, _, _ in os.walk(self.path):  # a script may have left read-only folders
            with suppress(OSError):
                os.chmod(parent, 0o700)
        shutil.rmtree(self.path, ignore_errors=True)
        return not os.path.lexists(self.path)

    def remove_if_empty(self) -> None:
        with suppress(OSError):
            self.path.rmdir()

    def remove_partial_files(self) -> None:
        for partial in self.path.glob(f"{PARTIAL_PREFIX}*"):
            with suppress(OSError):
                if partial.stat().st_mtime < time.time() - ABANDONED_AFTER:
                    partial.unlink()

    def inode(self) -> int | None:
        return self.path.lstat().st_ino if os.path.lexists(self.path) else None

    def flush(self) -> None:
        walk = os.walk(self.path)
        inside = (Path(parent, name) for parent, folders, files in walk for name in (*files, *folders))
        for each in (*inside, self.path, self.path.parent):
            if not each.is_symlink() and (each.is_file() or each.is_dir()):
                sync(each)

    def rename(self, target: Self) -> None:
        os.rename(self.path, target.path)
        sync(target.path.parent)

    def exchange(self, other: Self) -> bool:
        if _renameat2 is None:
            return False
        first, second = os.fsencode(self.path), os.fsencode(other.path)
        if _renameat2(_AT_FDCWD, first, _AT_FDCWD, second, _RENAME_EXCHANGE) == 0:
            sync(other.path.parent)
            return True
        code = ctypes.get_errno()
        if code in (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EPERM):
            return False
        raise OSError(code, os.strerror(code), str(other))


@dataclass(frozen=True)
class LocalStorage(Storage):
    @classmethod
    def of(cls, pipeline: Pipeline, environ: Mapping[str, str]) -> Self:
        return cls()

    def path(self, location: str) -> LocalPath | None:
        path = locations.local_path(location)
        return LocalPath(Path(path)) if path else None


def _files(
    path: str, name: str = "", above: frozenset[tuple[int, int]] = frozenset(), *, as_input: bool
) -> Iterator[tuple[str, tuple[int, int]]]:
    try:
        status = os.stat(path, follow_symlinks=as_input)
        children = os.listdir(path) if stat.S_ISDIR(status.st_mode) else None
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ELOOP):  # a broken link, or a file that has just gone
            return
        raise
    identity = (status.st_dev, status.st_ino)
    if children is None:
        yield name, (status.st_size, status.st_mtime_ns)
    elif identity not in above:
        above |= {identity}
        for child in children:
            if child != SIDE_FOLDER and not (as_input and child == STATE_FOLDER):
                yield from _files(f"{path}/{child}", f"{name}/{child}".lstrip("/"), above, as_input=as_input)
