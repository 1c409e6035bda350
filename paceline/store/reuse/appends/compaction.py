"""Whether the rows that an append or an update wrote are still there, though their files may not be."""

import posixpath
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Literal

from paceline.store.state import Listing
from paceline.store.table_formats import TABLES, format_of, is_data

Fate = Literal["kept", "compacted", "lost"]

_DATA_FILE = re.compile(r'[^"/]+\.(?:parquet|avro)')
_COMMIT = re.compile(r"(?:^|/)(?:_delta_log/(\d{20})|metadata/v?(\d+)(?:-[0-9a-f-]{36})?\.metadata)\.json$")


def added(before: Listing, after: Listing) -> dict[str, int]:
    return {name: status[0] for name, status in after.items() if before.get(name) != status}


def neighbours(before: Listing, after: Listing) -> tuple[str, ...]:
    """The smallest older file in each folder that was written to: a compaction would not leave that one."""
    new = added(before, after)
    folders = set(map(posixpath.dirname, new))
    older = sorted(
        filter(is_data, before.keys() - new.keys()), key=lambda name: before[name][0], reverse=True
    )
    smallest = {posixpath.dirname(name): name for name in older}
    return tuple(name for folder, name in smallest.items() if folder in folders)


def removed(before: Listing, after: Listing) -> tuple[str, ...]:
    """Nothing for a table with a log, which tells more."""
    gone = _gone({name: size for name, (size, _) in before.items()}, after)
    return () if gone and format_of(after, among=TABLES) else tuple(gone)


def _gone(sizes: Mapping[str, int], files: Listing) -> list[str]:
    return [
        name for name, size in sizes.items() if is_data(name) and (name not in files or files[name][0] < size)
    ]


def fate_of(
    written: Mapping[str, int],
    older: Iterable[str],
    files: Listing,
    *,
    was_superseded: Callable[[str], bool],
    is_newcomer: Callable[[str], bool],
    read: Callable[[str], bytes],
) -> Fate:
    """`written` has the size of each file, and `older` their neighbours.

    A file `was_superseded` by another application's update. A newcomer came later, and not from this one.
    """
    gone = _gone(written, files)
    if gone and (_commits(written) or format_of(files, among=TABLES)):
        return "lost" if _was_made_anew(written, files, read) else "kept"
    emptied = {posixpath.dirname(name) for name in gone if not was_superseded(name)}
    if not emptied:
        return "kept"
    # With no log to tell, only a folder that was written anew as a whole counts as compacted.
    left = {posixpath.dirname(name) for name in (*written, *older) if name in files and is_data(name)}
    later = (name for name in files if name not in written and is_data(name))
    refilled = {posixpath.dirname(name) for name in later if is_newcomer(name)}
    return "compacted" if emptied <= refilled - left else "lost"


def _was_made_anew(written: Mapping[str, int], files: Listing, read: Callable[[str], bytes]) -> bool:
    """A table's log loses its oldest commits in time, but never its newest, and changes none."""
    own = _commits(written)
    if not own.keys() <= files.keys():
        return max(_commits(files).values(), default=-1) <= max(own.values())
    named = {name for commit in own for name in _DATA_FILE.findall(read(commit).decode("latin-1"))}
    return bool(own) and named.isdisjoint(map(posixpath.basename, written))


def _commits(names: Iterable[str]) -> dict[str, int]:
    """The version that each commit of a Delta or an Iceberg table makes."""
    return {name: int(found[1] or found[2]) for name in names if (found := _COMMIT.search(name))}
