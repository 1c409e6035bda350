"""Receives files and puts the new copy together, on a machine that reaches the target.

Files arrive in an inbox beside the target. Unlike staging it outlasts a killed run, so a transfer can resume.
"""

import errno
import os
import posixpath
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from paceline.store.backends.base import DirectPath, RenamingPath, StoragePath, in_parallel
from paceline.store.backends.s3.path import S3Path
from paceline.store.state import digest, safe_name
from paceline.store.transfer.manifest import Manifest, read_manifest
from paceline.store.transfer.source import (
    CHUNK_SIZE,
    Chunk,
    File,
    Span,
    digest_of,
    inside,
    joined,
    read_chunks,
    regular_files,
    spans_of,
)

_READ_AHEAD = 3

P = TypeVar("P", bound=StoragePath)


class Held(NamedTuple):
    """What is on the target's side already: the published copy's files, and those in the inbox."""

    published: dict[str, File]
    inbox: dict[str, File]
    manifest: Manifest


def inbox_of(target: P) -> P:
    return target.side_folder / f".inbox-{safe_name(target.name)}"


def name_in_inbox(name: str) -> str:
    """The inbox has no folders, so no file that is left there can be in another's way."""
    return digest(name)


def files_at(folder: DirectPath) -> dict[str, File]:
    return regular_files(folder, folder.listing() or {}, follow_links=False)


def prepare(target: DirectPath) -> Held:
    inbox = inbox_of(target)
    inbox.make_folder()
    return Held(files_at(target), files_at(inbox), read_manifest(target))


def remove_files(folder: DirectPath, names: Iterable[str]) -> None:
    in_parallel(lambda name: (folder / name).remove(), names)


def receive(inbox: DirectPath, source: StoragePath, sizes: Mapping[str, int]) -> dict[str, bytes]:
    """Fetch some files. Returns their digests, once what the storage reads back has the same."""
    chunks = _fetched(source, [span for name, size in sizes.items() for span in spans_of(name, size)])
    return {
        name: _store(inbox / name_in_inbox(name), islice(chunks, -(-size // CHUNK_SIZE)), size, name)
        for name, size in sizes.items()
    }


def _fetched(source: StoragePath, spans: Sequence[Span]) -> Iterator[Chunk]:
    if sum(span.length for span in spans) <= CHUNK_SIZE:
        yield from source.near(read_chunks, spans)
        return
    with ThreadPoolExecutor(_READ_AHEAD) as pool:
        asked: deque[Future[list[Chunk]]] = deque()
        for span in spans:
            asked.append(pool.submit(_read_ahead, source, span))
            if len(asked) > _READ_AHEAD:
                yield from asked.popleft().result()
        while asked:
            yield from asked.popleft().result()


def _read_ahead(source: StoragePath, span: Span) -> list[Chunk]:
    """Views that wait for their turn could fill Ray's shared memory."""
    return [Chunk(bytes(each.data), each.digest) for each in source.near(read_chunks, [span])]


def _store(path: DirectPath, chunks: Iterable[Chunk], size: int, name: str) -> bytes:
    digests = []

    def contents() -> Iterator[bytes | memoryview]:
        for chunk in chunks:
            digests.append(chunk.digest)
            yield chunk.data

    path.write_chunks(contents(), size)
    if digest_of(path, "", size) != joined(digests):
        raise OSError(errno.EIO, f"the copy of {name or 'the file'} differs from its source", str(path))
    return joined(digests)


def assemble(
    staged: DirectPath, target: DirectPath, files: Mapping[str, File], kept: Mapping[str, str], held: Held
) -> dict[str, File]:
    """Make all of `files` at `staged`. `kept` names the equal at `target` of each that has one."""
    inbox = inbox_of(target)
    for folder in sorted({posixpath.dirname(name) for name in files if name}):
        inside(staged, folder).make_folder()
    if not files and isinstance(staged, S3Path):
        staged.mark_as_folder()
    elif not files:
        staged.make_folder()

    # Two names for one file would both change when a user edits one.
    linked_as = {old: name for name, old in kept.items()} | {n: n for n, old in kept.items() if n == old}

    def keep(name: str) -> None:
        old, new, file = inside(target, kept[name]), inside(staged, name), files[name]
        # A link shares the published file's time and mode, which must not change.
        may_link = linked_as[kept[name]] == name and _is_alike(held.published[kept[name]], file)
        if not (may_link and _linked(old, new)):
            old.copy_to(new)
            _give_attributes(new, file)

    def take_from_inbox(name: str) -> None:
        arrived, new = inbox / name_in_inbox(name), inside(staged, name)
        if not _linked(arrived, new):
            move: Callable[[Any], None] = (
                arrived.rename if isinstance(arrived, RenamingPath) else arrived.copy_to
            )
            move(new)
        _give_attributes(new, files[name])

    in_parallel(keep, kept)
    in_parallel(take_from_inbox, files.keys() - kept.keys())
    if kept and files_at(target) != held.published:
        raise OSError(errno.EIO, "the earlier copy was changed during the transfer", str(target))
    copies = files_at(staged)
    for name, file in files.items():
        if name not in copies or copies[name].size != file.size:
            raise OSError(errno.EIO, "a copy did not arrive whole", str(inside(staged, name)))
    return copies


def _is_alike(copy: File, original: File) -> bool:
    return original.modified_ns in (None, copy.modified_ns) and original.mode in (None, copy.mode)


def _linked(file: DirectPath, link: DirectPath) -> bool:
    if file.local and link.local:
        with suppress(OSError):  # not every file system has hard links
            os.link(file.local, link.local)
            return True
    return False


def _give_attributes(path: DirectPath, file: File) -> None:
    """Spark can filter by a file's time, and Delta takes the time of a version from it."""
    if file.modified_ns is not None:
        path.set_time(file.modified_ns)
    if file.mode is not None and path.local:
        path.local.chmod(file.mode | 0o400)
