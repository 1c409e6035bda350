"""Reads past and present runs from their journals."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from paceline.api.result import (
    DELIVERED,
    ApplicationResult,
    ImprovementResult,
    Result,
    StaleOutputs,
    days_of,
    held_to,
)
from paceline.dsl.errors import PipelineError
from paceline.dsl.secrets import REDACTED, shown_parameters
from paceline.failures import led_by_cause
from paceline.store.journal.recorded_run import RecordedApplication, RecordedPass, RecordedRun
from paceline.store.journal.run_folders import RunFolder, run_folders
from paceline.store.journal.spending import spending_in

_CUT_SHORT = "the run stopped without recording its end: it was killed, or its machine or its disk failed"


def result_of(run: RecordedRun) -> Result:
    """While a run is `running`, its unsettled applications are `running` or `waiting`."""
    opened, elapsed = run.opened, run.elapsed
    if run.ended:
        status, reason = str(run.ended.status), run.ended.reason
    elif run.alive:
        status, reason, elapsed = "running", "", max(elapsed, time.time() - opened.started_at)
    else:
        status, reason = "failed", _CUT_SHORT
    selected, recorded = frozenset(opened.selected), run.applications
    if status != "running" and not opened.profiling:
        # A refill of memory ports that was cut short takes nothing from what had been published.
        recorded = {
            name: replace(each, settled=each.settled or each.settled_before)
            for name, each in recorded.items()
        }
    applications = tuple(
        _application_result(name, each, *_status(each, name in selected, status))
        for name, each in recorded.items()
    )
    applications = tuple(_with_deadline(each, run, elapsed) for each in applications)
    parameters = shown_parameters(opened.parameters, ()) | dict.fromkeys(opened.secret_parameters, REDACTED)
    days = days_of(opened.backfill, {each.id: each.status for each in applications if each.id in selected})
    return Result(
        opened.run,
        status,
        opened.deadline,
        elapsed,
        applications,
        reason,
        tuple(run.warnings),
        parameters,
        days,
        tuple(_improvement_result(run, each) for each in run.passes),
        stale=tuple(_stale_outputs(recorded)),
        spending=spending_in(run.records, elapsed),
    )


def _with_deadline(result: ApplicationResult, run: RecordedRun, elapsed: float) -> ApplicationResult:
    ended = run.applications[result.id].ended
    unsettled = ended.at if ended and result.status == "succeeded" else None  # a crash may come in between
    delivered = run.delivered.get(result.id, unsettled)
    return held_to(result, run.opened.deadlines.get(result.id), delivered, result.reason, elapsed)


def _stale_outputs(applications: Mapping[str, RecordedApplication]) -> Iterator[StaleOutputs]:
    for name, each in applications.items():
        if (settled := each.settled) and settled.status == "stale":
            affects = (other for other in settled.followers if applications[other].state in DELIVERED)
            yield StaleOutputs(name, settled.made_in, settled.age, settled.outputs, tuple(affects))


def _improvement_result(run: RecordedRun, recorded: RecordedPass) -> ImprovementResult:
    began, ended = recorded.began, recorded.ended
    levels = {
        name: each.started.level
        for name, attempt in (ended.published.items() if ended else ())
        for each in run.applications[name].attempts
        if each.started.attempt == attempt
    }
    end, reason = (ended.at, ended.reason) if ended else (None, "")
    return ImprovementResult(began.number, began.at, end, began.applications, levels, reason)


def _application_result(
    name: str, recorded: RecordedApplication, status: str, reason: str
) -> ApplicationResult:
    started, ended, settled = recorded.started, recorded.ended, recorded.settled
    error = led_by_cause(ended.error) if ended and ended.error else None
    if settled and status == "failed":
        error = error or settled.detail or (settled.reason if recorded.awaiting else None)
    if ended and ended.nothing_to_do:
        error = None
    return ApplicationResult(
        name,
        status,
        recorded.level,
        reason or (started.reason if started else ""),
        start=ended.start if ended else None,
        end=ended.end if ended else None,
        attempts=len(recorded.attempts),
        outputs=settled.outputs if settled else (),
        log=started.log if started else None,
        error=None if status in DELIVERED else error,
        metrics=dict(ended.metrics) if ended else {},
        cluster=started.cluster or None if started else None,
        sampled_inputs=list(recorded.shares),
    )


def _status(application: RecordedApplication, selected: bool, run_status: str) -> tuple[str, str]:
    """With its reason. It is worked out for an application that the journal leaves unsettled."""
    if application.settled:
        return application.settled.status, application.settled.reason
    if not selected:
        return "skipped", "unselected"
    if run_status == "running":
        return "running" if application.state == "running" else "waiting", application.awaiting
    return {
        "waiting": ("cancelled", "the run stopped before it began"),
        "running": (
            "cancelled" if run_status == "cancelled" else "failed",
            "the run stopped while it was running",
        ),
        "retrying": ("failed", "the run stopped after its attempt failed"),
        "succeeded": ("succeeded", ""),  # it has published, or in a profile has been measured
    }[application.state]


def recorded_runs(state: Path) -> Iterator[RecordedRun]:
    """Newest first. A run that died before it could open its journal is not one."""
    return filter(None, map(_read, reversed(run_folders(state))))


def find_run(state: Path, run: str | None) -> str:
    """The run whose id is, or alone starts with, `run`; by default the latest."""
    if run is None:
        latest = next(recorded_runs(state), None)
        if latest is None:
            raise PipelineError(f"there are no runs in {state}; pass --state if they are kept elsewhere")
        return latest.opened.run
    matches = [folder.run for folder in run_folders(state) if folder.run.startswith(run)]
    if run in matches:
        return run
    if not matches:
        raise PipelineError(f"there is no run {run!r} in {state}; `paceline runs` lists them")
    if len(matches) > 1:
        raise PipelineError(f"{len(matches)} runs start with {run!r}, among them {', '.join(matches[-3:])}")
    return matches[0]


def read_run(state: Path, run: str) -> RecordedRun:
    if recorded := _read(RunFolder(state, run)):
        return recorded
    raise PipelineError(f"run {run} has no readable journal in {state}; start it again with `paceline run`")


def is_alive(state: Path, run: str) -> bool:
    return RunFolder(state, run).is_alive()


def _read(folder: RunFolder) -> RecordedRun | None:
    try:
        alive = folder.is_alive()  # asked first: a run that ends in between has its end in the records
        records = folder.journal().records()
    except OSError as error:
        raise PipelineError(f"cannot read run {folder.run} in {folder.state}: {error.strerror}") from error
    return RecordedRun(records, alive=alive) if records else None
