"""Every operation on users' data, in a local or shared POSIX folder or on S3."""

import ctypes
import errno
import glob
import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar, cast

from paceline.dsl import locations
from paceline.dsl.pipeline import DirectInput, Output
from paceline.store.backends.s3.bucket import in_parallel
from paceline.store.backends.s3.path import S3Path
from paceline.store.packing import sync
from paceline.store.state import SIDE_FOLDER, STATE_FOLDER, Listing, digest

Place = Path | S3Path
P = TypeVar("P", bound=Place)

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2
_renameat2 = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)


def local_path(port: DirectInput | Output) -> Path | None:
    """None for a table, and for storage that is not a folder of this machine."""
    path = locations.local_path(port.location) if port.kind == "path" and port.check else None
    return Path(path) if path else None


def real(path: Place) -> Place:
    return path if isinstance(path, S3Path) else Path(os.path.realpath(path))


def side_folder(target: Place) -> Place:
    return target.parent / SIDE_FOLDER


def aside(staged: P) -> P:
    """Where old data waits until the new is in place."""
    return cast(P, staged.parent.parent / f"{staged.parent.name}-old")


def starting_with(folder: Place, start: str) -> list[Place]:
    """Nothing, for a folder that is absent or may not be listed."""
    if isinstance(folder, Path):
        return list(folder.glob(f"{start}*"))
    try:
        return [folder / name for name in folder.names(start)]
    except PermissionError:
        return []


def exists(path: Path) -> bool:
    return os.path.lexists(path)


def inode(path: Path) -> int | None:
    return path.lstat().st_ino if exists(path) else None


def make_folder(path: Place) -> None:
    if isinstance(path, Path):
        path.mkdir(parents=True, exist_ok=True)


def is_unfinished(path: Place) -> bool:
    """Whether a folder holds only the work in progress of a Hadoop committer."""
    if isinstance(path, S3Path):
        return bool(path.names("_temporary")) and path.names() == {"_temporary"}
    return path.is_dir() and os.listdir(path) == ["_temporary"]


def unwritable_because(target: Place, *, replaced: bool) -> str | None:
    if isinstance(target, S3Path):
        return None if target.key else "it is a whole bucket; use a folder inside it"
    if replaced and os.path.ismount(target):
        return "it is a mount point, which cannot be replaced; use a folder inside it"
    if target.is_dir() and not os.access(target, os.W_OK | os.X_OK):
        return "permission denied"
    return None


def listing(path: Place, *, as_input: bool = False) -> Listing | None:
    """None if nothing is there. Side folders are left out; of an input, state too, and links are followed."""
    if isinstance(path, S3Path):
        return path.listing()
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


def input_listing(path: Place) -> Listing | None:
    """What Spark would read at a path or a glob; None if nothing matches."""
    if isinstance(path, S3Path):
        return _input_listing_on_s3(path)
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


def _input_listing_on_s3(path: S3Path) -> Listing | None:
    files = path.listing()
    matches = path.matches() if files is None and locations.is_glob(path.key) else []
    if not matches:
        return files
    listings = zip(matches, in_parallel(S3Path.listing, matches), strict=True)
    return {match.key_of(name): status for match, each in listings for name, status in (each or {}).items()}


def fingerprint(files: Listing) -> str:
    return digest(repr(sorted(files.items())))


def fingerprint_at(path: Place) -> str | None:
    files = listing(path)
    return None if files is None else fingerprint(files)


def side_folders_within(path: Place) -> Sequence[Place]:
    if isinstance(path, S3Path):
        return path.side_folders()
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


def remove(path: Place) -> None:
    if isinstance(path, S3Path):
        path.remove()
    elif path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def tidy(path: Place) -> bool:
    """Remove what can be removed of Paceline's own leftovers, and say if that was everything."""
    with suppress(OSError):
        remove(path)
        return True
    if isinstance(path, S3Path):
        return False
    if exists(path):  # a script may have left read-only folders
        for parent, _, _ in os.walk(path):
            with suppress(OSError):
                os.chmod(parent, 0o700)
        shutil.rmtree(path, ignore_errors=True)
    return not exists(path)
