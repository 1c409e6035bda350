"""Paths and tables that several applications update or append to."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from paceline.dsl.locations import Address, addresses
from paceline.dsl.pipeline import Application, DirectInput, Output, Pipeline


@dataclass(frozen=True, eq=False)
class SharedOutput:
    """`output` is the outermost: some of the `writers` may write a folder inside it."""

    output: Output
    writers: Sequence[str]

    @property
    def lock(self) -> str:
        return f"{self.output.kind}:{self.output.location}"


class SharedOutputs:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._addresses = cache(addresses)
        self._outputs: dict[Address, Output] = {}
        written = [
            (each.id, one) for each in pipeline.applications for one in each.outputs if one.accumulates
        ]
        for _, output in written:
            self._outputs.setdefault(self._addresses(output.location, output.kind)[-1], output)
        writers: defaultdict[Output | None, dict[str, None]] = defaultdict(dict)
        for name, output in written:
            writers[self._outermost(output)][name] = None
        self._shared = {
            each: SharedOutput(each, tuple(ids)) for each, ids in writers.items() if each and len(ids) > 1
        }

    def __bool__(self) -> bool:
        return bool(self._shared)

    def around(self, port: DirectInput | Output) -> SharedOutput | None:
        """The one that the port is, or lies inside."""
        outermost = self._outermost(port) if self._shared else None
        return self._shared.get(outermost) if outermost else None

    def written_by(self, application: Application) -> list[SharedOutput]:
        return list(dict.fromkeys(filter(None, map(self.around, application.outputs))))

    def read_by(self, application: Application) -> list[SharedOutput]:
        sources = map(self._pipeline.source_of, application.inputs)
        return list(dict.fromkeys(filter(None, map(self.around, sources))))

    def _outermost(self, port: DirectInput | Output) -> Output | None:
        address = self._addresses(port.location, port.kind)[-1]
        return next(filter(None, (self._outputs.get(address[:n]) for n in range(1, len(address) + 1))), None)


def taking_turns(pipeline: Pipeline) -> Pipeline:
    """With a lock for each shared output: for its writers, and for readers that a write could overlap."""
    shared = SharedOutputs(pipeline)
    if not shared:
        return pipeline
    locks = {each.id: [one.lock for one in shared.written_by(each)] for each in pipeline.applications}
    for reader, output, _, _ in _unordered_reads(pipeline, shared):
        locks[reader.id].append(output.lock)
    applications = (
        replace(each, locks=tuple(dict.fromkeys((*each.locks, *locks[each.id]))))
        for each in pipeline.applications
    )
    return replace(pipeline, applications=tuple(applications))


def unawaited_writers(pipeline: Pipeline) -> Iterator[tuple[Application, SharedOutput, str]]:
    """Readers that may or may not see what a writer writes. Waiting for one copy of it is no oversight."""
    shared = SharedOutputs(pipeline)
    entry = {each.id: each.copy_of or each.id for each in pipeline.applications}
    for reader, output, before, unordered in _unordered_reads(pipeline, shared) if shared else ():
        named = {entry[each] for each in before}
        writer = next((each for each in unordered if entry[each] not in named), None)
        if writer and reader.id not in output.writers:
            yield reader, output, writer


def _unordered_reads(
    pipeline: Pipeline, shared: SharedOutputs
) -> Iterator[tuple[Application, SharedOutput, list[str], list[str]]]:
    """With the writers that come before the reader, and those that come neither before nor after."""
    # Imported late: it brings the schema, which a run's coordinator would wait for and never use.
    from paceline.dsl.check.wiring import Ancestry

    ancestry = Ancestry(list(pipeline.by_id), {each.id: each.runs_after for each in pipeline.applications})
    for reader in pipeline.applications:
        for output in shared.read_by(reader):
            before: list[str] = []
            unordered: list[str] = []
            for writer in output.writers:
                if writer != reader.id and not ancestry.precedes(reader.id, writer):
                    (before if ancestry.precedes(writer, reader.id) else unordered).append(writer)
            if unordered:
                yield reader, output, before, unordered


def is_own_target(port: DirectInput | Output, outputs: Iterable[Output]) -> bool:
    """Whether an input is, or lies inside, what its own application updates or appends to."""
    targets = (addresses(each.location, each.kind)[-1] for each in outputs if each.accumulates)
    return any(addresses(port.location, port.kind)[-1][: len(target)] == target for target in targets)
