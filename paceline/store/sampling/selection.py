"""How much of each file goes into a sample. Every folder gives its own share, so every partition does.

A file's part never shrinks as the share grows, so a smaller sample lies within a larger.
"""

import math
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from paceline.store.sampling.contents import Contents
from paceline.store.sampling.formats import CannotSample, DataFile, Format
from paceline.store.state import digest
from paceline.wording import percent

# Files are taken whole if none is larger than one part in this many of what their folder holds.
ENOUGH_FILES = 8
# How far the share may be missed, as a part of itself, to save cutting a file.
TOLERANCE = 0.15
# The same for formats that cannot be cut, beyond which they are refused.
_WIDEST_MISS = 0.5
# Steps of this size spread any number of files evenly over their order, and fall in with no period in it.
_STEP = (math.sqrt(5) - 1) / 2


class Part(NamedTuple):
    """`seed` picks the rows of a file whose `share` is below 1."""

    file: DataFile
    share: float
    seed: int


def parts_of(contents: Contents, share: float, seed: int) -> list[Part]:
    """One for each data file. Seeds go by a file's place, since Spark gives files new names each time."""
    assert contents.format
    folders: dict[str, list[DataFile]] = defaultdict(list)
    for file in contents.data:
        folders[posixpath.dirname(file.name)].append(file)
    parts = []
    for folder, files in folders.items():
        shares = _shares_in(files, share, _number(seed, folder) / 2**32, contents.format.has_rows)
        parts += [Part(file, shares[file.name], _number(seed, folder, at)) for at, file in enumerate(files)]
    if not contents.format.has_rows:
        _require_near(parts, share, contents.format)
    return parts


def share_of(parts: Sequence[Part]) -> float:
    return sum(each.file.size * each.share for each in parts) / sum(each.file.size for each in parts)


def _number(*keys: object) -> int:
    return int(digest(repr(keys))[:8], 16)


def _shares_in(files: Sequence[DataFile], share: float, offset: float, can_cut: bool) -> dict[str, float]:
    shares = dict.fromkeys(_too_large(files), share) if can_cut else {}
    small = [each for each in files if each.name not in shares]
    wanted, start = share * sum(each.size for each in small), 0
    for _, file in sorted(enumerate(small), key=lambda each: (offset + each[0] * _STEP) % 1):
        short, over = wanted - start, start + file.size - wanted
        if min(short, over) <= TOLERANCE * wanted or not can_cut:
            shares[file.name] = float(over <= short or not start)
        else:
            shares[file.name] = short / file.size
        start += file.size
    return shares


def _too_large(files: Sequence[DataFile]) -> Iterator[str]:
    """To take or leave such a file would decide too much of the sample."""
    rest = sum(each.size for each in files)
    for file in sorted(files, key=lambda each: -each.size):
        if file.size * ENOUGH_FILES <= rest * (1 + TOLERANCE):
            return
        yield file.name
        rest -= file.size


def _require_near(parts: Sequence[Part], share: float, kind: Format) -> None:
    reached = share_of(parts)
    if abs(reached - share) > _WIDEST_MISS * share:
        raise CannotSample(
            f"whole files from every folder come to {percent(reached)} of it and not {percent(share)}, and "
            f"rows cannot be taken from {kind}. Write it as more files, or as Parquet, CSV or JSON lines"
        )
