"""GraalPy's `datetime`, without what depends on the clock, the time zone, the platform or the version."""

from typing import Any

from paceline.actors.spark.functions.guest.containers import HandOver, hands_over

_DIRECTIVES = "YymdHMSfjzAaBb"
_MONTHS = "January February March April May June July August September October November December"
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_DEPENDENT = "today now utcnow fromtimestamp utcfromtimestamp timestamp astimezone fromisoformat"


def dates() -> Any:
    import datetime

    module: Any = datetime
    # CPython's has no such name, and is left as it is.
    if getattr(module, "_wrap_strftime", _format_date) is not _format_date:
        module.unguarded_format = module._wrap_strftime
        module._wrap_strftime = _format_date
        module.unguarded_parse = module.datetime.strptime
        module.datetime.strptime = staticmethod(_parse_date)
        for name in _DEPENDENT.split():
            for kind in (module.date, module.datetime):
                setattr(kind, name, hands_over(f"it calls {name}"))
    return module


def _require_plain(pattern: str) -> None:
    directives = pattern.split("%")[1:]
    if not all(each and each[0] in _DIRECTIVES for each in directives):
        raise HandOver("a date's format depends on the platform")


def _parse_date(text: str, pattern: str) -> Any:
    _require_plain(pattern)
    return dates().unguarded_parse(text, pattern)


def _format_date(value: Any, pattern: str, fields: Any) -> Any:
    """A worker has the C locale's names, whatever the JVM's locale is."""
    _require_plain(pattern)
    if fields[0] < 1000:
        raise HandOver("it formats a year before 1000")
    month, day = _MONTHS.split()[fields[1] - 1], _DAYS.split()[fields[6]]
    for directive, name in (("%B", month), ("%b", month[:3]), ("%A", day), ("%a", day[:3])):
        pattern = pattern.replace(directive, name)
    return dates().unguarded_format(value, pattern, fields)
