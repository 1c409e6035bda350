"""Where the time went, and what ran side by side."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

from paceline.report.axis import Axis, time_axis
from paceline.report.model import Bar, Report

PHASES = ("start-up", "work", "lost", "abandoned", "waiting", "shutdown")
# A deadline further off than this many times the run's length would squeeze the run into a corner.
FARTHEST_DEADLINE = 3


def axis_of(report: Report) -> Axis:
    longest = max(report.outcome.elapsed, report.planned_end or 0.0)
    deadlines = (report.outcome.deadline or 0.0, *(step.deadline or 0.0 for step in report.due))
    return time_axis(max([longest, *(each for each in deadlines if each <= FARTHEST_DEADLINE * longest)]))


def phases(report: Report) -> dict[str, float]:
    """The run's length, split with no overlap. Time is `lost` while all that ran went on to fail."""
    changes: dict[float, Counter[str]] = {0.0: Counter(), report.outcome.elapsed: Counter()}
    for bar in report.bars:
        kind = "abandoned" if bar.abandoned else "lost" if bar.outcome == "failed" else "work"
        changes.setdefault(bar.start, Counter())[kind] += 1
        changes.setdefault(bar.end, Counter())[kind] -= 1
    first = min((each.start for each in report.bars), default=report.outcome.elapsed)
    first = min([first, *(each.at or 0.0 for each in report.decisions if each.action == "waiting")])
    last = max((each.end for each in report.bars), default=report.outcome.elapsed)
    seconds = dict.fromkeys(PHASES, 0.0)
    running: Counter[str] = Counter()
    for start, end in pairwise(sorted(changes)):
        running.update(changes[start])
        over = start >= last and report.outcome.status != "running"
        idle = "start-up" if start < first else "shutdown" if over else "waiting"
        seconds[next((kind for kind in PHASES if running[kind]), idle)] += end - start
    return {phase: total for phase, total in seconds.items() if total > 0}


def lanes(bars: Iterable[Bar]) -> Sequence[Sequence[Bar]]:
    """As few rows as hold them all with no overlap."""
    rows: list[list[Bar]] = []
    for bar in sorted(bars, key=lambda each: (each.start, each.end)):
        free = next((row for row in rows if row[-1].end <= bar.start), None)
        if free is None:
            rows.append([bar])
        else:
            free.append(bar)
    return rows


def executor_steps(report: Report) -> list[tuple[float, float, int]]:
    """From when to when the session had each size."""
    marks = [*report.executors, (report.outcome.elapsed, 0)]
    return [(start, end, count) for (start, count), (end, _) in pairwise(marks) if count and end > start]
