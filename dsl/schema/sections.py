"""Checks one object of a file against its model, and lays such objects over each other."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from paceline.dsl.schema import file_keys
from paceline.dsl.schema.findings import Findings, Position, Positioned

_MERGED_BY_NAME = ("env", "conf", "parameters")
_NESTED: Mapping[object, type[file_keys.Keys]] = {
    "i": file_keys.InputKeys,
    "o": file_keys.OutputKeys,
    "files": file_keys.AddedFileKeys,
    "spark": file_keys.SparkKeys,
}
_HOMES: Mapping[str, type[file_keys.Keys]] = {
    "the application's entry in spark-applications": file_keys.ApplicationKeys,
    "the application's entry in configuration": file_keys.ConfigurationKeys,
    "the top level": file_keys.FileKeys,
    "the spark block": file_keys.SparkKeys,
}
_OTHER_WORDS = {"inputs": "i", "input": "i", "outputs": "o", "output": "o", "script": "path", "name": "id"}
_MESSAGES = {
    "missing": "is required",
    "list_type": "must be a list",
    "dict_type": "must be an object",
    "model_type": "must be an object",
    "too_long": "may have at most {max_length} entries",
    "literal_error": "must be {expected}",
    "value_error": "{error}",
}


@dataclass(frozen=True)
class Section:
    """The sound keys of an object, each with where it was written.

    `damaged` keys have been reported and left out; checks that depend on them are skipped.
    """

    place: Position
    keys: Mapping[str, Positioned[Any]] = field(default_factory=dict)
    damaged: frozenset[str] = frozenset()

    def get(self, key: str, default: Any = None) -> Any:
        value = self.keys[key].value if key in self.keys else None
        return default if value is None else value

    def place_of(self, key: str) -> Position:
        return self.keys[key].place if key in self.keys else self.place

    def items(self, key: str) -> list[Positioned[Any]]:
        """The entries of a list."""
        place = self.place_of(key)
        return [Positioned(each, place.item(n)) for n, each in enumerate(self.get(key, ()), 1)]

    def named(self, key: str) -> Mapping[str, Positioned[Any]]:
        """The entries of `env`, `conf` or `parameters`."""
        entries: Mapping[str, Positioned[Any]] = self.get(key, {})
        return entries

    def without(self, *keys: str) -> "Section":
        return Section(self.place, {k: v for k, v in self.keys.items() if k not in keys}, self.damaged)

    def over(self, base: "Section") -> "Section":
        """This section's keys, and those of `base` that it does not give."""
        keys = {**base.without(*self.damaged).keys, **self.keys}
        for key in _MERGED_BY_NAME:
            if key in keys:
                keys[key] = Positioned({**base.named(key), **self.named(key)}, keys[key].place)
        if self.get("spark") and base.get("spark"):
            keys["spark"] = Positioned(self.get("spark").over(base.get("spark")), self.place_of("spark"))
        return Section(self.place, keys, self.damaged | (base.damaged - self.keys.keys()))

    def inheriting(self, base: "Section") -> "Section":
        """As `over`, for an application: of two keys that exclude each other, its own replaces the other."""
        if self.get("command") or "command" in self.damaged:
            base = base.without("path")
        if self.get("path") or "path" in self.damaged:
            base = base.without("command")
        if self.get("samples"):
            base = base.without("average", "worst")
        if self.get("average") or self.get("worst"):
            base = base.without("samples")
        return self.over(base)


def read_section(keys: type[file_keys.Keys], content: object, place: Position, findings: Findings) -> Section:
    """Report every fault of an object, and keep what is sound."""
    if not isinstance(content, dict):
        findings.add(place, "must be an object")
        return Section(place, damaged=frozenset(keys.names()))
    damaged: set[str] = set()
    try:
        checked = keys.model_validate(content)
    except ValidationError as error:
        for detail in error.errors(include_url=False, include_input=False):
            _report(keys, detail, content, place, findings)
            damaged.add(str(detail["loc"][0]))
        if "id" in damaged and "id" in keys.names():
            return Section(place, damaged=frozenset(keys.names()))
        checked = keys.model_validate({key: each for key, each in content.items() if key not in damaged})
    return _section(checked, place, frozenset(damaged))


def _section(checked: file_keys.Keys, place: Position, damaged: frozenset[str] = frozenset()) -> Section:
    fields = type(checked).model_fields
    given = {fields[name].alias or name: getattr(checked, name) for name in checked.model_fields_set}
    return Section(place, {key: _placed(key, each, place.key(key)) for key, each in given.items()}, damaged)


def _placed(key: str, value: Any, place: Position) -> Positioned[Any]:
    if isinstance(value, file_keys.SparkKeys):
        value = _section(value, place)
    if key in _MERGED_BY_NAME and value:
        value = {name: Positioned(each, place.key(name)) for name, each in value.items()}
    return Positioned(value, place)


def _report(
    keys: type[file_keys.Keys], detail: Mapping[str, Any], content: Any, place: Position, findings: Findings
) -> None:
    steps = detail["loc"]
    if detail["type"] == "extra_forbidden":
        owner = _NESTED.get(steps[0], keys) if len(steps) > 1 else keys
        findings.add(_follow(steps[:-1], content, place), _unknown_key(steps[-1], owner, findings))
        return
    wording = _MESSAGES.get(detail["type"])
    message = wording.format(**detail.get("ctx", {})) if wording else detail["msg"]
    spot = _follow(steps, content, place)
    findings.add(spot, f'"{steps[-1]}" {message}' if detail["type"] == "missing" else message)


def _follow(steps: tuple[int | str, ...], content: Any, place: Position) -> Position:
    """The place of an error, leaving out the steps that a short form (a bare path, one item) implies."""
    for step in steps:
        if isinstance(content, list) and isinstance(step, int):
            content, place = content[step], place.item(step + 1)
        elif isinstance(content, dict) and step in content:
            content, place = content[step], place.key(str(step))
    return place


def _unknown_key(key: str, keys: type[file_keys.Keys], findings: Findings) -> str:
    home = next((home for home, other in _HOMES.items() if key in other.names()), None)
    if home and (keys in _HOMES.values() or keys not in _NESTED.values()):
        return f'the key "{key}" belongs in {home}'
    meant = _OTHER_WORDS.get(key, "")
    return f'unknown key "{key}"' + findings.suggest(meant if meant in keys.names() else key, keys.names())
