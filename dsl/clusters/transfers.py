"""Adds a transfer wherever an application may run on a cluster that cannot see one of its inputs.

The consumer's inputs stay as they are, so its stored result stands whichever cluster made it.
"""

import hashlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import count
from types import MappingProxyType

from paceline.dsl.backfill.writes import WriteIndex
from paceline.dsl.check.wiring import Ancestry
from paceline.dsl.clusters.visibility import Visibility
from paceline.dsl.locations import addresses, glob_patterns, local_path, split_glob
from paceline.dsl.pipeline import Application, Day, DirectInput, Edge, Output, Pipeline, copy_id
from paceline.dsl.shared_outputs import SharedOutputs

# Each attempt goes on from where the last one stopped.
RETRIES = 2
# Inside the folder that every listing of an input leaves out, and that Spark's globs pass over.
_COPIES = ".paceline-outputs/.copies"

_Need = tuple[tuple[DirectInput | Edge, ...], str, tuple[str, ...], tuple[str, ...]]


def with_transfers(pipeline: Pipeline) -> Pipeline:
    """Each transfer comes just before the first application that needs it."""
    if not pipeline.settings.clusters:
        return pipeline
    return replace(pipeline, applications=tuple(_Transfers(pipeline).among_the_applications()))


class _Transfers:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._visibility = Visibility(pipeline.settings)
        self._shared = SharedOutputs(pipeline)
        order = list(pipeline.by_id)
        self._needed = Ancestry(order, {each.id: each.upstream for each in pipeline.applications})
        self._ordered = Ancestry(order, {each.id: each.predecessors for each in pipeline.applications})
        self._writes = WriteIndex()
        for application in pipeline.applications:
            for output in (each for each in application.outputs if each.kind == "path"):
                for address in addresses(output.location, "path"):
                    self._writes.add(address, application.id, 0)
        self._made: dict[_Need, str] = {}
        self._ids = set(order)

    def among_the_applications(self) -> Iterator[Application]:
        for consumer in self._pipeline.applications:
            transfers: dict[str, dict[int, str]] = {}
            for cluster in consumer.clusters:
                for position, port in enumerate(consumer.inputs):
                    if self._visibility.sees(cluster, self._pipeline.source_of(port)):
                        continue
                    need = (_with_late_inputs(consumer, port), cluster, *self._written_before(consumer, port))
                    if need not in self._made:
                        transfer = self._transfer(need, consumer, position)
                        self._made[need] = transfer.id
                        yield transfer
                    transfers.setdefault(cluster, {})[position] = self._made[need]
            yield replace(consumer, transfers=transfers)

    def _written_before(
        self, consumer: Application, port: DirectInput | Edge
    ) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """What the consumer would see the work of, so that the copy must too: its `after` and `waits_for`."""
        source = self._pipeline.source_of(port)
        if isinstance(source, Output) and not source.accumulates:
            return (), ()
        spellings = (each for text in glob_patterns(source.location) for each in addresses(text, "path"))
        writers = {each.application for address in spellings for each in self._writes.overlapping(address)}
        writers.update(consumer.after, consumer.waits_for if consumer.always else ())  # may write unseen
        writers.discard(port.producer if isinstance(port, Edge) else consumer.id)
        earlier = sorted(name for name in writers if self._ordered.precedes(name, consumer.id))
        after = tuple(name for name in earlier if self._needed.precedes(name, consumer.id))
        return after, tuple(name for name in earlier if name not in after)

    def _transfer(self, need: _Need, consumer: Application, position: int) -> Application:
        inputs, cluster, after, waits_for = need
        port = inputs[0]
        by_id, source = self._pipeline.by_id, self._pipeline.source_of(port)
        if isinstance(port, Edge):
            stem = f"{by_id[port.producer].plain_id}.o{port.port}-to-{cluster}"
        else:
            stem = f"{consumer.plain_id}.i{position + 1}-to-{cluster}"
        value = consumer.day.value if consumer.day else None
        plain_id = _unused(stem, value, self._ids)
        name = copy_id(plain_id, value) if value else plain_id
        self._ids.add(name)
        # Two pipelines never share a copy, since one would replace it while the other reads.
        parts = (
            self._pipeline.settings.clusters[cluster].storage[0],
            _COPIES,
            _key(self._pipeline.folder, plain_id),
            _key(name, source.location),
            _as_names(copied_part(source)[0]),
        )
        shared = self._shared.around(source)
        transfer = Application(
            id=name,
            path="",
            cwd=self._pipeline.folder,
            kind="transfer",
            args=("{i1}", "{o1}"),
            inputs=inputs,
            outputs=(Output("/".join(parts), replaces_all=True),),
            after=after,
            waits_for=waits_for,
            locks=(shared.lock,) if shared else (),
            retries=RETRIES,
            interruptible=True,
            clusters=(cluster,),
        )
        if consumer.day is None:
            return transfer
        upstream = {by_id[each].plain_id: each for each in transfer.upstream}
        day = Day(
            consumer.day.value,
            plain_id,
            consumer.day.parameters,
            upstream,
            waits_for,
            frozenset(),
            False,
            (),
            (),
        )
        return replace(transfer, day=day)


def _with_late_inputs(consumer: Application, port: DirectInput | Edge) -> tuple[DirectInput | Edge, ...]:
    """Data from outside may be whole only once another input has come, so its transfer waits for that too."""
    late = (each for each in consumer.inputs if isinstance(each, DirectInput) and each.wait)
    return tuple(dict.fromkeys((port, *late))) if isinstance(port, DirectInput) else (port,)


def _as_names(location: str) -> str:
    """A copy's path ends in all of its original's, since scripts take dates and keys from the folders."""
    if path := local_path(location):
        return path.strip("/")
    authority, _, path = location.partition(":")[2].removeprefix("//").partition("/")
    return f"{authority.replace(':', '_')}/{path}".strip("/")


def folder_of_copy(transfer: Application) -> str:
    """It holds that copy alone. Beside it are those that the same transfer made of other paths."""
    storage, _, rest = transfer.outputs[0].location.partition(f"/{_COPIES}/")
    return "/".join((storage, _COPIES, *rest.split("/")[:2]))


def _key(*texts: str) -> str:
    return hashlib.sha256(ascii(texts).encode()).hexdigest()[:12]


def _unused(stem: str, day: str | None, taken: Collection[str]) -> str:
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if (copy_id(name, day) if day else name) not in taken)


def copies_read(
    pipeline: Pipeline,
    application: Application,
    cluster: str,
    elsewhere: Mapping[str, str] = MappingProxyType({}),
) -> dict[int, str]:
    """What it is given on that cluster in place of some of its inputs, by their positions.

    `elsewhere` has, by the transfer's id, any copy that does not lie at its own path, as in a profile.
    """
    copies = {}
    for position, name in application.transfers.get(cluster, {}).items():
        transfer = pipeline.by_id[name]
        pattern = copied_part(pipeline.source_of(transfer.inputs[0]))[1]
        copies[position] = "/".join(
            filter(None, (elsewhere.get(name, transfer.outputs[0].location), pattern))
        )
    return copies


def copied_part(source: DirectInput | Output) -> tuple[str, str | None]:
    """The file or folder that is copied, and for a glob the pattern of what is taken from it."""
    return split_glob(source.location) if isinstance(source, DirectInput) else (source.location, None)
