"""Turning values into text. For some floats, GraalPy gives other digits than CPython's shortest."""

import math
from collections.abc import Callable
from typing import Any

from paceline.actors.spark.functions.guest.containers import HandOver

_DISPUTED_ENDINGS = ("n", ".0", ".1")
_SEQUENCES = (list, tuple)
TEXTS = (str, bytes)


def require_printable(value: Any) -> Any:
    if isinstance(value, float):
        if not _prints_alike(abs(value)):
            raise HandOver("it turns a very large or very small float into text")
    elif isinstance(value, int):
        if value == -2147483648:  # "%d" gives it two signs
            raise HandOver("it turns the least 32-bit integer into text")
    elif isinstance(value, dict):
        require_printable(list(value.items()))
    elif isinstance(value, _SEQUENCES):
        for each in value:
            require_printable(each)
    elif not (value is None or isinstance(value, TEXTS) or type(value).__module__ == "datetime"):
        raise HandOver(f"it turns a {type(value).__name__} into text")
    return value


def _prints_alike(size: float) -> bool:
    """Below a power of two, the floats lie closer together than above it."""
    if 1e-6 < size < 1e15 or size == 0.0:
        return True
    return 1e-300 < size < 1e15 and math.frexp(size)[0] != 0.5


def formatting(template: str, method: Callable[..., str]) -> Callable[..., str]:
    if ":" in template and (":{" in template or any(each + "}" in template for each in _DISPUTED_ENDINGS)):
        raise HandOver("it uses an unusual format")
    return lambda *arguments, **named: method(*require_printable(arguments), **require_printable(named))


def to_repr(value: Any) -> str:
    return repr(require_printable(value))


def to_ascii(value: Any) -> str:
    return ascii(require_printable(value))


def to_format(value: Any, pattern: str = "") -> str:
    if pattern.endswith(_DISPUTED_ENDINGS):
        raise HandOver(f"it uses the format {pattern}")
    return format(require_printable(value), pattern)


def remainder(left: Any, right: Any) -> Any:
    if isinstance(left, TEXTS):
        require_printable(right)
    return left % right


def dump_json(value: Any, **options: Any) -> str:
    import json

    return json.dumps(require_printable(value), **require_printable(options))
