"""How far an attempt had come at each moment. The history keeps this, for later runs to compare with."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

# A shape keeps about this many marks, and at most twice as many.
_PARTS = 32
FEWEST_MARKS = 4


class Mark(NamedTuple):
    """The attempt reached `position` after `seconds`, and was `busy` for some of them.

    In Spark the position is in stages, a running one counting by its share of finished tasks, and the attempt
    is busy while it has a stage. With `app.progress` the position is the fraction, and it is busy from the
    first call.
    """

    position: float
    seconds: float
    busy: float


@dataclass(frozen=True)
class Shape:
    """The last mark is the attempt's end. `sharing` is the mean number of applications in the session.

    `stages` has a byte for each Spark stage, in order, that tells where in the script it comes from.
    It is None if the positions are from `app.progress`.
    """

    marks: tuple[Mark, ...]
    stages: bytes | None
    sharing: float = 1.0

    @property
    def end(self) -> Mark:
        return self.marks[-1]

    def at(self, position: float) -> Mark:
        """When it first got this far."""
        index = bisect_left(self.marks, position, key=lambda mark: mark.position)
        if index in (0, len(self.marks)):
            return self.end if index else self.marks[0]
        before, after = self.marks[index - 1 : index + 1]
        part = (position - before.position) / (after.position - before.position)
        return Mark(*(low + part * (high - low) for low, high in zip(before, after, strict=True)))

    def after(self, position: float) -> Mark:
        """By when it had moved on."""
        index = bisect_right(self.marks, position, key=lambda mark: mark.position)
        return self.marks[min(index, len(self.marks) - 1)]

    def began_like(self, stages: bytes | None) -> bool:
        """A stage that was added or skipped would set every later one against the wrong stage.

        Stages that run side by side may have changed places.
        """
        if stages is None or self.stages is None:
            return stages is self.stages
        own = self.stages[: len(stages)]
        return own == stages or (own[-1:] == stages[-1:] and sorted(own) == sorted(stages))


def thinned(marks: Sequence[Mark]) -> tuple[Mark, ...]:
    """Both ends of every long standstill are kept."""
    kept, step = [marks[0]], marks[-1].seconds / _PARTS
    for mark, following in pairwise(marks[1:]):
        if following.seconds - kept[-1].seconds > step:
            kept.append(mark)
    return (*kept, marks[-1])
