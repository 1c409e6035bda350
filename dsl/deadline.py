"""Durations, and the forms of a deadline."""

import re
from contextlib import suppress
from datetime import datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo

from paceline.dsl.parse.limits import MAX_NUMBER
from paceline.dsl.pipeline import Settings

_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
}
_PART = re.compile(r"([0-9]++(?:\.[0-9]++)?) *+([a-z]++) *+")
_DURATION = re.compile(f"(?:{_PART.pattern})+")
_TIME_OF_DAY = re.compile(r"[0-9]{1,2}:[0-9]{2}.*")
_TIMESTAMP = re.compile(r"[12][0-9]{3}-?[0-9]{2}-?[0-9]{2}[T ][0-9].*")


def parse_duration(text: str) -> float | None:
    """The seconds in `90`, `90s` or `1h30m`; None if the text is no duration."""
    text = text.strip().lower()
    try:
        if _DURATION.fullmatch(text):
            seconds = sum(float(amount) * _UNITS[unit] for amount, unit in _PART.findall(text))
        else:
            seconds = float(text)
    except (KeyError, ValueError):
        return None
    return seconds if 0 <= seconds <= MAX_NUMBER else None


def parse_deadline(text: str) -> float | time | datetime | None:
    """Seconds, a time of day or an instant; None if the text is none of them."""
    text = text.strip()
    with suppress(ValueError):
        if _TIME_OF_DAY.fullmatch(text):
            return time.fromisoformat(text if text[2] == ":" else f"0{text}")
        if _TIMESTAMP.fullmatch(text):
            return datetime.fromisoformat(text)
    return parse_duration(text) or None


def zone_of(settings: Settings) -> tzinfo | None:
    """The pipeline's time zone; None stands for the machine's."""
    return ZoneInfo(settings.timezone) if settings.timezone else None


def seconds_left(settings: Settings, now: datetime) -> float | None:
    """Seconds from `now`, which is aware, to the deadline. Negative if that is an instant in the past."""
    deadline = settings.deadline
    if not isinstance(deadline, datetime | time):
        return deadline
    zone = deadline.tzinfo or zone_of(settings)
    # Timestamps, because subtracting two datetimes of one zone ignores a change of the clocks.
    if isinstance(deadline, datetime):
        return deadline.replace(tzinfo=zone).timestamp() - now.timestamp()
    today = now.astimezone(zone).date()
    instants: list[float] = []
    for day in (today, today + timedelta(days=1)):
        moment = datetime.combine(day, deadline, zone)
        # The two differ in the hour that the clocks repeat.
        instants += [moment.timestamp(), max(moment.timestamp(), moment.replace(fold=1).timestamp())]
    return min(instant for instant in instants if instant > now.timestamp()) - now.timestamp()
