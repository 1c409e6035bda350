"""Unrolls loops whose turns are known, and reads a loop over the script's options as parameters."""

import re
from collections.abc import Callable, Iterator

from paceline.init.parse.syntax import (
    Case,
    For,
    Group,
    Statement,
    While,
)
from paceline.init.parse.words import MOST_ITEMS
from paceline.init.shell.commands import Commands, NeedsShell, shell_or_todo
from paceline.init.shell.fragments import forget_changes
from paceline.init.shell.state import State, Status, first_remaining
from paceline.init.shell.values import (
    Text,
    computed,
    known,
    literal,
    parameters_in,
    sketch,
)
from paceline.init.shell.variables import assign, from_outside

_OPTION_LOOP = re.compile(r"getopts\b|\$#|\$\{?1\b")
_OPTION_VALUE = re.compile(r"""(\w+)=["']?\$\{?(?:OPTARG|[12]\b|\w+#\*?[\w-]*=)[^\s;]*""")


class Loops:
    def __init__(self, state: State, commands: Commands, run: Callable[[Statement], None]) -> None:
        self._state = state
        self._commands = commands
        self._expander = commands.expander
        self._run = run

    def follow(self, loop: For | While, before: State) -> None:
        state = self._state
        if self._reads_options(loop):
            return
        is_whole = True
        for label in self._items(loop) if isinstance(loop, For) else self._turns(loop):
            if label is None:
                is_whole = False
                break
            state.labels = (*before.labels, label)
            self._run(loop.body)
            jump, state.jump = state.jump, None if state.jump in ("break", "continue") else state.jump
            if jump == "break" and state.jobs_since(len(before.steps)):
                state.note(
                    "the loop ends here, once its job has succeeded; if it tried again after a "
                    'failure, set "retries"'
                )
            if jump not in (None, "continue"):
                break
        if not is_whole:
            self._loop_at_run_time(loop, before)
        state.labels = before.labels
        has_work = len(state.steps) > len(before.steps) or any(
            each.todo for each in state.notes[len(before.notes) :]
        )
        is_parallel = is_whole and len(state.background) > len(before.background)
        if has_work and not is_parallel and not state.jobs_since(len(before.steps)):
            raise NeedsShell

    def _items(self, loop: For) -> Iterator[str | None]:
        """Starts each turn, and gives a name for it; None if the turns are not known."""
        items, globs = self._expander.fields(loop.words)
        for item in items:
            # A parameter that is not in quotes may hold any number of items.
            may_split = parameters_in(item) and len(item) == 1 and not any('"' in word for word in loop.words)
            if (
                globs
                or first_remaining(item)
                or any(each.source for each in parameters_in(item))
                or (may_split and _is_open(item))
            ):
                yield None
        for number, item in enumerate(items, 1):
            self._state.variables[loop.variable] = item
            yield literal(item) or str(number)

    def _turns(self, loop: While) -> Iterator[str | None]:
        state, count = self._state, len(self._state.steps)
        for number in range(1, MOST_ITEMS + 1):
            state.tested = []
            self._run(loop.condition)
            if state.status is Status.NOT_STEP and state.jobs_since(count):
                state.note('the job was tried until it succeeded; set "retries" for that')
            elif state.status is Status.TRUE:
                start = dict(state.variables), list(state.arguments)
                yield str(number)
                if loop.after_each and not state.jump:
                    self._run(loop.after_each)
                if start == (state.variables, state.arguments):
                    break  # Every turn would be this one.
                continue
            elif state.status is not Status.FALSE:
                for text in state.tested:
                    known(text)
                break
            state.status = Status.TRUE
            return
        yield None

    def _loop_at_run_time(self, loop: For | While, before: State) -> None:
        """One turn, in which whatever the loop sets is not known."""
        state = self._state
        state.become(before)
        if isinstance(loop, For):
            assign(state, loop.variable, computed(f"each item of the loop at line {loop.line}"))
        parts = (
            (loop.body,)
            if isinstance(loop, For)
            else (loop.condition, loop.body, *filter(None, [loop.after_each]))
        )
        turn = Group(loop.line, loop.text, "sequence", parts)
        forget_changes(state, [state.fork(), self._commands.explored(turn, Status.TRUE)])
        self._run(turn)
        state.jump = None
        advice = (
            "the body is listed once; for-each repeats a step, and `paceline backfill --over` the whole file"
        )
        shell_or_todo(
            state, loop, before, f"the loop's turns are known only when the script runs, so {advice}"
        )

    def _reads_options(self, loop: For | While) -> bool:
        """Makes a parameter of each variable that a loop over the script's options may set."""
        state = self._state
        head = loop.condition.text if isinstance(loop, While) else " ".join(loop.words).replace("$@", "$#")
        cases = [each for each in getattr(loop.body, "parts", ()) if isinstance(each, Case)]
        is_open = any(map(first_remaining, state.arguments))
        if not (cases and _OPTION_LOOP.search(head) and (is_open or "getopts" in head)):
            return False
        bodies = [part for case in cases for _, body in case.arms for part in getattr(body, "parts", ())]
        valued = {match[1] for each in bodies for match in _OPTION_VALUE.finditer(each.text)}
        start = state.fork()
        outcomes = [self._commands.explored(body, Status.TRUE) for case in cases for _, body in case.arms]
        if any(each.jobs_since(len(start.steps)) for each in outcomes):
            return False
        for name in dict.fromkeys(
            name
            for each in outcomes
            for name, value in each.variables.items()
            if value != start.variables.get(name)
        ):
            old = start.variables.get(name, None if name in valued else ())
            if (
                isinstance(old, tuple)
                and len(old) == 1
                and (own := parameters_in(old))
                and own[0].key == name
            ):
                continue
            if not isinstance(old, dict):
                assign(state, name, from_outside(state, name, old))
        state.variables["OPTIND"] = ("1",)
        state.note("the script's options are parameters now, named after the variables that they set")
        if any(len(each.steps) > len(start.steps) and not each.jump for each in outcomes):
            state.todo("one of the options runs a command, which is left out")
        return True


def _is_open(item: Text) -> bool:
    return (
        known(item) is None
        and sketch(item) == "$"
        and any(each.key and not each.default for each in parameters_in(item))
    )
