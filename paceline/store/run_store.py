"""What one run does with storage: it stages the outputs of each attempt, and publishes them.

The process that opens a RunStore may pickle it to one child, which then alone writes. Applications write only
to staging paths, so an attempt that was killed can never publish. A pickled RunStore holds secrets.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from paceline.dsl.locations import is_uri
from paceline.dsl.pipeline import Application
from paceline.store.backends.base import fingerprint
from paceline.store.backends.registry import Storages
from paceline.store.journal.entries import DirectWriteBegan, Move, PublishBegan
from paceline.store.journal.records import RunOpened, ShareRead
from paceline.store.journal.run_folders import (
    RunFolder,
    new_run_id,
)
from paceline.store.outputs import publishing, receipts, write_notes
from paceline.store.outputs import staging as attempts
from paceline.store.outputs.checks import review
from paceline.store.outputs.checks.review import WriteRefused
from paceline.store.outputs.delivery import Deliveries
from paceline.store.outputs.improvement import Held, Improvement
from paceline.store.outputs.input_copies import InputCopies
from paceline.store.outputs.joint_publishing import PublishedInPart
from paceline.store.outputs.publishing import Publication, PublishError
from paceline.store.outputs.result_keeper import ResultKeeper
from paceline.store.packing import build_tuple, write_document
from paceline.store.reuse.assessment import stored_level
from paceline.store.reuse.code import command_files
from paceline.store.reuse.fingerprints import Fingerprints
from paceline.store.reuse.left_results import LeftResults
from paceline.store.reuse.results import (
    read_result,
    salt_of,
)
from paceline.store.run_hold import RunHold, failing_as
from paceline.store.sampling.folders import SampleFolders
from paceline.store.state import Listing, remove_file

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


class RunStore(RunHold):
    def __init__(
        self,
        fingerprints: Fingerprints,
        storages: Storages,
        folder: RunFolder,
        opened: RunOpened,
        overwrite: bool,
    ) -> None:
        super().__init__(fingerprints, storages, folder, opened, overwrite)
        self._snapshots: dict[tuple[str, int], attempts.Snapshot] = {}
        self._improvement = Improvement(fingerprints, storages, folder, self._journal)
        self._results = ResultKeeper(fingerprints, folder.state)
        self._deliveries = Deliveries(fingerprints.pipeline, storages, folder)
        self._input_copies = InputCopies(fingerprints.pipeline, storages, folder.run)
        self._samples = SampleFolders(fingerprints.pipeline, storages, folder, self._journal)
        self.left = LeftResults(fingerprints, storages)
        self._salt = salt_of(folder.state)

    def stage(
        self,
        application: Application,
        attempt: int,
        level: int,
        effects: write_notes.Effects = "ignore",
        cluster: str = "",
    ) -> tuple[str, ...]:
        """What each `{oN}` is for this attempt. In-place outputs are cleared. May raise PublishError."""
        with failing_as(PublishError, "prepare the outputs"):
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
                self._results.begin_day(application, application.day, snapshot.result)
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
        with failing_as(PublishError, "copy the inputs"):
            return self._input_copies.give(
                application, self._snapshots[application.id, attempt], say, is_stopped
            )

    def sample_folders(
        self, application: Application, attempt: int, level: int, cluster: str, all_see_state: bool
    ) -> dict[int, str]:
        """Where an attempt may draw its samples, by the input's position. They go when it is discarded."""
        with failing_as(PublishError, "make a folder for a sample, beside an output or else the input"):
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
        with failing_as(PublishError, "copy the outputs to their own storage"):
            self._input_copies.require_unchanged(application, attempt)
            notes = self._notes(application, attempt)
            return self._deliveries.deliver(application, attempt, cluster, written, notes, say, is_stopped)

    def rebase(self, application: Application, attempt: int) -> None:
        """Before an early consumer publishes: what it read has by now become its producer's result."""
        if snapshot := self._snapshots.get((application.id, attempt)):
            with failing_as(PublishError, "publish the outputs"):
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
        with failing_as(PublishError, "publish the outputs"):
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
                snapshot.completed(listings, self._results.lasting(modules)),
                had_effect=had_effect,
                shares=shares,
            )
            write_document(result, self._run_folder.pending_result(application.id, attempt))
            at = time.time() - self._started_at
            began = PublishBegan(at, application.id, attempt, level, locations, moves, snapshot.key, copies)
            self._write(began, durable=True)
            self._carry_out(began)
            self._results.end_day(application, result, snapshot.key)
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
        with failing_as(PublishError, "read the outputs"):
            if objection := review.stopped_improvement(self._notes(application, attempt)):
                raise WriteRefused(objection)
            listings = self._reviewed(application, attempt, level, staged)
            result = replace(snapshot.completed(listings, self._results.lasting(modules)), shares=shares)
        self._improvement.held[application.id] = Held(application, snapshot.key, result, staged, listings)
        return _records(staged, level, listings)

    def held_attempts(self) -> dict[str, int]:
        return {name: each.result.attempt for name, each in self._improvement.held.items()}

    def publish_together(self, number: int, names: Sequence[str]) -> None:
        """After PublishError all the outputs are still old, unless it is PublishedInPart."""
        with failing_as(PublishError, "publish the outputs"):
            self._improvement.publish(
                number, names, time.time() - self._started_at, overwrite=self._overwrite
            )
        for held in map(self._improvement.held.__getitem__, names):
            self.left.in_use.pop(held.application.id, None)
            self._results.end_day(held.application, held.result, held.key)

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
        with failing_as(PublishError, "read the outputs"):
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

    def _begin_direct_write(
        self, application: Application, attempt: int, snapshot: attempts.Snapshot
    ) -> None:
        in_place = attempts.targets(self._storages, application, "in-place").values()
        for target in () if self._overwrite else in_place:
            attempts.refuse_foreign(target, target.listing())
        self._write(DirectWriteBegan(application.id, attempt, tuple(map(str, in_place))), durable=True)
        self._results.before_direct_write(application, snapshot.result, snapshot.key)
        for target in in_place:
            receipts.begin_in_place(target, self.run)
            target.remove()
