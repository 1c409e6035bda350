"""Whether the rows that an append or an update wrote are still there, though their files may not be."""

import posixpath
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Literal

from paceline.store.state import Listing
from paceline.store.table_formats import TABLES, format_of, is_data

Fate = Literal["kept", "compacted", "lost"]

_COMMIT = re.compile(r"(?:^|/)(?:_delta_log/(\d{20})|metadata/v?(\d+)(?:-[0-9a-f-]{36})?\.metadata)\.json$")


def neighbours_of(added: Iterable[str], before: Listing) -> tuple[str, ...]:
    """The smallest older file in each folder: a compaction would not leave that one."""
    folders = {posixpath.dirname(name) for name in added}
    older = sorted(
        filter(is_data, before.keys() - set(added)), key=lambda name: before[name][0], reverse=True
    )
    smallest = {posixpath.dirname(name): name for name in older}
    return tuple(name for folder, name in smallest.items() if folder in folders)


def fate_of(
    added: Mapping[str, int],
    neighbours: Iterable[str],
    files: Listing,
    is_newcomer: Callable[[str], bool],
    read: Callable[[str], bytes],
) -> Fate:
    """`added` has the size of each file written. A newcomer came later, and not from the application."""
    gone = {name for name, size in added.items() if name not in files or files[name][0] < size}
    emptied = {posixpath.dirname(name) for name in gone if is_data(name)}
    if not emptied:
        return "kept"
    if format_of(files, among=TABLES):
        return "lost" if _was_made_anew(added, files, read) else "kept"
    # With no log to tell, only a folder that was written anew as a whole counts as compacted.
    left = {posixpath.dirname(name) for name in (*added, *neighbours) if name in files and is_data(name)}
    later = (name for name in files if name not in added and is_data(name))
    refilled = {posixpath.dirname(name) for name in later if is_newcomer(name)}
    return "compacted" if emptied <= refilled - left else "lost"


def _was_made_anew(added: Mapping[str, int], files: Listing, read: Callable[[str], bytes]) -> bool:
    """A table's log loses its oldest commits in time, but never its newest, and changes none."""
    own, now = _commits(added), _commits(files)
    if not own.keys() <= now.keys():
        return max(now.values(), default=-1) <= max(own.values())
    written = {posixpath.basename(name) for name in added if name.endswith((".parquet", ".avro"))}
    named = (
        name
        for commit in own
        for name in re.findall(r'[^"/]+\.(?:parquet|avro)', read(commit).decode("latin-1"))
    )
    return bool(own) and written.isdisjoint(named)


def _commits(names: Iterable[str]) -> dict[str, int]:
    """The version that each commit of a Delta or an Iceberg table makes."""
    return {name: int(found[1] or found[2]) for name in names if (found := _COMMIT.search(name))}
