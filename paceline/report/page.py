"""Fills the page's template. It has no script, and fetches nothing."""

from collections import Counter
from datetime import datetime
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from paceline.controller.wording import duration
from paceline.dsl.errors import PipelineError
from paceline.report import graph, timeline
from paceline.report.axis import time_axis
from paceline.report.curves import curves
from paceline.report.story import RunAccount
from paceline.report.text import shortened

MOST_UNFOLDED = 24
LONGEST_NAMED = 5


def write_page(story: RunAccount, path: Path) -> None:
    page = render(story)
    try:
        path.write_text(page, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise PipelineError(f"cannot write {path}: {error.strerror}") from error


def render(story: RunAccount) -> str:
    templates = Environment(
        loader=PackageLoader("paceline.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(duration=duration, moment=_moment, shortened=shortened)
    plans = [step.planned for step in story.steps if step.planned]
    runs = [run for run in story.past if not run.profiling]
    return templates.get_template("page.html").render(
        story=story,
        is_plan=story.run is None,
        large=len(story.steps) > MOST_UNFOLDED,
        headline=headline(story),
        statuses=Counter(step.status for step in story.steps).most_common(),
        axis=timeline.axis_of(story),
        phases=timeline.phases(story),
        longest=sorted(story.stretches, key=lambda each: -each.seconds)[:LONGEST_NAMED],
        planned_lanes=timeline.lanes(plans),
        actual_lanes=timeline.lanes(story.stretches if story.run else ()),
        drawing=graph.draw(story.steps) if story.outlined else None,
        curves=curves(story),
        runs=runs,
        runs_axis=time_axis(max((_reach(run.elapsed, run.deadline) for run in runs), default=0.0), 4),
    )


def headline(story: RunAccount) -> str:
    elapsed = duration(story.elapsed)
    if story.run is None:
        return _forecast(story)
    if story.status == "running":
        return f"Still running after {elapsed}"
    if story.status == "refused":
        return "Refused: the work did not fit"
    if story.status != "succeeded":
        return f"{story.status.capitalize()} after {elapsed}"
    if story.deadline is None:
        return f"{'Profiled' if story.profiling else 'Finished'} in {elapsed}"
    margin = duration(abs(story.deadline - story.elapsed))
    return f"Missed its deadline by {margin}" if story.late else f"Met its deadline with {margin} to spare"


def _forecast(story: RunAccount) -> str:
    if story.status != "succeeded":
        return "Would fail" if story.status == "failed" else f"Would be {story.status}"
    if story.planned_end is None:
        return "The end cannot be foreseen: some times are missing"
    if story.deadline is None:
        return f"Expected to take {duration(story.elapsed)}"
    margin = duration(abs(story.deadline - story.elapsed))
    return f"Expected to miss its deadline by {margin}" if story.late else f"Expected to end {margin} early"


def _reach(elapsed: float, deadline: float | None) -> float:
    return (
        max(elapsed, deadline) if deadline and deadline <= timeline.FARTHEST_DEADLINE * elapsed else elapsed
    )


def _moment(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp).astimezone():%Y-%m-%d %H:%M %Z}"
