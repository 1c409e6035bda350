"""The commands that read runs: `runs`, `show` and `logs`."""

from datetime import datetime
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from paceline.cli.options import Json, State, print_json
from paceline.dsl.errors import PipelineError
from paceline.failures import cause_first
from paceline.wording import assignments

if TYPE_CHECKING:
    from collections.abc import Sequence

    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from paceline.api.result import ApplicationResult, Result
    from paceline.store.journal.recorded_run import RecordedRun
    from paceline.store.journal.records import AttemptStarted, RunOpened

Run = Annotated[
    str | None, typer.Argument(metavar="[RUN]", help="A run's id, or the start of it. Default: the latest.")
]
App = Annotated[str | None, typer.Option("--app", metavar="ID", help="Only this application's logs.")]

_STYLES = {
    "succeeded": "green",
    "reused": "cyan",
    "stale": "yellow",
    "running": "blue",
    "failed": "red",
    "refused": "red",
    "cancelled": "yellow",
    "skipped": "dim",
}


def runs(state: State = None, as_json: Json = False) -> None:
    """List the recorded runs, newest first."""
    from paceline.api.runs import recorded_runs, result_of
    from paceline.cli.views.tables import table_console
    from paceline.controller.wording import names
    from paceline.store.state import state_folder

    folder = state_folder(None, state)
    found = [(run.opened, result_of(run)) for run in recorded_runs(folder)]
    if as_json:
        print_json({"version": 1, "runs": [_summary(opened, result) for opened, result in found]})
    elif not found:
        print(f"There are no runs in {folder}.")
    else:
        table = _table("Run", "Started", "Status", "Elapsed", "Deadline", "Parameters", "Note")
        for opened, result in found:
            started = f"{datetime.fromtimestamp(opened.started_at):%Y-%m-%d %H:%M}"
            deadline = _seconds(result.deadline) + (" missed" if _missed(result) else "")
            deadline = "late start" if _started_late(result) else deadline
            if result.missed:
                deadline = "; ".join(
                    filter(None, (deadline, f"missed for {names([each.id for each in result.missed])}"))
                )
            note = "profile" if opened.profiling else f"resumes {opened.resumes}" if opened.resumes else ""
            cells = (
                _text(_seconds(result.elapsed)),
                _text(deadline),
                _text(assignments(result.parameters)),
                _text(note),
            )
            table.add_row(_text(result.run), _text(started), _status(result.status), *cells)
        table_console().print(table)


def show(run: Run = None, state: State = None, as_json: Json = False) -> None:
    """Show what became of a run and of each of its applications."""
    from paceline.api.runs import find_run, read_run, result_of
    from paceline.cli.views.tables import table_console
    from paceline.store.state import state_folder

    folder = state_folder(None, state)
    result = result_of(read_run(folder, find_run(folder, run)))
    if as_json:
        print_json(result.to_dict())
    else:
        print_result(result, table_console())


def logs(run: Run = None, app: App = None, state: State = None, as_json: Json = False) -> None:
    """Print what a run's applications wrote to their logs. RUN may be an application's id instead."""
    from paceline.cli.views.logs import print_logs, print_logs_as_json
    from paceline.store.journal.run_folders import RunFolder
    from paceline.store.state import state_folder

    folder = state_folder(None, state)
    run, attempts = _logged_attempts(folder, run, app)
    # By name, so that a state folder that was moved still finds its logs.
    files = [(each, RunFolder(folder, run).logs / Path(each.log).name) for each in attempts]
    if as_json:
        print_logs_as_json(run, files)
    else:
        print_logs(run, files)


def print_result(result: "Result", console: "Console") -> None:
    """The summary of a run or a simulation. No text in it is read as markup."""
    from paceline.api.result import samples_in
    from paceline.cli.views.days import day_counts, day_grid
    from paceline.report.text import spent

    console.print(day_grid(result.days) if result.days else _applications(result))
    lines = [_text(f"Warning: {warning}", "yellow") for warning in result.warnings]
    lines += [line for each in result.applications if each.status == "failed" for line in _failure(each)]
    sampled = () if result.days else result.applications
    lines += [_text(f"{each.id} read {text}") for each in sampled for text in samples_in(each.sampled_inputs)]
    lines += [_text(f"Parameters: {assignments(result.parameters)}")] if result.parameters else []
    lines += [_text(f"Days: {day_counts(result.days)}")] if result.days else []
    lines += [_text(f"Executors: {spent(result.spending)}")] if result.spending else []
    for line in (*lines, *_own_deadlines(result), _verdict(result)):
        console.print(line, soft_wrap=True)


def _applications(result: "Result") -> "Table":
    table = _table("Application", "Status", "Level", "Start", "End", "Attempts", "Reason")
    for each in result.applications:
        figures = (str(each.level or ""), _seconds(each.start), _seconds(each.end), str(each.attempts or ""))
        table.add_row(_text(each.id), _status(each.status), *map(_text, figures), _text(each.reason))
    return table


def _failure(application: "ApplicationResult") -> list["Text"]:
    cause, *rest = cause_first(application.error or application.reason) or [""]
    lines = [_text(f"{application.id} failed: ", "red") + _text(cause), *map(_text, rest)]
    return [*lines, _text(f"Log: {application.log}")] if application.log else lines


def _own_deadlines(result: "Result") -> list["Text"]:
    """A line for each deadline and outcome, since the copies of a `for-each` may share both."""
    from paceline.controller.wording import names

    groups: dict[tuple[float, bool], list[ApplicationResult]] = {}
    for each in result.applications:
        if each.deadline is not None and each.met is not None:
            groups.setdefault((each.deadline, each.met), []).append(each)
    lines = []
    for (deadline, met), due in sorted(groups.items()):
        moments = [each.delivered for each in due if each.delivered is not None]
        how = (
            "not delivered"
            if len(moments) < len(due)
            else f"delivered at {_seconds(max(moments))}"
            if any(moments)
            else "reused"
        )
        which = f"Deadline of {_seconds(deadline)}" if deadline > 0 else "Deadline before the start"
        verdict = _text("met", "green") if met else _text("missed", "red")
        lines.append(_text(f"{which} for {names([each.id for each in due])}: ") + verdict + _text(f", {how}"))
    return lines


def _verdict(result: "Result") -> "Text":
    from paceline.controller.wording import names

    line = _text(f"Run {result.run}: ") + _status(result.status)
    line.append(f" after {_seconds(result.elapsed)}")
    if _started_late(result):
        line.append("" if result.status == "refused" else "; started late, so the deadline is missed")
    elif result.deadline is not None:
        outcome = " missed" if _missed(result) else " met" if result.status == "succeeded" else ""
        line.append(f"; deadline of {_seconds(result.deadline)}{outcome}")
    if result.missed and result.status != "refused":
        line.append_text(_text(f"; deadline missed for {names([each.id for each in result.missed])}", "red"))
    if result.stale:
        line.append_text(_text(f"; stale: {names([each.application for each in result.stale])}", "yellow"))
    return line + _text(f" ({result.reason})" if result.reason else "")


def _started_late(result: "Result") -> bool:
    return result.deadline is not None and result.deadline < 0


def _missed(result: "Result") -> bool:
    return result.deadline is not None and result.elapsed > result.deadline


def _table(*headings: str) -> "Table":
    from rich.table import Table

    table = Table(box=None, pad_edge=False)
    for heading in headings:
        # A run's id is copied into other commands, so it stays in one piece.
        table.add_column(heading, overflow="fold", no_wrap=heading in ("Run", "Status"))
    return table


def _text(text: str, style: str = "") -> "Text":
    from rich.text import Text

    return Text(text.encode(errors="backslashreplace").decode().replace("\x1b", "\\x1b"), style=style)


def _status(status: str) -> "Text":
    return _text(status, _STYLES.get(status, ""))


def _seconds(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds:.1f} s"


def _summary(opened: "RunOpened", result: "Result") -> dict[str, object]:
    return {
        "run": result.run,
        "started": datetime.fromtimestamp(opened.started_at).astimezone().isoformat(timespec="seconds"),
        "status": result.status,
        "elapsed": result.elapsed,
        "deadline": result.deadline,
        "met": result.met,
        "resumes": opened.resumes,
        "profiling": opened.profiling,
        "parameters": result.parameters,
    }


def _logged_attempts(state: Path, run: str | None, app: str | None) -> tuple[str, "Sequence[AttemptStarted]"]:
    from paceline.api.runs import find_run, read_run, recorded_runs

    def attempts_of(run: "RecordedRun", app: str | None) -> list["AttemptStarted"]:
        backfill = run.opened.backfill
        wanted = (
            each
            for name, each in run.applications.items()
            if app in (None, name, backfill.day_of(name)[0] if backfill else name)
        )
        return sorted((attempt.started for each in wanted for attempt in each.attempts), key=attrgetter("at"))

    # An application alone means the latest run in which it started: since then it may have been reused.
    if (run is None) != (app is None):
        for each in recorded_runs(state):
            if attempts := attempts_of(each, app or run):
                return each.opened.run, attempts
    found = read_run(state, find_run(state, run))
    attempts = attempts_of(found, app)
    if app is not None and not attempts:
        known = ", ".join(name for name, each in found.applications.items() if each.attempts) or "none"
        raise PipelineError(
            f"no application {app!r} started in run {found.opened.run}; those that did: {known}"
        )
    return found.opened.run, attempts
