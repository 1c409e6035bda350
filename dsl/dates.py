"""Moves and formats the ISO dates in templates. Times are those of a wall clock, in no zone."""

import re
from calendar import monthrange
from datetime import datetime, timedelta

OFFSET = re.compile(r"([+-][0-9]{1,9})([A-Za-z]*)")

_STEPS = {"h": timedelta(hours=1), "d": timedelta(days=1), "w": timedelta(weeks=1)}
_MONTHS = {"mo": 1, "y": 12}
_MONTH = re.compile(r"[0-9]{4}-[0-9]{2}")


def parse_date(value: str) -> datetime | None:
    """A date, a timestamp, or a month such as 2026-01, which stands for its first day."""
    try:
        return datetime.fromisoformat(f"{value}-01" if _MONTH.fullmatch(value) else value)
    except ValueError:
        return None


def shift(value: str, offsets: str, layout: str | None) -> str:
    """Apply offsets such as `+1mo-1d` from left to right. With no layout, the value keeps its own form."""
    steps = [(int(count), unit) for count, unit in OFFSET.findall(offsets)]
    units = {unit for _, unit in steps}
    if not units <= {*_STEPS, *_MONTHS}:
        raise ValueError(
            "an offset counts hours, days or weeks, as in -6h, -1d or +2w, "
            "or months or years, as in -1mo or +1y"
        )
    moment = parse_date(value)
    if moment is None:
        raise ValueError("an offset or a format needs an ISO date, such as 2026-01-31")
    try:
        for count, unit in steps:
            moment = moment + count * _STEPS[unit] if unit in _STEPS else _add(moment, count * _MONTHS[unit])
    except (OverflowError, ValueError):
        raise ValueError("the date is out of range") from None
    if layout is not None:
        return moment.strftime(layout)
    if "h" in units or len(value) > len("2026-01-31"):
        return moment.isoformat()
    if _MONTH.fullmatch(value) and units <= _MONTHS.keys():
        return moment.isoformat()[: len(value)]
    return moment.date().isoformat().replace("-", "" if value.isdigit() else "-")


def _add(moment: datetime, months: int) -> datetime:
    """A day that the new month lacks becomes its last, as in Spark's `add_months`."""
    year, month = divmod(moment.year * 12 + moment.month - 1 + months, 12)
    return moment.replace(year, month + 1, min(moment.day, monthrange(year, month + 1)[1]))
