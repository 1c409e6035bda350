"""GraalPy's `datetime`, without what depends on the clock, the time zone, the platform or the version."""

from typing import Any

from paceline.actors.spark.functions.guest.containers import HandOver, hands_over

_DIRECTIVES = "YymdHMSfj"
_DEPENDENT = "today now utcnow fromtimestamp utcfromtimestamp timestamp astimezone fromisoformat"


def dates() -> Any:
    import datetime

    module: Any = datetime
    # CPython's has no such name, and is left as it is.
    if getattr(module, "_wrap_strftime", _format_date) is not _format_date:
        module.unguarded_format = module._wrap_strftime
        module._wrap_strftime = _format_date
        for name in _DEPENDENT.split():
            for kind in (module.date, module.datetime):
                setattr(kind, name, hands_over(f"it calls {name}"))
    return module


def _format_date(value: Any, pattern: str, fields: Any) -> Any:
    directives = pattern.replace("%%", "").split("%")[1:]
    if fields[0] < 1000 or not all(each and each[0] in _DIRECTIVES for each in directives):
        raise HandOver("it formats a date in a way that depends on the platform")
    return dates().unguarded_format(value, pattern, fields)
