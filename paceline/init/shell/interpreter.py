"""Follows a script's control flow, as it goes when every step succeeds."""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import TypeVar

from paceline.dsl.errors import Fault, PipelineError
from paceline.init.parse.syntax import (
    Case,
    Choice,
    Command,
    For,
    Function,
    Group,
    Redirect,
    Statement,
    Unparsed,
    While,
    parse,
)
from paceline.init.parse.words import Unreadable
from paceline.init.shell.branches import Branches
from paceline.init.shell.commands import Commands, NeedsShell, shell_or_todo
from paceline.init.shell.fragments import LOG_FILE, keep_instead
from paceline.init.shell.loops import Loops
from paceline.init.shell.programs import READERS, is_probe
from paceline.init.shell.state import Note, State, Status, remaining
from paceline.init.shell.values import (
    NeedsValue,
    literal,
    text_of,
)

T = TypeVar("T")

_MOST_STATEMENTS = 20_000
_SOURCES = re.compile(r"(?:^|[;&]|then)\s*(?:source|\.)\s", re.MULTILINE)


def follow_script(
    path: str, text: str, cwd: str, given: Mapping[str, str], finish: Callable[[State], T]
) -> T:
    """`given` fixes variables and arguments by name, and all the arguments as `@`.

    It starts again, with one more value fixed, whenever the script or `finish` needs one.
    """
    script, fixed = parse(text), dict(given)
    notes: list[Note] = []
    while True:
        arguments = [text_of(each) for each in shlex.split(fixed["@"])] if "@" in fixed else [remaining(1)]
        state = State(path, cwd, fixed, arguments, notes=list(notes))
        try:
            _Interpreter(state).run_script(script)
            return finish(state)
        except NeedsValue as needed:
            assert needed.key not in fixed
            fixed[needed.key] = needed.value
            value = f'"{needed.value}"' if needed.value else "empty"
            advice = f"for another value, give init --set {needed.key}=VALUE"
            notes.append(
                Note(
                    needed.line,
                    f"${needed.key} is fixed as {value}, since no template can stand for it here; {advice}",
                )
            )


class _Interpreter:
    def __init__(self, state: State) -> None:
        self._state = state
        self._commands = Commands(state, self.run)
        self._expander = self._commands.expander
        self._statements = 0

    def run_script(self, script: Group) -> None:
        state = self._state
        for index, statement in enumerate(script.parts, 1):
            self.run(statement)
            if state.jump == "fail":
                state.todo("the script fails here, with the values that its variables have")
            if state.jump and script.parts[index:]:
                state.notes.append(
                    Note(
                        script.parts[index].line, "the script ends before this line, so the rest is left out"
                    )
                )
            if state.jump:
                return

    def run(self, statement: Statement) -> None:
        state = self._state
        self._statements += 1
        if self._statements > _MOST_STATEMENTS:
            raise PipelineError(
                [Fault(f"it runs over {_MOST_STATEMENTS:,} statements, too many to follow", state.script)]
            )
        state.line = statement.line
        before = state.fork()
        try:
            self._dispatch(statement, before)
        except NeedsValue as needed:
            needed.line = needed.line or state.line
            raise
        except NeedsShell:
            keep_instead(state, before, statement, [state.fork()])
            state.status = Status.UNKNOWN if _is_probe(statement) else state.status
        except Unreadable as error:
            state.become(before)
            state.todo(f"this could not be read, and is left out: {error}")
            state.status = Status.UNKNOWN

    def _dispatch(self, statement: Statement, before: State) -> None:
        match statement:
            case Command():
                self._commands.follow(statement)
            case Group():
                self._group(statement, before)
            case Choice():
                self._choice(statement, before)
            case Case():
                self._case(statement, before)
            case For() | While():
                Loops(self._state, self._commands, self.run).follow(statement, before)
            case Function():
                self._state.functions[statement.name] = statement
            case Unparsed():
                raise Unreadable(
                    f"{statement.why} (up to line {statement.line + statement.text.rstrip().count(chr(10))})"
                )

    def _group(self, group: Group, before: State) -> None:
        state = self._state
        has_data = self._commands.has_data_redirect(group.redirects)
        if group.kind == "pipe":
            self._pipe(group)
        elif group.kind in ("subshell", "background"):
            with state.subshell():
                self._sequence(group.parts)
        else:
            self._sequence(group.parts)
        if group.kind == "not":
            state.status = state.status.negated()
        if group.kind == "background":
            state.background.append(state.last)
            state.last, state.status = before.last, Status.TRUE
        if has_data:
            shell_or_todo(state, group, before, "its input or output was redirected, and that is left out")

    def _sequence(self, parts: Sequence[Statement]) -> None:
        for part in parts:
            if not self._state.jump:
                self.run(part)

    def _pipe(self, pipe: Group) -> None:
        state, before = self._state, self._state.fork()
        first, *rest = pipe.parts
        if (
            isinstance(first, Command)
            and isinstance(second := rest[0], Command)
            and (fed := _as_input(first))
        ):
            self.run(Command(second.line, pipe.text, second.words, (*second.redirects, fed)))
            if state.jobs_since(len(before.steps)) and all(map(self._only_shows, rest[1:])):
                return
            state.become(before)
        with state.subshell():
            self.run(first)
            has_jobs = state.jobs_since(len(before.steps))
            shown = [each for each in rest if self._only_shows(each, filters=has_jobs)]
            self._sequence([each for each in rest if each not in shown])
        if shown == rest:
            state.note(LOG_FILE)
        else:
            shell_or_todo(
                state,
                pipe,
                before,
                "a job is part of a pipe, whose commands are listed with nothing passing between them",
            )

    def _only_shows(self, statement: Statement, filters: bool = True) -> bool:
        """Whether a part of a pipe passes its input on to the terminal or to a log."""
        if (
            not isinstance(statement, Command)
            or not statement.words
            or self._commands.has_data_redirect(statement.redirects)
        ):
            return False
        program, *arguments = statement.words
        if program == "tee":
            return all(each.startswith("-") or self._commands.is_log(each) for each in arguments)
        return program in ("logger", "ts") or (filters and program in READERS and "-q" not in arguments)

    def _leave_out(self, branches: Branches, branch: Statement | None) -> None:
        try:
            outcome = self._commands.explored(branch, Status.FALSE)
        except NeedsValue:
            outcome = None
        branches.leave_out(
            branch, outcome, "it is not taken when every step succeeds and the variables are as here"
        )

    def _choice(self, choice: Choice, before: State) -> None:
        state = self._state
        state.tested = []
        state.options |= {"sourcing"} if _SOURCES.search(choice.text) else set()
        self.run(choice.condition)
        state.options.discard("sourcing")
        if state.jump:
            return
        status, branches = state.status, Branches(state, before, choice)
        if status in (Status.TRUE, Status.FALSE):
            taken, other = (choice.yes, choice.no) if status is Status.TRUE else (choice.no, choice.yes)
            self._leave_out(branches, other)
            self._sequence([taken] if taken else [])
            state.status = state.status if taken or choice.is_list else Status.TRUE
            return
        # Inside a branch, `$?` is the status of the step, whether or not the test was negated.
        first, second = (
            (Status.FALSE, Status.TRUE) if status is Status.NOT_STEP else (Status.TRUE, Status.FALSE)
        )
        yes, no = self._commands.explored(choice.yes, first), self._commands.explored(choice.no, second)
        settle: dict[Status, Callable[[], bool]] = {
            Status.STEP: lambda: branches.after_step(yes, no, choice.no),
            Status.NOT_STEP: lambda: branches.after_step(no, yes, choice.yes),
            Status.ARGUMENT: lambda: branches.on_arguments(yes, no),
        }
        if status not in settle or not settle[status]():
            branches.at_run_time([yes, no], _as_if(choice))

    def _case(self, case: Case, before: State) -> None:
        state, word = self._state, self._expander.text(case.word)
        state.tested = [word]
        branches, value = Branches(state, before, case), literal(word)
        patterns = [[self._expander.pattern(each) for each in arm[0]] for arm in case.arms]
        if value is None or any(None in each for each in patterns):
            arms = [*(body for _, body in case.arms), *([] if ["*"] in patterns else [None])]
            branches.at_run_time([self._commands.explored(body, Status.TRUE) for body in arms])
            return
        matching = (
            arm[1]
            for arm, own in zip(case.arms, patterns, strict=True)
            if any(fnmatchcase(value, each or "") for each in own)
        )
        taken = next(matching, None)
        for _, body in case.arms:
            self._leave_out(branches, None if body is taken else body)
        self._sequence([taken] if taken else [])


def _is_probe(statement: Statement) -> bool:
    last = statement.parts[-1] if isinstance(statement, Group) and statement.kind == "pipe" else statement
    return isinstance(last, Command) and is_probe([(word,) for word in last.words])


def _as_input(command: Command) -> Redirect | None:
    """`echo TEXT | job` and `cat <<END | job` as a redirection of the job."""
    match command:
        case Command(words=["cat"], redirects=[redirect]) if redirect.operator.startswith("<<"):
            return redirect
        case Command(words=["echo", word], redirects=[]):
            return Redirect("<<<", word)
    return None


def _as_if(choice: Choice) -> str | None:
    """A test that is false before `&&` is no failure of the script, and must be none of the step."""
    if not (choice.is_list and choice.yes):
        return None
    return f"if {choice.condition.text}\nthen {choice.yes.text}\nfi"
