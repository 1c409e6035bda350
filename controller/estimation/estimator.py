"""The times of every application at every level. What the file states comes before the history."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from paceline.controller.estimation.overlap import overlaps
from paceline.controller.estimation.scatter import DEFAULT_MARGIN
from paceline.controller.estimation.stated import stated_timings
from paceline.controller.timing import Conditions, History, Observation, Timing
from paceline.dsl.pipeline import Pipeline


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
        name: recorded[name]
        for name, stated in timings.items()
        if stated is None and any(observation.finished for observation in recorded[name])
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
    for name, observations in recorded.items():
        application = pipeline.by_id[name]
        evidence = gather(pipeline, application, observations, conditions)
        opens_session = not (conditions.warm or application.upstream)
        timings[name] = learned_timings(evidence, overlap[name], margin, opens_session)
    return timings
