"""`date` commands, and edits of dates, as templates."""

import re
from collections.abc import Callable, Sequence
from datetime import date

from paceline.dsl.templates import TemplateError, expand
from paceline.init.shell.state import State
from paceline.init.shell.values import Parameter, Reference, Text, cut, known, literal, sketch, text_of

ISO = "%Y-%m-%d"
_WHOLE_DAYS = (None, "%Y%m%d", "%Y/%m/%d")
_DAY_LAYOUT = re.compile(r"(?:[^%{}\n]|%-?[YmdyjbBaAuwVGUWe])+")
_BASE = re.compile(r"\s*(\$|[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{8})(?![0-9])")
_MOVE = re.compile(
    r"\s*(?:(yesterday|tomorrow|today|now)|([+-]?\s*[0-9]+|last|next|-|)\s*(day|week|month|year)s?(\s+ago)?)\s*"
)
_UNITS = {"day": "d", "week": "w", "month": "mo", "year": "y", "d": "d", "w": "w", "m": "mo", "y": "y"}
_COUNTS = {"yesterday": -1, "tomorrow": 1, "today": 0, "now": 0, "last": -1, "next": 1, "-": -1, "": 1}
_SAMPLES = (date(1987, 6, 23), date(2054, 11, 30))


def read_date(arguments: Sequence[Text], state: State) -> Text | None:
    """What GNU or BSD `date` prints, if it depends on no time of day."""
    when: Text = ()
    layout, offsets, utc, rest = None, "", False, list(arguments)
    while rest:
        word = rest.pop(0)
        if sketch(word) in ("-d", "--date", "-v") and rest:
            word = text_of("-v" if word == ("-v",) else "-d", *rest.pop(0))
        written = sketch(word)
        if option := re.match(r"-d|--date=", written):
            when = cut(word, option.end())
        elif move := re.fullmatch(r"-v([+-][0-9]+)([dwmy])", written):
            offsets += move[1] + _UNITS[move[2]]
        elif written in ("-u", "--utc"):
            utc = True
        elif written in ("-I", "--iso-8601", "-Idate", "--rfc-3339=date") or written.startswith("+"):
            layout = (literal(word) or "")[1:].replace("%F", ISO) if written[0] == "+" else ISO
        else:
            return None
    if not layout or "%" not in layout or not _DAY_LAYOUT.fullmatch(layout):
        return None
    return _moved(when, offsets, layout, utc, state)


def _moved(when: Text, offsets: str, layout: str, utc: bool, state: State) -> Text | None:
    base = _BASE.match(sketch(when))
    if base and re.match(r"\s*(day|week|month|year)", sketch(when)[base.end() :]) and base[1] == "$":
        base = None  # As in "$N days ago".
    moves = _offsets(known(cut(when, base.end() if base else 0)))
    if moves is None:
        return None
    offsets += moves
    if re.search("mo|y", offsets):
        state.note(
            "a month back from the 31st is now that month's last day; `date` runs on into the next month"
        )
    shown = None if layout == ISO else layout
    if base is None:
        zone = "UTC" if utc else literal(state.environment().get("TZ", ())) or ""
        state.zones.add(zone)
        return (Reference(Parameter("", (Reference(None, offsets),)), "", shown),)
    start = cut(when, base.start(1), base.end(1))[0]
    if isinstance(start, Reference):
        if start.layout not in _WHOLE_DAYS:
            return None
        is_iso = start.parameter and not start.parameter.key and start.parameter.default
        return (Reference(start.parameter, start.offsets + offsets, shown if is_iso else layout),)
    try:
        return (expand(f"{{day{offsets}:{layout}}}", {"day": start}),)
    except TemplateError:
        return None


def _offsets(words: str | None) -> str | None:
    if words is None or _MOVE.sub("", words.lower()):
        return None
    offsets = ""
    for named, count, unit, ago in _MOVE.findall(words.lower()):
        number = _COUNTS[named or count] if (named or count) in _COUNTS else int(count.replace(" ", ""))
        offsets += f"{-number if ago else number:+d}{_UNITS[unit or 'day']}" if number else ""
    return offsets


def edit_date(text: Text, edit: Callable[[str], str], assume_iso: bool) -> Text | None:
    """An edit such as `${DAY:0:4}` as another format of the same day, found by trying it on two days."""
    match text:
        case (Reference(Parameter() as parameter, offsets, layout),):
            layout = layout or _layout_of(parameter) or (ISO if assume_iso else None)
        case _:
            return None
    if layout is None:
        return None
    found = edit(_SAMPLES[0].strftime(layout))
    for code in ("%Y", "%m", "%d", "%y"):
        found = found.replace(_SAMPLES[0].strftime(code), code)
    if "%" not in found or _SAMPLES[1].strftime(found) != edit(_SAMPLES[1].strftime(layout)):
        return None
    return (Reference(parameter, offsets, found),)


def _layout_of(parameter: Parameter) -> str | None:
    match parameter.default:
        case (Reference(None, _, layout),) if layout in (None, "%Y%m%d"):
            return layout or ISO
        case (str(value),) if re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", value):
            return ISO
    return None
