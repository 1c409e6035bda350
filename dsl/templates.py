"""Templates such as `{i1}`, `{quality}` and `{day-1d:%Y%m%d}`.

Text is filled in one pass, so a value is never expanded again. Braces that name nothing known pass through.
"""

import re
from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta

from paceline.dsl.pipeline import Item, Level, Scalar
from paceline.dsl.schema.findings import Findings, Position

NAME = re.compile(r"[^\W\d][\w.-]*")
_TEMPLATE = re.compile(r"\{([^\W\d][\w.+-]*+)(?::([^{}%\n]*+%[^{}\n]*+))?\}")
_SHIFTED = re.compile(r"(.+)([+-][0-9]{1,9})([A-Za-z]*)")
_OWN_NAME = re.compile(r"[io][0-9]+|quality(?:\..+)?")
_STEPS = {"h": timedelta(hours=1), "d": timedelta(days=1), "w": timedelta(weeks=1)}


class TemplateError(ValueError):
    """A template names something known, and cannot be filled."""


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


def references(text: str, values: Mapping[str, str]) -> list[str]:
    """The name in each template of the text, known or not, without its offset and format."""
    return [_split(match[1], values)[0] for match in _TEMPLATE.finditer(text)]


def expand(text: str, values: Mapping[str, str]) -> str:
    def replace(match: re.Match[str]) -> str:
        name, count, unit = _split(match[1], values)
        if name not in values:
            return match[0]
        if count is None and match[2] is None:
            return values[name]
        try:
            return _shift(values[name], count, unit, match[2])
        except TemplateError as error:
            raise TemplateError(f"{match[0]}: {error}") from None

    return _TEMPLATE.sub(replace, text)


def _split(body: str, values: Mapping[str, str]) -> tuple[str, int | None, str]:
    # A name may itself end like an offset, as in `window-7d`: the whole name is tried first.
    if body not in values and (match := _SHIFTED.fullmatch(body)) and match[1] in values:
        return match[1], int(match[2]), match[3]
    return body, None, "d"


def _shift(value: str, count: int | None, unit: str, layout: str | None) -> str:
    if unit not in _STEPS:
        raise TemplateError("an offset counts hours, days or weeks, as in -6h, -1d or +2w")
    try:
        moment = datetime.fromisoformat(value) + (count or 0) * _STEPS[unit]
    except ValueError:
        raise TemplateError("an offset or a format needs an ISO date, such as 2026-01-31") from None
    except OverflowError:
        raise TemplateError("the date is out of range") from None
    if layout is not None:
        return moment.strftime(layout)
    if unit == "h" or len(value) > len("2026-01-31"):
        return moment.isoformat()
    return moment.date().isoformat().replace("-", "" if value.isdigit() else "-")


def expand_or_report(text: str, values: Mapping[str, str], place: Position, findings: Findings) -> str | None:
    try:
        return expand(text, values)
    except TemplateError as error:
        findings.add(place, str(error))
        return None
