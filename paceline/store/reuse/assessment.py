"""Decides which stored results still stand, and says why the others do not. Writes nothing."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import chain
from pathlib import Path
from types import MappingProxyType

from paceline.dsl.copying import replace
from paceline.dsl.pipeline import Application, DirectInput, Edge, Pipeline
from paceline.dsl.secrets import redact
from paceline.dsl.selection import require_memory_producers, with_ancestors
from paceline.store.arrivals import Arrivals, described, waited_inputs
from paceline.store.backends.registry import Storages
from paceline.store.journal.records import RunOpened
from paceline.store.journal.run_folders import resume_chain
from paceline.store.reuse.appends import append_warnings
from paceline.store.reuse.appends.appended_days import AppendedDays
from paceline.store.reuse.appends.unfinished import appended_in_part, finished_in
from paceline.store.reuse.code import UNREADABLE, content_digest
from paceline.store.reuse.fingerprints import MISSING, Fingerprints
from paceline.store.reuse.inputs import input_fingerprint, input_fingerprints
from paceline.store.reuse.left_results import sources_of
from paceline.store.reuse.old_results import OldResults
from paceline.store.reuse.outputs import OutputCheck
from paceline.store.reuse.results import StaleResult, StoredResult, read_result
from paceline.store.reuse.verdicts import Verdict as Verdict
from paceline.store.reuse.verdicts import done_out_of_order, spread_reruns


def assess(
    pipeline: Pipeline,
    state: Path,
    environ: Mapping[str, str],
    *,
    force: bool = False,
    resuming: str | None = None,
    selected: Collection[str] | None = None,
    arrived: Collection[str] = (),
    left: Mapping[str, StaleResult] = MappingProxyType({}),
    may_stand: Collection[str] = (),
) -> Mapping[str, Verdict]:
    """A verdict for every application. One outside `selected` will not run, so it makes no other stale.

    The late inputs of those in `arrived` are known to be whole. Those `left` are taken to stay stale,
    and the appends that `may_stand` would then be reused.
    """
    chosen = frozenset(pipeline.by_id if selected is None else selected)
    require_memory_producers(pipeline, chosen)
    fingerprints = Fingerprints(pipeline, environ)
    assessor = Assessor(fingerprints, Storages.of(pipeline, environ), state, force, resuming)
    verdicts: dict[str, Verdict] = {}
    for application in pipeline.applications:
        rerunning = [
            each for each in application.runs_after if verdicts[each].level is None and each in chosen
        ]
        verdict = assessor.verdict(application, rerunning)
        name, awaits = application.id, ""
        is_settled = verdict.level and (application.day or assessor.is_done(name))
        if name in chosen and name not in arrived and not is_settled:
            awaits = redact(assessor.awaited_by(application), fingerprints.secrets)
        if awaits:
            verdict = Verdict(None, f"it waits for {awaits}")
        verdicts[name] = replace(verdict, reason=redact(verdict.reason, fingerprints.secrets), awaits=awaits)
        if verdict.level is None and name in left:
            verdicts[name] = assessor.leave(name, left[name])
    kept = {*assessor.kept_appends, *left, *(name for name, each in verdicts.items() if each.stands_alone)}
    spread_reruns(pipeline, verdicts, chosen, assessor.is_done, kept, may_stand)
    running = {name for name in chosen if verdicts[name].level is None}
    for name, warning in chain(
        assessor.warnings(verdicts, chosen), appended_in_part(pipeline, state, running)
    ):
        said = " ".join(filter(None, (verdicts[name].warning, warning)))
        verdicts[name] = replace(verdicts[name], warning=redact(said, fingerprints.secrets))
    return verdicts


def stored_level(fingerprints: Fingerprints, application: Application, stored: StoredResult) -> int | None:
    """The level that now has the stored setting: its old number if possible."""
    levels = sorted(range(1, application.level_count + 1), key=lambda level: level != stored.level)
    matching = (
        level for level in levels if fingerprints.setting(application, level, stored.salt) == stored.setting
    )
    return next(matching, None)


class Assessor:
    def __init__(
        self, fingerprints: Fingerprints, storages: Storages, state: Path, force: bool, resuming: str | None
    ) -> None:
        self._storages = storages
        self._absent_because = cache(partial(Arrivals(storages).absent_because, now=0.0))
        self._probed: dict[Hashable, str | None] = {}
        self._fingerprints = fingerprints
        self._old = OldResults(fingerprints.pipeline, state)
        self._outputs = OutputCheck(fingerprints, storages, state)
        self._appended_days = AppendedDays(fingerprints, state)
        # Hundreds of copies may read one table.
        self._input_fingerprints = partial(
            input_fingerprints, fingerprints, storages, take=cache(input_fingerprint)
        )
        self._results = {
            application.id: read_result(state, fingerprints.key(application))
            for application in fingerprints.pipeline.applications
        }
        journals = resume_chain(state, resuming)
        self.kept_appends: dict[str, str | None] = {}  # in a backfill, with what has changed since
        self._moved: set[str] = set()
        self._resumed_runs = journals.keys()
        self._finished = {each for entries in journals.values() for each in finished_in(entries)}
        self._force = force or any(
            isinstance(entry, RunOpened) and entry.options.get("force")
            for entries in journals.values()
            for entry in entries[:1]
        )

    def is_done(self, name: str) -> bool:
        """Whether it finished in the run that is being resumed."""
        stored = self._results[name]
        return stored is not None and (stored.run in self._resumed_runs or name in self._finished)

    def awaited_by(self, application: Application) -> str:
        return ", ".join(map(described, filter(self._absent_because, waited_inputs(application))))

    def leave(self, name: str, stale: StaleResult) -> Verdict:
        """Those that follow are judged as if it stayed stale."""
        self._results[name] = stale.stored
        self._moved.update([name] * stale.is_moved)
        return Verdict(stale.level, "it is left stale", stale=stale)

    def level_as_made(self, application: Application, stored: StoredResult) -> tuple[int | None, str]:
        """The level of a result that is out of date in nothing but its inputs. Otherwise what else it is."""
        level = stored_level(self._fingerprints, application, stored)
        if level is None or level < application.min_level:
            return None, "its last result is at a level that it may no longer have"
        changes = chain(
            self._code_and_setting_changes(application, stored, level),
            self._outputs.changes(application, stored),
        )
        return (None, change) if (change := next(changes, None)) else (level, "")

    def verdict(self, application: Application, rerunning: list[str]) -> Verdict:
        stored = self._results[application.id]
        done = self.is_done(application.id)
        if done or not self._force:
            for key, earlier in self._appended_days.results_of(application).items():
                if self._outputs.holds_appended(application, earlier, key):
                    return self._keep_append(application, earlier, rerunning)
            if stored and not application.appends and self._is_of_its_day(application, stored):
                done = done or stored.in_backfill
            if stored and stored.on_stale and (kept := self._keep_append_on_stale(application, stored)):
                return kept
        if not done and (reason := self._never_reused_because(application)):
            return Verdict(None, reason)
        if stored is None:
            other = " with these arguments" if application.appends else ""
            return Verdict(None, f"it never ran{other}, or its last write did not finish")
        level = stored_level(self._fingerprints, application, stored)
        if level is None:
            return Verdict(None, "the setting of its stored result is no longer among its levels")
        if level < application.min_level:
            return Verdict(None, f"its stored result is at level {level}, below its min-level")
        if reason := next(self._changes(application, stored, level, rerunning, done), None):
            return Verdict(None, reason)
        return Verdict(
            level,
            f"finished in run {stored.run}" if done else f"unchanged since run {stored.run}",
            effect=stored.had_effect and not application.repeatable,
        )

    def _is_of_its_day(self, application: Application, stored: StoredResult) -> bool:
        backfill, day = self._fingerprints.pipeline.backfill, application.day
        return bool(backfill and day and stored.parameters.get(backfill.parameter) == day.value)

    def _keep_append(self, application: Application, stored: StoredResult, rerunning: list[str]) -> Verdict:
        """A backfill does what is missing, and a day that was appended is not."""
        level = stored_level(self._fingerprints, application, stored) or application.level_count
        replaced = (each for each in application.outputs if not each.accumulates)
        changes = chain(
            (f"output {each.location} is missing" for each in replaced if self._outputs.is_missing(each)),
            self._code_and_setting_changes(application, stored, level),
            (f"upstream {each} reruns" for each in rerunning),
            self._input_changes(application, stored, direct_only=True),
        )
        self.kept_appends[application.id] = next(changes, None)
        return Verdict(max(level, application.min_level), f"it appended this day in run {stored.run}")

    def _keep_append_on_stale(self, application: Application, stored: StoredResult) -> Verdict | None:
        """The refresh of what was stale brings no new rows, so they must not be appended a second time."""
        pipeline = self._fingerprints.pipeline
        above = map(pipeline.by_id.__getitem__, with_ancestors(pipeline, {application.id}))
        if stored.lineage != self._fingerprints.lineage(application) or any(
            map(self._unknowable_because, above)
        ):
            return None
        level = self.level_as_made(application, stored)[0]
        if not (
            level
            and stored.sources.items() <= sources_of(self._fingerprints, self._storages, application).items()
        ):
            return None
        reason = f"it appended these rows in run {stored.run}"
        return Verdict(level, reason, append_warnings.made_on_stale(application, stored), stands_alone=True)

    def warnings(
        self, verdicts: Mapping[str, Verdict], selected: Collection[str]
    ) -> Iterator[tuple[str, str]]:
        """Of rows that may end up doubled, or missing."""
        chosen = [each for each in self._fingerprints.pipeline.applications if each.id in selected]
        running = [each for each in chosen if verdicts[each.id].level is None]
        doubts = self._outputs.doubts
        yield from [(name, doubts[name]) for name in doubts if name in selected and verdicts[name].level]
        yield from done_out_of_order(self._fingerprints.pipeline, verdicts, selected)
        yield from append_warnings.kept_though_changed(chosen, self.kept_appends)
        yield from append_warnings.kept_unseen(chosen, self.kept_appends, self._storages)
        backfilled = dict(self._backfilled(running))
        yield from backfilled.items()
        if not any(each.appends and self._results[each.id] for each in running):
            return
        with_new_data: set[str] = set()
        for each in running:
            stored = self._results[each.id]
            if (
                stored is None
                or verdicts[each.id].awaits
                or with_new_data.intersection(each.upstream)
                or self._has_new_data(each, stored)
            ):
                with_new_data.add(each.id)
                if stored and MISSING in stored.sources.values():
                    yield each.id, append_warnings.again_after_stale(each, stored)
            elif each.appends and each.id not in backfilled and not any(self._outputs.changes(each, stored)):
                yield each.id, append_warnings.same_input(each, stored, verdicts[each.id].reason)

    def _backfilled(self, running: Sequence[Application]) -> Iterator[tuple[str, str]]:
        for each in running:
            for key, earlier in self._appended_days.backfilled(each).items():
                if self._outputs.holds_appended(each, earlier, key):
                    yield each.id, append_warnings.backfilled(each, earlier)

    def _has_new_data(self, application: Application, stored: StoredResult) -> bool:
        """Whether it may be given other data than last time, rather than the same again."""
        if self._unknowable_because(application):
            return True
        level = stored_level(self._fingerprints, application, stored) or 1
        settings = self._settings(application, stored, level)
        now = self._input_fingerprints(application)
        return (
            (not application.appends and settings != stored.settings)
            or any(self._upstream_changes(application, stored))
            or any(
                isinstance(port, DirectInput) and found != then
                for port, found, then in zip(application.inputs, now, stored.inputs, strict=False)
            )
        )

    def _never_reused_because(self, application: Application) -> str | None:
        return "--force was given" if self._force else self._unknowable_because(application)

    def _unknowable_because(self, application: Application) -> str | None:
        if application.always:
            return "it has always: true"
        if not application.reuse:
            return "it has reuse: false" + ("" if application.outputs else ", the default with no outputs")
        for number, port in enumerate(application.inputs, 1):
            source = self._fingerprints.pipeline.source_of(port)
            if source.kind == "path" and not source.check:
                return f"input {number} is on storage that Paceline cannot check"
        return None

    def _changes(
        self, application: Application, stored: StoredResult, level: int, rerunning: list[str], done: bool
    ) -> Iterator[str]:
        """Lazy, so that data is listed only when nothing cheaper has changed."""
        yield from self._unreachable(application)
        yield from self._outputs.changes(application, stored)
        if not (done and application.appends):  # a resume carries on; it does not append a second version
            yield from self._code_and_setting_changes(application, stored, level)
        yield from (f"upstream {each} reruns" for each in rerunning)
        if not (done and application.appends):
            yield from self._upstream_changes(application, stored)
            yield from self._input_changes(application, stored)

    def _unreachable(self, application: Application) -> Iterator[str]:
        """Each volume is tried once, so that a store that is down costs one wait."""
        ports = (*application.outputs, *map(self._fingerprints.pipeline.source_of, application.inputs))
        for volume, path in self._storages.volumes_of(ports).items():
            if volume not in self._probed:
                self._probed[volume] = path.unreachable_because()
            if problem := self._probed[volume]:
                yield problem

    def _settings(self, application: Application, stored: StoredResult, level: int) -> Mapping[str, str]:
        return self._old.comparable(self._fingerprints.settings(application, level, stored.salt), stored)

    def _code_and_setting_changes(
        self, application: Application, stored: StoredResult, level: int
    ) -> Iterator[str]:
        code = self._fingerprints.code(application)
        for path in sorted({*code, *stored.code}, key=lambda each: (each != application.path, each)):
            if (code.get(path) or content_digest(path)) != stored.code.get(path):
                yield f"{'script' if path == application.path else 'module'} {path} changed"
        settings = self._settings(application, stored, level)
        for name in {**settings, **stored.settings}:
            if settings.get(name) != stored.settings.get(name):
                yield f"{name} changed"

    def _upstream_changes(self, application: Application, stored: StoredResult) -> Iterator[str]:
        for name, each in application.plain_upstream.items():
            result = self._results[each]
            is_same = (result and result.token) == stored.upstream.get(name)
            if not is_same and not self._is_remade_for_its_day(application, stored, each):
                yield f"upstream {each} has rerun since"

    def _is_remade_for_its_day(self, application: Application, stored: StoredResult, producer: str) -> bool:
        """By a backfill that kept this append. A run of that day must not then take it for new rows."""
        result = self._results[producer]
        return bool(
            application.appends
            and result
            and result.in_backfill
            and result.parameters == stored.parameters
            and self._fingerprints.pipeline.backfill is None
        )

    def _input_changes(
        self, application: Application, stored: StoredResult, *, direct_only: bool = False
    ) -> Iterator[str]:
        now = self._input_fingerprints(application)
        other_days_write = application.day.shared_inputs if application.day else ()
        for number, (port, found, then) in enumerate(
            zip(application.inputs, now, stored.inputs, strict=True)
        ):
            if number in other_days_write or (direct_only and not isinstance(port, DirectInput)):
                continue
            if isinstance(port, Edge) and (
                port.producer in self._moved
                or self._is_remade_for_its_day(application, stored, port.producer)
            ):
                continue
            source = self._fingerprints.pipeline.source_of(port)
            if (
                found == MISSING
                and isinstance(port, DirectInput)
                and self._is_of_its_day(application, stored)
            ):
                continue  # archived since that day was done
            if found in (MISSING, UNREADABLE):
                yield f"input {source.location} is {found}"
            elif found not in (None, then) and not self._outputs.is_writers_own_doing(source):
                yield f"input {source.location} changed"
