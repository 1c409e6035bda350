"""The plain data that every source becomes: objects, lists, text, numbers, booleans and null."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date, time, timedelta
from numbers import Integral, Real
from typing import Any

from paceline.dsl.errors import PipelineError
from paceline.dsl.parse import limits
from paceline.dsl.schema.findings import Findings, Position

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_DECIMAL = re.compile(r"-?[0-9]+\.[0-9]+")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def number_or_text(spelling: str) -> int | float | str:
    """A number if it would be printed as it was written, so that `1.10` and `007` keep their spelling."""
    if _INTEGER.fullmatch(spelling):
        return int(spelling)
    if _DECIMAL.fullmatch(spelling) and repr(float(spelling)) == spelling:
        return float(spelling)
    return spelling


class ParsedObject(dict[str, Any]):
    """An object that remembers the keys which its file gave twice."""

    def __init__(self, pairs: Sequence[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.repeated: list[str] = []
        if len(self) < len(pairs):
            self.repeated = [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]


def label_of(entry: object, position: int) -> int | str:
    """How a fault names an entry of a list."""
    name = entry.get("id") if isinstance(entry, Mapping) else None
    usable = isinstance(name, str) and name.isprintable() and 0 < len(name) <= limits.MAX_ID_LENGTH
    return str(name) if usable else position


class Copier:
    """Copies one source into plain data, within the limits."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._values = 0
        self._characters = 0

    def copy(self, value: object, place: Position, depth: int = 1) -> Any:
        self._values += 1
        if self._values > limits.MAX_VALUES:
            raise _over_limit(place, f"{limits.TOO_MANY_VALUES}, counting each use of a YAML alias")
        if isinstance(value, str):
            return self._text(value, place)
        if not isinstance(value, Mapping | list | tuple | range):
            return self._scalar(value, place)
        if depth > limits.MAX_DEPTH:
            raise _over_limit(place, limits.TOO_DEEP)
        if isinstance(value, Mapping):
            return self._object(value, place, depth)
        return [self.copy(each, place.item(label_of(each, n)), depth + 1) for n, each in enumerate(value, 1)]

    def _object(self, value: Mapping[Any, Any], place: Position, depth: int) -> dict[str, Any]:
        for key in value.repeated if isinstance(value, ParsedObject) else ():
            self._findings.add(place, f'the key "{key}" is given more than once')
        names = [self._text(str(key), place) for key in value]
        pairs = zip(names, value.values(), strict=True)
        return {name: self.copy(each, place.key(name), depth + 1) for name, each in pairs}

    def _text(self, text: str, place: Position) -> str:
        self._characters += len(text)
        if self._characters > limits.MAX_FILE_BYTES:
            raise _over_limit(place, f"{limits.TOO_LARGE}, counting each use of a YAML alias")
        cleaned, count = _NOT_TEXT.subn("?", text)
        if count:
            self._findings.add(place, "holds a NUL character or text that is not valid Unicode")
        return str(cleaned)

    def _scalar(self, value: object, place: Position) -> object:
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, Integral):
            return number_or_text(str(value))
        if isinstance(value, Real):
            return float(value)
        if isinstance(value, timedelta):
            return value.total_seconds()
        if isinstance(value, date | time):
            return value.isoformat()
        if isinstance(value, os.PathLike):
            return self._text(os.fsdecode(value), place)
        self._findings.add(place, f"a value of type {type(value).__name__} cannot be part of a pipeline")
        return None


def _over_limit(place: Position, message: str) -> PipelineError:
    return PipelineError([Position(place.file).fault(message)])
