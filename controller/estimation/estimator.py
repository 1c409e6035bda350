"""The times of every application at every level. What the file states comes before the history."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence

from paceline.controller.estimation.overlap import overlaps
from paceline.controller.estimation.scatter import DEFAULT_MARGIN
from paceline.controller.estimation.stated import stated_timings
from paceline.controller.timing import Conditions, History, Observation, Timing
from paceline.dsl.pipeline import Pipeline

# The days of a backfill share one fit where their inputs differ in size by less than this share.
_LIKE_SIZES = 0.1


def estimate(
    pipeline: Pipeline, history: History, conditions: Conditions, slots: int
) -> Mapping[str, tuple[Timing, ...] | None]:
    """A `Timing` for each level, by application id; None where there are no times to go on.

    Killed attempts alone are no times to go on: they put no ceiling on anything.
    """
    margin = DEFAULT_MARGIN if pipeline.settings.margin is None else pipeline.settings.margin
    timings = {application.id: stated_timings(application, margin) for application in pipeline.applications}
    recorded: defaultdict[str, list[Observation]] = defaultdict(list)
    for observation in history.observations:
        recorded[observation.application].append(observation)
    learnable = {
        each.id: recorded[each.plain_id]
        for each in pipeline.applications
        if timings[each.id] is None and any(observation.finished for observation in recorded[each.plain_id])
    }
    if learnable:
        timings.update(_learn(pipeline, learnable, conditions, slots, margin))
    return timings


def _learn(
    pipeline: Pipeline,
    recorded: Mapping[str, Sequence[Observation]],
    conditions: Conditions,
    slots: int,
    margin: float,
) -> dict[str, tuple[Timing, ...]]:
    # Imported late: a pipeline that needs no model does not wait for numpy.
    from paceline.controller.estimation.evidence import gather
    from paceline.controller.estimation.learned import learned_timings

    overlap = overlaps(pipeline.applications, slots)
    timings = {}
    fitted: dict[Hashable, tuple[Timing, ...]] = {}
    for name, observations in recorded.items():
        application = pipeline.by_id[name]
        opens_session = not (conditions.warm or application.upstream)
        size = round(math.log1p(conditions.input_bytes.get(name, 0)) / _LIKE_SIZES)
        likeness = (application.plain_id, overlap[name], opens_session, size)
        if likeness not in fitted:
            evidence = gather(pipeline, application, observations, conditions)
            fitted[likeness] = learned_timings(evidence, overlap[name], margin, opens_session)
        timings[name] = fitted[likeness]
    return timings
