"""A tape carries many values between Java and Python in one call, as four strings.

They hold a letter for each value, its integers, its floats and its texts. A container comes after its
members, with their number among the integers. Tape.java is the other end.
"""

import sys
from array import array
from collections.abc import Sequence
from typing import Any

from paceline.actors.spark.functions.guest.containers import (
    FixedDict,
    FixedList,
    HandOver,
    Members,
    Row,
    row_of,
)
from paceline.actors.spark.functions.guest.dates import dates

SEPARATOR = "\x1f"
_MOST_LONG = 9223372036854775807
_FACTORIES: dict[str, Any] = {"int": int, "float": float, "list": list}


def read_tape(tape: Sequence[str], fixed: bool = False) -> list[Any]:
    longs, doubles = array("q", tape[1].encode("latin-1")), array("d", tape[2].encode("latin-1"))
    texts = tape[3].split(SEPARATOR)
    values: list[Any] = []
    at_long = at_double = at_text = 0
    for letter in tape[0].encode("latin-1"):
        if letter == 83:  # S
            values.append(texts[at_text])
            at_text += 1
        elif letter == 73:  # I
            values.append(longs[at_long])
            at_long += 1
        elif letter == 68:  # D
            number = doubles[at_double]
            if number != number:  # only CPython tells one NaN from another, as `in` and a dict do
                raise HandOver("a value is NaN")
            values.append(number)
            at_double += 1
        elif letter == 78:  # N
            values.append(None)
        elif letter == 84 or letter == 70:  # T, F
            values.append(letter == 84)
        else:
            start = len(values) - longs[at_long]
            at_long += 1
            members = values[start:]
            del values[start:]
            values.append(tuple(members) if letter == 40 else _assemble(letter, members, fixed))
    return values


def _assemble(code: int, members: list[Any], fixed: bool) -> Any:
    if code == 91:  # [
        return FixedList(members) if fixed else members
    letter = chr(code)
    if letter == "R":
        return row_of(list(members[0]), members[1])
    if letter == "{":
        pairs = zip(members[::2], members[1::2], strict=True)
        return FixedDict(pairs) if fixed else dict(pairs)
    if letter == "<":
        return Members(members, True)
    if letter == "G":
        return int(members[0], 16)
    if letter == "B":
        return bytes.fromhex(members[0])
    if letter in "dt":
        module = dates()
        return (module.date if letter == "d" else module.datetime)(members[0])
    import collections

    if letter == "C":
        return collections.Counter(members[0])
    return collections.defaultdict(_FACTORIES[members[0]], members[1])


class TapeWriter:
    def __init__(self) -> None:
        self.letters = bytearray()
        self.longs: list[int] = []
        self.doubles: list[float] = []
        self.texts: list[str] = []
        self.text_size = 0

    def write(self, value: Any) -> None:
        kind = type(value)
        if kind is str:
            self.letters.append(83)
            self.texts.append(value)
            self.text_size += len(value)
        elif kind is int and -_MOST_LONG - 1 <= value <= _MOST_LONG:
            self.letters.append(73)
            self.longs.append(value)
        elif kind is float:
            self.letters.append(68)
            self.doubles.append(value)
        elif value is None:
            self.letters.append(78)
        elif kind is bool:
            self.letters.append(84 if value else 70)
        elif kind is tuple:
            self.group(40, value)
        elif kind is list or kind is FixedList:
            self.group(91, value)
        else:
            letter, members = self.parts(value)
            self.group(ord(letter), members)

    def group(self, letter: int, members: Sequence[Any]) -> None:
        for member in members:
            self.write(member)
        self.letters.append(letter)
        self.longs.append(len(members))

    def parts(self, value: Any) -> tuple[str, Sequence[Any]]:
        kind = type(value)
        if kind is dict or kind is FixedDict:
            return "{", [each for pair in value.items() for each in pair]
        if kind is Row:
            return "R", [value.__fields__, tuple(value)]
        if kind is int:
            return "G", [format(value, "x")]
        if kind is bytes:
            return "B", [value.hex()]
        module = sys.modules.get("datetime")
        if module and (kind is module.date or (kind is module.datetime and not value.tzinfo)):
            return "d" if kind is module.date else "t", value.__reduce_ex__(4)[1]
        module = sys.modules.get("collections")
        if module and kind is module.Counter:
            return "C", [dict(value)]
        if module and kind is module.defaultdict and value.default_factory in _FACTORIES.values():
            return "E", [value.default_factory.__name__, dict(value)]
        raise HandOver(f"a value is a {'set' if kind is Members else kind.__name__}")

    def tape(self) -> tuple[str, str, str, str]:
        texts = SEPARATOR.join(self.texts)
        if self.texts and texts.count(SEPARATOR) != len(self.texts) - 1:
            raise HandOver("a text holds U+001F")
        return (
            self.letters.decode("latin-1"),
            array("q", self.longs).tobytes().decode("latin-1"),
            array("d", self.doubles).tobytes().decode("latin-1"),
            texts,
        )
