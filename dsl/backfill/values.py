"""Reads what a backfill goes over: `2026-01-01..2026-01-31`, `1..9/2`, `eu,us`, or a mixture."""

import re
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from itertools import count, islice

from paceline.dsl.dates import parse_date, shift
from paceline.dsl.errors import PipelineError
from paceline.dsl.templates import expand, run_values

MAX_VALUES = 3660

_RANGE = re.compile(r"([^/]*?)\.\.([^/]*)(?:/(.*))?")
_STEP = re.compile(r"([1-9][0-9]{0,5})([a-z]*)")
_NUMBER = re.compile(r"-?[0-9]{1,18}")
_COMPACT_DATE = re.compile(r"[0-9]{8}")


def values_of(given: object, today: date) -> tuple[str, ...]:
    """Text is read as `--over` reads it. Anything else that can be iterated holds the values themselves."""
    try:
        if isinstance(given, str):
            parts = expand(given, run_values({}, today)).split(",")
            found: Iterable[str] = (value for part in parts for value in _values_in(part.strip()))
        else:
            found = map(_as_text, given if isinstance(given, Iterable) else [given])
        values = tuple(islice(found, MAX_VALUES + 1))
    except ValueError as error:
        raise PipelineError(f"--over: {error}") from None
    if not values or not all(values):
        raise PipelineError("--over: a value is empty")
    if len(values) > MAX_VALUES:
        raise PipelineError(f"--over: a backfill takes at most {MAX_VALUES:,} values")
    if len(set(values)) < len(values):
        twice = next(value for value in values if values.count(value) > 1)
        raise PipelineError(f"--over: {twice} is there twice")
    return values


def _as_text(value: object) -> str:
    return value.isoformat() if isinstance(value, date) else str(value)


def _values_in(text: str) -> Iterable[str]:
    if not (match := _RANGE.fullmatch(text)):
        return [text]
    first, last = match[1].strip(), match[2].strip()
    step = _STEP.fullmatch("1" if match[3] is None else match[3].strip())
    if not step:
        raise ValueError(f"the step of {text} must be like 2, 6h, 7d, 1w or 1mo")
    if all(_NUMBER.fullmatch(end) and not _COMPACT_DATE.fullmatch(end) for end in (first, last)):
        values = _numbers(first, last, int(step[1]), step[2])
    else:
        values = _dates(first, last, int(step[1]), step[2])
    if not (listed := list(islice(values, MAX_VALUES + 1))):
        raise ValueError(f"{text} ends before it starts")
    return listed


def _numbers(first: str, last: str, step: int, unit: str) -> Iterator[str]:
    if unit:
        raise ValueError(f"the step between the numbers {first} and {last} takes no unit")
    width = len(first) if first.startswith("0") else 0
    return (str(number).zfill(width) for number in range(int(first), int(last) + 1, step))


def _dates(first: str, last: str, step: int, unit: str) -> Iterator[str]:
    """Each is counted from the first, so that a short month does not move the later ones."""
    start, end = _moment(first), _moment(last)
    if (start.tzinfo is None) != (end.tzinfo is None):
        raise ValueError(f"give a time zone to both of {first} and {last}, or to neither")
    has_time = len(first) > len("2026-01-31")
    unit = unit or ("h" if has_time else "mo" if len(first) == len("2026-01") else "d")
    for steps in count():
        value = shift(first, f"+{steps * step}{unit}", None)
        if _moment(value) > end:
            return
        yield _as_precise_as(first, value) if has_time else value


def _as_precise_as(model: str, timestamp: str) -> str:
    """`2026-01-31T06` goes on to `2026-01-31T07`, since a value often ends up in a path."""
    spelt = timestamp.replace("T", model[len("2026-01-31")])
    return spelt if _moment(model).tzinfo else spelt[: len(model)]


def _moment(text: str) -> datetime:
    if moment := parse_date(text):
        return moment
    raise ValueError(
        f'a range needs two dates, such as 2026-01-31, or two whole numbers, and "{text}" is neither'
    )
