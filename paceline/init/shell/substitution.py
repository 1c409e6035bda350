"""`$(...)`: what it prints where that can be told, and its commands as steps where they change something."""

from collections.abc import Callable

from paceline.init.parse.syntax import Choice, Command, Group, Statement, parse
from paceline.init.shell import programs
from paceline.init.shell.builtins import ASSIGNMENT
from paceline.init.shell.expansion import Expander
from paceline.init.shell.state import State
from paceline.init.shell.values import Text, computed, join, known


class Substitutions:
    def __init__(self, state: State, run: Callable[[Statement], None]) -> None:
        self._state = state
        self._run = run
        self.expander = Expander(state, self._substitute)

    def _substitute(self, source: str) -> Text:
        statement = parse(source, self._state.line)
        with self._state.subshell():
            value = self._printed(statement)
        if value is None:
            self.run_for_effects(statement)
        return computed(f"$({source})") if value is None else value

    def run_for_effects(self, statement: Statement) -> None:
        if not self._only_reads(statement):
            with self._state.subshell():
                self._run(statement)

    def _only_reads(self, statement: Statement) -> bool:
        match statement:
            case Command(words=words, redirects=redirects):
                written = [
                    each
                    for each in redirects
                    if ">" in each.operator and each.target not in ("/dev/null", "1", "2")
                ]
                reads = (
                    not words
                    or words[0] in (*programs.READERS, "cd", "[")
                    or programs.is_probe([(each,) for each in words])
                )
                return reads and not written and not {"-i"} & set(words if words[:1] == ("sed",) else ())
            case Group(parts=parts):
                return all(map(self._only_reads, parts))
            case Choice():
                return all(
                    self._only_reads(each)
                    for each in (statement.condition, statement.yes, statement.no)
                    if each
                )
        return False

    def _printed(self, statement: Statement) -> Text | None:
        """What it prints, for the likes of `cd "$(dirname "$0")" && pwd`."""
        match statement:
            case Group(kind="sequence", parts=[*before, last], redirects=()):
                return self._printed(last) if all(map(self._prepares, before)) else None
            case Choice(is_list=True, condition=before, yes=Statement() as last):
                return self._printed(last) if self._prepares(before) else None
            case Group(kind="pipe", parts=[Command() as first, Command() as second]) if self._only_reads(
                statement
            ):
                text = self._printed(first)
                return text and programs.filtered(text, self.expander.fields(second.words)[0])
            case Command(words=["which", name] | ["command", "-v", name]) if programs.is_job((name,)):
                return (name,)
            case Command(words=[first, *_]) if first in programs.READERS and self._only_reads(statement):
                fields, globs = self.expander.fields(statement.words)
                return programs.printed_by(fields, globs, self._state)
        return None

    def _prepares(self, statement: Statement) -> bool:
        """Follows it, if it only changes the folder or sets variables."""
        if not isinstance(statement, Command) or not statement.words:
            return False
        if statement.words[0] == "cd":
            return known(join(self.expander.fields(statement.words)[0])) is not None and self._followed(
                statement
            )
        return all(map(ASSIGNMENT.fullmatch, statement.words)) and self._followed(statement)

    def _followed(self, command: Command) -> bool:
        self._run(command)
        return True
