"""Adds to a run's verdicts what may be left stale, and what would then need no new run."""

from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path

from paceline.dsl.copying import replace
from paceline.dsl.pipeline import Pipeline
from paceline.dsl.selection import with_descendants
from paceline.store.journal.records import ApplicationSettled, RunOpened
from paceline.store.journal.run_folders import resume_chain
from paceline.store.reuse.assessment import assess
from paceline.store.reuse.results import StaleResult
from paceline.store.reuse.verdicts import Verdict


def assess_with_stale(
    pipeline: Pipeline,
    state: Path,
    environ: Mapping[str, str],
    now: float,
    *,
    force: bool = False,
    resuming: str | None = None,
    selected: Collection[str],
    arrived: Collection[str] = (),
) -> Mapping[str, Verdict]:
    """As `assess`. Ages count until `now`, a Unix time."""
    judge = partial(
        assess, pipeline, state, environ, force=force, resuming=resuming, selected=selected, arrived=arrived
    )
    verdicts = dict(judge())
    wanted = [each for each in pipeline.applications if each.stale_ok and each.id in selected]
    if not (wanted := [each for each in wanted if verdicts[each.id].level is None]):
        return verdicts
    # Imported late: it brings the schema, which a run's coordinator would wait for and seldom use.
    from paceline.store.reuse.last_results import LastResults, Unfit

    entries = [entry for journal in resume_chain(state, resuming).values() for entry in journal]
    is_forced = force or any(isinstance(each, RunOpened) and each.options.get("force") for each in entries)
    barred = "--force was given" if is_forced else "a backfill makes every day" if pipeline.backfill else ""
    last, found, objections = LastResults(pipeline, state, environ, now), {}, {}
    for application in wanted:
        try:
            if barred:
                raise Unfit(barred)
            found[application.id] = last.of(application)
        except Unfit as objection:
            objections[application.id] = str(objection)
    found |= _pinned(pipeline, found, [each for each in entries if isinstance(each, ApplicationSettled)])
    if_left = judge(left=found) if found else verdicts
    standing = {name: each for name, each in if_left.items() if each.level and not each.stale}
    standing = {name: each for name, each in standing.items() if verdicts[name].level is None}
    if appends := [name for name in standing if pipeline.by_id[name].appends]:
        verdicts = dict(judge(may_stand=appends))
    for name, verdict in verdicts.items():
        if verdict.level is None:
            verdict = replace(verdict, stale=found.get(name), not_stale=objections.get(name, ""))
            if name in standing:
                verdict = replace(verdict, unchanged=standing[name].level, effect=standing[name].effect)
            verdicts[name] = verdict
    return verdicts


def _pinned(
    pipeline: Pipeline, found: Mapping[str, StaleResult], settled: Collection[ApplicationSettled]
) -> dict[str, StaleResult]:
    """A resume does not refresh what finished work has used, since all that would be done twice."""
    stale, succeeded = (
        {each.application for each in settled if each.status == status} for status in ("stale", "succeeded")
    )
    return {
        name: replace(found[name], pinned=True)
        for name in found.keys() & stale - succeeded
        if not succeeded.isdisjoint(with_descendants(pipeline, {name}))
    }
