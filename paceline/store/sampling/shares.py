"""What is told of an application's sampled inputs, one record for each `{iN}`."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

from paceline.dsl.pipeline import Sampling
from paceline.store.journal.records import ShareRead
from paceline.wording import counted


class Taken(NamedTuple):
    """Of one path, whose data has `size` bytes in all. With no `share`, that is not known yet."""

    share: float | None
    method: str | None
    reason: str
    size: int = 0


WHOLE = Taken(1.0, "whole", "all of it is asked for")


def shares_read(sampling: Iterable[Sampling], level: int, taken: Mapping[int, Taken]) -> Iterator[ShareRead]:
    """`taken` goes by position, and lacks those that are read whole."""
    for port, group in groupby(sampling, key=lambda each: each.port):
        members = list(group)
        parts = [taken.get(each.position, WHOLE) for each in members]
        whole = parts[0] if len(parts) == 1 or parts[0] is WHOLE else _gathered(parts)
        share = None if whole.share is None else round(whole.share, 9)
        asked = members[0].shares[level - 1]
        yield ShareRead(input=port, asked=asked, share=share, method=whole.method, reason=whole.reason)


def _gathered(parts: list[Taken]) -> Taken:
    if unknown := next((each for each in parts if each.share is None), None):
        return unknown
    size, methods = sum(each.size for each in parts), {each.method for each in parts} - {"whole"}
    share = sum((each.share or 0.0) * each.size for each in parts) / size if size else 1.0
    method = "files and rows" if len(methods) > 1 else next(iter(methods), "whole")
    largest = max(parts, key=lambda each: each.size)
    return Taken(
        share, method, f"a share of each of {counted(len(parts), 'path')}; of the largest, {largest.reason}"
    )
