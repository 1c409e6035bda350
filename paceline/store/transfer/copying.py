"""One transfer. A file crosses only if the target's side has none with the same content, under any name.

That covers the file that has not changed, the one that Spark has written again under a new name, and the
one that arrived before a kill. Nothing that an earlier transfer left is believed without a digest.
"""

import errno
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from paceline.store.backends.base import StoragePath
from paceline.store.table_formats import ICEBERG, STREAM_OUTPUT, format_of
from paceline.store.transfer.manifest import Manifest, digested, still_valid, write_manifest
from paceline.store.transfer.source import CHUNK_SIZE, File, digests_of, files_to_copy
from paceline.store.transfer.target import (
    Held,
    assemble,
    inbox_of,
    name_in_inbox,
    prepare,
    receive,
    remove_files,
)
from paceline.wording import counted

STREAMS = 8
_FILES_PER_BATCH = 32
_PROGRESS_PAUSE = 10.0


@dataclass(frozen=True)
class Summary:
    """The size of the copy, and how much of it this transfer had to move."""

    files: int
    bytes: int
    moved_files: int
    moved_bytes: int


def transfer(
    source: StoragePath,
    staged: StoragePath,
    target: StoragePath,
    *,
    only: str | None = None,
    say: Callable[[str], None],
    is_stopped: Callable[[], bool] = lambda: False,
) -> Summary:
    """Fill `staged` with a checked copy of `source`, or of what the glob `only` finds inside it.

    `staged` is absent, and on the volume of `target`, the earlier copy, which is only read. No other transfer
    to `target` may be under way. After an OSError or a kill, the next call goes on from the files that came.
    `is_stopped` is asked between files.
    """
    files = source.near(files_to_copy, only)
    if kind := format_of(files, among=(ICEBERG, STREAM_OUTPUT)):
        problem = f"{kind} records its own location, so a copy of it would not be read"
        raise OSError(errno.ENOTSUP, problem, str(source))
    held, inbox = target.near(prepare), inbox_of(target)

    known = held.manifest.originals if held.manifest.source == str(source) else {}
    sizes_held = {file.size for file in (*held.published.values(), *held.inbox.values())}
    digests = _digests(source, files, sizes_held, still_valid(known, files))
    sizes = {file.size for file in files.values()}
    published = _digests(target, held.published, sizes, still_valid(held.manifest.copies, held.published))
    kept = _equals(digests, published)
    arrived = _arrived(inbox, held, {name: digests[name] for name in digests.keys() - kept.keys()}, sizes)
    missing = {name: file.size for name, file in files.items() if name not in kept and name not in arrived}

    summary = Summary(len(files), _size(files), len(missing), sum(missing.values()))
    say(f"{source} has {_amount(summary.files, summary.bytes)}.")
    if arrived:
        say(f"An earlier transfer had brought {counted(len(arrived), 'file')} before it was cut short.")
    digests |= _move(source, inbox, missing, say, is_stopped)
    _require_unchanged(source, files, source.near(files_to_copy, only))
    copies = staged.near(assemble, target, files, kept, held)
    # This copy may never be published, and an old file that looks like its successor must not pass for it.
    distinct = {
        name: file
        for name, file in copies.items()
        if name not in held.published or held.published[name][:2] != file[:2] or kept.get(name) == name
    }
    target.near(write_manifest, Manifest(str(source), digested(files, digests), digested(distinct, digests)))
    inbox.near(StoragePath.tidy)
    say(f"Moved and checked {_amount(summary.moved_files, summary.moved_bytes)}.")
    return summary


def _require_unchanged(source: StoragePath, then: Mapping[str, File], now: Mapping[str, File]) -> None:
    """Files may land in a folder all day, and Spark too reads those that it listed at its start.

    A table's log may have been listed after its data, so there a new file counts as a change.
    """
    if not then.items() <= now.items() or (len(now) > len(then) and format_of(now)):
        raise OSError(errno.EIO, "it was changed while it was being copied", str(source))


def _digests(
    folder: StoragePath, files: Mapping[str, File], sizes: Collection[int], known: Mapping[str, bytes]
) -> dict[str, bytes]:
    """A file is read only if the other side has one of its size."""
    wanted = {name: file.size for name, file in files.items() if file.size in sizes and name not in known}
    return {**known, **(folder.near(digests_of, wanted) if wanted else {})}


def _equals(originals: Mapping[str, bytes], copies: Mapping[str, bytes]) -> dict[str, str]:
    """The name of a copy with the same content, for each original that has one. Its own name comes first."""
    names = {digest: name for name, digest in copies.items()}
    return {
        name: name if copies.get(name) == digest else names[digest]
        for name, digest in originals.items()
        if digest in names
    }


def _arrived(inbox: StoragePath, held: Held, wanted: Mapping[str, bytes], sizes: Collection[int]) -> set[str]:
    """The files that are in the inbox, whole and up to date. All else there is removed."""
    found = _digests(inbox, held.inbox, sizes, {})
    arrived = {name for name, digest in wanted.items() if found.get(name_in_inbox(name)) == digest}
    if stale := held.inbox.keys() - map(name_in_inbox, arrived):
        inbox.near(remove_files, stale)
    return arrived


def _move(
    source: StoragePath,
    inbox: StoragePath,
    sizes: Mapping[str, int],
    say: Callable[[str], None],
    is_stopped: Callable[[], bool],
) -> dict[str, bytes]:
    def fetch(batch: Mapping[str, int]) -> dict[str, bytes]:
        if is_stopped():
            raise OSError(errno.ECANCELED, "the copy was stopped", str(source))
        return inbox.near(receive, source, batch)

    digests: dict[str, bytes] = {}
    said_at = time.monotonic()
    with ThreadPoolExecutor(STREAMS) as pool:
        for received in pool.map(fetch, _batches(sizes)):
            digests |= received
            if time.monotonic() - said_at >= _PROGRESS_PAUSE:
                said_at, done = time.monotonic(), _amount(len(digests), sum(sizes[name] for name in digests))
                say(f"So far {done}, of {_amount(len(sizes), sum(sizes.values()))}.")
    return digests


def _batches(sizes: Mapping[str, int]) -> Iterator[dict[str, int]]:
    """Small files share a request. The largest go first, so that the streams end together."""
    batch: dict[str, int] = {}
    for name in sorted(sizes, key=sizes.__getitem__, reverse=True):
        if batch and (len(batch) == _FILES_PER_BATCH or sum(batch.values()) + sizes[name] > CHUNK_SIZE):
            yield batch
            batch = {}
        batch[name] = sizes[name]
    if batch:
        yield batch


def _size(files: Mapping[str, File]) -> int:
    return sum(file.size for file in files.values())


def _amount(files: int, size: int) -> str:
    return f"{counted(files, 'file')} ({size / 2**20:,.1f} MiB)"
