"""The ports of a configuration entry. A port that is at fault is None, and keeps its number."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from paceline.dsl import templates
from paceline.dsl.build.fan_out import FanOut, Instance
from paceline.dsl.build.waits import wait_of
from paceline.dsl.locations import (
    absolute,
    authority_and_path,
    bucket_and_key,
    is_reachable,
    is_uri,
    local_path,
)
from paceline.dsl.pipeline import DirectInput, Edge, Output, SampleFormat
from paceline.dsl.schema import file_keys
from paceline.dsl.schema.findings import Findings, Position, Positioned
from paceline.dsl.schema.sections import Section

_EDGE = re.compile(r"#(.+)\.o([0-9]{1,9})")
_TABLE = "table:"
_MEMORY = "mem:"
_VIEW = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SQL_VIEW = re.compile(r"[ioIO][0-9]+")
_EVERY_COPY = ".*"


class WrittenSample(NamedTuple):
    share: str
    seed: int
    format: SampleFormat | None


@dataclass(frozen=True)
class Ports:
    """`damaged` tells which of `i` and `o` could not be read, so that their lengths mean nothing.

    `input_widths` has an entry for each input as written: how many of `inputs` it became. `sampled` goes by
    the numbers of those.
    """

    inputs: tuple[Positioned[DirectInput | Edge | None], ...]
    input_widths: tuple[int, ...]
    outputs: tuple[Positioned[Output | None], ...]
    after: tuple[Positioned[str], ...]
    damaged: frozenset[str]
    copy_of: str | None
    sampled: Mapping[int, Positioned[WrittenSample]]


def read_ports(instance: Instance, entry: Section, fan_out: FanOut, findings: Findings) -> Ports:
    reader = _PortReader(instance, fan_out, findings)
    inputs = [
        [Positioned(port, each.place) for port in reader.input(each.value, each.place) or [None]]
        for each in entry.items("i")
    ]
    return Ports(
        inputs=tuple(port for group in inputs for port in group),
        input_widths=tuple(map(len, inputs)),
        outputs=tuple(
            Positioned(reader.output(each.value, each.place), each.place) for each in entry.items("o")
        ),
        after=tuple(
            Positioned(name, each.place) for each in entry.items("after") for name in reader.after(each)
        ),
        # An unknown key may be a misspelt `i` or `o`.
        damaged=frozenset(key for key in "io" if entry.damaged and key not in entry.keys),
        copy_of=instance.copy_of,
        sampled={
            port: Positioned(
                WrittenSample(keys.sample, keys.sample_seed or 0, keys.sample_format), each.place
            )
            for port, each in enumerate(entry.items("i"), 1)
            if (keys := each.value).sample
        },
    )


class _PortReader:
    def __init__(self, instance: Instance, fan_out: FanOut, findings: Findings) -> None:
        self._scope = instance.scope
        self._fan_out = fan_out
        self._findings = findings

    def input(self, keys: file_keys.InputKeys, place: Position) -> Sequence[DirectInput | Edge | None]:
        """Several for a gather, and none after a fault."""
        text = self._fill(keys.path, place)
        if text is None:
            return []
        if not keys.sample and (keys.sample_seed is not None or keys.sample_format):
            self._findings.add(place, '"sample-seed" and "sample-format" are for an input that has "sample"')
        if keys.path.startswith("#"):
            if keys.wait or keys.marker or keys.quiet_for is not None:
                self._findings.add(place, '"wait" is for data from outside; #ID.oN is always waited for')
            return self._edges(text, place)
        if text.startswith(_MEMORY):
            self._findings.add(place, 'a mem: port is read through its producer; write "#ID.oN"')
            return []
        if text.startswith(_TABLE):
            port = DirectInput(text.removeprefix(_TABLE).strip(), "table", keys.check)
        else:
            port = DirectInput(_location(text, place), check=keys.check and is_reachable(text))
        marker = keys.marker and self._fill(keys.marker, place)
        if keys.marker and not marker:
            return []
        return [replace(port, wait=wait_of(keys, port, marker, place, self._findings))]

    def output(self, keys: file_keys.OutputKeys, place: Position) -> Output | None:
        text = self._fill(keys.path, place)
        if text is None:
            return None
        if text.startswith(_MEMORY):
            return self._memory(text.removeprefix(_MEMORY), keys, place)
        if keys.storage is not None or keys.checkpoint is not None:
            self._findings.add(place, '"storage" and "checkpoint" are for a mem: port')
        is_table = text.startswith(_TABLE)
        check = keys.check and is_reachable(text) and not _is_left_to_spark(text, keys)
        write = keys.write or ("in-place" if is_table or not keys.check else "staged")
        if keys.path.startswith("#"):
            self._findings.add(place, "an output is a path, a URI, a table or mem:NAME; #ID.oN is for inputs")
        elif write == "replace" and not is_table:
            self._findings.add(place, '"replace" is for a table; "staged" and "in-place" replace a path')
        elif write == "staged" and (is_table or not check):
            others = '"append", "update" or "replace"' if is_table else '"append" or "update"'
            advice = f'write {{"path": ..., "write": "in-place"}}, {others}'
            self._findings.add(
                place, f"only a local, HDFS or S3 path that is checked can be staged; {advice}"
            )
        elif is_table:
            return Output(text.removeprefix(_TABLE).strip(), "table", write, keys.check)
        elif is_reachable(text) and ("*" in text or "?" in text):
            self._findings.add(place, "an output cannot be a glob")
        elif check and write not in ("append", "update") and _is_whole_bucket(text):
            self._findings.add(place, "this output would replace a whole bucket; name a folder in it")
        else:
            return Output(
                _location(text, place),
                write=write,
                check=check,
                replaces_all=keys.write == "staged",
                written=keys.path,
            )
        return None

    def _memory(self, name: str, keys: file_keys.OutputKeys, place: Position) -> Output | None:
        if not _VIEW.fullmatch(name):
            rule = "letters, digits and _, and does not start with a digit"
            self._findings.add(place, f'"{name}" cannot name a view; the NAME of mem:NAME has only {rule}')
        elif _SQL_VIEW.fullmatch(name):
            self._findings.add(place, f'"{name}" is what a SQL file calls one of its ports; use another name')
        elif keys.write not in (None, "staged"):
            self._findings.add(place, f'a mem: port cannot be written "{keys.write}"')
        else:
            storage, checkpoint = keys.storage or "memory", bool(keys.checkpoint)
            return Output(name, "memory", check=False, storage=storage, checkpoint=checkpoint)
        return None

    def after(self, written: Positioned[str]) -> Sequence[str]:
        if self._scope.is_unsettled(written.value):
            return []
        item = templates.item_values(self._scope.item)
        name = templates.expand_or_report(written.value, item, written.place, self._findings)
        if name is None or self._fan_out.is_unsettled(name):
            return []
        family = name.removesuffix(_EVERY_COPY)
        return (
            self._fan_out.link_to_copies(family, written.place) if family in self._fan_out.copies else [name]
        )

    def _edges(self, text: str, place: Position) -> list[Edge]:
        match = _EDGE.fullmatch(text)
        if match is None:
            self._findings.add(place, f'"{text}" is not of the form #ID.oN, as in #clean.o1')
            return []
        name, port, copies = match[1], int(match[2]), self._fan_out.copies
        family = name.removesuffix(_EVERY_COPY)
        if self._fan_out.is_unsettled(name):
            return []
        if name in copies:
            self._findings.add(
                place,
                f'"{name}" has for-each; write "#{name}.*.o{port}" to gather its copies, '
                f'or name one, as in "#{copies[name][0]}.o{port}"',
            )
        elif family in copies:
            return [Edge(each, port) for each in self._fan_out.link_to_copies(family, place)]
        elif family != name:
            hint = self._findings.suggest(family, copies)
            self._findings.add(place, f'there is no application "{family}" with for-each to gather{hint}')
        else:
            return [Edge(name, port)]
        return []

    def _fill(self, written: str, place: Position) -> str | None:
        if self._scope.is_unsettled(written):
            return None
        known = self._scope.values
        names = templates.references(written, known)
        unknown = [name for name in names if name not in known and not templates.is_per_attempt(name)]
        for name in unknown:
            if templates.is_item(name):
                self._findings.add(
                    place, f"{{{name}}} has no value: {templates.why_no_item(self._scope.item)}"
                )
                continue
            hint = self._findings.suggest(name, known) or '; declare it under "parameters"'
            self._findings.add(place, f"unknown parameter {{{name}}}{hint}")
        text = None if unknown else self._scope.fill(written, place, self._findings)
        problem = None if text is None else _problem_with(text, written)
        if problem:
            self._findings.add(place, problem)
        return None if problem else text


def _is_left_to_spark(text: str, keys: file_keys.OutputKeys) -> bool:
    """Pipeline files from before HDFS could be staged say "in-place", and count on no clearing."""
    is_stated = "check" in keys.model_fields_set
    return keys.write == "in-place" and not is_stated and authority_and_path(text) is not None


def _is_whole_bucket(text: str) -> bool:
    parts = bucket_and_key(text)
    return parts is not None and not posixpath.normpath(f"/{parts[1]}").strip("/")


def _location(text: str, place: Position) -> str:
    """Even a `file:` URI stays as written, since Spark's default file system may be another."""
    return text if is_uri(text) else absolute(text, place.folder)


def _problem_with(text: str, written: str) -> str | None:
    if text.strip() in ("", _TABLE, _MEMORY):
        return "names nothing" if text == written else "names nothing once its parameters are filled"
    if text.startswith("file:") and local_path(text) in (None, text):
        return "a file: URI needs an absolute path, as in file:///data/in"
    if (parts := bucket_and_key(text)) and not parts[0]:
        return "an S3 URI needs a bucket, as in s3a://bucket/data/in"
    return None
