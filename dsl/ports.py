"""The ports of a configuration entry. A port that is at fault is None, and keeps its number."""

import re
from dataclasses import dataclass

from paceline.dsl import model, templates
from paceline.dsl.findings import Findings, Place, Placed, unsupported
from paceline.dsl.graph import DirectInput, Edge, Output
from paceline.dsl.locations import absolute, is_uri, local_path
from paceline.dsl.parameters import Scope
from paceline.dsl.sections import Section

_EDGE = re.compile(r"#(.+)\.o([0-9]{1,9})")
_TABLE = "table:"


@dataclass(frozen=True)
class Ports:
    """`damaged` tells which of `i` and `o` could not be read, so that their lengths mean nothing."""

    inputs: tuple[Placed[DirectInput | Edge | None], ...]
    outputs: tuple[Placed[Output | None], ...]
    after: tuple[Placed[str], ...]
    damaged: frozenset[str]


def read_ports(entry: Section, scope: Scope, findings: Findings) -> Ports:
    reader = _PortReader(scope, findings)
    return Ports(
        inputs=tuple(Placed(reader.input(each.value, each.place), each.place) for each in entry.items("i")),
        outputs=tuple(Placed(reader.output(each.value, each.place), each.place) for each in entry.items("o")),
        after=tuple(entry.items("after")),
        # An unknown key may be a misspelt `i` or `o`.
        damaged=frozenset(key for key in "io" if entry.damaged and key not in entry.keys),
    )


class _PortReader:
    def __init__(self, scope: Scope, findings: Findings) -> None:
        self._scope = scope
        self._findings = findings

    def input(self, keys: model.InputKeys, place: Place) -> DirectInput | Edge | None:
        text = self._fill(keys.path, place)
        if text is None:
            return None
        if keys.path.startswith("#"):
            return self._edge(text, place)
        if text.startswith(_TABLE):
            return DirectInput(text.removeprefix(_TABLE).strip(), "table", keys.check)
        if local_path(text) is None:
            return DirectInput(text, check=False)
        return DirectInput(_local_location(text, place), check=keys.check)

    def output(self, keys: model.OutputKeys, place: Place) -> Output | None:
        text = self._fill(keys.path, place)
        if text is None:
            return None
        path = local_path(text)
        is_table = text.startswith(_TABLE)
        write = keys.write or ("in-place" if is_table or not keys.check else "staged")
        if keys.path.startswith("#"):
            self._findings.add(place, "an output is a path, a URI or a table; #ID.oN is for inputs")
        elif write == "staged" and (is_table or path is None or not keys.check):
            advice = 'write {"path": ..., "write": "in-place"} or "append"'
            self._findings.add(place, f"only a local path that is checked can be staged; {advice}")
        elif is_table:
            return Output(text.removeprefix(_TABLE).strip(), "table", write, keys.check)
        elif path is None:
            return Output(text, write=write, check=False)
        elif "*" in path or "?" in path:
            self._findings.add(place, "an output cannot be a glob")
        else:
            return Output(_local_location(text, place), write=write, check=keys.check)
        return None

    def _edge(self, text: str, place: Place) -> Edge | None:
        match = _EDGE.fullmatch(text)
        if match is None:
            self._findings.add(place, f'"{text}" is not of the form #ID.oN, as in #clean.o1')
        elif match[1].endswith(".*"):
            self._findings.add(place, unsupported("gathering outputs with #ID.*.oN"))
        else:
            return Edge(match[1], int(match[2]))
        return None

    def _fill(self, written: str, place: Place) -> str | None:
        if self._scope.is_unsettled(written):
            return None
        known = self._scope.values
        names = templates.references(written, known)
        unknown = [name for name in names if name not in known and not templates.is_per_attempt(name)]
        for name in unknown:
            hint = self._findings.suggest(name, known) or '; declare it under "parameters"'
            self._findings.add(place, f"unknown parameter {{{name}}}{hint}")
        text = None if unknown else self._scope.fill(written, place, self._findings)
        problem = None if text is None else _problem_with(text, written)
        if problem:
            self._findings.add(place, problem)
        return None if problem else text


def _local_location(text: str, place: Place) -> str:
    """A `file:` URI stays as written, since Spark's default file system may be another."""
    return text if is_uri(text) else absolute(text, place.folder)


def _problem_with(text: str, written: str) -> str | None:
    if text.startswith("mem:"):
        return unsupported("a mem: port")
    if not text.removeprefix(_TABLE).strip():
        return "names nothing" if text == written else "names nothing once its parameters are filled"
    if text.startswith("file:") and local_path(text) in (None, text):
        return "a file: URI needs an absolute path, as in file:///data/in"
    return None
