"""The times of every application at every level. What the file states comes before the history."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from paceline.controller.estimation.copies import EntryHistory, Sample, by_entry, recent
from paceline.controller.estimation.overlap import Overlap, overlaps
from paceline.controller.estimation.scatter import DEFAULT_MARGIN
from paceline.controller.estimation.settings import setting_of
from paceline.controller.estimation.stated import stated_timings
from paceline.controller.timing import Conditions, History, Observation, Timing
from paceline.dsl.pipeline import Application, Pipeline

# Copies and days share one fit where their inputs differ in size by less than this share.
_LIKE_SIZES = 0.1


def estimate(
    pipeline: Pipeline, history: History, conditions: Conditions, slots: int
) -> Mapping[str, tuple[Timing, ...] | None]:
    """A `Timing` for each level, by application id; None where there are no times to go on."""
    return Estimator(pipeline, history, conditions, slots).timings()


@dataclass(frozen=True)
class Estimator:
    """`history` holds only the pipeline's own times."""

    pipeline: Pipeline
    history: History
    conditions: Conditions
    slots: int

    def timings(self) -> dict[str, tuple[Timing, ...] | None]:
        timings = {each.id: stated_timings(each, self._margin) for each in self.pipeline.applications}
        unstated: defaultdict[str, list[Application]] = defaultdict(list)
        for application in self.pipeline.applications:
            if timings[application.id] is None:
                unstated[application.entry].append(application)
        for entry, members in unstated.items():
            timings.update(self._learn(members, self._recorded.get(entry, ()), self.conditions.warm))
        return timings

    def observation(self, name: str, level: int, seconds: float, concurrency: float) -> Observation:
        """An attempt that has succeeded in the present run."""
        application, now = self.pipeline.by_id[name], self.conditions
        return Observation(
            application.plain_id,
            now.code.get(name, ""),
            level,
            setting_of(application, level),
            seconds,
            recorded_at=0.0,
            run="",
            cores=now.cores or 1,
            input_bytes=now.input_bytes.get(name),
            concurrency=concurrency,
            copy_of=application.copy_of or "",
            common_code=now.common_code.get(name, ""),
        )

    def revised(self, names: Sequence[str], fresh: Sequence[Observation]) -> dict[str, tuple[Timing, ...]]:
        """For applications of one entry, given what the present run has measured of that entry."""
        members = [self.pipeline.by_id[name] for name in names]
        return self._learn(members, [*self._recorded.get(fresh[0].entry, ()), *recent(fresh)], warm=True)

    def _learn(
        self, members: Sequence[Application], observations: Sequence[Observation], warm: bool
    ) -> dict[str, tuple[Timing, ...]]:
        history, timings = EntryHistory(observations), {}
        fitted: dict[Hashable, tuple[Timing, ...]] = {}
        for application in members if observations else ():
            if (sample := history.sample_for(application, self.conditions)) is None:
                continue
            opens_session = not (warm or application.upstream)
            size = round(math.log1p(self.conditions.input_bytes.get(application.id, 0)) / _LIKE_SIZES)
            whose = None if sample.borrowed else application.plain_id
            likeness = (whose, self._overlaps[application.id], opens_session, size)
            if likeness not in fitted:
                fitted[likeness] = self._fit(application, sample, opens_session)
            timings[application.id] = fitted[likeness]
        return timings

    def _fit(self, application: Application, sample: Sample, opens_session: bool) -> tuple[Timing, ...]:
        # Imported late: a pipeline that needs no model does not wait for numpy.
        from paceline.controller.estimation.evidence import gather
        from paceline.controller.estimation.learned import learned_timings

        evidence = gather(self.pipeline, application, sample.observations, self.conditions)
        timings = learned_timings(evidence, self._overlaps[application.id], self._margin, opens_session)
        if not sample.borrowed:
            return timings
        note = f"from the other copies of {application.copy_of}"
        return tuple(replace(each, source=f"{each.source}; {note}") for each in timings)

    @property
    def _margin(self) -> float:
        margin = self.pipeline.settings.margin
        return DEFAULT_MARGIN if margin is None else margin

    @cached_property
    def _recorded(self) -> Mapping[str, Sequence[Observation]]:
        return by_entry(self.history.observations)

    @cached_property
    def _overlaps(self) -> Mapping[str, Overlap]:
        return overlaps(self.pipeline.applications, self.slots)
