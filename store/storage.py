"""Every operation on users' data, for local and shared POSIX folders. Other storage belongs behind this."""

import ctypes
import errno
import glob
import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from paceline.dsl import locations
from paceline.dsl.graph import DirectInput, Output
from paceline.store.packing import sync
from paceline.store.state import STATE_FOLDER, digest

SIDE_FOLDER = ".paceline-outputs"

# The size and modification time (ns) of each file, by relative path. A lone file is "".
Listing = Mapping[str, tuple[int, int]]

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2
_renameat2 = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)


def local_path(port: DirectInput | Output) -> Path | None:
    """None for a table, and for storage that only Spark can reach."""
    path = locations.local_path(port.location) if port.kind == "path" and port.check else None
    return Path(path) if path else None


def target_of(output: Output) -> Path | None:
    """Where the data really lies: an output that is a symbolic link stays one."""
    path = local_path(output)
    return path and Path(os.path.realpath(path))


def is_staged(output: Output) -> bool:
    return output.write == "staged" and local_path(output) is not None


def side_folder(target: Path) -> Path:
    return target.parent / SIDE_FOLDER


def exists(path: Path) -> bool:
    return os.path.lexists(path)


def inode(path: Path) -> int | None:
    return path.lstat().st_ino if exists(path) else None


def make_folder(path: Path) -> None:
    path.mkdir(parents=True, exist_ok=True)


def is_unfinished(path: Path) -> bool:
    """Whether a folder holds only the work in progress of a Hadoop committer."""
    return path.is_dir() and os.listdir(path) == ["_temporary"]


def unwritable_because(target: Path, *, replaced: bool) -> str | None:
    if replaced and os.path.ismount(target):
        return "it is a mount point, which cannot be replaced; use a folder inside it"
    if target.is_dir() and not os.access(target, os.W_OK | os.X_OK):
        return "permission denied"
    return None


def listing(path: Path, *, as_input: bool = False) -> Listing | None:
    """None if nothing is there. Side folders are left out; of an input, state too, and links are followed."""
    if not (os.path.exists(path) if as_input else exists(path)):
        return None
    return dict(_files(str(path), "", as_input, frozenset()))


def _files(
    path: str, name: str, as_input: bool, above: frozenset[tuple[int, int]]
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
                yield from _files(f"{path}/{child}", f"{name}/{child}".lstrip("/"), as_input, above)


def input_listing(path: Path) -> Listing | None:
    """What Spark would read at a path or a glob; None if nothing matches."""
    if os.path.exists(path):
        return listing(path, as_input=True)
    patterns = locations.glob_patterns(str(path))
    matches = {match for pattern in patterns for match in glob.glob(pattern)}
    files = {
        f"{match}/{name}": status
        for match in matches
        for name, status in (listing(Path(match), as_input=True) or {}).items()
    }
    return files if matches else None


def fingerprint(files: Listing) -> str:
    return digest(repr(sorted(files.items())))


def fingerprint_at(path: Path) -> str | None:
    files = listing(path)
    return None if files is None else fingerprint(files)


def side_folders_within(path: Path) -> list[Path]:
    return [Path(parent, SIDE_FOLDER) for parent, folders, _ in os.walk(path) if SIDE_FOLDER in folders]


def flush(path: Path) -> None:
    """Put data on the disk before it replaces any: a power cut must not leave an output of empty files."""
    inside = (Path(parent, name) for parent, folders, files in os.walk(path) for name in (*files, *folders))
    for each in (*inside, path, path.parent):
        if not each.is_symlink() and (each.is_file() or each.is_dir()):
            sync(each)


def rename(source: Path, target: Path) -> None:
    os.rename(source, target)
    sync(target.parent)


def exchange(first: Path, second: Path) -> bool:
    """Swap two paths in one step. False where the system or the file system cannot."""
    if _renameat2 is None:
        return False
    if _renameat2(_AT_FDCWD, os.fsencode(first), _AT_FDCWD, os.fsencode(second), _RENAME_EXCHANGE) == 0:
        sync(second.parent)
        return True
    code = ctypes.get_errno()
    if code in (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EPERM):
        return False
    raise OSError(code, os.strerror(code), str(second))


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def tidy(path: Path) -> bool:
    """Remove what can be removed of Paceline's own leftovers, and say if that was everything."""
    with suppress(OSError):
        remove(path)
    if exists(path):  # a script may have left read-only folders
        for parent, _, _ in os.walk(path):
            with suppress(OSError):
                os.chmod(parent, 0o700)
        shutil.rmtree(path, ignore_errors=True)
    return not exists(path)
