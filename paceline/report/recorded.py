"""The report of a run, from the state folder alone."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from paceline.api.result import ApplicationResult, StaleOutputs, samples_in
from paceline.api.runs import read_run, result_of
from paceline.controller import forecast, wording
from paceline.controller.workload import Workload
from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import Source
from paceline.failures import cause_of, led_by_cause
from paceline.report.model import Bar, Decision, Pass, Report, Step, resizing, steps_in
from paceline.report.text import outcome_of_pass, shortened, spent
from paceline.store.journal import records as r
from paceline.store.journal.log_ends import read_log_ends
from paceline.store.journal.outline import Outline, read_outline
from paceline.store.journal.recorded_run import RecordedAttempt, RecordedRun
from paceline.store.journal.run_folders import RunFolder, run_folders
from paceline.wording import assignments, counted, on_cluster

MOST_PAST_RUNS = 30
# A journal from version 0.1.0 may hold an error of any size.
MOST_ERROR_CHARACTERS = 30_000

_NO_OUTLINE = "This run's outline is missing or damaged, so its graph, plan and values cannot be shown."


def report_of_run(state: Path, run: str) -> Report:
    recorded, folder = read_run(state, run), RunFolder(state, run).path
    opened, outline = recorded.opened, read_outline(folder)
    report = replace(
        _summary(recorded, outline, read_log_ends(folder)),
        decisions=list(_decisions(recorded.records)),
        passes=list(_passes(recorded)),
        predictions=[(each.at, each.end) for each in recorded.records if isinstance(each, r.EndPredicted)],
        executors=[
            (each.at, each.executors) for each in recorded.records if isinstance(each, r.ExecutorsHeld)
        ],
        facts=dict(_facts(recorded, outline)),
        past=past_runs(state, opened.sources, opened.applications, until=run),
    )
    return _with_plan(report, outline.workload) if outline and not opened.profiling else report


def name_of(sources: Sequence[Source]) -> str:
    paths = [Path(source) for source in sources if isinstance(source, str)]
    return " + ".join(f"{path.parent.name}/{path.name}" for path in paths) or "a pipeline given in Python"


def past_runs(
    state: Path, sources: Sequence[Source], applications: Sequence[str], until: str | None = None
) -> list[Report]:
    """The latest runs of the same files, or of the same applications; oldest first."""
    files = [source for source in sources if isinstance(source, str)]

    def newest_first() -> Iterator[Report]:
        for folder in reversed(run_folders(state)):
            if until and folder.run > until:
                continue
            with suppress(PipelineError):  # One unreadable run must not cost the report of another.
                run = read_run(state, folder.run)
                if list(run.opened.sources) == files or set(run.opened.applications) == set(applications):
                    yield _summary(run, read_outline(folder.path), {})

    return list(islice(newest_first(), MOST_PAST_RUNS))[::-1]


def _summary(run: RecordedRun, outline: Outline | None, log_ends: Mapping[str, str]) -> Report:
    """A report with its outcome and its steps, which is all that is shown of a past run."""
    result, before = result_of(run), steps_in(outline) if outline else {}
    steps = [
        replace(
            before.get(each.id) or Step(each.id, each.status, None),
            status="dropped" if (each.status, each.reason) == ("skipped", "dropped") else each.status,
            level=each.level,
            deadline=each.deadline,
            margin=each.deadline - each.delivered if each.deadline is not None and each.delivered else None,
            missed=each.met is False,
            cluster=each.cluster,
            attempts=[_bar(attempt, each, run, log_ends) for attempt in run.applications[each.id].attempts],
        )
        for each in result.applications
    ]
    return Report(
        result,
        name_of(run.opened.sources),
        run.opened.started_at,
        steps,
        notes=[
            note
            for note in (result.reason, *map(_of_stale, result.stale), "" if outline else _NO_OUTLINE)
            if note
        ],
        outlined=outline is not None,
        profiling=run.opened.profiling,
    )


def _of_stale(stale: StaleOutputs) -> str:
    affects = f" It is behind the results of {wording.names(stale.affects)}." if stale.affects else ""
    age = wording.duration(round(stale.age))
    return (
        f"{stale.application} is stale: its outputs are from run {stale.run}, {age} before this one.{affects}"
    )


def _bar(
    attempt: RecordedAttempt, application: ApplicationResult, run: RecordedRun, log_ends: Mapping[str, str]
) -> Bar:
    started, ended = attempt.started, attempt.ended
    if ended and ended.nothing_to_do:
        ended = replace(ended, error=None)
    undecided = run.alive and any(
        not each.ended and each.began.number == started.pass_number for each in run.passes
    )
    if ended:
        end, outcome = ended.at, "succeeded" if ended.error is None else "failed"
    elif attempt.provisional:
        end, outcome = run.elapsed, "running" if undecided else "failed"
    else:  # a crash can come between publishing and the record of the attempt's end
        is_going_well = application.status in ("running", "succeeded")
        end, outcome = run.elapsed, application.status if is_going_well else "failed"
    error = shortened(led_by_cause(ended.error), MOST_ERROR_CHARACTERS) if ended and ended.error else None
    log_end = log_ends.get(Path(started.log).name)
    return Bar(
        application.id,
        started.level,
        started.at,
        end,
        outcome,
        started.attempt,
        error,
        log_end,
        attempt.provisional and not undecided,
    )


def _passes(run: RecordedRun) -> Iterator[Pass]:
    """The first pass pauses for the improvements, and may go on after them."""
    if not run.passes:
        return
    starts = [each.at for each in run.records if isinstance(each, r.AttemptStarted) and each.pass_number == 1]
    if starts and starts[0] < run.passes[0].began.at:
        yield Pass(1, starts[0], run.passes[0].began.at, "first")
    end = 0.0
    for each in run.passes:
        end = each.ended.at if each.ended else run.elapsed
        outcome = "published" if each.ended and each.ended.published else "abandoned"
        yield Pass(
            each.began.number, each.began.at, end, "running" if run.alive and not each.ended else outcome
        )
    if later := [start for start in starts if start >= end]:
        yield Pass(1, later[0], run.elapsed, "first")


def _decisions(records: Sequence[r.Record]) -> Iterator[Decision]:
    for record in records:
        match record:
            case r.AttemptStarted(at, application, attempt, level, reason):
                yield Decision(
                    at,
                    application,
                    "start",
                    reason,
                    level,
                    attempt,
                    pass_number=record.pass_number,
                    cluster=record.cluster,
                )
            case r.PassBegan():
                yield Decision(record.at, None, "began", record.reason, pass_number=record.number)
            case r.PassEnded():
                action = "published" if record.published else "abandoned"
                yield Decision(record.at, None, action, outcome_of_pass(record), pass_number=record.number)
            case r.InputAwaited(at, application, message, arrived):
                yield Decision(at, application, "arrived" if arrived else "waiting", message)
            case r.ApplicationSettled(status="failed", level=None):  # no attempt tells why
                yield Decision(record.at, record.application, "failed", record.reason)
            case r.AttemptEnded(error=str(error), nothing_to_do=False):
                yield Decision(record.at, record.application, "stop", cause_of(error), attempt=record.attempt)
            case r.ApplicationSettled(status="reused" | "stale" | "skipped" | "cancelled"):
                action = "dropped" if record.reason == "dropped" else record.status
                why = record.detail or record.reason
                yield Decision(record.at, record.application, action, why, record.level)
            case _:
                yield from _about_the_run(record)
        if isinstance(record, r.AttemptEnded | r.ApplicationSettled):
            for text in samples_in(record.shares):
                yield Decision(record.at, record.application, "sampled", f"It read {text}")


def _about_the_run(record: r.Record) -> Iterator[Decision]:
    match record:
        case r.ExecutorsAsked():
            yield resizing(record.at, record.executors, record.reason)
        case r.Notice() if record.kind != "download":
            yield Decision(record.at, None, "warning", record.message)


def _facts(run: RecordedRun, outline: Outline | None) -> Iterator[tuple[str, str]]:
    if outline and not run.opened.profiling:
        workload = outline.workload
        yield "Policy", f"{workload.policy}, on {counted(workload.slots, 'slot')}"
        if workload.deadline is not None and workload.bound == "budget":
            yield "Deadline", "what the budget buys"
    for session in {
        each.cluster: each for each in run.records if isinstance(each, r.SessionStarted)
    }.values():
        yield (
            f"Spark{on_cluster(session.cluster)}",
            f"{counted(session.executors, 'executor')}, {counted(session.cores, 'core')}",
        )
    if spending := result_of(run).spending:
        yield "Executors", spent(spending)
    if run.opened.resumes:
        yield "Resumes", run.opened.resumes
    if parameters := result_of(run).parameters:
        yield "Parameters", assignments(parameters)


def _with_plan(report: Report, workload: Workload) -> Report:
    trace = forecast.at_average_times(workload)
    spans = {span.application: span for span in trace.spans}
    untimed = [task.id for task in workload.tasks if not task.timed and task.id in spans]
    if untimed:
        note = f"There was no plan: no times were known for {wording.names(untimed)}."
        return replace(report, notes=[*report.notes, note])
    planned = {name: Bar(name, each.level, each.start, each.end, "planned") for name, each in spans.items()}
    return replace(
        report,
        steps=[replace(step, planned=planned.get(step.id)) for step in report.steps],
        planned_end=trace.elapsed + workload.shutdown if spans else None,
    )
