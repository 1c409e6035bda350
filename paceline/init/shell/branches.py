"""Chooses among the branches of a conditional, once each has been followed."""

from collections.abc import Sequence
from dataclasses import replace

from paceline.init.parse.syntax import Choice, Statement
from paceline.init.shell.fragments import (
    EARLY_EXIT,
    EARLY_RETURN,
    FAILED_RETURN,
    forget_changes,
    keep_instead,
)
from paceline.init.shell.programs import JOB
from paceline.init.shell.state import Note, State, Status
from paceline.init.shell.values import NeedsValue, Reference, Text, known, parameters_in
from paceline.init.shell.variables import assign, from_outside, is_from_outside, look_up


class Branches:
    """`before` is the state ahead of the statement, and `state` the one after its condition."""

    def __init__(self, state: State, before: State, statement: Statement) -> None:
        self._state = state
        self._before = before
        self._statement = statement
        self._count = len(state.steps)
        self._notes = len(state.notes)
        self._tested = list(state.tested)

    def _has_steps(self, outcome: State) -> bool:
        return len(outcome.steps) > self._count

    def _note(self, message: str, todo: bool = False) -> None:
        self._state.notes.append(Note(self._statement.line, message, todo))

    def leave_out(self, branch: Statement | None, outcome: State | None, why: str) -> None:
        """Says so, unless the branch only prints, sets variables or exits."""
        unread = outcome is None or any(each.todo for each in outcome.notes[self._notes :])
        if branch and (unread or (outcome and self._has_steps(outcome))):
            self._state.notes.append(Note(branch.line, f"this branch is left out: {why}"))

    def after_step(self, success: State, failure: State, on_failure: Statement | None) -> bool:
        """Takes the branch of success, where a failed step can stand for the other."""
        is_job = self._state.jobs_since(len(self._before.steps))
        fails = failure.jump == "fail" or (failure.jump == "return" and failure.status is Status.FALSE)
        fails |= on_failure is None and isinstance(self._statement, Choice) and self._statement.is_list
        has_jobs = success.jobs_since(self._count) and not failure.jobs_since(self._count)
        if not (is_job or has_jobs or (fails and not self._has_steps(failure))):
            return False
        self._state.become(success)
        self.leave_out(on_failure, failure, "it ran only after a failure; on-event runs a command then")
        if not fails:
            self._note("the script went on if this failed; now the run fails, and what follows is skipped")
        return True

    def on_arguments(self, yes: State, no: State) -> bool:
        """Settles a test of whether the caller gave a value."""
        is_positional = all(each.key.isdigit() for text in self._tested for each in parameters_in(text))
        for taken, other in ((yes, no), (no, yes)):
            refuses = other.jump in ("fail", "exit") and not other.jobs_since(self._count)
            idle = is_positional and taken.jobs_since(self._count) and not self._has_steps(other)
            if refuses or idle:
                self._state.become(taken)
                self._require_tested()
                self._note(
                    "the check of what the caller gave is left out; a parameter that is null must be set"
                )
                return True
        if not (self._has_steps(yes) or self._has_steps(no) or yes.jump or no.jump) and self._merge_defaults(
            yes, no
        ):
            return True
        absent = next((each.key for text in self._tested for each in parameters_in(text)), "@")
        if absent not in self._state.given:
            raise NeedsValue(absent, "")
        return False

    def _require_tested(self) -> None:
        for name, value in list(self._state.variables.items()):
            if isinstance(value, tuple) and value in self._tested and (parameter := is_from_outside(value)):
                assign(self._state, name, (Reference(replace(parameter, default=None)),))

    def _merge_defaults(self, yes: State, no: State) -> bool:
        """`if [ -n "$1" ]; then D=$1; else D=x; fi` is `D=${1:-x}`."""
        merged: dict[str, Text] = {}
        for name in dict.fromkeys((*yes.variables, *no.variables)):
            first, second = look_up(yes, name), look_up(no, name)
            if first == second:
                continue
            if isinstance(first, dict) or isinstance(second, dict):
                return False
            given, default = (first, second) if is_from_outside(first) else (second, first)
            parameter = is_from_outside(given)
            if parameter is None or is_from_outside(default) or (self._tested and given not in self._tested):
                return False
            merged[name] = from_outside(self._state, parameter.key, default)
        if (yes.cwd, yes.arguments) != (no.cwd, no.arguments):
            return False
        self._state.exported |= yes.exported | no.exported
        self._state.zones |= yes.zones | no.zones
        self._state.notes += [*yes.notes, *no.notes]
        self._state.tested = [*self._tested, *yes.tested, *no.tested]
        if Status.UNKNOWN in (yes.status, no.status):
            self._state.status = Status.UNKNOWN
        for name, value in merged.items():
            assign(self._state, name, value)
        return True

    def at_run_time(self, outcomes: Sequence[State], shell_text: str | None = None) -> None:
        """The branch is known only when the script runs, unless a parameter's default settles it."""
        state, statement = self._state, self._statement
        living = [each for each in outcomes if each.jump != "fail"]
        has_jobs = any(each.jobs_since(len(self._before.steps)) for each in outcomes)
        changes = any((each.variables, each.cwd) != (state.variables, state.cwd) for each in living)
        if has_jobs or changes or any(each.jump for each in living):
            for text in self._tested:
                known(text)
        jumps = {each.jump for each in living} - {None}
        if has_jobs:
            self._keep_all(living)
        elif isinstance(statement, Choice) and not changes and _is_about_spark(statement.condition):
            state.become(self._before)
            self._note("the check of Spark's installation is left out; Paceline brings its own")
            state.status = Status.UNKNOWN
        elif any(each.jump or len(each.steps) > len(self._before.steps) for each in outcomes):
            keep_instead(state, self._before, statement, living, shell_text)
            if isinstance(statement, Choice) and statement.is_list:
                state.status = Status.UNKNOWN  # It may itself be the condition of what follows.
        else:
            state.notes += [note for each in outcomes for note in each.notes[len(state.notes) :]]
            forget_changes(state, living)
            state.status = Status.UNKNOWN
        if "exit" in jumps:
            self._note(EARLY_EXIT, todo=True)
        for each in (each for each in living if each.jump == "return"):
            self._note(FAILED_RETURN if each.status is Status.FALSE else EARLY_RETURN, todo=True)
        if jumps & {"break", "continue"}:
            self._note("it may skip the rest of the loop's body, and the pipeline does not", todo=True)

    def _keep_all(self, outcomes: Sequence[State]) -> None:
        state = self._state
        state.line = self._statement.line
        state.steps += [step for each in outcomes for step in each.steps[self._count :]]
        state.notes += [note for each in outcomes for note in each.notes[len(state.notes) :]]
        state.last = tuple(dict.fromkeys(step for each in outcomes for step in each.last))
        for each in outcomes:
            state.names = each.names | state.names
        forget_changes(state, [each for each in outcomes if not each.jump])
        keys = [
            each.key for text in self._tested for each in parameters_in(text) if each.key not in ("", "#")
        ]
        advice = (
            f"give init --set {keys[0]}=VALUE"
            if keys
            else 'keep those that should run; an input with "wait" waits for a file'
        )
        self._note(
            "the condition is known only when the script runs, and the jobs of every branch are "
            f"listed; {advice}",
            True,
        )
        state.status = Status.TRUE


def _is_about_spark(condition: Statement) -> bool:
    is_check = condition.text.lstrip("! ").startswith(
        ("[", "test ", "command -v", "which ", "type ", "hash ")
    )
    return is_check and bool(
        JOB.search(condition.text) or "SPARK_HOME" in condition.text or "SPARK_SUBMIT" in condition.text
    )
