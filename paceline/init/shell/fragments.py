"""A part of the script with no job in it, kept as it is for bash to run."""

import re
import shlex
from collections.abc import Sequence

from paceline.init.parse.syntax import Statement
from paceline.init.shell.state import State, first_remaining
from paceline.init.shell.values import Text, computed, literal, text_of
from paceline.init.shell.variables import assign, from_outside, look_up

EARLY_EXIT = (
    "the script may end here with success, and the pipeline would go on; have the step fail, or skip the rest"
)
_NAME = re.compile(r"\$\{?[#!]?([A-Za-z_]\w*)")
_INHERITED = re.compile(
    r"HOME|USER|LOGNAME|PATH|PWD|HOSTNAME|E?UID|RANDOM|SECONDS|LINENO|REPLY|IFS|PIPESTATUS|FUNCNAME|BASH\w*"
)
_OPTIONS = {"errexit": ["-e"], "nounset": ["-u"], "pipefail": ["-o", "pipefail"]}


def keep_instead(
    state: State, before: State, statement: Statement, outcomes: Sequence[State], text: str | None = None
) -> None:
    """Replace all that following the statement gave with one step. What it sets stays in its own bash."""
    state.become(before)
    _add_step(state, statement, text)
    forget_changes(state, [before, *outcomes])
    if any(note.message == EARLY_EXIT for each in outcomes for note in each.notes[len(before.notes) :]):
        state.todo(EARLY_EXIT)


def _add_step(state: State, statement: Statement, text: str | None) -> None:
    """It gets the functions, variables and arguments that it names."""
    own = text or statement.text
    state.line = statement.line
    functions: dict[str, str] = {}
    while more := {
        name: each.text
        for name, each in state.functions.items()
        if name not in functions
        and re.search(rf"(?<![\w./-]){re.escape(name)}(?![\w./-])", " ".join((own, *functions.values())))
    }:
        functions |= more
    code = "\n".join((*functions.values(), own))
    counted = (
        name for sum_ in re.findall(r"\(\(.*?\)\)", code) for name in re.findall(r"[A-Za-z_]\w*", sum_)
    )
    env: dict[str, Text] = {}
    for name in dict.fromkeys((*_NAME.findall(code), *counted)):
        value = state.variables[name] if name in state.variables else _from_outside(state, name, code)
        if isinstance(value, dict):
            code = f"{_declaration(state, name, value)}\n{code}"
        elif value is not None:
            env[name] = value
    options = [word for name, words in _OPTIONS.items() if name in state.options for word in words]
    words: list[Text] = [(word,) for word in ("bash", *options, "-c", code)]
    state.add_step("shell", [*words, *_arguments(state, own, code)], env)


def _from_outside(state: State, name: str, code: str) -> Text | None:
    """A variable that the script never sets must be given: think of `rm -rf $DIR/*` with it empty."""
    is_own = re.search(rf"(?<![\w$/-]){name}(\+?=|\+\+)|\b(for|read|local|select)\b[^;\n$]*\b{name}\b", code)
    uses = re.findall(rf"\$\{{?{name}\b(?::?[-=]([^{{}}$`'\"]*)(\}}))?", re.sub(r"'[^'\"]*'", "", code))
    if is_own or not uses or _INHERITED.fullmatch(name):
        return None
    defaults = {default if closed else None for default, closed in uses}
    default = defaults.pop() if len(defaults) == 1 else None
    return from_outside(state, name, None if default is None else text_of(default))


def _declaration(state: State, name: str, array: dict[str, Text]) -> str:
    items = {key: literal(value) for key, value in array.items()}
    if None in items.values():
        state.todo(f"the array {name} holds parameters, which must be put into the step's text")
    pairs = " ".join(f"[{shlex.quote(key)}]={shlex.quote(value or '')}" for key, value in items.items())
    return f"declare {'-a' if all(map(str.isdigit, array)) else '-A'} {name}=({pairs})"


def _arguments(state: State, own: str, code: str) -> list[Text]:
    unquoted = re.sub(r"'[^'\"]*'", "", own)  # As in awk '{print $1}'.
    numbers = [int(each) for each in re.findall(r"\$\{?([1-9])", unquoted)]
    arguments = [
        value
        for n in range(1, max(numbers, default=0) + 1)
        if isinstance(value := look_up(state, str(n)), tuple)
    ]
    if re.search(r"\$\{?[@*#](?![A-Za-z_])", unquoted):
        arguments = [each for each in state.arguments if not first_remaining(each)]
        if len(arguments) < len(state.arguments):
            state.todo("it uses all the script's arguments; add them to the step, or give init --set '@=A B'")
    if "BASH_SOURCE" in code:
        state.todo("$BASH_SOURCE is empty in the step; write $0")
    return [(state.script,), *arguments] if arguments or re.search(r"\$\{?0", code) else []


def forget_changes(state: State, outcomes: Sequence[State]) -> None:
    """Later lines cannot know a value on which the outcomes differ."""
    for name in dict.fromkeys(name for each in outcomes for name in each.variables):
        first, *others = (each.variables.get(name) for each in outcomes)
        if first is not None and all(each == first for each in others):
            state.variables[name] = first
        else:
            assign(state, name, computed(f"set near line {state.line}, as the script runs"))
    for each in outcomes:
        state.exported |= each.exported
        if each.cwd != state.cwd:
            state.todo("it may change the folder; check the cwd of the steps that follow")
