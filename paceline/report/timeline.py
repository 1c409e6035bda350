"""Where the time went, and what ran side by side."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

from paceline.report.axis import Axis, time_axis
from paceline.report.story import RunAccount, Stretch

PHASES = ("start-up", "work", "lost", "waiting", "shutdown")
# A deadline further off than this many times the run's length would squeeze the run into a corner.
FARTHEST_DEADLINE = 3


def axis_of(story: RunAccount) -> Axis:
    longest = max(story.elapsed, story.planned_end or 0.0)
    deadline = story.deadline or 0.0
    return time_axis(max(longest, deadline) if deadline <= FARTHEST_DEADLINE * longest else longest)


def phases(story: RunAccount) -> dict[str, float]:
    """The run's length, split with no overlap. Time is `lost` while all that ran went on to fail."""
    changes: dict[float, Counter[str]] = {0.0: Counter(), story.elapsed: Counter()}
    for stretch in story.stretches:
        kind = "lost" if stretch.outcome == "failed" else "work"
        changes.setdefault(stretch.start, Counter())[kind] += 1
        changes.setdefault(stretch.end, Counter())[kind] -= 1
    first = min((each.start for each in story.stretches), default=story.elapsed)
    last = max((each.end for each in story.stretches), default=story.elapsed)
    seconds = dict.fromkeys(PHASES, 0.0)
    running: Counter[str] = Counter()
    for start, end in pairwise(sorted(changes)):
        running.update(changes[start])
        over = start >= last and story.status != "running"
        idle = "start-up" if start < first else "shutdown" if over else "waiting"
        seconds["work" if running["work"] else "lost" if running["lost"] else idle] += end - start
    return {phase: total for phase, total in seconds.items() if total > 0}


def lanes(stretches: Iterable[Stretch]) -> Sequence[Sequence[Stretch]]:
    """As few rows as hold them all with no overlap."""
    rows: list[list[Stretch]] = []
    for stretch in sorted(stretches, key=lambda each: (each.start, each.end)):
        free = next((row for row in rows if row[-1].end <= stretch.start), None)
        if free is None:
            rows.append([stretch])
        else:
            free.append(stretch)
    return rows
