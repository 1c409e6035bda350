"""Follows one simple command: an assignment, a builtin, a function, a job or another program."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import takewhile

from paceline.dsl.errors import PipelineError
from paceline.dsl.parse.reading import read_text
from paceline.init.parse.syntax import Command, Function, Redirect, Statement, parse
from paceline.init.parse.words import Unreadable, pieces
from paceline.init.shell import programs
from paceline.init.shell.builtins import ASSIGNMENT, DECLARATIONS, Builtins
from paceline.init.shell.conditions import Conditions
from paceline.init.shell.fragments import FAILED_RETURN, LOG_FILE
from paceline.init.shell.programs import Call, name_of
from paceline.init.shell.state import Note, State, Status, first_remaining
from paceline.init.shell.substitution import Substitutions
from paceline.init.shell.values import Text, join, known, parameters_in, sketch, text_of

LOGGING = "what it printed is left out; Paceline shows progress by itself"
_DEEPEST = 20
_SET_UP = re.compile(
    r"/bin/activate$|conda\.sh$|^/etc/(profile|bashrc)|\.(bashrc|bash_profile|profile|zshrc)$|^activate$"
)
_ELSEWHERE = {
    "docker",
    "docker-compose",
    "podman",
    "kubectl",
    "ssh",
    "sudo",
    "srun",
    "flock",
    "poetry",
    "uv",
    "pipenv",
}


class NeedsShell(Exception):
    """The statement has no job in it, and only a shell can do what it does."""


def shell_or_todo(state: State, statement: Statement, before: State, message: str) -> None:
    """For what only a shell can do: it is kept for one, unless there is a job in it."""
    if not state.jobs_since(len(before.steps)):
        raise NeedsShell
    state.notes.append(Note(statement.line, message, todo=True))


def read_script(path: str) -> str:
    text = read_text(path)
    return text.replace("\r\n" if "\n" in text else "\r", "\n")


class Commands:
    """`run` follows any statement."""

    def __init__(self, state: State, run: Callable[[Statement], None]) -> None:
        self._state = state
        self._run = run
        self._depth = 0
        self._substitutions = Substitutions(state, self._run_nested)
        self.expander = self._substitutions.expander
        self._builtins = Builtins(state, self.expander)

    def follow(self, command: Command) -> None:
        state = self._state
        assignments = list(takewhile(ASSIGNMENT.fullmatch, command.words))
        words = command.words[len(assignments) :]
        first, count = words[0] if words else "", len(state.steps)
        if first == "((":
            self._builtins.calculate(words[1])
        elif first in ("[", "[[", "test"):
            inside = words[1:] if first == "test" else words[1:-1]
            state.status = Conditions(state, self.expander).test(inside, patterns=first == "[[")
        elif first in DECLARATIONS:
            self._builtins.declare(first, words[1:], in_function=self._depth > 0)
            state.status = Status.TRUE
        elif first in programs.PRINTERS and first not in state.functions:
            self._print(command, words)
        elif words == ("cat",) and [each.operator[:2] for each in command.redirects] == ["<<"]:
            self._print(replace(command, redirects=()), words)
        elif words:
            self._call(command, words, assignments)
        else:
            for each in assignments:
                self._builtins.assign(each)
            if self.has_data_redirect(command.redirects):
                raise NeedsShell
            state.status = state.status if len(state.steps) > count else Status.TRUE

    def explored(self, branch: Statement | None, status: Status) -> State:
        """The state after a branch. The present one stays as it is."""
        start = self._state.fork()
        self._state.status = status
        try:
            if branch:
                self._run(branch)
            return self._state.fork()
        finally:
            self._state.become(start)

    def has_data_redirect(self, redirects: Sequence[Redirect]) -> bool:
        """Notes those that only send output to a log."""
        for each in redirects:
            if each.operator.endswith("&") and re.fullmatch("[0-9-]", each.target):
                continue
            if "<" in each.operator and each.target != "/dev/null":
                return True
            if not re.match(r">\(\s*(tee|logger)\b", each.target) and not self.is_log(each.target):
                return True
            if each.target != "/dev/null":
                self._state.note(LOG_FILE)
        return False

    def is_log(self, word: str) -> bool:
        """If it is, the caller leaves the file unwritten, so it is remembered for any step that reads it."""
        target = self.expander.text(word)
        if is_log := programs.is_log(target, word):
            self._state.logs.add(target)
        return is_log

    def _print(self, command: Command, words: Sequence[str]) -> None:
        if tuple(words[:2]) == ("printf", "-v"):
            raise Unreadable("`printf -v` is not supported")
        if self.has_data_redirect(command.redirects):
            raise NeedsShell
        for piece in (piece for word in words for piece in pieces(word) if piece.kind == "command"):
            self._substitutions.run_for_effects(parse(piece.text, self._state.line))
        self._state.note(LOGGING)
        self._state.status = Status.TRUE

    def _call(self, command: Command, words: Sequence[str], assignments: Sequence[str]) -> None:
        state = self._state
        if any(word.startswith(("<(", ">(")) for word in words) and not programs.JOB.search(command.text):
            raise NeedsShell
        fields, globs = self.expander.fields(words)
        env = {
            name: self.expander.text(value)
            for name, _, value in (each.partition("=") for each in assignments)
        }
        call = programs.unwrapped(fields)
        call.env = env | call.env
        if not fields or fields == [("exec",)]:
            if self.has_data_redirect(command.redirects):
                raise Unreadable("it redirects the input or the output of all that follows")
            return
        if "$" in name_of(call.words[0]) or (" " in sketch(call.words[0]) and "$" in sketch(call.words[0])):
            known(call.words[0])
        if not self._in_the_shell(command, call):
            self._program(command, call, globs)
        if "exec" in call.wrappers:
            state.jump = "exit"

    def _in_the_shell(self, command: Command, call: Call) -> bool:
        state, name, arguments = self._state, sketch(call.words[0]), call.words[1:]
        if name in state.functions:
            self._with_redirects(command, lambda: self._function(state.functions[name], call))
        elif name in self._builtins.by_name and (name != "conda" or ("run",) not in arguments):
            state.status = state.status if name in ("exit", "return") else Status.TRUE
            self._builtins.by_name[name](arguments)
        elif name == "read":
            self._builtins.read(arguments, self._stdin(command), call.env.get("IFS"))
        elif name in ("source", ".") and arguments:
            self._source(arguments[0])
        elif name == "eval":
            self._with_redirects(command, lambda: self._eval(arguments))
        elif name == "trap":
            state.note("the trap is left out; on-event runs a command after a failure and at the end")
        elif script := self._script_with_jobs(call):
            self._with_redirects(command, lambda: self._other_script(script, call))
        else:
            return False
        return True

    def _with_redirects(self, command: Command, follow: Callable[[], None]) -> None:
        count, todos = len(self._state.steps), sum(each.todo for each in self._state.notes)
        has_data = self.has_data_redirect(command.redirects)
        follow()
        if self._state.jobs_since(count):
            # The function cannot be one step, so a step that fails stands for such a return.
            self._state.notes = [
                replace(each, todo=False) if each.message == FAILED_RETURN else each
                for each in self._state.notes
            ]
            if has_data:
                self._state.todo("its input or output was redirected, and that is left out")
        elif has_data or sum(each.todo for each in self._state.notes) > todos:
            raise NeedsShell

    def _program(self, command: Command, call: Call, globs: Sequence[Text]) -> None:
        state, words = self._state, call.words
        start = next((index for index, word in enumerate(words) if programs.is_job(word)), None)
        if start and (name_of(words[0]) in _ELSEWHERE or name_of(words[0]) == "conda"):
            state.todo(
                f"the job ran through {name_of(words[0])}, and now runs here; check its paths and environment"
            )
        elif start != 0:
            self._other_program(command, call, globs)
            return
        if words[1:] == [("--version",)]:
            state.note(LOGGING)
            state.status = Status.TRUE
            return
        outputs = [each for each in command.redirects if "<" not in each.operator]
        if self.has_data_redirect(outputs):
            state.todo(
                "what the job printed went to a file, and now goes to its log; have it write that file itself"
            )
        stdin = self._stdin(command)
        if stdin is None and any(
            "<" in each.operator and each.target != "/dev/null" for each in command.redirects
        ):
            state.todo("the job read a file as its standard input, which it now lacks")
        step = state.add_step("job", self._without_remaining(words[start:]), call.env)
        step.stdin, step.timeout, step.globs = stdin, call.timeout, tuple(globs)

    def _other_program(self, command: Command, call: Call, globs: Sequence[Text]) -> None:
        state, first = self._state, sketch(call.words[0])
        if first.startswith("-"):
            raise Unreadable(
                "it starts with an option; the line above may have lost its backslash, or have a "
                "space after it"
            )
        if "$" in name_of(call.words[0]):
            state.todo("the program is not known, and may be a job; give its variable with init --set")
        is_computed = any(each.source and not each.key for word in call.words for each in parameters_in(word))
        is_builtin = first in ("command", "type", "hash", "kill", "time", "getopts", "jobs")
        # A log has the errors too. `zcat *.gz > access.log` makes data.
        outputs = [each for each in command.redirects if each.target != "/dev/null"]
        makes_data = [each.operator for each in outputs] == [">"] and "LOG" not in outputs[0].target
        if makes_data or self.has_data_redirect(command.redirects) or globs or is_computed or is_builtin:
            raise NeedsShell
        step = state.add_step("command", self._without_remaining(call.words), call.env)
        step.timeout = call.timeout
        if programs.is_probe(call.words):
            state.status = Status.UNKNOWN

    def _without_remaining(self, words: Sequence[Text]) -> list[Text]:
        if any(each.key == "@" for word in words for each in parameters_in(word)):
            self._state.todo(
                "it passes on all the script's arguments; add them to the step, or give init --set '@=A B'"
            )
        return [word for word in words if not first_remaining(word)]

    def _stdin(self, command: Command) -> Text | None:
        for each in reversed(command.redirects):
            if each.operator == "<<'":
                return text_of(each.target)
            if each.operator in ("<<", "<<<"):
                return (self.expander.document if each.operator == "<<" else self.expander.text)(each.target)
        return None

    def _run_nested(self, statement: Statement) -> None:
        if self._depth >= _DEEPEST:
            raise Unreadable("its calls nest too deeply")
        self._depth += 1
        try:
            self._run(statement)
        finally:
            self._depth -= 1

    def _function(self, function: Function, call: Call) -> None:
        state = self._state
        outer = state.fork()
        state.arguments, state.shadowed = (
            call.words[1:],
            {name: state.variables.get(name) for name in call.env},
        )
        state.variables |= call.env
        state.exported |= set(call.env)
        self._run_nested(function.body)
        for name, value in state.shadowed.items():
            state.variables.pop(name, None)
            state.variables |= {} if value is None else {name: value}
        state.exported -= state.shadowed.keys() - outer.exported
        state.arguments, state.shadowed, state.line = outer.arguments, outer.shadowed, outer.line
        state.jump = None if state.jump == "return" else state.jump
        # The line of the call tells the jobs of one function apart.
        for step in state.steps[len(outer.steps) :]:
            step.called_at = step.called_at or outer.line

    def _source(self, file: Text) -> None:
        state = self._state
        state.status = Status.TRUE
        if _SET_UP.search(sketch(file)):
            state.note("the set-up of the environment is left out; do it before starting paceline")
            return
        if (name := known(file)) is None:
            raise Unreadable("the name of the file is not known; give its variable with init --set")
        try:
            text = read_script(os.path.join(state.cwd, name))
        except PipelineError as error:
            raise Unreadable(f"{name} {error.faults[0].message}") from None
        if self._depth >= _DEEPEST or (mark := f"source={name}") in state.options:
            raise Unreadable("it sources itself")
        state.note(f"{name} was read now, so later edits of it have no effect")
        state.options.add(mark)
        self._run(parse(text, state.line))
        state.options.discard(mark)
        state.jump = None if state.jump == "return" else state.jump

    def _eval(self, arguments: Sequence[Text]) -> None:
        code = ""
        for index, part in enumerate(join(arguments)):
            if not isinstance(part, str):
                if part.parameter and part.parameter.source:
                    raise Unreadable("the text that it evaluates is computed")
                self._state.variables[f"EVAL_{index}"] = (part,)
            code += part if isinstance(part, str) else f"${{EVAL_{index}}}"
        if re.search(r"'[^']*\$\{EVAL_[^']*'", code):
            raise Unreadable("it evaluates a parameter inside single quotes")
        self._run_nested(parse(code, self._state.line))

    def _script_with_jobs(self, call: Call) -> str | None:
        """The path of the shell script that is called, if it is here and has jobs."""
        words = call.words[1:] if name_of(call.words[0]) in ("bash", "sh") else call.words
        name = sketch(words[0]) if words else ""
        path = os.path.normpath(os.path.join(self._state.cwd, name))
        if not name.endswith(".sh") or call.timeout or not os.path.isfile(path):
            return None
        try:
            return path if programs.JOB.search(read_script(path)) else None
        except PipelineError:
            return None

    def _other_script(self, path: str, call: Call) -> None:
        state = self._state
        state.note(f"the steps of {os.path.basename(path)} are taken into this pipeline")
        with state.subshell():
            state.variables, state.functions = {**state.environment(), **call.env}, {}
            state.script, state.exported = path, set(state.variables)
            state.arguments = call.words[2 if name_of(call.words[0]) in ("bash", "sh") else 1 :]
            self._run_nested(parse(read_script(path), state.line))
