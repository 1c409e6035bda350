"""What a run says on standard error while it goes."""

import sys
from collections import Counter

from paceline.actors.run.request import Job, Progress
from paceline.failures import cause_of
from paceline.report.text import outcome_of_pass
from paceline.store.journal.records import (
    ApplicationSettled,
    AttemptEnded,
    AttemptStarted,
    ExecutorsAsked,
    ExecutorsHeld,
    InputAwaited,
    Notice,
    PassBegan,
    PassEnded,
    Record,
    RunOpened,
    RunPriced,
    SessionStarted,
)
from paceline.wording import counted, on_cluster


def print_progress(news: Record | Progress) -> None:
    if not isinstance(news, Progress) and (line := line_for(news)):
        _print(line)


class DayCounter:
    """For a backfill: a line as each day ends, and none for each application that is reused."""

    def __init__(self, job: Job) -> None:
        selected = (each for each in job.pipeline.applications if each.id in job.selected)
        self._day_of = {each.id: each.day.value for each in selected if each.day}
        self._unsettled = Counter(self._day_of.values())
        self._worked: set[str] = set()

    def print_progress(self, news: Record | Progress) -> None:
        if not isinstance(news, ApplicationSettled):
            print_progress(news)
        elif day := self._day_of.pop(news.application, None):
            self._unsettled[day] -= 1
            if news.status != "reused":
                self._worked.add(day)
                print_progress(news)
            if not self._unsettled[day] and day in self._worked:
                done = sum(not left for left in self._unsettled.values())
                _print(
                    f"[{news.at:7.1f} s] {day} has ended: {done} of {counted(len(self._unsettled), 'day')}"
                )


def _print(line: str) -> None:
    print(line.replace("\x1b", "\\x1b"), file=sys.stderr, flush=True)


def line_for(record: Record) -> str | None:
    at = 0.0 if isinstance(record, RunOpened) else record.at
    return (said := describe(record)) and f"[{at:7.1f} s] {said}"


def _about_size(record: Record) -> str | None:
    match record:
        case RunPriced(bought=float(bought)):
            return f"The budget buys {bought:.0f} s"
        case ExecutorsAsked():
            return f"Asked for {counted(record.executors, 'executor')} ({record.reason})"
        case ExecutorsHeld():
            return f"The session has {counted(record.executors, 'executor')}"
    return None


def describe(record: Record) -> str | None:
    match record:
        case RunOpened():
            deadline = "no deadline" if record.deadline is None else f"deadline {record.deadline:.0f} s"
            due = "" if (record.deadline or 0.0) < 0 else f", {deadline}"  # a warning tells of a late start
            if record.deadlines:
                own = f", {counted(len(record.deadlines), 'deadline')} of single applications"
                due = own if record.deadline is None else due + own
            return f"Run {record.run}: {counted(len(record.selected), 'application')}{due}"
        case SessionStarted():
            ui = f"; UI at {record.ui_url}" if record.ui_url else ""
            size = f"{counted(record.executors, 'executor')}, {counted(record.cores, 'core')}"
            return f"Spark is up{on_cluster(record.cluster)} with {size}{ui}"
        case AttemptStarted():
            again = f", attempt {record.attempt}" if record.attempt > 1 else ""
            again = f", in pass {record.pass_number}" if record.pass_number > 1 else again
            level = f"at level {record.level}{on_cluster(record.cluster)}"
            return f"{record.application}: started {level}{again} ({record.reason})"
        case PassBegan():
            return f"Pass {record.number} began: {record.reason}"
        case PassEnded():
            fate = "ended" if record.published else "was abandoned"
            return f"Pass {record.number} {fate}: {outcome_of_pass(record)}"
        case InputAwaited():
            return f"{record.application}: {record.message}"
        case AttemptEnded(error=str(error), nothing_to_do=False):
            return f"{record.application}: attempt {record.attempt} ended: {cause_of(error)}"
        case ApplicationSettled(status="succeeded" | "failed"):
            return f"{record.application}: {record.status}"
        case ApplicationSettled():
            return f"{record.application}: {record.status} ({record.detail or record.reason})"
        case Notice():
            return record.message if record.kind == "download" else f"Warning: {record.message}"
    return _about_size(record)
