"""What each level is worth, learned from the metric that an application reports.

See docs/internals/estimates.md.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from statistics import fmean

from paceline.controller.estimation.copies import EntryHistory, by_entry
from paceline.controller.estimation.settings import setting_of
from paceline.controller.timing import Conditions, History, Observation, Worth
from paceline.dsl.pipeline import Application, Metric, Pipeline

LATEST = 5
AGEING = 0.7
# A difference of less than this share of the metric's size is none.
TOLERANCE = 0.0025
# A level that is 2% short of the best loses a tenth of its value: about one step of the default values.
STEEPNESS = 5.0


def learn_worths(pipeline: Pipeline, history: History, conditions: Conditions) -> dict[str, Worth]:
    """For each application whose `value` is a metric."""
    recorded = by_entry(history.observations)
    history_of = cache(lambda entry: EntryHistory(recorded.get(entry, ())))
    worths = {}
    for each in pipeline.applications:
        if each.metric:
            sample = history_of(each.entry).sample_for(each, conditions)
            newest_first = sample.observations[::-1] if sample else ()
            worths[each.id] = _worth(each, each.metric, newest_first, conditions.code.get(each.id))
    return worths


def _worth(
    application: Application, metric: Metric, newest_first: Sequence[Observation], code: str | None
) -> Worth:
    code = code or next((each.code for each in newest_first), None)
    sign = 1 if metric.goal == "max" else -1
    by_setting: defaultdict[str, list[float]] = defaultdict(list)
    for each in newest_first:
        if each.finished and each.code == code and math.isfinite(each.metrics.get(metric.name, math.nan)):
            by_setting[each.setting].append(sign * each.metrics[metric.name])
    figures = {
        index: found[:LATEST]
        for index in range(application.level_count)
        if (found := by_setting.get(setting_of(application, index + 1)))
    }
    if not figures:
        return Worth(application.value, f"the default, as this script has not yet reported {metric.name}")
    # The best so far is worth what the highest level tried is by default, which leaves room for those above.
    anchor = application.value[max(figures)]
    known = {index: anchor * merit for index, merit in _merits(figures).items()}
    values = (
        known.get(index) or _guess(index, known, application.value) for index in range(len(application.value))
    )
    levels = ", ".join(str(index + 1) for index in figures)
    return Worth(tuple(values), f"learned from {metric.name} at level{'s' * (len(figures) > 1)} {levels}")


def _merits(figures: Mapping[int, Sequence[float]]) -> dict[int, float]:
    """1 for the best. A level that cannot be told from a better one has the merit of that one."""
    size = max(abs(figure) for each in figures.values() for figure in each) or 1.0
    scaled = {index: [figure / size for figure in each] for index, each in figures.items()}
    means = {index: fmean(each, [AGEING**age for age in range(len(each))]) for index, each in scaled.items()}
    noise = _noise(list(scaled.values()))
    ranked = sorted(means, key=means.__getitem__, reverse=True)
    merits, leader = {}, ranked[0]
    for index in ranked:
        error = noise * math.sqrt(1 / len(scaled[index]) + 1 / len(scaled[leader]))
        if means[leader] - means[index] > max(TOLERANCE, error):
            leader = index
        merits[index] = math.exp(STEEPNESS * (means[leader] - means[ranked[0]]))
    return merits


def _noise(groups: Sequence[Sequence[float]]) -> float:
    """The standard deviation within a level, pooled over the levels."""
    squares = sum((figure - fmean(group)) ** 2 for group in groups for figure in group)
    return math.sqrt(squares / max(sum(len(group) - 1 for group in groups), 1))


def _guess(index: int, known: Mapping[int, float], defaults: Sequence[float]) -> float:
    """The worth of an untried level.

    One just below a level that is as good as any is taken to be as good too, so that it is tried. The search
    for convergence thus comes down a level in each run, and ends at the first real loss.
    """
    above = min((other for other in known if other > index), default=None)
    if above is None:
        return defaults[index]
    if above == index + 1 and known[above] == max(known.values()):
        return known[above]
    below = max((other for other in known if other < index), default=None)
    start, start_value = (0.0, 0.0) if below is None else (defaults[below], known[below])
    return start_value + (known[above] - start_value) * (defaults[index] - start) / (defaults[above] - start)
