"""The days of a backfill side by side: what each application reads and writes, and which days repeat it."""

from collections.abc import Iterator, Sequence
from functools import cache

from paceline.dsl.backfill.writes import WriteIndex, Writes
from paceline.dsl.invocation import Invocation, planned_invocation
from paceline.dsl.locations import Address, addresses, glob_patterns, is_glob
from paceline.dsl.pipeline import Application, DirectInput, Output, Pipeline


class Days:
    """Days are known by position. `first[day][id]` is the day whose copy of that application serves `day`.

    That is an earlier day where a loop of runs would reuse the result, as of a step that makes a table.
    """

    def __init__(self, pipelines: Sequence[Pipeline]) -> None:
        self.pipelines = pipelines
        self._addresses = cache(_spellings)
        self.first = [dict.fromkeys(each.by_id, day) for day, each in enumerate(pipelines)]
        self._index = self._index_writes()
        for day in range(1, len(pipelines)):
            for application in pipelines[day].applications:
                if self._repeats(application, day):
                    self.first[day][application.id] = self.first[day - 1][application.id]
        self._index = self._index_writes()

    def copies(self, day: int) -> list[Application]:
        """The applications that this day runs for itself."""
        return [each for each in self.pipelines[day].applications if self.first[day][each.id] == day]

    def writes_to(self, port: DirectInput | Output) -> Iterator[Writes]:
        for address in self._addresses(port.location, port.kind):
            yield from self._index.overlapping(address)

    def _index_writes(self) -> WriteIndex:
        index = WriteIndex()
        for day in range(len(self.pipelines)):
            for application in self.copies(day):
                for output in (each for each in application.outputs if each.kind != "memory"):
                    for address in self._addresses(output.location, output.kind):
                        index.add(address, application.id, day)
        return index

    def _repeats(self, application: Application, day: int) -> bool:
        today, before = self.pipelines[day], self.pipelines[day - 1]
        if (
            not application.reuse
            or application.memory_ports
            or application != before.by_id.get(application.id)
        ):
            return False
        sources = [*map(today.source_of, application.inputs)]
        replaced = (output for output in application.outputs if not output.accumulates)
        writers = {each.application for port in (*sources, *replaced) for each in self.writes_to(port)}
        needed = {*application.upstream, *application.waits_for, *writers} - {application.id}
        return (
            all(self.first[day].get(name, day) < day for name in needed)
            and all(source.check for source in sources if source.kind == "path")
            and _invocation(today, application) == _invocation(before, application)
        )


def _invocation(pipeline: Pipeline, application: Application) -> Invocation:
    return planned_invocation(pipeline, application, application.level_count)


def _spellings(location: str, kind: str) -> tuple[Address, ...]:
    texts = {location, *glob_patterns(location)} if kind == "path" and is_glob(location) else {location}
    return tuple(address for each in texts for address in addresses(each, kind))
