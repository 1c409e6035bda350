"""Lists, reads and digests files, on a machine that reaches them."""

import errno
import hashlib
import os
import pickle
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, SupportsIndex

from paceline.store.backends.base import DirectPath, in_parallel
from paceline.store.state import Listing

# Stored digests depend on it.
CHUNK_SIZE = 8 * 2**20


class File(NamedTuple):
    """`size` and `stamp` are as in a listing. The others are None where the storage has no such thing."""

    size: int
    stamp: int
    modified_ns: int | None
    mode: int | None


class Span(NamedTuple):
    name: str
    start: int
    length: int


class Chunk(NamedTuple):
    data: bytes | memoryview
    digest: bytes

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        """Ray then hands the data over in shared memory. Copying it costs more than the digests do."""
        return _received, (
            pickle.PickleBuffer(self.data) if int(protocol) >= 5 else bytes(self.data),
            self.digest,
        )


def _received(data: bytes, digest: bytes) -> Chunk:
    return Chunk(memoryview(data), digest)


def inside(folder: DirectPath, name: str) -> DirectPath:
    """For a name in a listing, where a lone file is ""."""
    return folder / name if name else folder


def spans_of(name: str, size: int) -> Iterator[Span]:
    return (Span(name, start, min(CHUNK_SIZE, size - start)) for start in range(0, size, CHUNK_SIZE))


def files_to_copy(source: DirectPath, only: str | None) -> dict[str, File]:
    listing = source.matching(only) if only else source.input_listing()
    if listing is None:
        raise FileNotFoundError(errno.ENOENT, "there is nothing to copy", str(inside(source, only or "")))
    files = regular_files(source, listing, follow_links=True)
    if others := listing.keys() - files.keys():
        raise OSError(errno.EINVAL, "only files and folders can be copied", str(inside(source, min(others))))
    return files


def regular_files(folder: DirectPath, listing: Listing, *, follow_links: bool) -> dict[str, File]:
    files = {}
    for name, (size, stamp) in listing.items():
        mode = None
        if folder.local:
            status = os.stat(f"{folder.local}/{name}" if name else folder.local, follow_symlinks=follow_links)
            if not stat.S_ISREG(status.st_mode):
                continue
            mode = status.st_mode & 0o777
        files[name] = File(size, stamp, stamp if folder.HAS_TIMES else None, mode)
    return files


def read_chunks(folder: DirectPath, spans: Sequence[Span]) -> list[Chunk]:
    return [_read(folder, span) for span in spans]


def _read(folder: DirectPath, span: Span) -> Chunk:
    path = inside(folder, span.name)
    data = path.read_range(span.start, span.length)
    if len(data) != span.length:
        raise OSError(errno.EIO, "the file has become shorter while it was being copied", str(path))
    return Chunk(data, hashlib.sha256(data).digest())


def joined(digests: Iterable[bytes]) -> bytes:
    """A file's digest is made from those of its chunks, which can be read in any order."""
    return hashlib.sha256(b"".join(digests)).digest()


def digest_of(folder: DirectPath, name: str, size: int) -> bytes:
    return joined(_read(folder, span).digest for span in spans_of(name, size))


def digests_of(folder: DirectPath, sizes: Mapping[str, int]) -> dict[str, bytes]:
    return dict(
        zip(sizes, in_parallel(lambda name: digest_of(folder, name, sizes[name]), sizes), strict=True)
    )
