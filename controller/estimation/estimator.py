"""The times of every application at every level. What the file states comes before the history."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from paceline.controller.estimation.copies import EntryHistory, Sample, by_entry, recent
from paceline.controller.estimation.overlap import Overlap, overlaps
from paceline.controller.estimation.scatter import DEFAULT_MARGIN
from paceline.controller.estimation.settings import setting_of
from paceline.controller.estimation.stated import stated_timings
from paceline.controller.slots import TRANSFER_SLOTS, slots_of
from paceline.controller.timing import Conditions, History, Observation, Timing
from paceline.dsl.pipeline import Application, Pipeline

# Copies and days share one fit where their inputs differ in size by less than this share.
_LIKE_SIZES = 0.1
# Seconds to begin and to publish, and bytes a second.
_USUAL_TRANSFER, _WORST_TRANSFER = (3.0, 50e6), (20.0, 10e6)


def estimate(
    pipeline: Pipeline, history: History, conditions: Conditions, slots: int
) -> Mapping[str, tuple[Timing, ...] | None]:
    """A `Timing` for each level, by application id; None where there are no times to go on."""
    return Estimator(pipeline, history, conditions, slots).timings()


@dataclass(frozen=True)
class Estimator:
    """`history` holds only the pipeline's own times. `slots` is for a pipeline that names no clusters.

    Without `spreads`, a learned time may have only its average and its worst, which take less work to find.
    """

    pipeline: Pipeline
    history: History
    conditions: Conditions
    slots: int
    spreads: bool = True
    _overlaps: dict[str, Mapping[str, Overlap]] = field(default_factory=dict, init=False)
    _timings: dict[str, dict[str, tuple[Timing, ...] | None]] = field(default_factory=dict, init=False)

    def timings(self, cluster: str = "") -> dict[str, tuple[Timing, ...] | None]:
        """Of the applications that may run on the cluster."""
        if cluster not in self._timings:
            self._timings[cluster] = self._timings_on(cluster)
        return dict(self._timings[cluster])

    def _timings_on(self, cluster: str) -> dict[str, tuple[Timing, ...] | None]:
        there = [each.on(cluster) for each in self.pipeline.applications if cluster in each.clusters]
        timings = stated_timings(there, self._margin)
        unstated: defaultdict[str, list[Application]] = defaultdict(list)
        for application in there:
            if timings[application.id] is None:
                unstated[application.entry].append(application)
        now = self.conditions.on(cluster)
        for entry, members in unstated.items():
            timings.update(self._learn(members, self._recorded.get(entry, ()), now, cluster))
        for transfer in (each for each in there if each.kind == "transfer" and timings[each.id] is None):
            timings[transfer.id] = (_assumed_transfer(now.input_bytes.get(transfer.id, 0)),)
        return timings

    def observation(
        self, name: str, level: int, seconds: float, concurrency: float, cluster: str = ""
    ) -> Observation:
        """An attempt that has succeeded in the present run."""
        application, now = self.pipeline.by_id[name], self.conditions.on(cluster)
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
            cluster=cluster,
        )

    def revised(
        self, names: Sequence[str], fresh: Sequence[Observation], cluster: str = ""
    ) -> dict[str, tuple[Timing, ...]]:
        """For applications of one entry, given what the present run has measured of that entry."""
        there = (self.pipeline.by_id[name].on(cluster) for name in names)
        allowed = [each for each in there if cluster in each.clusters]
        stated = stated_timings(allowed, self._margin)
        members = [each for each in allowed if not stated[each.id]]
        observations = [*self._recorded.get(fresh[0].entry, ()), *recent(fresh)]
        return self._learn(members, observations, replace(self.conditions.on(cluster), warm=True), cluster)

    def _learn(
        self,
        members: Sequence[Application],
        observations: Sequence[Observation],
        now: Conditions,
        cluster: str,
    ) -> dict[str, tuple[Timing, ...]]:
        here = [each for each in observations if each.cluster == cluster]
        is_new_here = not any(each.finished for each in here)
        history, timings = EntryHistory(_as_hints(observations) if is_new_here else here), {}
        fitted: dict[Hashable, tuple[Timing, ...]] = {}
        for application in members if observations else ():
            if (sample := history.sample_for(application, now)) is None:
                continue
            overlap = self._overlaps_on(cluster)[application.id]
            opens_session = not (now.warm or application.upstream)
            size = round(math.log1p(now.input_bytes.get(application.id, 0)) / _LIKE_SIZES)
            likeness = (None if sample.borrowed else application.plain_id, overlap, opens_session, size)
            if likeness not in fitted:
                fit = self._fit(application, sample, now, overlap, opens_session)
                source = "estimated from its history on another cluster"
                fitted[likeness] = tuple(replace(each, source=source) for each in fit) if is_new_here else fit
            timings[application.id] = fitted[likeness]
        return timings

    def _fit(
        self, application: Application, sample: Sample, now: Conditions, overlap: Overlap, opens_session: bool
    ) -> tuple[Timing, ...]:
        # Imported late: a pipeline that needs no model does not wait for numpy.
        from paceline.controller.estimation.evidence import gather
        from paceline.controller.estimation.learned import learned_timings

        evidence = gather(self.pipeline, application, sample.observations, now)
        timings = learned_timings(evidence, overlap, self._margin, opens_session, spreads=self.spreads)
        if not sample.borrowed:
            return timings
        note = f"from the other copies of {application.copy_of}"
        return tuple(replace(each, source=f"{each.source}; {note}") for each in timings)

    def _overlaps_on(self, cluster: str) -> Mapping[str, Overlap]:
        if cluster not in self._overlaps:
            every = self.pipeline.applications
            transfers = {each.id for each in every if cluster in each.clusters and each.kind == "transfer"}
            steps = {each.id for each in every if cluster in each.clusters} - transfers
            slots = slots_of(self.pipeline.settings, self.conditions, cluster) if cluster else self.slots
            found = dict(overlaps(every, slots, steps))
            self._overlaps[cluster] = found | dict(
                overlaps(every, TRANSFER_SLOTS, transfers) if transfers else {}
            )
        return self._overlaps[cluster]

    @property
    def _margin(self) -> float:
        margin = self.pipeline.settings.margin
        return DEFAULT_MARGIN if margin is None else margin

    @cached_property
    def _recorded(self) -> Mapping[str, Sequence[Observation]]:
        return by_entry(self.history.observations)


def _as_hints(observations: Sequence[Observation]) -> list[Observation]:
    """Another cluster's times say as much as those of an earlier script."""
    return [replace(each, code=each.code + each.cluster + "?", common_code="?") for each in observations]


def _assumed_transfer(size: int) -> Timing:
    average, worst = (fixed + size / speed for fixed, speed in (_USUAL_TRANSFER, _WORST_TRANSFER))
    return Timing(average, worst, "assumed: this transfer has not been measured yet")
