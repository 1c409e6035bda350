"""Checks that outputs keep clear of each other, of direct inputs, and of the pipeline's own files."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache

from paceline.dsl.build.ports import Ports
from paceline.dsl.check.wiring import Ancestry
from paceline.dsl.locations import (
    Address,
    addresses,
    glob_patterns,
    is_glob,
    local_path,
    matches_another,
    matches_something,
    report_missing,
)
from paceline.dsl.pipeline import DirectInput, Edge, Output, Pipeline
from paceline.dsl.schema.findings import Findings, Position

_SHARING = 'declare "write": "update" or "append" for every writer'
_PATTERN_CHARACTER = re.compile(r"[\[{\\]")


@dataclass(frozen=True)
class _Writer:
    application: str
    port: int
    output: Output
    place: Position
    copy_of: str | None

    def __str__(self) -> str:
        return f'output {self.port} of "{self.application}" ({self.output.location})'


class Outputs:
    """Every output of a pipeline, found by what lies in it."""

    def __init__(
        self, ports: Mapping[str, Ports], findings: Findings, on_other_hosts: Callable[[str], bool]
    ) -> None:
        self._findings = findings
        self._on_other_hosts = on_other_hosts
        self._addresses = cache(addresses)
        self._writers = [
            _Writer(name, number, port.value, port.place, own.copy_of)
            for name, own in ports.items()
            for number, port in enumerate(own.outputs, 1)
            if port.value is not None
        ]
        self._first_at: dict[Address, _Writer] = {}
        # For the first writer of an address, all of them.
        self._beside: dict[_Writer, list[_Writer]] = {}
        for writer in self._writers:
            for address in self._addresses(writer.output.location, writer.output.kind):
                self._beside.setdefault(self._first_at.setdefault(address, writer), []).append(writer)

    def check_writers(self) -> None:
        for writer in self._writers:
            holders = self._holders(writer.output.location, writer.output.kind)
            if other := next((each for each in holders if not _may_share(writer, each)), None):
                self._findings.add(writer.place, _two_writers(writer, other))

    def protect(self, paths: Iterable[tuple[str, str]]) -> None:
        """Refuse an output that would replace one of the (noun, path) pairs; one fault for each output."""
        refused: set[_Writer] = set()
        for noun, path in paths:
            for writer in self._holders(path, "path"):
                if writer not in refused:
                    refused.add(writer)
                    self._findings.add(writer.place, f"this output would overwrite {noun}, {path}")

    def keep_out_of(self, state: str) -> None:
        folders = self._addresses(state, "path")
        for address, writer in self._first_at.items():
            if any(address[: len(folder)] == folder and address != folder for folder in folders):
                self._findings.add(writer.place, f"an output cannot lie in the state folder, {state}")

    def check_inputs(
        self, ports: Mapping[str, Ports], ancestry: Ancestry, needed_by: Collection[str]
    ) -> None:
        """Only the inputs of those in `needed_by` must exist."""
        for name, own in ports.items():
            for port in own.inputs:
                if not isinstance(port.value, DirectInput):
                    continue
                writers = self._writers_of(port.value)
                for writer in writers:
                    if not any(_may_read(name, each, ancestry) for each in self._beside[writer]):
                        self._findings.add(port.place, _race(name, port.value, writer))
                if port.value.wait and (others := [each for each in writers if each.application != name]):
                    self._findings.add(
                        port.place, f'"wait" is for data from outside, and this is {others[0]}'
                    )
                if name in needed_by and not writers and not port.value.wait:
                    self._check_exists(port.value, port.place)

    def check_names(self, pipeline: Pipeline) -> None:
        """Spark writes to a name as it stands, and reads it as a pattern, which may match other data."""
        readers = (each for each in pipeline.applications if each.kind != "command")
        read = {port for each in readers for port in each.inputs}
        for writer in self._writers:
            if writer.output.kind != "path" or Edge(writer.application, writer.port) not in read:
                continue
            location = writer.output.location
            # The folder's own name is not the file's choice, and is harmless while it matches nothing else.
            chosen = location if matches_another(location) else location.removeprefix(pipeline.folder)
            if special := _PATTERN_CHARACTER.search(chosen):
                self._findings.add(
                    writer.place,
                    f"Spark would read {location} as a pattern, and find other data or none; "
                    f"choose a name without {special[0]}",
                )

    def _check_exists(self, port: DirectInput, place: Position) -> None:
        path = local_path(port.location)
        if port.kind == "table" or not port.check or path is None or matches_something(path):
            return
        if self._on_other_hosts(path):
            return  # a run looks for it there
        if is_glob(port.location):
            self._findings.add(place, f"nothing matches {port.location}")
        else:
            report_missing("input", path, place, self._findings)

    def _writers_of(self, port: DirectInput) -> list[_Writer]:
        writers = self._holders(port.location, port.kind)
        if port.kind == "path" and is_glob(port.location):
            patterns = (
                each for text in glob_patterns(port.location) for each in self._addresses(text, "path")
            )
            writers += (writer for pattern in patterns for writer in self._matching(pattern))
        return list(dict.fromkeys(writers))

    def _matching(self, pattern: Address) -> Iterator[_Writer]:
        fixed = next((n for n, part in enumerate(pattern) if is_glob(part)), len(pattern))
        start, rest = pattern[:fixed], pattern[fixed:]
        for address, writer in self._first_at.items():
            inside = address[:fixed] == start and len(address) <= len(pattern)
            if inside and all(map(fnmatchcase, address[fixed:], rest)):
                yield writer

    def _holders(self, location: str, kind: str) -> list[_Writer]:
        """The outputs that are the location or contain it."""
        addresses = self._addresses(location, kind)
        found = (self._first_at.get(each[:n]) for each in addresses for n in range(1, len(each) + 1))
        return list(dict.fromkeys(filter(None, found)))


def _may_share(writer: _Writer, other: _Writer) -> bool:
    both_keep = writer.output.accumulates and other.output.accumulates
    return writer is other or (both_keep and writer.application != other.application)


def _may_read(reader: str, writer: _Writer, ancestry: Ancestry) -> bool:
    if writer.application == reader:
        return writer.output.write == "update"
    return ancestry.precedes(writer.application, reader)


def _two_writers(writer: _Writer, other: _Writer) -> str:
    if writer.copy_of and (writer.copy_of, writer.port) == (other.copy_of, other.port):
        return (
            f'two writers: copies of "{writer.copy_of}" share {other.output.location}; '
            f"give each a place of its own, with {{item}} or {{item.NAME}}, or {_SHARING}"
        )
    if writer.output.kind == "memory":
        return f"two writers: mem:{writer.output.location} is also {other}; a view's name ignores case"
    cure = "" if writer.application == other.application else f"; to share it, {_SHARING}"
    return f"two writers: {writer.output.location} is, or lies inside, {other}{cure}"


def _race(reader: str, port: DirectInput, writer: _Writer) -> str:
    if writer.application == reader:
        return (
            f'"{reader}" would write over its own input: {port.location} is, or lies inside, {writer}; '
            'if it changes only a part, and can safely do so twice, give the output "write": "update"'
        )
    return (
        f"{port.location} is, or lies inside, {writer}, and nothing makes that run first; "
        f'write "#{writer.application}.o{writer.port}", or add "after": ["{writer.application}"]'
    )
