"""Durations, and the forms of a deadline."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo

from paceline.dsl.parse.limits import MAX_NUMBER
from paceline.dsl.pipeline import Pipeline, Settings
from paceline.wording import counted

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
_ONLY_JUST = 2 * 3600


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
    return None if settings.deadline is None else _seconds_to(settings.deadline, settings, now)


def application_deadlines(
    pipeline: Pipeline, selected: Collection[str], now: datetime
) -> tuple[dict[str, float], tuple[str, ...]]:
    """Seconds from `now`, by id, and the warnings about them."""
    chosen = (each for each in pipeline.applications if each.id in selected)
    left = {each.id: _seconds_to(each.deadline, pipeline.settings, now) for each in chosen if each.deadline}
    binding, warnings = still_binding(pipeline.settings, left)
    return binding, (*warnings, *(_just_passed_among(pipeline, selected, now) or _idle(pipeline, left, now)))


def _idle(pipeline: Pipeline, left: Mapping[str, float], now: datetime) -> tuple[str, ...]:
    """A warning of those that the file's own deadline makes pointless."""
    run = None if pipeline.settings.deadline_given else seconds_left(pipeline.settings, now)
    later = [name for name, seconds in left.items() if run is not None and seconds > run]
    return (
        (f"the deadline for {_some(later)} is later than the run's, so it changes nothing",) if later else ()
    )


def still_binding(
    settings: Settings, deadlines: dict[str, float]
) -> tuple[dict[str, float], tuple[str, ...]]:
    """With a warning. A new deadline from the caller, as for a past day, sets aside those that are gone."""
    gone = [name for name, seconds in deadlines.items() if seconds <= 0 and settings.deadline_given]
    if not gone:
        return deadlines, ()
    warning = (
        f"the deadline for {_some(gone)} has passed, and is set aside, since the run was given a new one"
    )
    return {name: seconds for name, seconds in deadlines.items() if seconds > 0}, (warning,)


def _seconds_to(deadline: float | time | datetime, settings: Settings, now: datetime) -> float:
    if not isinstance(deadline, datetime | time):
        return deadline
    zone = deadline.tzinfo or zone_of(settings)
    # Timestamps, because subtracting two datetimes of one zone ignores a change of the clocks.
    if isinstance(deadline, datetime):
        return deadline.replace(tzinfo=zone).timestamp() - now.timestamp()
    return min(each for each in _offsets(deadline, zone, now) if each > 0)


def just_passed(settings: Settings, now: datetime) -> tuple[str, ...]:
    """A warning, if the deadline is a time of day that means tomorrow's only because the start is late."""
    deadline = settings.deadline
    return _just_passed(deadline, "", settings, now) if isinstance(deadline, time) else ()


def _just_passed_among(pipeline: Pipeline, selected: Collection[str], now: datetime) -> tuple[str, ...]:
    due: dict[time, list[str]] = {}
    for each in pipeline.applications:
        if isinstance(each.deadline, time) and each.id in selected:
            due.setdefault(each.deadline, []).append(each.id)
    found = (_just_passed(at, f" for {_some(names)}", pipeline.settings, now) for at, names in due.items())
    return tuple(warning for each in found for warning in each)


def _some(names: list[str]) -> str:
    return names[0] + (f" and {counted(len(names) - 1, 'other')}" if names[1:] else "")


def _just_passed(deadline: time, whose: str, settings: Settings, now: datetime) -> tuple[str, ...]:
    offsets = _offsets(deadline, deadline.tzinfo or zone_of(settings), now)
    ago, ahead = -max(each for each in offsets if each <= 0), min(each for each in offsets if each > 0)
    if ago > _ONLY_JUST or ahead <= _ONLY_JUST:
        return ()
    written = deadline.isoformat("seconds" if deadline.second else "minutes")
    hours, minutes = divmod(round(ahead / 60), 60)
    return (
        f"{written} passed {counted(max(1, round(ago / 60)), 'minute')} ago, so the deadline{whose} is "
        f"the next {written}, in {hours}h{minutes:02}m. For a late start to be a late run, give the deadline "
        f'a date, as in "{{today}}T{written}" or "{{day+1d}}T{written}"',
    )


def _offsets(deadline: time, zone: tzinfo | None, now: datetime) -> list[float]:
    """Seconds from `now` to that time of day, yesterday, today and tomorrow."""
    today = now.astimezone(zone).date()
    instants: list[float] = []
    for days in (-1, 0, 1):
        moment = datetime.combine(today + timedelta(days), deadline, zone)
        # The two differ in the hour that the clocks repeat.
        instants += [moment.timestamp(), max(moment.timestamp(), moment.replace(fold=1).timestamp())]
    return [instant - now.timestamp() for instant in instants]
