"""Reads and sets the script's variables. What comes from outside the script becomes a parameter."""

import os
import re
from dataclasses import replace

from paceline.dsl.secrets import looks_secret
from paceline.init.shell.state import State, Status, first_remaining, remaining
from paceline.init.shell.values import (
    Array,
    Parameter,
    Reference,
    Text,
    as_default,
    computed,
    is_dated,
    literal,
    only_parameter,
    parameters_in,
    text_of,
)

_DAY = re.compile(r"[12][0-9]{3}-[01][0-9]-[0-3][0-9]")
_SHELLS_OWN = {
    "$",
    "-",
    "RANDOM",
    "SECONDS",
    "LINENO",
    "BASHPID",
    "PPID",
    "FUNCNAME",
    "OPTIND",
    "BASH_REMATCH",
}
_SEARCH_PATHS = {"PYTHONPATH", "LD_LIBRARY_PATH", "CLASSPATH", "HADOOP_CLASSPATH"}
_STATUSES = {Status.TRUE: "0", Status.STEP: "0", Status.FALSE: "1", Status.NOT_STEP: "1"}


def is_secret_name(name: str) -> bool:
    return looks_secret(name) or name.upper() == "AWS_ACCESS_KEY_ID"


def from_outside(state: State, key: str, default: Text | None = None) -> Text:
    """A value that the script's caller gives."""
    if is_secret_name(key):
        state.secrets.add(literal(default or ()) or "")
        return (Reference(Parameter(key, secret=True)),)
    if key in state.given:
        state.used.add(key)
        return text_of(state.given[key]) or default or ()
    if default and literal(default) is None and not is_dated(default):
        state.note(f"${key} now always has its default, which is made of other values")
        return default
    return (Reference(Parameter(key, default and as_default(default))),)


def is_from_outside(text: Text) -> Parameter | None:
    """The parameter, if the text is one that the caller may leave out or empty."""
    found = only_parameter(text)
    return found if found and found.key and not found.default and not found.source else None


def look_up(state: State, name: str) -> Text | Array:
    if name in state.variables:
        return state.variables[name]
    if name in ("0", "BASH_SOURCE"):
        return (state.script,)
    if name in ("@", "*"):
        return {str(index): each for index, each in enumerate(state.arguments, 1)}
    if name.isdigit():
        return _argument(state, int(name))
    if name == "#":
        is_open = state.arguments and first_remaining(state.arguments[-1])
        return (Reference(Parameter("#")),) if is_open else (str(len(state.arguments)),)
    if name in ("?", "PIPESTATUS"):
        return text_of(_STATUSES.get(state.status, "")) or computed("$?")
    return _from_the_shell(state, name)


def _from_the_shell(state: State, name: str) -> Text:
    if name == "!":
        return (f"%{len(state.background)}",)
    if name == "PWD":
        return (state.cwd,)
    if name in _SHELLS_OWN:
        return computed(f"${name}")
    if name in _SEARCH_PATHS:
        state.note(f"${name} is taken to be empty when the script starts")
        return ()
    if name == "HOME" and name not in state.given:
        state.note("the home folder is taken to be that of whoever ran init")
        return (os.path.expanduser("~"),)
    return from_outside(state, name)


def _argument(state: State, number: int) -> Text:
    first = first_remaining(state.arguments[-1]) if state.arguments else None
    if first is not None and number >= len(state.arguments):
        return from_outside(state, str(first + number - len(state.arguments)))
    return state.arguments[number - 1] if number <= len(state.arguments) else ()


def shifted(arguments: list[Text], count: int) -> list[Text]:
    first = first_remaining(arguments[-1]) if arguments else None
    if first is not None and count >= len(arguments):
        return [remaining(first + count - len(arguments) + 1)]
    return arguments[count:]


def assign(state: State, name: str, value: Text | Array) -> None:
    if isinstance(value, tuple):
        value = _as_held(state, name, value)
        for parameter in parameters_in(value) if len(value) == 1 else ():
            if parameter.key or parameter.source or _is_whole_day(value[0]):
                state.names.setdefault(parameter, name)
    state.variables[name] = value
    if "allexport" in state.options:
        state.exported.add(name)


def _as_held(state: State, name: str, value: Text) -> Text:
    written, parameter = literal(value), only_parameter(value)
    if written in ("true", "false"):
        return value
    if is_secret_name(name) and (written or (parameter and parameter.default)):
        return from_outside(state, name, parameter.default if parameter else value)
    if parameter and parameter.source and not parameter.key:
        if name in state.given:
            state.used.add(name)
            return text_of(state.given[name])
        return (Reference(replace(parameter, key=name)),)
    # A day that is written once, at the top, is what a person edits for each run.
    is_first = name not in state.variables and name not in state.shadowed and not state.labels
    if written and is_first and _DAY.fullmatch(written) and written not in state.given.values():
        return from_outside(state, name, value)
    return value


def _is_whole_day(part: str | Reference) -> bool:
    return isinstance(part, Reference) and not part.offsets and part.layout in (None, "%Y%m%d", "%Y/%m/%d")
