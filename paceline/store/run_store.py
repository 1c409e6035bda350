"""One run's hold on storage: its journal, its claims on outputs, and the publishing of them.

The process that opens a RunStore may pickle it to one child, which then alone writes. Applications write only
to staging paths, so an attempt that was killed can never publish. A pickled RunStore holds secrets.
"""

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from paceline.dsl.errors import PipelineError
from paceline.dsl.locations import is_uri
from paceline.dsl.pipeline import Application, Day, DirectInput, Pipeline
from paceline.dsl.selection import require_memory_producers
from paceline.store.backends.base import fingerprint
from paceline.store.backends.registry import Storages, endpoints_of
from paceline.store.journal.entries import DirectWriteBegan, Entry, FoldersClaimed, Move, PublishBegan
from paceline.store.journal.records import Record, RunEnded, RunOpened, ShareRead
from paceline.store.journal.redaction import without_secrets
from paceline.store.journal.run_folders import (
    RunFolder,
    attempt_name,
    new_run_id,
    prune,
    resume_chain,
)
from paceline.store.outputs import publishing, receipts, recovery, write_notes
from paceline.store.outputs import staging as attempts
from paceline.store.outputs.admission import Admission, require_reachable
from paceline.store.outputs.checks import review
from paceline.store.outputs.checks.review import WriteRefused
from paceline.store.outputs.delivery import Deliveries
from paceline.store.outputs.improvement import Held, Improvement
from paceline.store.outputs.input_copies import InputCopies
from paceline.store.outputs.joint_publishing import PublishedInPart
from paceline.store.outputs.publishing import Publication, PublishError
from paceline.store.packing import build_tuple, exclusively, sync, write_document
from paceline.store.reuse.appends.appended_days import AppendedDays
from paceline.store.reuse.assessment import assess, stored_level
from paceline.store.reuse.code import UNSEEN, command_files
from paceline.store.reuse.fingerprints import MISSING, Fingerprints
from paceline.store.reuse.left_results import LeftResults
from paceline.store.reuse.results import (
    StoredResult,
    forget_result,
    make_way_for,
    read_result,
    result_path,
    salt_of,
)
from paceline.store.sampling.folders import SampleFolders
from paceline.store.state import SIDE_FOLDER, Listing, make_private, prepare_state, remove_file

__all__ = ["OutputRecord", "PublishError", "PublishedInPart", "RunStore", "WriteRefused", "new_run_id"]


@dataclass(frozen=True)
class OutputRecord:
    """What a consumer is given. `level` and `fingerprint` are None where they cannot be known."""

    location: str
    level: int | None
    fingerprint: str | None


def _records(
    locations: Sequence[str], level: int | None, listings: Sequence[Listing | None]
) -> tuple[OutputRecord, ...]:
    return tuple(
        OutputRecord(location, level, None if files is None else fingerprint(files))
        for location, files in zip(locations, listings, strict=True)
    )


@contextmanager
def _failing_as(error_type: type[Exception], action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        raise error_type(f"cannot {action}: {error.strerror or error}{place}") from error
    except PipelineError as error:  # such as a rendered file that has gone bad since loading
        if error_type is PipelineError:
            raise
        raise error_type(f"cannot {action}: {error}") from error


class RunStore:
    """Made by `open`. The run is alive for as long as any process has `lock_fd` open."""

    def __init__(
        self,
        fingerprints: Fingerprints,
        storages: Storages,
        folder: RunFolder,
        opened: RunOpened,
        overwrite: bool,
    ) -> None:
        self.run = folder.run
        self.folder = folder.path
        self._fingerprints = fingerprints
        self._storages = storages
        self._run_folder = folder
        self._journal = folder.journal()
        self._started_at = opened.started_at
        self._overwrite = overwrite
        self._snapshots: dict[tuple[str, int], attempts.Snapshot] = {}
        self._improvement = Improvement(fingerprints, storages, folder, self._journal)
        self._appended_days = AppendedDays(fingerprints, folder.state)
        self._deliveries = Deliveries(fingerprints.pipeline, storages, folder)
        self._input_copies = InputCopies(fingerprints.pipeline, storages, folder.run)
        self._samples = SampleFolders(fingerprints.pipeline, storages, folder, self._journal)
        self.left = LeftResults(fingerprints, storages)
        self._salt = salt_of(folder.state)
        self.lock_fd = folder.create()
        self._closes_lock = True

    def __getstate__(self) -> dict[str, Any]:
        # In a copy the number may name some other file. The child's hold ends when it exits.
        return self.__dict__ | {"_closes_lock": False}

    @classmethod
    def open(
        cls,
        pipeline: Pipeline,
        state: Path,
        opened: RunOpened,
        *,
        environ: Mapping[str, str],
        overwrite: bool = False,
    ) -> "RunStore":
        """Raises PipelineError with every reason that the run may not begin, and then leaves no run."""
        folder = RunFolder(state.absolute(), opened.run)
        storages = Storages.of(pipeline, environ)
        require_memory_producers(pipeline, opened.selected)
        require_reachable(pipeline, storages, opened.selected)
        with _failing_as(PipelineError, f"use the state folder {state}"):
            prepare_state(folder.state)
            # Under this lock a folder that is being made cannot be taken for a dead run's.
            with exclusively(folder.state / "runs" / ".lock"):
                if opened.resumes and not RunFolder(folder.state, opened.resumes).journal().path.exists():
                    raise PipelineError(
                        f"run {opened.resumes} has just been removed, so it cannot be resumed"
                    )
                recovery.clean_up_dead_runs(folder.state, storages)
                store = cls(Fingerprints(pipeline, environ), storages, folder, opened, overwrite)
        force = bool(opened.options.get("force"))
        verdicts = partial(
            assess, pipeline, state, environ, force=force, resuming=opened.resumes, selected=opened.selected
        )
        admission = Admission(pipeline, storages, folder, opened)
        try:
            with _failing_as(PipelineError, "begin the run"):
                admission.enter(overwrite=overwrite, verdicts=verdicts)
                store._write(opened)
                claimed = FoldersClaimed(tuple(map(str, admission.sides)), endpoints_of(admission.sides))
                store._write(claimed, durable=True)
                sync(folder.path)
                sync(folder.path.parent)
                prune(folder.state, keep=resume_chain(folder.state, opened.run))
        except BaseException:
            admission.withdraw()
            folder.remove()
            os.close(store.lock_fd)
            raise
        return store

    def append(self, record: Record) -> None:
        """After an OSError the journal is as it was."""
        self._write(record, durable=isinstance(record, RunEnded))

    def records(self) -> list[Record]:
        return self._journal.records()

    @property
    def storages(self) -> Storages:
        return self._storages

    def log_path(self, application_id: str, attempt: int) -> Path:
        path = self._run_folder.logs / f"{attempt_name(application_id, attempt)}.log"
        with suppress(OSError):  # made here only so that it is private
            path.touch(0o600)
        return path

    def scratch(self, application_id: str, attempt: int) -> Path:
        return make_private(self._run_folder.scratch / attempt_name(application_id, attempt))

    def stage(
        self,
        application: Application,
        attempt: int,
        level: int,
        effects: write_notes.Effects = "ignore",
        cluster: str = "",
    ) -> tuple[str, ...]:
        """What each `{oN}` is for this attempt. In-place outputs are cleared. May raise PublishError."""
        with _failing_as(PublishError, "prepare the outputs"):
            snapshot = attempts.Snapshot.take(
                self._fingerprints,
                self._storages,
                self._run_folder,
                self._salt,
                application,
                attempt,
                level,
                cluster,
            )
            snapshot = replace(snapshot, result=self.left.marked(application, snapshot.result))
            if application.day:
                self._begin_day(application, application.day, snapshot)
            self._snapshots[application.id, attempt] = snapshot
            paths = attempts.staging_paths(self._storages, self.run, application, attempt)
            for path in filter(None, paths):
                path.parent.tidy()
                path.parent.make_folder()
            write_notes.write_rules(
                self.scratch(application.id, attempt),
                attempts.staged_outputs(self._storages, self.run, application, attempt),
                [each.location for each in application.outputs if each.write == "replace"],
                effects,
                self._improvement.outdated_for(application, with_later=effects == "refuse"),
                has_samples=bool(application.sampled_at(level)),
            )
            away = self._deliveries.prepare(application, attempt, cluster, self._journal)
            outputs = zip(paths, application.outputs, strict=True)
            if any(path is None and output.kind != "memory" for path, output in outputs):
                self._begin_direct_write(application, attempt, snapshot)
        given = (str(path or each.location) for path, each in zip(paths, application.outputs, strict=True))
        return tuple(away.get(port, each) for port, each in enumerate(given, 1))

    def outdated_copies(self, application: Application, attempt: int) -> list[str]:
        """The transfers whose work `copies_for` must do again. No two calls may do that of one at once."""
        snapshot = self._snapshots[application.id, attempt]
        return sorted({application.transfers[snapshot.cluster][each] for each in snapshot.outdated})

    def copies_for(
        self,
        application: Application,
        attempt: int,
        say: Callable[[str], None],
        is_stopped: Callable[[], bool],
    ) -> dict[int, str]:
        """What it is given in place of the inputs that its cluster cannot see, by their positions."""
        with _failing_as(PublishError, "copy the inputs"):
            return self._input_copies.give(
                application, self._snapshots[application.id, attempt], say, is_stopped
            )

    def sample_folders(
        self, application: Application, attempt: int, level: int, cluster: str, all_see_state: bool
    ) -> dict[int, str]:
        """Where an attempt may draw its samples, by the input's position. They go when it is discarded."""
        with _failing_as(PublishError, "make a folder for a sample, beside an output or else the input"):
            scratch = self.scratch(application.id, attempt) if all_see_state else None
            return self._samples.prepare(application, attempt, level, cluster, scratch)

    def deliver(
        self,
        application: Application,
        attempt: int,
        written: Sequence[str],
        say: Callable[[str], None],
        is_stopped: Callable[[], bool],
    ) -> tuple[str, ...]:
        """What to publish: an output that its cluster cannot see is first copied to its own storage."""
        cluster = self._snapshots[application.id, attempt].cluster
        with _failing_as(PublishError, "copy the outputs to their own storage"):
            self._input_copies.require_unchanged(application, attempt)
            notes = self._notes(application, attempt)
            return self._deliveries.deliver(application, attempt, cluster, written, notes, say, is_stopped)

    def rebase(self, application: Application, attempt: int) -> None:
        """Before an early consumer publishes: what it read has by now become its producer's result."""
        if snapshot := self._snapshots.get((application.id, attempt)):
            with _failing_as(PublishError, "publish the outputs"):
                rebased = snapshot.rebased(self._fingerprints, self._storages, self._run_folder, application)
            self._snapshots[application.id, attempt] = rebased

    def publish(
        self,
        application: Application,
        attempt: int,
        level: int,
        *,
        staged: Sequence[str],
        modules: Sequence[str],
        shares: tuple[ShareRead, ...] = (),
    ) -> tuple[OutputRecord, ...]:
        """Publish all the outputs and store the result. After PublishError the staged ones are still old."""
        snapshot = self._snapshot_to_publish(application, attempt)
        locations = tuple(output.location for output in application.outputs)
        with _failing_as(PublishError, "publish the outputs"):
            # An earlier attempt may have lost S3 half-way, and what it left must not be taken for the old.
            for earlier in publishing.under_way(self._journal, application.id).values():
                self._publication(earlier).conclude()
            listings = self._reviewed(application, attempt, level, staged)
            moves, copies = attempts.prepare_all(
                self._storages, application, staged, listings, overwrite=self._overwrite
            )
            for target in attempts.targets(self._storages, application, "in-place").values():
                receipts.end_in_place(target, self.run)
            had_effect = any(op == "effect" for op, _ in self._notes(application, attempt))
            result = replace(
                snapshot.completed(listings, self._lasting(modules)), had_effect=had_effect, shares=shares
            )
            write_document(result, self._run_folder.pending_result(application.id, attempt))
            at = time.time() - self._started_at
            began = PublishBegan(at, application.id, attempt, level, locations, moves, snapshot.key, copies)
            self._write(began, durable=True)
            self._carry_out(began)
            self._end_day(application, result, snapshot.key)
        self.discard(application, attempt)
        return self.existing(application) if copies else _records(locations, level, listings)

    def hold(
        self,
        application: Application,
        attempt: int,
        level: int,
        *,
        staged: Sequence[str],
        modules: Sequence[str],
        shares: tuple[ShareRead, ...] = (),
    ) -> tuple[OutputRecord, ...]:
        """For an improvement: check the outputs as `publish` does, and keep them for `publish_together`."""
        snapshot = self._snapshot_to_publish(application, attempt)
        with _failing_as(PublishError, "read the outputs"):
            if objection := review.stopped_improvement(self._notes(application, attempt)):
                raise WriteRefused(objection)
            listings = self._reviewed(application, attempt, level, staged)
            result = replace(snapshot.completed(listings, self._lasting(modules)), shares=shares)
        self._improvement.held[application.id] = Held(application, snapshot.key, result, staged, listings)
        return _records(staged, level, listings)

    def held_attempts(self) -> dict[str, int]:
        return {name: each.result.attempt for name, each in self._improvement.held.items()}

    def publish_together(self, number: int, names: Sequence[str]) -> None:
        """After PublishError all the outputs are still old, unless it is PublishedInPart."""
        with _failing_as(PublishError, "publish the outputs"):
            self._improvement.publish(
                number, names, time.time() - self._started_at, overwrite=self._overwrite
            )
        for held in map(self._improvement.held.__getitem__, names):
            self.left.in_use.pop(held.application.id, None)
            self._end_day(held.application, held.result, held.key)

    def forget_held(self) -> None:
        self._improvement.held.clear()

    def effect_of(self, application: Application, attempt: int) -> str:
        """For an attempt whose effects were noted. If the notes are lost, it may have done anything."""
        try:
            return review.effect_in(application, self._notes(application, attempt))
        except OSError:
            return "could not be watched"

    def cure_for(
        self, application: Application, attempt: int, error: str, *, improving: bool = False
    ) -> str | None:
        """The cause and the line to put in the file, if the attempt failed for want of one."""
        with suppress(OSError):
            outputs = attempts.staged_outputs(self._storages, self.run, application, attempt)
            notes = self._notes(application, attempt)
            stopped = review.stopped_improvement(notes) if improving else None
            return stopped or review.cure_for(application, outputs, notes, error)
        return None

    def inspect(self, application: Application, staged: Sequence[str]) -> tuple[OutputRecord, ...]:
        """Check the outputs as `publish` does, and leave them where they are."""
        with _failing_as(PublishError, "read the outputs"):
            return _records(staged, None, attempts.written_listings(self._storages, application, staged))

    def discard(self, application: Application, attempt: int) -> None:
        """Remove an attempt's staging. It can no longer publish."""
        self._samples.discard(application, attempt)
        if snapshot := self._snapshots.pop((application.id, attempt), None):
            self._deliveries.discard(application, attempt, snapshot.cluster)
            self._input_copies.discard(application, snapshot)
        if attempt in publishing.under_way(self._journal, application.id):
            return  # its staging may hold the old outputs, which a repair will need
        remove_file(self._run_folder.pending_result(application.id, attempt))
        for path in filter(None, attempts.staging_paths(self._storages, self.run, application, attempt)):
            path.parent.tidy()
            path.aside.tidy()

    def has_result(self, application: Application) -> bool:
        return read_result(self._run_folder.state, self._fingerprints.key(application)) is not None

    def shares_read(self, application: Application) -> tuple[ShareRead, ...]:
        """By the attempt that made its stored result."""
        stored = application.sampling and read_result(
            self._run_folder.state, self._fingerprints.key(application)
        )
        return stored.shares if stored else ()

    def require_untouched(self, application: Application, attempt: int) -> None:
        """For an attempt that says it had nothing to do. The next would write the same rows again."""
        snapshot = self._snapshots[application.id, attempt]
        for port, target in attempts.targets(self._storages, application, "append").items():
            if (target.listing() or {}) != snapshot.kept_before[port]:
                raise WriteRefused(
                    f"its exit code says that it had nothing to do, but it appended to {target}"
                )

    def existing(self, application: Application) -> tuple[OutputRecord, ...]:
        """The outputs of an application that does not run, as it last published them."""
        if stale := self.left.in_use.get(application.id):
            ports = zip(stale.locations, stale.stored.outputs, strict=True)
            return tuple(OutputRecord(location, stale.level, each) for location, each in ports)
        stored = read_result(self._run_folder.state, self._fingerprints.key(application))
        level = stored_level(self._fingerprints, application, stored) if stored else None
        fingerprints = stored.outputs if stored else (None,) * len(application.outputs)
        return tuple(
            OutputRecord(output.location, level, each)
            for output, each in zip(application.outputs, fingerprints, strict=True)
        )

    def repair(self) -> None:
        """Once the child is dead: finish what it was publishing, and settle what it published."""
        with suppress(OSError):  # `close`, and then the next run, try again
            recovery.repair(self._run_folder, self._storages)

    def close(self) -> None:
        """Remove staging and scratch and release the claims. What cannot be done is left to the next run."""
        with suppress(OSError):
            recovery.clean_up(self._run_folder, self._storages)
        if self._closes_lock:
            self._closes_lock = False
            os.close(self.lock_fd)

    def _write(self, entry: Entry, *, durable: bool = False) -> None:
        self._journal.append(without_secrets(entry, self._fingerprints.secrets), durable=durable)

    def _notes(self, application: Application, attempt: int) -> list[write_notes.Note]:
        return write_notes.read_notes(self.scratch(application.id, attempt))

    def _snapshot_to_publish(self, application: Application, attempt: int) -> attempts.Snapshot:
        if (snapshot := self._snapshots.get((application.id, attempt))) is None:
            raise PublishError(f"attempt {attempt} of {application.id} is over, and cannot publish")
        return replace(snapshot, result=self.left.as_read(application, snapshot.result))

    def _reviewed(
        self, application: Application, attempt: int, level: int, staged: Sequence[str]
    ) -> list[Listing | None]:
        """What the script wrote at each port, once it is fit to be published."""
        listings = attempts.written_listings(self._storages, application, staged)
        outputs = attempts.staged_outputs(self._storages, self.run, application, attempt)
        if not outputs:
            return listings
        written = {each: listings[each.port - 1] or {} for each in outputs}
        notes = self._notes(application, attempt)
        scripts = command_files(self._fingerprints.pipeline, application, level)
        upstream = self._improvement.upstream_outputs(application)
        if review.before_publishing(
            application, written, notes, scripts, upstream, overwrite=self._overwrite
        ):
            return attempts.written_listings(self._storages, application, staged)
        return listings

    def _publication(self, began: PublishBegan) -> Publication:
        return Publication(self._run_folder, self._journal, began, self._storages)

    def _carry_out(self, began: PublishBegan) -> None:
        try:
            self._publication(began).carry_out()
        except OSError as error:
            is_remote = began.copies or any(is_uri(build_tuple(Move, each).target) for each in began.moves)
            if not (is_remote and began.attempt in publishing.under_way(self._journal, began.application)):
                raise
            raise PublishError(
                f"publishing stopped half-way: {error.strerror} ({error.filename}). No data is lost, and "
                "`paceline resume` makes the outputs whole"
            ) from error

    def _begin_day(self, application: Application, day: Day, snapshot: attempts.Snapshot) -> None:
        """A backfill checks inputs only now. Not every output can show that it was replaced."""
        for port, found in zip(application.inputs, snapshot.result.inputs, strict=True):
            if isinstance(port, DirectInput) and found == MISSING:
                raise PublishError(f"there is no input at {port.location}")
        if application.replaces_unseen:
            last_writers = map(self._fingerprints.pipeline.by_id.__getitem__, day.last_writers)
            keys = [self._fingerprints.key(each) for each in last_writers if not each.appends]
            for key in keys if application.appends else (self._fingerprints.plain_key(application), *keys):
                forget_result(self._run_folder.state, key)

    def _end_day(self, application: Application, result: StoredResult, key: str) -> None:
        """As after a loop of runs, a run of the last day finds that it is done."""
        backfill, day = self._fingerprints.pipeline.backfill, application.day
        if backfill and day and day.value == backfill.values[-1]:
            state, plain_key = self._run_folder.state, self._fingerprints.plain_key(application)
            with suppress(OSError):  # it is published, so it must not be tried again
                if plain_key != key:
                    make_way_for(result, state, plain_key)
                    write_document(result, result_path(state, plain_key))

    def _begin_direct_write(
        self, application: Application, attempt: int, snapshot: attempts.Snapshot
    ) -> None:
        in_place = attempts.targets(self._storages, application, "in-place").values()
        for target in () if self._overwrite else in_place:
            attempts.refuse_foreign(target, target.listing())
        self._write(DirectWriteBegan(application.id, attempt, tuple(map(str, in_place))), durable=True)
        make_way_for(snapshot.result, self._run_folder.state, snapshot.key)
        for key, earlier in self._appended_days.results_of(application).items():
            if read_result(self._run_folder.state, key) == earlier:
                forget_result(self._run_folder.state, key)
        for target in in_place:
            receipts.begin_in_place(target, self.run)
            target.remove()

    def _lasting(self, modules: Sequence[str]) -> list[str]:
        """Copies in scratch or staging, and temporary files, will be gone by the next run."""
        state = self._run_folder.state.resolve()
        return [path for path in modules if path.startswith(UNSEEN)] + [
            path
            for path in map(os.path.abspath, modules)
            if os.path.exists(path)
            and not Path(path).resolve().is_relative_to(state / "runs")
            and SIDE_FOLDER not in Path(path).parts
        ]
