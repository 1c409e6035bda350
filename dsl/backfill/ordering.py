"""Lets days overlap only where the result is that of a loop over them.

Two copies of different days keep the loop's order if one writes what the other reads or writes. The later one
only waits, so that a bad day does not stop the next. A copy that reads one earlier day's own output needs it.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from paceline.dsl.backfill.days import Days
from paceline.dsl.pipeline import Application, DirectInput, Output, Pipeline


class Copy(NamedTuple):
    day: int
    application: str


@dataclass
class Links:
    """What ties one copy to other days. `Day` explains most; `made_by` is not yet filtered.

    It runs again with those that it `follows`, but is not skipped with them. What `may_be_overwritten` is so
    by a later day, or unseen by a night that ran since.
    """

    waits_for: set[Copy] = field(default_factory=set)
    needs: set[Copy] = field(default_factory=set)
    follows: set[Copy] = field(default_factory=set)
    shared_inputs: set[int] = field(default_factory=set)
    is_overwritten: bool = False
    may_be_overwritten: bool = False
    last_writers: set[Copy] = field(default_factory=set)
    made_by: set[Copy] = field(default_factory=set)


class Ordering:
    """At most `width` days are under way at once, which also bounds what their memory ports hold."""

    def __init__(self, days: Days, width: int) -> None:
        self._days = days
        self.links: defaultdict[Copy, Links] = defaultdict(Links)
        # The copies of these go in order, so that a wait for one of them is a wait for all before it.
        self._in_order: set[str] = set()
        self._may_pass = [_may_pass(each) for each in days.pipelines]
        copies = [days.copies(day) for day in range(len(days.pipelines))]
        for day, applications in enumerate(copies):
            for application in applications:
                self._link(application, day)
        self._chain(copies)
        self._limit([(day, each) for day, each in enumerate(copies) if each], width)

    def _link(self, application: Application, day: int) -> None:
        copy, pipeline = Copy(day, application.id), self._days.pipelines[day]
        for number, port in enumerate(application.inputs):
            if self._link_read(copy, pipeline.source_of(port)):
                self.links[copy].shared_inputs.add(number)
        # A memory port that is lost is made again, and must then find its inputs as they were.
        producers = list(pipeline.memory_producers(application))
        for producer in map(pipeline.by_id.__getitem__, producers):  # the list grows meanwhile
            producers += (each for each in pipeline.memory_producers(producer) if each not in producers)
            for port in producer.inputs:
                self._link_read(copy, pipeline.source_of(port))
        for output in application.outputs:
            self._link_write(copy, output, application.replaces_unseen)
        self._link_unseen_effects(application, copy)

    def _link_read(self, copy: Copy, port: DirectInput | Output) -> bool:
        """Whether other days change what it reads."""
        is_shared, own_day = False, self._days.first[copy.day]
        for writer, days, covers in self._days.writes_to(port):
            own = own_day.get(writer)
            if own is not None and _holds(days, own):
                self.links[copy].made_by.add(Copy(own, writer))
            if days[0] == days[-1] == own:
                continue
            if covers and days[0] == days[-1] < copy.day:
                # A day with nothing to do would skip all that need it, one after another, with exit 0.
                links = self.links[copy]
                (links.follows if writer in self._may_pass[days[0]] else links.needs).add(
                    Copy(days[0], writer)
                )
                continue
            is_shared = True
            if earlier := bisect_left(days, copy.day):
                self._order(Copy(days[earlier - 1], writer), copy)
            if (later := bisect_right(days, copy.day)) < len(days):
                self._order(copy, Copy(days[later], writer))
        return is_shared

    def _link_write(self, copy: Copy, output: Output, is_unseen: bool) -> None:
        links = self.links[copy]
        for writer, days, _ in self._days.writes_to(output):
            if earlier := bisect_left(days, copy.day):
                self._order(Copy(days[earlier - 1], writer), copy)
                links.may_be_overwritten |= is_unseen and not output.accumulates
            if days[-1] > copy.day and not output.accumulates:
                links.is_overwritten = links.may_be_overwritten = True
                links.last_writers.add(Copy(days[-1], writer))

    def _link_unseen_effects(self, application: Application, copy: Copy) -> None:
        """One with no outputs may write the same place every day, and what comes `after` it may read that."""
        pipelines, day = self._days.pipelines, copy.day
        for name in (application.id, *application.after):
            if pipelines[day].by_id[name].outputs or day + 1 == len(pipelines):
                continue
            if self._days.first[day + 1].get(name) == day + 1:
                self._order(copy, Copy(day + 1, name))
                writer = Copy(self._days.first[day][name], name)
                self.links[writer].is_overwritten = self.links[writer].may_be_overwritten = True
                self.links[copy].made_by.add(writer)

    def _order(self, earlier: Copy, later: Copy) -> None:
        self.links[later].waits_for.add(earlier)
        self._in_order |= {earlier.application, later.application}

    def _chain(self, copies: list[list[Application]]) -> None:
        latest: dict[str, int] = {}
        for day, applications in enumerate(copies):
            for name in (each.id for each in applications if each.id in self._in_order):
                if name in latest:
                    self.links[Copy(day, name)].waits_for.add(Copy(latest[name], name))
                latest[name] = day

    def _limit(self, copies: list[tuple[int, list[Application]]], width: int) -> None:
        for (done_day, done), (day, starting) in zip(copies, copies[width:], strict=False):
            followed = {name for each in done for name in (*each.upstream, *each.waits_for)}
            last = {Copy(done_day, each.id) for each in done if each.id not in followed}
            own = {each.id for each in starting}
            for application in starting:
                if own.isdisjoint((*application.upstream, *application.waits_for)):
                    self.links[Copy(day, application.id)].waits_for |= last


def _may_pass(pipeline: Pipeline) -> set[str]:
    """Those that may be dropped, or have nothing to do, in a run that succeeds."""
    found: set[str] = set()
    for each in pipeline.applications:
        if each.optional or each.skip_codes or not found.isdisjoint(each.upstream):
            found.add(each.id)
    return found


def _holds(days: Sequence[int], day: int) -> bool:
    return bisect_right(days, day) > bisect_left(days, day)
