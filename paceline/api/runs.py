"""Reads past and present runs from their journals."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from paceline.api.result import ApplicationResult, Result
from paceline.dsl.errors import PipelineError
from paceline.failures import led_by_cause
from paceline.store.journal.records import (
    ApplicationSettled,
    AttemptEnded,
    AttemptStarted,
    Notice,
    Record,
    RunEnded,
    RunOpened,
)
from paceline.store.journal.run_folders import RunFolder, run_folders

_CUT_SHORT = "the run stopped without recording its end: it was killed, or its machine or its disk failed"


def result_of(records: Sequence[Record], alive: bool = False) -> Result:
    """While a run is `running`, its unsettled applications are `running` or `waiting`."""
    opened = records[0] if records else None
    if not isinstance(opened, RunOpened):
        raise PipelineError("the journal does not begin with the opening of a run")
    ended = next((record for record in reversed(records) if isinstance(record, RunEnded)), None)
    running = alive and ended is None
    applications = {each: ApplicationResult(each, "waiting") for each in opened.applications}
    for record in records:
        if isinstance(record, AttemptStarted | AttemptEnded | ApplicationSettled):
            before = applications.get(record.application) or ApplicationResult(record.application, "waiting")
            applications[record.application] = _after(before, record)
    status, reason = ("running", "") if running else ("failed", _CUT_SHORT)
    latest = max((record.at for record in records if not isinstance(record, RunOpened)), default=0.0)
    selected = frozenset(opened.selected)
    return Result(
        run=opened.run,
        status=ended.status if ended else status,
        reason=ended.reason if ended else reason,
        deadline=opened.deadline,
        elapsed=ended.at if ended else latest,
        applications=tuple(
            _concluded(each, each.id in selected, running, ended) for each in applications.values()
        ),
        warnings=tuple(record.message for record in records if isinstance(record, Notice)),
    )


def _after(
    before: ApplicationResult, record: AttemptStarted | AttemptEnded | ApplicationSettled
) -> ApplicationResult:
    if isinstance(record, AttemptStarted):
        return ApplicationResult(
            before.id, "running", record.level, record.reason, attempts=before.attempts + 1, log=record.log
        )
    if isinstance(record, AttemptEnded):
        status = "waiting" if before.status == "running" else before.status
        return replace(
            before,
            status=status,
            start=record.start,
            end=record.end,
            error=record.error and led_by_cause(record.error),
            metrics=dict(record.metrics),
        )
    good = record.status in ("succeeded", "reused")
    return replace(
        before,
        status=record.status,
        level=record.level,
        reason=record.reason or before.reason,
        outputs=record.outputs,
        error=None if good else before.error or (record.detail if record.status == "failed" else "") or None,
    )


def _concluded(
    application: ApplicationResult, selected: bool, running: bool, ended: RunEnded | None
) -> ApplicationResult:
    """Gives a last word to an application that the journal leaves unsettled."""
    if application.status not in ("waiting", "running"):
        return application
    if not selected:
        return replace(application, status="skipped", reason="unselected")
    if running:
        return application
    if application.status == "running":
        status = "cancelled" if ended and ended.status == "cancelled" else "failed"
        return replace(application, status=status, reason="the run stopped while it was running")
    if application.error:
        return replace(application, status="failed", reason="the run stopped after its attempt failed")
    if application.attempts:
        # An attempt that ended with no error has published, or in a profile has been measured.
        return replace(application, status="succeeded")
    return replace(application, status="cancelled", reason="the run stopped before it began")


def recorded_runs(state: Path) -> Iterator[str]:
    """Newest first. A run that died before it could open its journal is not one."""
    return (folder.run for folder in reversed(run_folders(state)) if _records(folder))


def find_run(state: Path, run: str | None) -> str:
    """The run whose id is, or alone starts with, `run`; by default the latest."""
    if run is None:
        latest = next(recorded_runs(state), None)
        if latest is None:
            raise PipelineError(f"there are no runs in {state}; pass --state if they are kept elsewhere")
        return latest
    matches = [folder.run for folder in run_folders(state) if folder.run.startswith(run)]
    if run in matches:
        return run
    if not matches:
        raise PipelineError(f"there is no run {run!r} in {state}; `paceline runs` lists them")
    if len(matches) > 1:
        raise PipelineError(f"{len(matches)} runs start with {run!r}, among them {', '.join(matches[-3:])}")
    return matches[0]


def read_run(state: Path, run: str) -> list[Record]:
    """The records of a run, of which the first is its `RunOpened`."""
    records = _records(RunFolder(state, run))
    if not records:
        raise PipelineError(
            f"run {run} has no readable journal in {state}; start it again with `paceline run`"
        )
    return records


def is_alive(state: Path, run: str) -> bool:
    return RunFolder(state, run).is_alive()


def _records(folder: RunFolder) -> list[Record]:
    try:
        return folder.journal().records()
    except OSError as error:
        raise PipelineError(f"cannot read run {folder.run} in {folder.state}: {error.strerror}") from error
