"""Follows one attempt: records its shape, and sets its pace against that of earlier runs.

The idea is Jockey's (Ferguson et al., EuroSys 2012): work is weighed by the time that it took before.
Whatever might mislead lowers `least`, on which warnings and kills rest, or gives no answer at all.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from paceline.controller.progress.shape import FEWEST_MARKS, Mark, Shape, thinned
from paceline.controller.progress.time_left import USUAL_ERROR, Forecast, TimeLeft, next_report

# A pace is measured over at least this share of the usual time, and this many seconds.
_LEAST_SHARE = 0.15
_LEAST_SECONDS = 1.5
# Each third of that must cover this share of the earlier run's busy time.
_LEAST_THEN = 0.002
# A script's own fractions are doubted more until a run has shown how they relate to time.
_UNTRIED_ERROR = 2 * USUAL_ERROR
_MOST_MARKS = 1024


@dataclass(frozen=True)
class Reading:
    """`busy` is as of the latest move. The terms are those of `Mark` and `Shape`."""

    position: float
    busy: float
    stages: bytes | None = None


@dataclass(frozen=True)
class _Paces:
    """Busy time now over busy time then: of the way so far, and of each third of it.

    They are expected to last as far as the position `holds_until`.
    """

    overall: float
    thirds: Sequence[float]
    holds_until: float


class _Course:
    """The marks of one measure. It is `broken` once it has gone backwards."""

    def __init__(self) -> None:
        self.marks: list[Mark] = []
        self.stages: bytes | None = None
        self.broken = False

    def note(self, seconds: float, reading: Reading) -> None:
        self.stages = reading.stages
        if self.marks and reading.position <= self.marks[-1].position:
            self.broken |= reading.position < self.marks[-1].position
            return
        if len(self.marks) >= _MOST_MARKS:
            self.marks = list(thinned(self.marks))
        self.marks.append(Mark(reading.position, seconds, reading.busy))

    @property
    def usable(self) -> bool:
        return len(self.marks) >= FEWEST_MARKS and not self.broken


class Tracker:
    """`usual` is the time expected of the attempt, or 0 if there is none. `latest` is by the last report."""

    def __init__(self, earlier: Sequence[Shape], usual: float) -> None:
        self._earlier = earlier
        self._usual = usual
        self._in_spark, self._reported = _Course(), _Course()
        self._seconds = self._load = self._due = 0.0
        self._paces: dict[Shape, _Paces] = {}
        self.latest: Forecast | None = None

    def note(self, seconds: float, readings: Sequence[Reading], sharing: int = 1) -> None:
        self._load += sharing * (seconds - self._seconds)
        self._seconds = seconds
        for reading in readings:
            if reading.stages is None:
                self._reported.note(seconds, reading)
            elif reading.position:
                self._in_spark.note(seconds, reading)

    def news(self) -> list[TimeLeft | None]:
        """The report that is due, if one is. None takes back the last."""
        if self._seconds < self._due:
            return []
        left = self.time_left()
        if not (left or self.latest):
            return []
        self.latest = Forecast.after(self._seconds, left) if left else None
        self._due = next_report(self._seconds, self._usual)
        return [left]

    def shape(self, seconds: float) -> Shape | None:
        """Of an attempt that succeeded after this long. None if it moved too seldom to compare with."""
        if not (course := self._course()):
            return None
        last = course.marks[-1]
        marks = [Mark(0.0, 0.0, 0.0), *course.marks, last._replace(seconds=max(seconds, last.seconds))]
        return Shape(thinned(marks), course.stages, self._sharing)

    def time_left(self) -> TimeLeft | None:
        if not (course := self._course()):
            return None
        alike = [shape for shape in self._earlier if shape.began_like(course.stages)]
        found = [self._against(shape, course, USUAL_ERROR) for shape in alike]
        if not alike and course.stages is None:
            found = [self._against(self._even(course), course, _UNTRIED_ERROR)]
        if not (known := [each for each in found if each]):
            return None
        return TimeLeft(
            min(each.least for each in known),
            median(each.likely for each in known),
            max(each.most for each in known),
        )

    @property
    def _sharing(self) -> float:
        return max(self._load / self._seconds, 1.0) if self._seconds else 1.0

    def _course(self) -> _Course | None:
        return next((course for course in (self._reported, self._in_spark) if course.usable), None)

    def _even(self, course: _Course) -> Shape:
        """The script is taken at its word."""
        first, last = course.marks[0], course.marks[-1]
        whole = self._usual or (last.busy - first.busy) / (last.position - first.position)
        marks = (Mark(part / 20, whole * part / 20, whole * part / 20) for part in range(21))
        return Shape(tuple(marks), None, self._sharing)

    def _against(self, shape: Shape, course: _Course, error: float) -> TimeLeft | None:
        usual, last = self._usual or shape.end.seconds, course.marks[-1]
        measured = last.busy - course.marks[0].busy
        if measured < max(_LEAST_SHARE * usual, _LEAST_SECONDS) or last.position > shape.end.position + 1:
            return None
        # One long task may leave no three stretches to measure, and then the last measure stands.
        if not (paces := _paces(shape, course.marks) or self._paces.get(shape)):
            return None
        self._paces[shape] = paces
        # One standstill slows one third only, and a slow start only the first.
        pace = TimeLeft.about(min(paces.overall, median(paces.thirds)), error)
        expected, quickest = usual / shape.end.seconds, min(pace.least, *paces.thirds[1:])
        if quickest > expected:  # a neighbour in the session may end, and a short slow spell may pass
            excess = max(quickest / expected / max(self._sharing / shape.sharing, 1.0), 1.0)
            quickest = expected * excess ** min(0.5 + measured / usual, 1.0)

        here, waited = shape.at(last.position), self._seconds - last.seconds
        gap = _seconds_between(here, shape.after(last.position), pace.likely)
        spent, overdue = min(waited, gap), max(waited - gap, 0.0)
        unlike = shape.at(max(paces.holds_until, last.position))

        def left(nearby: float, further: float) -> float:
            seconds = _seconds_between(here, unlike, nearby) + _seconds_between(unlike, shape.end, further)
            return max(seconds - spent, 0.0)

        slowest = max(pace.most, paces.thirds[-1])
        return TimeLeft(
            left(quickest, min(quickest, expected)),
            left(pace.likely, min(pace.likely, math.sqrt(pace.likely * expected))) + overdue / 2,
            left(slowest, slowest) + 2 * overdue,
        )


def _paces(shape: Shape, marks: Sequence[Mark]) -> _Paces | None:
    first, last = marks[0], marks[-1]
    span = last.busy - first.busy

    def nearest(busy: float) -> Mark:
        index = bisect_left(marks, busy, 1, key=lambda mark: mark.busy)
        return min(marks[index - 1 : index + 1], key=lambda mark: abs(mark.busy - busy))

    cuts = [first, nearest(first.busy + span / 3), nearest(last.busy - span / 3), last]
    paces = []
    for start, end in [(first, last), *pairwise(cuts)]:
        now, then = end.busy - start.busy, shape.at(end.position).busy - shape.at(start.position).busy
        if now < span / 6 or then <= _LEAST_THEN * shape.end.busy:
            return None
        paces.append(now / then)
    return _Paces(paces[0], paces[1:], _holds_until(shape, [cut.position for cut in cuts]))


def _holds_until(shape: Shape, cuts: Sequence[float]) -> float:
    """What slows the stages of one place in a script need not slow others, unless it has slowed three."""
    stages = shape.stages or b""
    if len({stages[int((start + end) / 2) :][:1] for start, end in pairwise(cuts)}) == len(cuts) - 1:
        return shape.end.position
    measured = set(stages[: int(cuts[-2]) + 1])
    return next((index for index, place in enumerate(stages) if place not in measured), shape.end.position)


def _seconds_between(start: Mark, end: Mark, pace: float) -> float:
    """The pace of the tasks says nothing of the time in which the driver works alone."""
    busy = end.busy - start.busy
    return max(end.seconds - start.seconds - busy, 0.0) + pace * busy
