"""The commands that change the shell's own state."""

import os
import re
from collections.abc import Callable, Sequence

from paceline.init.parse.arithmetic import as_assignment
from paceline.init.parse.words import Unreadable, split_words
from paceline.init.shell.conditions import as_status
from paceline.init.shell.expansion import Expander
from paceline.init.shell.state import State, Status
from paceline.init.shell.values import Array, Text, computed, join, known, literal, sketch, split, text_of
from paceline.init.shell.variables import assign, look_up, shifted

ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(?:\[([^\]]*)\])?(\+?)=(.*)", re.DOTALL | re.ASCII)
DECLARATIONS = {"export", "local", "declare", "typeset", "readonly"}
_SHORT_OPTIONS = {"e": "errexit", "u": "nounset", "a": "allexport"}


class Builtins:
    def __init__(self, state: State, expander: Expander) -> None:
        self._state = state
        self._expander = expander
        self.by_name: dict[str, Callable[[list[Text]], None]] = {
            **dict.fromkeys((":", "true", "disown"), lambda _: None),
            **dict.fromkeys(("umask", "shopt", "alias", "mapfile", "readarray"), self._unsupported),
            **dict.fromkeys(("conda", "module", "deactivate", "workon", "ulimit"), self._set_up),
            "false": self._false,
            "cd": self._cd,
            "pushd": self._pushd,
            "popd": self._popd,
            "set": self._set,
            "unset": self._unset,
            "shift": self._shift,
            "wait": self._wait,
            "exit": self._exit,
            "return": self._return,
            "break": lambda levels: self._leave(levels, "break"),
            "continue": lambda levels: self._leave(levels, "continue"),
            "let": lambda sums: self.calculate(",".join(known(each) or "?" for each in sums)),
        }

    def assign(self, word: str, is_number: bool = False) -> None:
        match = ASSIGNMENT.fullmatch(word)
        assert match
        name, index, adds, written = match.groups()
        old = look_up(self._state, name) if adds and name in self._state.variables else ()
        if written.startswith("("):
            assign(
                self._state,
                name,
                self._array(written[1:-1], old if isinstance(old, dict) else {"0": old} if old else {}),
            )
            return
        value = self._expander.text(f"$(({written}))" if is_number else written)
        held = self._state.variables.get(name)
        if index is None and not isinstance(held, dict):
            assign(self._state, name, text_of(*old, *value))
            return
        array = held if isinstance(held, dict) else {}
        key = self._expander.index(array, index or "0")
        assign(self._state, name, array | {key: text_of(*(array.get(key, ()) if adds else ()), *value)})

    def _array(self, items: str, old: Array) -> Array:
        array = dict(old)
        for word in split_words(items):
            if keyed := re.fullmatch(r"\[(.+?)\]=(.*)", word, re.DOTALL):
                array[self._expander.index({"": ()}, keyed[1])] = self._expander.text(keyed[2])
                continue
            values, globs = self._expander.fields([word])
            for value in [computed(word)] if globs else values:
                array[str(max((int(key) for key in array if key.isdigit()), default=-1) + 1)] = value
        return array

    def declare(self, command: str, words: Sequence[str], in_function: bool) -> None:
        state = self._state
        flags = "".join(word[1:] for word in words if word.startswith("-"))
        if set(flags) - set("aAxrig"):
            raise Unreadable(f"`{command} -{flags}` is not supported")
        for written in (word for word in words if not word.startswith("-")):
            word = re.sub(r'^"(\w+=)', r'\1"', written)
            match = ASSIGNMENT.fullmatch(word)
            name = match[1] if match else word
            if not name.isidentifier():
                raise Unreadable("the names that it sets are computed")
            is_local = in_function and command not in ("export", "readonly") and "g" not in flags
            if is_local:
                state.shadowed.setdefault(name, state.variables.get(name))
            if match:
                self.assign(word, "i" in flags)
            elif is_local or "a" in flags.lower():
                state.variables[name] = {} if "a" in flags.lower() else ()
            if command == "export" or "x" in flags:
                state.exported.add(name)

    def calculate(self, expression: str) -> None:
        for each in expression.split(","):
            name, formula = as_assignment(each) or (None, each)
            if name:
                assign(self._state, name, self._expander.text(f"$(({formula}))"))
                self._state.status = Status.TRUE
            else:
                number = self._expander.number(formula)
                unknown = Status.ARGUMENT if "$#" in formula else Status.UNKNOWN
                self._state.status = unknown if number is None else as_status(number)

    def read(self, words: Sequence[Text], line: Text | None, separators: Text | None) -> None:
        names = [name for name in map(sketch, words) if name.isidentifier()] or ["REPLY"]
        flags = "".join(each[1:] for each in map(sketch, words) if each.startswith("-"))
        written, separator = line and known(line), " " if separators is None else literal(separators)
        parts = (
            [each for each in split(text_of(written), separator) if each or separator != " "]
            if written and separator
            else []
        )
        if not parts or set(flags) - set("ra") or len(separator or "") > 1:
            for name in names:
                assign(self._state, name, computed("read from the script's input"))
            self._state.status = Status.UNKNOWN
        elif "a" in flags:
            assign(self._state, names[0], {str(index): each for index, each in enumerate(parts)})
        else:
            for index, name in enumerate(names):
                end = None if index == len(names) - 1 else index + 1
                assign(self._state, name, join(parts[index:end], separator or ""))

    def _false(self, _: list[Text]) -> None:
        self._state.status = Status.FALSE

    def _unsupported(self, _: list[Text]) -> None:
        raise Unreadable("it changes how the shell itself works")

    def _set_up(self, _: list[Text]) -> None:
        self._state.note("the set-up of the environment is left out; do it before starting paceline")

    def _cd(self, arguments: list[Text]) -> None:
        named = [each for each in arguments if each not in (("-P",), ("-L",), ("--",))]
        folder = known(named[0] if named else self._expander.text("~"))
        if folder == "-":
            folder = literal(self._expander.text("$OLDPWD"))
        if folder is None:
            self._state.todo(
                "the folder is not known; give its variable with init --set, or set cwd on the steps "
                "that follow"
            )
            return
        self._state.variables["OLDPWD"] = (self._state.cwd,)
        self._state.cwd = os.path.normpath(os.path.join(self._state.cwd, folder))

    def _pushd(self, arguments: list[Text]) -> None:
        self._state.folders.append(self._state.cwd)
        self._cd(arguments)

    def _popd(self, _: list[Text]) -> None:
        if self._state.folders:
            self._state.cwd = self._state.folders.pop()

    def _set(self, arguments: list[Text]) -> None:
        rest = list(arguments)
        while rest and re.fullmatch(r"[-+][A-Za-z]+", flags := sketch(rest[0])):
            del rest[0]
            names = [
                sketch(rest.pop(0)) if each == "o" and rest else _SHORT_OPTIONS.get(each, each)
                for each in flags[1:]
            ]
            (self._state.options.update if flags[0] == "-" else self._state.options.difference_update)(names)
        if rest:
            self._state.arguments = rest[1:] if rest[0] == ("--",) else rest

    def _unset(self, names: list[Text]) -> None:
        for name in (each for each in map(sketch, names) if not each.startswith("-")):
            if not name.isidentifier():
                raise Unreadable("what it unsets is not a plain variable")
            if name not in self._state.variables:
                self._state.note(f"steps get paceline's environment, so unset {name} before starting it")
            self._state.variables[name] = ()
            self._state.exported.discard(name)
            if name == "IFS":
                del self._state.variables[name]

    def _shift(self, arguments: list[Text]) -> None:
        count = known(arguments[0]) if arguments else "1"
        if not (count and count.isdigit()):
            raise Unreadable("how far it shifts is not known")
        self._state.arguments = shifted(self._state.arguments, int(count))

    def _wait(self, arguments: list[Text]) -> None:
        state = self._state
        by_id = {(f"%{number}",): steps for number, steps in enumerate(state.background, 1)}
        named = [steps for name, steps in by_id.items() if name in arguments]
        if ("-n",) in arguments:
            state.note("it waited for any one of the background jobs, and now waits for all")
        waited = named if named and len(named) == len(arguments) else state.background
        state.last = tuple(dict.fromkeys((*state.last, *(step for steps in waited for step in steps))))

    def _exit(self, arguments: list[Text]) -> None:
        self._return(arguments)
        self._state.jump = "fail" if self._state.status is Status.FALSE else "exit"

    def _return(self, arguments: list[Text]) -> None:
        if arguments:
            code = literal(arguments[0])
            self._state.status = Status.UNKNOWN if code is None else as_status(code == "0")
        self._state.jump = "return"

    def _leave(self, levels: list[Text], how: str) -> None:
        if levels not in ([], [("1",)]):
            raise Unreadable("it leaves several loops at once")
        self._state.jump = "break" if how == "break" else "continue"
