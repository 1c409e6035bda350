"""YAML with the scalars of version 1.2: `no`, `18:30` and dates are text.

Values are built from libyaml's events. A loader would lose the spelling of numbers and repeated keys, and
could not stop at a limit.
"""

import re
from collections.abc import Iterator
from typing import Any

import yaml  # type: ignore[import-untyped, unused-ignore]

from paceline.dsl.errors import Fault, PipelineError
from paceline.dsl.parse import limits
from paceline.dsl.parse.tree import ParsedObject, number_or_text

_WORDS = {"true": True, "false": False, "": None, "~": None, "null": None, "Null": None, "NULL": None}
_STANDARD_TAG = re.compile(r"!|tag:yaml\.org,2002:(str|int|float|bool|null|map|seq)")
_UNQUOTED_PORT = re.compile(r"[\[,] ?#[^\s#\"',]{1,200}\.o\d")
_UNQUOTED_TEMPLATE = re.compile(r"[-:,\[] ?\{[\w.+-]{1,200}\}[^\s,\]]")


def parse_yaml(text: str, file: str) -> list[Any]:
    try:
        return _Builder(yaml.parse(text, Loader=yaml.CBaseLoader), file).documents()
    except yaml.MarkedYAMLError as error:
        # The error's own text quotes the line, which may hold a secret.
        message = f"is not valid YAML: {error.problem}{_hint(text, error.problem_mark)}"
        raise PipelineError([Fault(message, file, _line_and_column(error.problem_mark))]) from None
    except yaml.reader.ReaderError as error:
        raise PipelineError([Fault(f"is not valid YAML: {error.reason}", file)]) from None


def _hint(text: str, mark: Any) -> str:
    line = "".join(text.split("\n")[mark.line : mark.line + 1])
    if "\t" in line[: mark.column + 1]:
        return " (YAML is indented with spaces, not tabs)"
    if line.startswith("```"):
        return " (remove the Markdown fence)"
    if ":\xa0" in text:
        return " (a key is followed by a no-break space)"
    if _UNQUOTED_PORT.search(text):
        return ' (an unquoted # starts a comment: write "#ID.o1" in quotes)'
    if _UNQUOTED_TEMPLATE.search(line):
        return " (text that starts with { goes in quotes)"
    return ""


def _line_and_column(mark: Any) -> str:
    return f"line {mark.line + 1}, column {mark.column + 1}"


class _Builder:
    def __init__(self, events: Iterator[Any], file: str) -> None:
        self._events = events
        self._file = file
        self._anchors: dict[str, Any] = {}
        self._values = 0

    def documents(self) -> list[Any]:
        starts = (event for event in self._events if isinstance(event, yaml.DocumentStartEvent))
        documents = [self._value(next(self._events), 1) for _ in starts]
        return [document for document in documents if document is not None]

    def _value(self, event: Any, depth: int) -> Any:
        self._count(1, event)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(event, "this alias names no anchor that is complete before it")
            return self._anchors[event.anchor]
        if event.tag and not _STANDARD_TAG.fullmatch(event.tag):
            raise self._error(event, "YAML tags are not supported; text that starts with ! goes in quotes")
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event)
        elif depth > limits.MAX_DEPTH:
            raise self._error(event, limits.TOO_DEEP)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(each, depth + 1) for each in self._children()]
        else:
            value = self._object(depth)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _object(self, depth: int) -> ParsedObject:
        pairs = []
        merged: dict[str, Any] = {}
        for key in self._children():
            if not isinstance(key, yaml.ScalarEvent):
                raise self._error(key, "a key must be text")
            value = self._value(next(self._events), depth + 1)
            if key.value == "<<" and not key.style:
                self._merge(merged, value, key)
            else:
                pairs.append((key.value, value))
        own = {name for name, _ in pairs}
        return ParsedObject([*(pair for pair in merged.items() if pair[0] not in own), *pairs])

    def _merge(self, merged: dict[str, Any], value: object, event: Any) -> None:
        for source in value if isinstance(value, list) else [value]:
            if not isinstance(source, dict):
                raise self._error(event, "<< takes an object or a list of objects")
            self._count(1 + len(source), event)
            for name, each in source.items():
                merged.setdefault(name, each)

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _count(self, values: int, event: Any) -> None:
        self._values += values
        if self._values > limits.MAX_VALUES:
            raise self._error(event, limits.TOO_MANY_VALUES)

    def _error(self, event: Any, message: str) -> PipelineError:
        return PipelineError([Fault(message, self._file, _line_and_column(event.start_mark))])


def _scalar(event: Any) -> Any:
    if event.style or event.tag in ("!", "tag:yaml.org,2002:str"):
        return event.value
    return _WORDS[event.value] if event.value in _WORDS else number_or_text(event.value)
