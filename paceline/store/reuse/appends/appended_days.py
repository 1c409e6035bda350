"""Finds what has appended a day of a backfill, under whatever key a night or another backfill stored it."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path

from paceline.dsl.dates import parse_date
from paceline.dsl.pipeline import Application
from paceline.dsl.secrets import shown_parameters
from paceline.store.reuse.fingerprints import Fingerprints
from paceline.store.reuse.results import StoredResult, read_result, results_by_key


class AppendedDays:
    """The stored results are read once."""

    def __init__(self, fingerprints: Fingerprints, state: Path) -> None:
        self._fingerprints = fingerprints
        self._state = state

    def results_of(self, application: Application) -> dict[str, StoredResult]:
        """By key: those whose rows it would append a second time.

        They were made from the same arguments all the way up. For a date, the same files and parameters
        will do, since neither an edit nor a later `{today}` makes it another day.
        """
        pipeline, day = self._fingerprints.pipeline, application.day
        if not (pipeline.backfill and day and application.appends):
            return {}
        key = self._fingerprints.key(application)
        old = read_result(self._state, key)
        # An earlier release stored no day, so the key alone can tell.
        if old and not old.lineage and self._fingerprints.has_key_of_its_day(application, day):
            return {key: old}
        if not self._by_day[day.value]:
            return {}
        lineage, origin = self._fingerprints.lineage(application), self._fingerprints.origin(application)
        now = shown_parameters(pipeline.parameters_of(application), self._fingerprints.secrets)

        def has_same_parameters(result: StoredResult) -> bool:
            names = now.keys() & result.parameters.keys() - pipeline.following_today
            return all(result.parameters[name] == now[name] for name in names)

        return {
            key: result
            for key, result in self._by_day[day.value].items()
            if result.lineage == lineage
            or (result.origin == origin and parse_date(day.value) and has_same_parameters(result))
        }

    def backfilled(self, application: Application) -> dict[str, StoredResult]:
        """By key: what a backfill appended for the very parameters of a plain run."""
        pipeline = self._fingerprints.pipeline
        if pipeline.backfill or not (application.appends and pipeline.parameters):
            return {}
        lineage = self._fingerprints.lineage(application)
        now = shown_parameters(pipeline.parameters, self._fingerprints.secrets)
        return {
            key: result
            for key, result in self._appends.items()
            if result.in_backfill and (result.lineage, result.parameters) == (lineage, now)
        }

    @cached_property
    def _appends(self) -> dict[str, StoredResult]:
        return {key: result for key, result in results_by_key(self._state) if result.lineage}

    @cached_property
    def _by_day(self) -> defaultdict[str | None, dict[str, StoredResult]]:
        backfill = self._fingerprints.pipeline.backfill
        assert backfill
        found: defaultdict[str | None, dict[str, StoredResult]] = defaultdict(dict)
        for key, result in self._appends.items():
            found[result.parameters.get(backfill.parameter)][key] = result
        return found
