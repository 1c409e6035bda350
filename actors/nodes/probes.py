"""What runs on a node. Sent by value, with only the standard library: Paceline may be missing there."""

import contextlib
import glob
import os
import time
from collections.abc import Iterator, Mapping, Sequence

# How many files, and their bytes together.
Size = tuple[int, int]

_POLL = 0.2


def size_of(patterns: Sequence[str]) -> Size | None:
    """What Spark would read at the first of these paths, or else at these globs. None if nothing is there."""
    literal = patterns[:1] if os.path.exists(patterns[0]) else ()
    matches = literal or {match for pattern in patterns for match in glob.glob(pattern)}
    sizes = [size for match in matches for size in _file_sizes(match, frozenset())]
    return (len(sizes), sum(sizes)) if matches else None


def _file_sizes(path: str, above: frozenset[str]) -> Iterator[int]:
    with contextlib.suppress(OSError):  # unreadable, a broken link, or just gone: it counts for nothing
        if not os.path.isdir(path):
            yield os.path.getsize(path)
        elif (real := os.path.realpath(path)) not in above:
            for name in os.listdir(path):
                if not name.startswith((".", "_")):
                    yield from _file_sizes(os.path.join(path, name), above | {real})


def look(
    tokens: Sequence[str], needed: Sequence[str], inputs: Mapping[tuple[str, ...], Size], patience: float
) -> tuple[list[str], dict[tuple[str, ...], Size | None]]:
    """The token files that are not seen here, and the inputs of another size.

    A network file system shows news late, so `needed` tokens and the inputs get `patience` seconds.
    """
    give_up_at = time.monotonic() + patience
    unseen, differing = list(tokens), dict[tuple[str, ...], Size | None].fromkeys(inputs)
    while True:
        unseen = [token for token in unseen if not _is_seen(token)]
        differing = {each: size for each in differing if (size := size_of(each)) != inputs[each]}
        if not (differing or set(unseen).intersection(needed)) or time.monotonic() > give_up_at:
            return unseen, differing
        time.sleep(_POLL)


def _is_seen(token: str) -> bool:
    with contextlib.suppress(OSError):
        # Opening a folder makes an NFS client drop what it has cached about it.
        os.close(os.open(os.path.dirname(token), os.O_RDONLY))
    return os.path.exists(token)
