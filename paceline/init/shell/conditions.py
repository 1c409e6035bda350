"""`test`, `[` and `[[`, as far as they can be decided before the pipeline runs."""

import operator
import os
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from typing import Any

from paceline.init.shell.expansion import Expander
from paceline.init.shell.state import State, Status
from paceline.init.shell.values import NeedsValue, Text, cut, literal, parameters_in, sketch
from paceline.init.shell.variables import is_from_outside

_NUMERIC: dict[str, Callable[[Any, Any], Any]] = {
    f"-{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}
_ORDER = {"<": operator.lt, ">": operator.gt, "\\<": operator.lt, "\\>": operator.gt}
_SWITCHES = ("1", "true", "yes", "y", "on")
_HELP = ("-h", "--help", "help")


def as_status(truth: object) -> Status:
    return Status.TRUE if truth else Status.FALSE


class Conditions:
    """Values that it cannot decide on are left in the state's `tested`."""

    def __init__(self, state: State, expander: Expander) -> None:
        self._state = state
        self._expander = expander

    def test(self, words: Sequence[str], patterns: bool) -> Status:
        for joiners, decisive in ((("||", "-o"), Status.TRUE), (("&&", "-a"), Status.FALSE)):
            if at := next((n for n, word in enumerate(words) if n and word in joiners), None):
                sides = {self.test(words[:at], patterns), self.test(words[at + 1 :], patterns)}
                ranked = (decisive, Status.UNKNOWN, Status.ARGUMENT, decisive.negated())
                return next(each for each in ranked if each in sides)
        match words:
            case ["!", *rest] if rest:
                return self.test(rest, patterns).negated()
            case _ if any(word.startswith(("(", "\\(")) for word in words):
                return Status.UNKNOWN
            case [word] | ["-n", word]:
                return self._is_filled(self._expander.text(word))
            case ["-z", word]:
                return self._is_filled(self._expander.text(word)).negated()
            case ["-f" | "-e" | "-r" | "-s", word] if "sourcing" in self._state.options:
                path = literal(self._expander.text(word))
                return (
                    as_status(os.path.isfile(os.path.join(self._state.cwd, path))) if path else Status.UNKNOWN
                )
            case [left, how, right]:
                return self._compare(self._expander.text(left), how, right, patterns)
        return Status.UNKNOWN

    def _is_filled(self, text: Text) -> Status:
        if (parameter := is_from_outside(text)) and not parameter.secret:
            self._state.tested.append(text)
            return Status.ARGUMENT
        if parameters_in(text) and all(each.source for each in parameters_in(text)) and len(text) == 1:
            return Status.UNKNOWN
        return as_status(text)

    def _compare(self, left: Text, how: str, word: str, patterns: bool) -> Status:
        if how == "=~":
            return Status.UNKNOWN
        right = self._expander.text(word)
        first, second = literal(left), literal(right)
        if any(each.key == "#" for each in parameters_in((*left, *right))):
            return Status.ARGUMENT
        if how == "!=":
            return self._compare(left, "=", word, patterns).negated()
        if first is not None and second is not None:
            return self._compare_known(
                first, how, second, (patterns and self._expander.pattern(word)) or None
            )
        if how in ("=", "==") and second is not None:
            if second in _HELP:
                return Status.FALSE
            if (
                second.lower() in _SWITCHES
                and (switch := is_from_outside(left))
                and not (switch.secret or switch.key.isdigit())
            ):
                raise NeedsValue(switch.key, "")  # As in `[ "$DRY_RUN" = 1 ]`, which is usually not given.
            # As in `[ "x$1" = x ]`.
            if sketch(left) == f"{second}$":
                return self._is_filled(cut(left, len(second))).negated()
        self._state.tested += [left, right]
        return Status.UNKNOWN

    @staticmethod
    def _compare_known(first: str, how: str, second: str, pattern: str | None) -> Status:
        if how in ("=", "=="):
            return as_status(fnmatchcase(first, pattern) if pattern else first == second)
        if how in _ORDER:
            return as_status(_ORDER[how](first, second))
        try:
            return as_status(_NUMERIC[how](int(first), int(second)))
        except (KeyError, ValueError):
            return Status.UNKNOWN
