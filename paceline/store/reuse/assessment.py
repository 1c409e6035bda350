"""Decides which stored results still stand, and says why the others do not. Writes nothing."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from paceline.dsl.pipeline import Application, Pipeline
from paceline.dsl.secrets import redact
from paceline.dsl.selection import require_memory_producers
from paceline.store.backends.base import fingerprint
from paceline.store.backends.registry import Storages
from paceline.store.journal.entries import DirectWriteBegan, Entry, PublishBegan, PublishEnded
from paceline.store.journal.records import ApplicationSettled, AttemptStarted, RunOpened
from paceline.store.journal.run_folders import lineage
from paceline.store.reuse.code import UNREADABLE, content_digest
from paceline.store.reuse.fingerprints import MISSING, Fingerprints
from paceline.store.reuse.inputs import input_fingerprints
from paceline.store.reuse.results import StoredResult, read_result


@dataclass(frozen=True)
class Verdict:
    """With a level: the stored result can be reused, provided that no upstream application reruns."""

    level: int | None
    reason: str


def assess(
    pipeline: Pipeline,
    state: Path,
    environ: Mapping[str, str],
    *,
    force: bool = False,
    resuming: str | None = None,
    selected: Collection[str] | None = None,
) -> Mapping[str, Verdict]:
    """A verdict for every application. One outside `selected` will not run, so it makes no other stale."""
    chosen = frozenset(pipeline.by_id if selected is None else selected)
    require_memory_producers(pipeline, chosen)
    fingerprints = Fingerprints(pipeline, environ)
    assessor = _Assessor(fingerprints, Storages.of(pipeline, environ), state, force, resuming)
    verdicts: dict[str, Verdict] = {}
    for application in pipeline.applications:
        rerunning = [each for each in application.upstream if verdicts[each].level is None and each in chosen]
        verdict = assessor.verdict(application, rerunning)
        verdicts[application.id] = Verdict(verdict.level, redact(verdict.reason, fingerprints.secrets))
    _rerun_for_memory_ports(pipeline, verdicts, chosen, assessor.is_done)
    return verdicts


def _rerun_for_memory_ports(
    pipeline: Pipeline, verdicts: dict[str, Verdict], selected: frozenset[str], is_done: Callable[[str], bool]
) -> None:
    """A memory port is gone with its session, so a consumer that runs takes the producer with it.

    On a resume a producer that is done stays so: it is run again within the attempt that needs it.
    """
    followers: defaultdict[str, list[str]] = defaultdict(list)
    for application in pipeline.applications:
        for each in application.upstream:
            followers[each].append(application.id)
    rerunning = [name for name, verdict in verdicts.items() if verdict.level is None]
    for name in filter(selected.__contains__, rerunning):  # the list grows meanwhile
        producers = (each for each in pipeline.memory_producers(pipeline.by_id[name]) if not is_done(each))
        reasons = dict.fromkeys(producers, f"{name} runs, and reads its mem: port")
        reasons |= dict.fromkeys(followers[name], f"upstream {name} reruns")
        for other, reason in reasons.items():
            if verdicts[other].level is not None:
                verdicts[other] = Verdict(None, reason)
                rerunning.append(other)


def unfinished_appends(pipeline: Pipeline, state: Path, run: str) -> list[str]:
    """The applications that a resume must not repeat: an append began, did not finish, and has no retries."""
    journals = lineage(state, run)
    unfinished: set[str] = set()
    for entries in reversed(journals.values()):
        unfinished |= {e.application for e in entries if isinstance(e, AttemptStarted | DirectWriteBegan)}
        unfinished -= _finished(entries)
    return [
        each.id
        for each in pipeline.applications
        if each.id in unfinished and each.appends and not each.retries
    ]


def stored_level(fingerprints: Fingerprints, application: Application, stored: StoredResult) -> int | None:
    """The level that now has the stored setting: its old number if possible."""
    levels = sorted(range(1, application.level_count + 1), key=lambda level: level != stored.level)
    matching = (
        level for level in levels if fingerprints.setting(application, level, stored.salt) == stored.setting
    )
    return next(matching, None)


def _finished(entries: list[Entry]) -> set[str]:
    return {
        entry.application
        for entry in entries
        if (isinstance(entry, PublishEnded) and entry.published)
        or (isinstance(entry, PublishBegan) and not entry.moves and not entry.copies)  # all is in place
        or (isinstance(entry, ApplicationSettled) and entry.status == "succeeded")
    }


class _Assessor:
    def __init__(
        self, fingerprints: Fingerprints, storages: Storages, state: Path, force: bool, resuming: str | None
    ) -> None:
        self._storages = storages
        self._probed: dict[Hashable, str | None] = {}
        self._fingerprints = fingerprints
        self._results = {
            application.id: read_result(state, fingerprints.key(application))
            for application in fingerprints.pipeline.applications
        }
        journals = lineage(state, resuming)
        self._resumed_runs = journals.keys()
        self._finished = {each for entries in journals.values() for each in _finished(entries)}
        self._force = force or any(
            isinstance(entry, RunOpened) and entry.options.get("force")
            for entries in journals.values()
            for entry in entries[:1]
        )

    def is_done(self, name: str) -> bool:
        """Whether it finished in the run that is being resumed."""
        stored = self._results[name]
        return stored is not None and (stored.run in self._resumed_runs or name in self._finished)

    def verdict(self, application: Application, rerunning: list[str]) -> Verdict:
        stored = self._results[application.id]
        done = self.is_done(application.id)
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
            level, f"finished in run {stored.run}" if done else f"unchanged since run {stored.run}"
        )

    def _never_reused_because(self, application: Application) -> str | None:
        if self._force:
            return "--force was given"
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
        yield from _output_changes(self._storages, application, stored)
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

    def _code_and_setting_changes(
        self, application: Application, stored: StoredResult, level: int
    ) -> Iterator[str]:
        code = self._fingerprints.code(application)
        for path in sorted({*code, *stored.code}, key=lambda each: (each != application.path, each)):
            if (code.get(path) or content_digest(path)) != stored.code.get(path):
                yield f"{'script' if path == application.path else 'module'} {path} changed"
        settings = self._fingerprints.settings(application, level, stored.salt)
        for name in {**settings, **stored.settings}:
            if settings.get(name) != stored.settings.get(name):
                yield f"{name} changed"

    def _upstream_changes(self, application: Application, stored: StoredResult) -> Iterator[str]:
        for each in application.upstream:
            result = self._results[each]
            if (result and result.token) != stored.upstream.get(each):
                yield f"upstream {each} has rerun since"

    def _input_changes(self, application: Application, stored: StoredResult) -> Iterator[str]:
        now = input_fingerprints(self._fingerprints, self._storages, application)
        for port, found, then in zip(application.inputs, now, stored.inputs, strict=True):
            location = self._fingerprints.pipeline.source_of(port).location
            if found in (MISSING, UNREADABLE):
                yield f"input {location} is {found}"
            elif found != then:
                yield f"input {location} changed"


def _output_changes(storages: Storages, application: Application, stored: StoredResult) -> Iterator[str]:
    for port, (output, then) in enumerate(zip(application.outputs, stored.outputs, strict=True), 1):
        target = storages.target_of(output)
        if target is None:
            continue
        try:
            files = target.listing()
        except OSError:
            yield f"output {output.location} is unreadable"
            continue
        if files is None:
            yield f"output {output.location} is missing"
        elif output.write == "append":
            # Others may append too. Only what this application added has to be there.
            added = stored.appended.get(str(port), {})
            if any(name not in files or files[name][0] < size for name, size in added.items()):
                yield f"output {output.location} has lost what was appended"
        elif fingerprint(files) != then:
            yield f"output {output.location} changed"
