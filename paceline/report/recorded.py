"""The story of a run, from the state folder alone."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from paceline.api.result import Result
from paceline.api.runs import is_alive, read_run, result_of
from paceline.controller import forecast, wording
from paceline.controller.workload import Workload
from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import Source
from paceline.failures import cause_of, led_by_cause
from paceline.report.story import Decision, PastRun, RunAccount, Step, Stretch, quality_of, steps_in
from paceline.store.journal import records as r
from paceline.store.journal.log_ends import read_log_ends
from paceline.store.journal.outline import Outline, read_outline
from paceline.store.journal.run_folders import RunFolder, run_folders
from paceline.wording import counted

MOST_PAST_RUNS = 30

_NO_OUTLINE = "This run's outline is missing or damaged, so its graph, plan and values cannot be shown."


@dataclass(frozen=True)
class _Run:
    opened: r.RunOpened
    records: Sequence[r.Record]
    result: Result
    outline: Outline | None
    steps: Sequence[Step]


def story_of_run(state: Path, run: str) -> RunAccount:
    found = _read(state, run, read_log_ends(RunFolder(state, run).path))
    opened, result = found.opened, found.result
    story = RunAccount(
        run,
        name_of(opened.sources),
        opened.started_at,
        result.status,
        result.elapsed,
        result.deadline,
        found.steps,
        list(_decisions(found.records)),
        result.reason,
        facts=dict(_facts(found)),
        notes=() if found.outline else (_NO_OUTLINE,),
        past=past_runs(state, opened.sources, opened.applications, until=run),
        outlined=found.outline is not None,
        profiling=opened.profiling,
    )
    return _with_plan(story, found.outline.workload) if found.outline and not opened.profiling else story


def name_of(sources: Sequence[Source]) -> str:
    paths = [Path(source) for source in sources if isinstance(source, str)]
    return " + ".join(f"{path.parent.name}/{path.name}" for path in paths) or "a pipeline given in Python"


def past_runs(
    state: Path, sources: Sequence[Source], applications: Sequence[str], until: str | None = None
) -> list[PastRun]:
    """The latest runs of the same files, or of the same applications; oldest first."""
    files = [source for source in sources if isinstance(source, str)]

    def newest_first() -> Iterator[PastRun]:
        for folder in reversed(run_folders(state)):
            if until and folder.run > until:
                continue
            with suppress(PipelineError):  # One unreadable run must not cost the report of another.
                opened = read_run(state, folder.run)[0]
                if isinstance(opened, r.RunOpened) and (
                    list(opened.sources) == files or set(opened.applications) == set(applications)
                ):
                    yield _summary(_read(state, folder.run, {}))

    return list(islice(newest_first(), MOST_PAST_RUNS))[::-1]


def _read(state: Path, run: str, log_ends: Mapping[str, str]) -> _Run:
    alive = is_alive(state, run)  # asked first: a run that ends in between has its end in the records
    records = read_run(state, run)
    result, opened = result_of(records, alive), records[0]
    assert isinstance(opened, r.RunOpened)
    if result.status == "running":
        result = replace(result, elapsed=max(result.elapsed, time.time() - opened.started_at))
    outline = read_outline(RunFolder(state, run).path)
    before = steps_in(outline) if outline else {}
    attempts = _attempts(records, result, log_ends)
    steps = [
        replace(
            before.get(each.id) or Step(each.id, each.status, None),
            status="dropped" if (each.status, each.reason) == ("skipped", "dropped") else each.status,
            level=each.level,
            attempts=attempts[each.id],
        )
        for each in result.applications
    ]
    return _Run(opened, records, result, outline, steps)


def _attempts(
    records: Sequence[r.Record], result: Result, log_ends: Mapping[str, str]
) -> Mapping[str, list[Stretch]]:
    ends = {(each.application, each.attempt): each for each in records if isinstance(each, r.AttemptEnded)}
    # A crash can come between publishing and the record of the attempt's end.
    unended = {
        each.id: each.status for each in result.applications if each.status in ("running", "succeeded")
    }
    attempts = defaultdict(list)
    for began in (each for each in records if isinstance(each, r.AttemptStarted)):
        name, ended = began.application, ends.get((began.application, began.attempt))
        if ended:
            end, outcome = ended.at, "succeeded" if ended.error is None else "failed"
            error = ended.error and led_by_cause(ended.error)
        else:
            end, error, outcome = result.elapsed, None, unended.get(name, "failed")
        log_end = log_ends.get(Path(began.log).name)
        attempts[name].append(
            Stretch(name, began.level, began.at, end, outcome, began.attempt, error, log_end)
        )
    return attempts


def _decisions(records: Sequence[r.Record]) -> Iterator[Decision]:
    for record in records:
        match record:
            case r.AttemptStarted(at, application, attempt, level, reason):
                yield Decision(at, application, "start", reason, level, attempt)
            case r.AttemptEnded(error=str(error)):
                yield Decision(record.at, record.application, "stop", cause_of(error), attempt=record.attempt)
            case r.ApplicationSettled(status="reused" | "skipped" | "cancelled"):
                action = "dropped" if record.reason == "dropped" else record.status
                why = record.detail or record.reason
                yield Decision(record.at, record.application, action, why, record.level)
            case r.Notice():
                yield Decision(record.at, None, "warning", record.message)


def _facts(run: _Run) -> Iterator[tuple[str, str]]:
    if run.outline and not run.opened.profiling:
        workload = run.outline.workload
        yield "Policy", f"{workload.policy}, on {counted(workload.slots, 'slot')}"
        if workload.deadline is not None and workload.bound == "budget":
            yield "Deadline", "what the budget buys"
    if sessions := [each for each in run.records if isinstance(each, r.SessionStarted)]:
        yield "Spark", f"{counted(sessions[-1].executors, 'executor')}, {counted(sessions[-1].cores, 'core')}"
    if run.opened.resumes:
        yield "Resumes", run.opened.resumes
    if run.opened.parameters:
        yield "Parameters", ", ".join(f"{name}={value}" for name, value in run.opened.parameters.items())


def _with_plan(story: RunAccount, workload: Workload) -> RunAccount:
    trace = forecast.at_average_times(workload)
    spans = {span.application: span for span in trace.spans}
    untimed = [task.id for task in workload.tasks if not task.timed and task.id in spans]
    if untimed:
        return replace(story, notes=[f"There was no plan: no times were known for {wording.names(untimed)}."])
    planned = {
        name: Stretch(name, each.level, each.start, each.end, "planned") for name, each in spans.items()
    }
    return replace(
        story,
        steps=[replace(step, planned=planned.get(step.id)) for step in story.steps],
        planned_end=trace.elapsed + workload.shutdown if spans else None,
    )


def _summary(run: _Run) -> PastRun:
    times = defaultdict(list)
    for step in run.steps:
        for attempt in step.attempts:
            if attempt.outcome == "succeeded":
                times[step.id, step.setting(attempt.level)].append(attempt.seconds)
    opened, result = run.opened, run.result
    quality = quality_of(run.steps)
    return PastRun(
        opened.run,
        opened.started_at,
        result.status,
        result.elapsed,
        result.deadline,
        quality,
        times,
        opened.profiling,
    )
