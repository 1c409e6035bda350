"""Fills the page's template. It has no script, and fetches nothing."""

from collections import Counter
from datetime import datetime
from functools import cache
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from paceline.controller.wording import duration, names
from paceline.dsl.errors import PipelineError
from paceline.report import graph, predictions, timeline
from paceline.report.axis import time_axis
from paceline.report.curves import curves
from paceline.report.model import Report
from paceline.report.text import amount, shortened

MOST_UNFOLDED = 24
LONGEST_NAMED = 5


def write_page(report: Report, path: Path) -> None:
    page = render(report)
    try:
        path.write_text(page, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise PipelineError(f"cannot write {path}: {error.strerror}") from error


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("paceline.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(amount=amount, duration=duration, moment=_moment, shortened=shortened)
    return templates


def render(report: Report) -> str:
    plans = [step.planned for step in report.steps if step.planned]
    axis = timeline.axis_of(report)
    runs = [run for run in report.past if not run.profiling]
    return (
        _templates()
        .get_template("page.html")
        .render(
            report=report,
            outcome=report.outcome,
            is_plan=report.run is None,
            large=len(report.steps) > MOST_UNFOLDED,
            headline=headline(report),
            statuses=Counter(step.status for step in report.steps).most_common(),
            day_columns=list(dict.fromkeys(name for day in report.outcome.days for name in day.applications)),
            axis=axis,
            predictions=predictions.chart_of(report, axis.end),
            executors=timeline.executor_steps(report),
            phases=timeline.phases(report),
            longest=sorted(report.bars, key=lambda each: -each.seconds)[:LONGEST_NAMED],
            planned_lanes=timeline.lanes(plans),
            actual_lanes=timeline.lanes(report.bars if report.run else ()),
            drawing=graph.draw(report.steps) if report.outlined else None,
            curves=curves(report),
            runs=runs,
            runs_axis=time_axis(
                max((_reach(run.outcome.elapsed, run.outcome.deadline) for run in runs), default=0.0), 4
            ),
        )
    )


def headline(report: Report) -> str:
    elapsed = duration(report.outcome.elapsed)
    if report.run is None:
        return _forecast(report)
    if report.outcome.status == "running":
        return f"Still running after {elapsed}"
    if report.outcome.status == "refused":
        return "Refused: the work did not fit"
    if report.outcome.status != "succeeded":
        return f"{report.outcome.status.capitalize()} after {elapsed}"
    if report.missed:
        return f"Missed {_missed(report)}"
    if report.due and not report.late:
        return f"Met every deadline, and finished in {elapsed}"
    if report.outcome.deadline is None:
        return f"{'Profiled' if report.profiling else 'Finished'} in {elapsed}"
    margin = duration(abs(report.outcome.deadline - report.outcome.elapsed))
    return f"Missed its deadline by {margin}" if report.late else f"Met its deadline with {margin} to spare"


def _forecast(report: Report) -> str:
    if report.outcome.status != "succeeded":
        return "Would fail" if report.outcome.status == "failed" else f"Would be {report.outcome.status}"
    if report.planned_end is None:
        return "The end cannot be foreseen: some times are missing"
    if report.missed:
        return f"Expected to miss {_missed(report)}"
    if report.outcome.deadline is None:
        return f"Expected to take {duration(report.outcome.elapsed)}"
    margin = duration(abs(report.outcome.deadline - report.outcome.elapsed))
    return f"Expected to miss its deadline by {margin}" if report.late else f"Expected to end {margin} early"


def _missed(report: Report) -> str:
    first, *others = report.missed
    by = "" if others or first.margin is None else f" by {duration(-first.margin)}"
    return f"the deadline for {names([step.id for step in report.missed])}{by}" + (
        ", and the run's" if report.late else ""
    )


def _reach(elapsed: float, deadline: float | None) -> float:
    return (
        max(elapsed, deadline) if deadline and deadline <= timeline.FARTHEST_DEADLINE * elapsed else elapsed
    )


def _moment(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp).astimezone():%Y-%m-%d %H:%M %Z}"
