"""What stands in for the built-ins, methods and modules where GraalPy and CPython can differ."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from paceline.actors.spark.functions.guest.arithmetic import from_libm
from paceline.actors.spark.functions.guest.containers import HandOver, Members, View, hands_over
from paceline.actors.spark.functions.guest.dates import dates
from paceline.actors.spark.functions.guest.printing import TEXTS, formatting, require_printable

_SAME_ERRORS = (ZeroDivisionError, KeyError, IndexError)
_SAME_MESSAGES = ("NoneType", "invalid literal for int", "could not convert string to float")
# GraalPy would work a shift out anew in each call.
_MOST_START = 1 << 62
_ENCODINGS = ("utf-8", "utf8", "ascii")
# From here on, GraalPy's regular expressions take every character for a letter.
_PAST_REGEX = "\ufb1e"


def check_handled(error: Exception) -> None:
    """An error that only GraalPy raises must not reach the function's `except`."""
    if not isinstance(error, _SAME_ERRORS) and not any(part in str(error) for part in _SAME_MESSAGES):
        raise HandOver(f"it catches a {type(error).__name__}")


def _ascii(text: Any) -> None:
    if not text.isascii():
        raise HandOver("it converts text that is not ASCII")


def to_int(value: Any = 0, *base: Any) -> int:
    if isinstance(value, str):
        _ascii(value)
    return int(value, *base)


def to_float(value: Any = 0.0) -> float:
    if not isinstance(value, str):
        return float(value)
    if value == "inf":
        return 1e999
    _ascii(value)
    # Java also reads hexadecimals and a trailing d or f.
    if value.strip(" 0123456789.+-eE") and any(each.isdigit() for each in value):
        raise HandOver("it converts an unusual text to a float")
    number = float(value)
    if number != number:
        raise HandOver("a value is NaN")
    return number


def to_character(number: int) -> str:
    if not 0x20 <= number < 0x378 and number not in (9, 10, 13):
        raise HandOver("it makes an unusual character")
    return chr(number)


def to_set(members: Iterable[Any] = ()) -> Members:
    return Members(members)


def to_text(*value: Any) -> str:
    return str(*require_printable(value)) if len(value) < 2 else method(value[0], "decode")(*value[1:])


def is_instance(value: Any, kinds: Any) -> bool:
    if isinstance(kinds, tuple):
        return any(is_instance(value, each) for each in kinds)
    return isinstance(value, _real_type(kinds))


def _real_type(kind: Any) -> Any:
    return int if kind is to_int else float if kind is to_float else str if kind is to_text else kind


def in_order(values: Iterable[Any], *, key: Any = None, reverse: bool = False) -> list[Any]:
    if isinstance(values, Members) and key is None:
        values = values._members
    return sorted(values, key=key, reverse=reverse)


def next_of(iterator: Iterator[Any], *default: Any) -> Any:
    try:
        return next(iterator, *default)
    except StopIteration:
        raise HandOver("it asks for an item past the last") from None


def default_dict(factory: Any = None, *content: Any) -> Any:
    import collections

    return collections.defaultdict(_real_type(factory), *content)


def numbered(values: Iterable[Any], start: int = 0) -> Iterator[tuple[int, Any]]:
    if start > _MOST_START:
        raise HandOver("it counts from a very large number")
    return enumerate(values, start)


def sliced(values: Iterable[Any], *bounds: Any) -> Iterator[Any]:
    from itertools import islice

    if any(each is not None and each < 0 for each in bounds):
        raise HandOver("it gives islice a negative number")
    return islice(values, *bounds)


def method(owner: Any, name: str) -> Any:
    """`owner.name`, for the names in `rewriting.GUARDED_METHODS`."""
    found = getattr(owner, name)
    if isinstance(owner, TEXTS):
        return _text_method(owner, name, found)
    if isinstance(owner, dict):
        return lambda: View(found())
    if isinstance(owner, list):  # GraalPy's `reverse` gives the list
        return lambda: (found(), None)[1]
    return (lambda: owner % 1.0 == 0.0) if isinstance(owner, float) else found


def _text_method(text: Any, name: str, found: Any) -> Any:
    if name in ("format", "format_map"):
        return formatting(text, found)
    if name == "split":
        return lambda sep=None, maxsplit=-1: found(sep, max(maxsplit, -1))
    if name != "encode":
        _ascii(text)
    if name in ("title", "swapcase"):
        return found

    def convert(encoding: str = "utf-8") -> Any:
        if encoding.lower() not in _ENCODINGS:
            raise HandOver(f"it uses the encoding {encoding}")
        return found(encoding)

    return convert


def copied(value: Any) -> Any:
    """PySpark's copy of the zero of an aggregation."""
    if isinstance(value, list):
        return [copied(each) for each in value]
    if isinstance(value, dict):
        return {key: copied(each) for key, each in value.items()}
    return tuple(map(copied, value)) if type(value) is tuple else value


def _searchable(values: Iterable[Any]) -> None:
    for each in values:
        if isinstance(each, str) and not each.isascii() and max(each) >= _PAST_REGEX:
            raise HandOver("a regular expression meets a character past U+FB1D")


def _checking_texts(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any, **named: Any) -> Any:
        _searchable(arguments)
        if named:
            _searchable(named.values())
        return function(*arguments, **named)

    return call


class Pattern:
    def __init__(self, pattern: str, flags: int = 0) -> None:
        import re

        compiled = re.compile(pattern, flags)
        for name in ("match", "fullmatch", "search", "findall", "finditer", "split", "sub", "subn"):
            setattr(self, name, _checking_texts(getattr(compiled, name)))


def load_json(text: str) -> Any:
    import json

    if "\\u" in text:
        raise HandOver("JSON has a \\u escape")
    return json.loads(text, parse_constant=hands_over("JSON has a NaN or an infinity"))


def library(module: str, name: str) -> Any:
    """One of the names in `safe_names.LIBRARY`, unless that names a stand-in."""
    if module == "libm":
        return from_libm(name)
    found = getattr(dates() if module == "datetime" else __import__(module), name)
    return _checking_texts(found) if module == "re" else found
