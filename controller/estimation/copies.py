"""What a `for-each` copy takes from the history of the other copies of its entry."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from paceline.controller.timing import Conditions, Observation
from paceline.dsl.pipeline import Application

_LATEST = 24


@dataclass(frozen=True)
class Sample:
    """What to learn one application's times from, oldest first. If `borrowed`, they are the other copies'."""

    observations: Sequence[Observation]
    borrowed: bool = False


class EntryHistory:
    """The observations of one entry of the files: an application, or all its copies and days."""

    def __init__(self, observations: Sequence[Observation]) -> None:
        self._all = observations
        self._by_copy: defaultdict[str, list[Observation]] = defaultdict(list)
        for each in observations:
            self._by_copy[each.application].append(each)

    def sample_for(self, application: Application, now: Conditions) -> Sample | None:
        """None if nothing has finished: killed attempts alone put no ceiling on anything."""
        own = self._by_copy.get(application.plain_id, [])
        finished = [each for each in own if each.finished]
        if not application.copy_of:
            return Sample(own) if finished else None
        code, common = now.code.get(application.id, ""), now.common_code.get(application.id, "")
        if finished and (any(each.code == code for each in finished) or common not in self._common_codes):
            return Sample([*self._shape_beyond(own), *own])
        if not self._common_codes:
            return None
        # Only the item sets their code apart, and that is no edit.
        alike = (replace(each, code=code) if each.common_code == common else each for each in self._recent)
        return Sample(list(alike), borrowed=True)

    def _shape_beyond(self, own: Sequence[Observation]) -> Sequence[Observation]:
        """Another copy's times, if it has tried more. Its code differs, so they lend only proportions."""
        return self._widest if len(_settings(self._widest)) > len(_settings(own)) else ()

    @cached_property
    def _widest(self) -> Sequence[Observation]:
        return max(reversed(self._by_copy.values()), key=lambda each: len(_settings(each)))

    @cached_property
    def _recent(self) -> Sequence[Observation]:
        return recent(self._all)

    @cached_property
    def _common_codes(self) -> set[str]:
        return {each.common_code for each in self._recent if each.finished}


def by_entry(observations: Iterable[Observation]) -> dict[str, list[Observation]]:
    recorded: dict[str, list[Observation]] = {}
    for each in observations:
        recorded.setdefault(each.entry, []).append(each)
    return recorded


def recent(observations: Sequence[Observation]) -> Sequence[Observation]:
    """The latest, with the newest of each setting and the slowest of those that are like it.

    The model's cost is cubic in its points, and an entry may have thousands of copies.
    """
    newest: dict[Hashable, int] = {}
    slowest: dict[Hashable, int] = {}
    for index, each in enumerate(observations):
        newest[each.setting, each.finished, each.cluster] = index
        kind = (each.setting, each.cluster, each.run)
        if each.seconds >= observations[slowest.get(kind, index)].seconds:
            slowest[kind] = index
    kept = {*newest.values(), *range(len(observations))[-_LATEST:]}
    kept |= {slowest[each.setting, each.cluster, each.run] for each in map(observations.__getitem__, kept)}
    return [observations[index] for index in sorted(kept)]


def _settings(observations: Iterable[Observation]) -> set[str]:
    return {each.setting for each in observations if each.finished}
