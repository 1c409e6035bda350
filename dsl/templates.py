"""Templates such as `{i1}`, `{quality}`, `{day-1d:%Y%m%d}` and `{region:sql}`.

Text is filled in one pass, so a value is never expanded again. Braces that name nothing known pass through.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from typing import NamedTuple

from paceline.dsl import dates, sql
from paceline.dsl.pipeline import Item, Level, Scalar
from paceline.dsl.schema.findings import Findings, Position

NAME = re.compile(r"[^\W\d][\w.-]*")
_TEMPLATE = re.compile(r"\{([^\W\d][\w.+-]*+)(?::([^{}%\n]*+%[^{}\n]*?))?(:sql)?\}")
_SHIFTED = re.compile(f"(.+){dates.OFFSET.pattern}")
_OWN_NAME = re.compile(r"[io][0-9]+|quality(?:\..+)?")
_MOST_OFFSETS = 4


class TemplateError(ValueError):
    """A template names something known, and cannot be filled."""


class Template(NamedTuple):
    """One pair of braces in a text. `is_foreign`: it is another language's, like `${x}` and `{{x}}`."""

    written: str
    start: int
    name: str
    offsets: str
    layout: str | None
    as_sql: bool
    is_foreign: bool


def as_text(value: Scalar) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def is_per_attempt(name: str) -> bool:
    """Whether a name is a port or a quality setting, which have values only when an application starts."""
    return _OWN_NAME.fullmatch(name) is not None


def is_item(name: str) -> bool:
    return name.partition(".")[0] == "item"


def item_values(item: Item | None) -> dict[str, str]:
    if isinstance(item, Mapping):
        return {f"item.{name}": each for name, each in item.items()}
    return {} if item is None else {"item": item}


def why_no_item(item: Item | None) -> str:
    if isinstance(item, Mapping):
        return "the items are objects, which fill " + ", ".join(f"{{item.{name}}}" for name in item)
    return 'the application has no "for-each"' if item is None else "the items are scalars, which fill {item}"


def run_values(parameters: Mapping[str, str], today: date) -> dict[str, str]:
    return {**parameters, "today": today.isoformat()}


def attempt_values(inputs: Sequence[str], outputs: Sequence[str], level: Level | None) -> dict[str, str]:
    values = {f"i{n}": each for n, each in enumerate(inputs, 1)}
    values |= {f"o{n}": each for n, each in enumerate(outputs, 1)}
    if isinstance(level, Mapping):
        values |= {f"quality.{name}": as_text(each) for name, each in level.items()}
    elif level is not None:
        values["quality"] = as_text(level)
    return values


def find(text: str, values: Mapping[str, str]) -> Iterator[Template]:
    """Each template of the text. One that names nothing in `values` has its offsets in its name."""
    for match in _TEMPLATE.finditer(text):
        # A name may itself end like an offset, as in `window-7d`: the longest name is tried first.
        name = match[1]
        if name not in values:
            name = next((each for each in _possible_names(name) if each in values), name)
        is_foreign = text.endswith(("$", "{", "\\p", "\\P"), 0, match.start())
        offsets = match[1].removeprefix(name)
        yield Template(match[0], match.start(), name, offsets, match[2], bool(match[3]), is_foreign)


def references(text: str, values: Mapping[str, str]) -> list[str]:
    """The name in each template of the text, known or not, without its offset and format."""
    return [each.name for each in find(text, values)]


def without_offsets(name: str) -> str:
    return list(_possible_names(name))[-1]


def expand(text: str, values: Mapping[str, str]) -> str:
    return fill_these(text, (each for each in find(text, values) if each.name in values), values)


def fill_these(text: str, found: Iterable[Template], values: Mapping[str, str]) -> str:
    parts, end = [], 0
    for each in found:
        parts += [text[end : each.start], _value_of(each, values[each.name])]
        end = each.start + len(each.written)
    return "".join((*parts, text[end:]))


def _possible_names(body: str) -> Iterator[str]:
    yield body
    for _ in range(_MOST_OFFSETS):
        if match := _SHIFTED.fullmatch(body):
            yield (body := match[1])


def _value_of(template: Template, value: str) -> str:
    if template.offsets or template.layout is not None:
        try:
            value = dates.shift(value, template.offsets, template.layout)
        except ValueError as error:
            raise TemplateError(f"{template.written}: {error}") from None
    return sql.literal(value) if template.as_sql else value


def expand_or_report(text: str, values: Mapping[str, str], place: Position, findings: Findings) -> str | None:
    try:
        return expand(text, values)
    except TemplateError as error:
        findings.add(place, str(error))
        return None
