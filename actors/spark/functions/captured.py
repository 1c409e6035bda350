"""The plain values that a program takes with it, as they are when PySpark pickles the function."""

import os
from collections.abc import Sequence
from typing import Any

from pyspark.sql import Row

from paceline.actors.spark.functions.guest.containers import HandOver
from paceline.actors.spark.functions.guest.tape import TapeWriter
from paceline.actors.spark.functions.refusal import Refusal, require_trusted

# Each context of each executor holds a copy, on the JVM's heap.
_MOST_VALUES = 1_000_000
_MOST_BYTES = 16 << 20
_TOO_LARGE = "{} holds more than a million values or 16 MiB"


class CapturedData(TapeWriter):
    def __init__(self) -> None:
        super().__init__()
        self._count = 0
        self._name = ""

    def add(self, value: Any, name: str) -> str:
        """An expression for it."""
        self._name = name
        try:
            self.write(value)
        except HandOver as reason:
            raise Refusal(f"it uses {name}, where {reason}") from None
        except RecursionError:
            raise Refusal(f"{name} contains itself") from None
        self._count += 1
        return f"data[{self._count - 1}]"

    def add_broadcast(self, broadcast: Any, name: str) -> str:
        """Tasks get what was written when it was made, whatever the script has done to `value` since."""
        if not os.path.isfile(broadcast._path) or broadcast._sc._encryption_enabled:
            raise Refusal(f"the broadcast {name} cannot be read")
        if os.path.getsize(broadcast._path) > _MOST_BYTES:
            raise Refusal(_TOO_LARGE.format(name))
        return self.add(broadcast.load_from_path(broadcast._path), name)

    def write(self, value: Any) -> None:
        if len(self.letters) > _MOST_VALUES or self.text_size > _MOST_BYTES:
            raise Refusal(_TOO_LARGE.format(self._name))
        if type(value) is str:
            require_trusted(value)
        elif type(value) is float and value != value:
            raise HandOver("a value is NaN")
        super().write(value)

    def parts(self, value: Any) -> tuple[str, Sequence[Any]]:
        if type(value) in (set, frozenset):
            return "<", list(value)
        if type(value) is Row and hasattr(value, "__fields__"):
            return "R", [list(value.__fields__), tuple(value)]
        letter, members = super().parts(value)
        if letter in "CE":  # a lookup changes a defaultdict
            raise HandOver(f"a value is a {type(value).__name__}")
        return letter, members
