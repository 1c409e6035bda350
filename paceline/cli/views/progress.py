"""What a run says on standard error while it goes."""

import sys

from paceline.actors.run.request import Progress
from paceline.failures import cause_of
from paceline.store.journal.records import (
    ApplicationSettled,
    AttemptEnded,
    AttemptStarted,
    Notice,
    Record,
    RunOpened,
    SessionStarted,
)
from paceline.wording import counted


def print_progress(news: Record | Progress) -> None:
    if not isinstance(news, Progress) and (line := line_for(news)):
        print(line.replace("\x1b", "\\x1b"), file=sys.stderr, flush=True)


def line_for(record: Record) -> str | None:
    at = 0.0 if isinstance(record, RunOpened) else record.at
    return (said := describe(record)) and f"[{at:7.1f} s] {said}"


def describe(record: Record) -> str | None:
    match record:
        case RunOpened():
            deadline = "no deadline" if record.deadline is None else f"deadline {record.deadline:.0f} s"
            due = "" if (record.deadline or 0.0) < 0 else f", {deadline}"  # a warning tells of a late start
            return f"Run {record.run}: {counted(len(record.selected), 'application')}{due}"
        case SessionStarted():
            ui = f"; UI at {record.ui_url}" if record.ui_url else ""
            size = f"{counted(record.executors, 'executor')}, {counted(record.cores, 'core')}"
            return f"Spark is up with {size}{ui}"
        case AttemptStarted():
            again = f", attempt {record.attempt}" if record.attempt > 1 else ""
            return f"{record.application}: started at level {record.level}{again} ({record.reason})"
        case AttemptEnded(error=str(error)):
            return f"{record.application}: attempt {record.attempt} ended: {cause_of(error)}"
        case ApplicationSettled(status="succeeded" | "failed"):
            return f"{record.application}: {record.status}"
        case ApplicationSettled():
            return f"{record.application}: {record.status} ({record.detail or record.reason})"
        case Notice():
            return f"Warning: {record.message}"
    return None
