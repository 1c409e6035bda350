"""Finds the result that a `stale-ok` application could be left at.

It must be young enough and still whole, and differ from a new one only in its input data and in its date.
An earlier date may have had other paths, so the files are loaded again as they would read on that date.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from datetime import date, timedelta
from functools import cache, cached_property
from pathlib import Path

from paceline.controller.wording import duration
from paceline.dsl import repeating
from paceline.dsl.dates import parse_date
from paceline.dsl.errors import PipelineError
from paceline.dsl.load import PipelineFiles
from paceline.dsl.pipeline import Application, Pipeline
from paceline.dsl.secrets import REDACTED, redact, shown_parameters
from paceline.dsl.selection import with_ancestors
from paceline.store.backends.registry import Storages
from paceline.store.reuse.assessment import Assessor
from paceline.store.reuse.fingerprints import Fingerprints
from paceline.store.reuse.results import StaleResult, StoredResult, result_path, results_by_key

# Each may cost a loading of the files.
MOST_TRIED = 5
_DAY = timedelta(days=1)

_Values = tuple[tuple[str, str], ...]


class Unfit(Exception):
    """Why an application cannot be left stale."""


class LastResults:
    """`now` is a Unix time."""

    def __init__(self, pipeline: Pipeline, state: Path, environ: Mapping[str, str], now: float) -> None:
        self._pipeline = pipeline
        self._state = state
        self._environ = environ
        self._now = now
        self._fingerprints = Fingerprints(pipeline, environ)
        self._parameters = shown_parameters(pipeline.parameters, self._fingerprints.secrets)
        self._files = cache(lambda today: PipelineFiles(pipeline.sources, today=today, require_jars=False))
        self._as_of = cache(self._load)

    def of(self, application: Application) -> StaleResult:
        """The latest that will do. Raises Unfit with what is wrong with the likeliest."""
        assert application.stale_ok
        objections, limit = [], application.stale_ok.age
        ranked = sorted(self._results[application.id], key=lambda each: self._rank(each[1], limit))
        for key, stored in ranked[:MOST_TRIED]:
            try:
                return self._checked(application, key, stored, limit)
            except Unfit as objection:
                objections.append(str(objection))
            except PipelineError as error:
                objections.append(f"the files do not load as they did for run {stored.run}: {error}")
        raise Unfit(redact(next(iter(objections), "it has no earlier result"), self._fingerprints.secrets))

    @cached_property
    def _results(self) -> Mapping[str, list[tuple[str, StoredResult]]]:
        found = defaultdict(list)
        for key, stored in results_by_key(self._state):
            if not stored.made_at:  # from a release that did not record it
                made_at = result_path(self._state, key).stat().st_mtime
                stored = replace(stored, made_at=made_at, today=date.fromtimestamp(made_at).isoformat())
            found[stored.application].append((key, stored))
        return found

    def _rank(self, stored: StoredResult, limit: float) -> tuple[bool, int, timedelta, float]:
        """Those that are likely to do come first, and among them the one of the latest date."""
        gap = max(self._gaps(stored).values(), default=timedelta(0))
        return (
            self._now - stored.made_at >= limit,
            len(self._unexplained(stored, limit)),
            gap,
            -stored.made_at,
        )

    def _checked(self, application: Application, key: str, stored: StoredResult, limit: float) -> StaleResult:
        age = max(self._now - stored.made_at, 0.0)
        if age >= limit:
            raise Unfit(f"its last result is {duration(age)} old, and stale-ok allows {duration(limit)}")
        today = date.fromisoformat(stored.today)
        for name in self._unexplained(stored, limit):
            if not self._follows_from_dates(name, stored, today) and self._depends_on(
                application, name, stored
            ):
                raise Unfit(f"its last result is for {name}={stored.parameters[name]}")
        then, assessor = self._as_of(today, tuple(self._changed(stored).items()))
        earlier = then.pipeline.by_id.get(application.id)
        if earlier is None or then.key(earlier) != key:
            raise Unfit("its last result was written to other outputs")
        level, change = assessor.level_as_made(earlier, stored)
        if level is None:
            raise Unfit(change)
        locations = tuple(output.location for output in earlier.outputs)
        is_moved = locations != tuple(output.location for output in application.outputs)
        if is_moved and (reader := self._untold_reader(application)):
            raise Unfit(
                f"its last result is at {locations[0]}, and {reader} cannot be given that as an input"
            )
        ports = zip(earlier.inputs, application.inputs, strict=False)
        dated = frozenset(position for position, (old, new) in enumerate(ports) if old != new)
        return StaleResult(stored, level, age, locations, is_moved, dated)

    def _changed(self, stored: StoredResult) -> dict[str, str]:
        """The values that parameters had then and have no longer. A secret's is not known."""
        known = {name: value for name, value in stored.parameters.items() if REDACTED not in value}
        return {name: value for name, value in known.items() if self._parameters.get(name, value) != value}

    def _unexplained(self, stored: StoredResult, limit: float) -> list[str]:
        """The changed parameters, but for dates that have moved on by no more days than the limit spans."""
        gaps, most = self._gaps(stored), math.ceil(limit / _DAY.total_seconds()) * _DAY
        return [name for name in self._changed(stored) if not timedelta(0) < gaps.get(name, -_DAY) <= most]

    def _gaps(self, stored: StoredResult) -> dict[str, timedelta]:
        """How far each changed date has moved on."""
        dates = {
            name: (parse_date(value), parse_date(self._parameters[name]))
            for name, value in self._changed(stored).items()
        }
        return {
            name: new.replace(tzinfo=None) - old.replace(tzinfo=None)
            for name, (old, new) in dates.items()
            if old and new
        }

    def _follows_from_dates(self, name: str, stored: StoredResult, today: date) -> bool:
        """Whether it had its default both times, as `{day:%Y%m}` does."""
        now = self._pipeline.parameters
        then = {**now, **self._changed(stored)}
        return (
            self._files(today).default_of(name, then) == then[name]
            and self._files(self._pipeline.today).default_of(name, now) == now[name]
        )

    def _depends_on(self, application: Application, name: str, stored: StoredResult) -> bool:
        other = self._as_of(self._pipeline.today, ((name, stored.parameters[name]),))[0]
        return any(
            each not in other.pipeline.by_id
            or other.call_key(other.pipeline.by_id[each])
            != self._fingerprints.call_key(self._pipeline.by_id[each])
            for each in with_ancestors(self._pipeline, {application.id})
        )

    def _load(self, today: date, changed: _Values) -> tuple[Fingerprints, Assessor]:
        pipeline = self._pipeline
        if changed or today != pipeline.today:
            pipeline = self._files(today).pipeline(
                {**pipeline.parameters, **dict(changed)}, check_inputs=False
            )
        fingerprints = Fingerprints(pipeline, self._environ)
        return fingerprints, Assessor(
            fingerprints, Storages.of(pipeline, self._environ), self._state, False, None
        )

    def _untold_reader(self, application: Application) -> str | None:
        """One that would look for the output at today's path."""
        readers = (
            each.id
            for each in self._pipeline.applications
            if application.id in repeating.reads_published(self._pipeline, each) and not each.always
        )
        return next(readers, None)
