"""A part of the script with no job in it, kept as it is for bash to run."""

import re
import shlex
from collections.abc import Sequence

from paceline.init.parse.syntax import Command, Statement
from paceline.init.shell.programs import is_log
from paceline.init.shell.state import State, first_remaining
from paceline.init.shell.values import Text, computed, literal, parameters_in, text_of
from paceline.init.shell.variables import assign, from_outside, is_from_outside, look_up

EARLY_EXIT = (
    "the script may end here with success, and the pipeline would go on; "
    "have the step exit with a code of its own, and name that as its skip-on-exit-code"
)
EARLY_RETURN = "the function may return here, and the pipeline would go on with its other steps"
LOG_FILE = "output goes to the step's own log (`paceline logs`), and not where the script sent it"
FAILED_RETURN = "the function may return a failure here, which now fails the run"
WRITTEN = re.compile(r"(?:>>?|\btee\s+(?:-a\s+)?)\s*[^\s;|&)]+")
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
    if any(len(each.background) > len(before.background) for each in outcomes):
        text = f"{text or statement.text}\nwait"  # A step's processes end with it.
        state.note("the step waits for the commands that it starts in the background")
    _add_step(state, statement, text)
    forget_changes(state, [before, *outcomes])
    # Only the call of a function has the whole of it, and so can return from it.
    leaving = (EARLY_EXIT,) if isinstance(statement, Command) else (EARLY_EXIT, EARLY_RETURN, FAILED_RETURN)
    state.notes += [
        note for each in outcomes for note in each.notes[len(before.notes) :] if note.message in leaving
    ]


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
    returns = re.search(r"(^|[;&|{]|then|else)\s*return\b", own, re.MULTILINE)
    code = "\n".join((*functions.values(), f'step() {{\n{own}\n}}\nstep "$@"' if returns else own))
    counted = (
        name for sum_ in re.findall(r"\(\(.*?\)\)", code) for name in re.findall(r"[A-Za-z_]\w*", sum_)
    )
    env: dict[str, Text] = {}
    for name in dict.fromkeys((*_NAME.findall(code), *counted)):
        value = state.variables[name] if name in state.variables else _from_outside(state, name, code)
        if isinstance(value, dict):
            code = f"{_declaration(state, name, value)}\n{code}"
        elif value is not None:
            env[name] = ("/dev/null",) if _is_dated_log(name, value, code) else value
    if ("/dev/null",) in env.values():
        state.note(LOG_FILE)
    options = [word for name, words in _OPTIONS.items() if name in state.options for word in words]
    words: list[Text] = [(word,) for word in ("bash", *options, "-c", code)]
    state.add_step("shell", [*words, *_arguments(state, own, code)], env)


def _is_dated_log(name: str, value: Text, code: str) -> bool:
    """A log that the step only adds to, and whose name would have to be given for each run."""
    is_computed = any(each.source for each in parameters_in(value))
    is_read = re.search(rf"\$\{{?{name}\b", WRITTEN.sub("", code))
    return is_computed and is_log(value, f"${name}") and not is_read


def _from_outside(state: State, name: str, code: str) -> Text | None:
    """A variable that the script never sets must be given: think of `rm -rf $DIR/*` with it empty."""
    is_own = re.search(rf"(?<![\w$/-]){name}(\+?=|\+\+)|\b(for|read|local|select)\b[^;\n$]*\b{name}\b", code)
    is_used = re.search(rf"\$\{{?[#!]?{name}\b", re.sub(r"'[^'\"]*'", "", code))
    if is_own or not is_used or _INHERITED.fullmatch(name):
        return None
    return from_outside(state, name, _default_of(name, code))


def _default_of(name: str, code: str) -> Text | None:
    """The default that every use of the variable gives it, if that is plain text."""
    uses = re.findall(rf"\$\{{?{name}\b(?::?[-=]([^{{}}$`'\"]*)(\}}))?", code)
    defaults = {text_of(default) if closed else None for default, closed in uses}
    return defaults.pop() if len(defaults) == 1 else None


def _declaration(state: State, name: str, array: dict[str, Text]) -> str:
    items = {key: literal(value) for key, value in array.items()}
    if None in items.values():
        state.todo(f"the array {name} holds parameters, which must be put into the step's text")
    pairs = " ".join(f"[{shlex.quote(key)}]={shlex.quote(value or '')}" for key, value in items.items())
    return f"declare {'-a' if all(map(str.isdigit, array)) else '-A'} {name}=({pairs})"


def _arguments(state: State, own: str, code: str) -> list[Text]:
    unquoted = re.sub(r"'[^'\"]*'", "", own)  # As in awk '{print $1}'.
    numbers = [int(each) for each in re.findall(r"\$\{?([1-9])", unquoted)]
    arguments = []
    for number in range(1, max(numbers, default=0) + 1):
        value = look_up(state, str(number))
        assert isinstance(value, tuple)
        if outside := is_from_outside(value):
            value = from_outside(
                state, outside.key, _default_of(str(number), own) if number in numbers else ()
            )
        arguments.append(value)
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
