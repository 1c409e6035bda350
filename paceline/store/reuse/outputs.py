"""Whether an application's outputs still hold what its stored result says that it wrote."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from paceline.dsl.pipeline import Application, DirectInput, Output
from paceline.dsl.shared_outputs import SharedOutput, SharedOutputs
from paceline.store.backends.base import StoragePath, fingerprint
from paceline.store.backends.registry import Storages
from paceline.store.packing import read_document
from paceline.store.reuse.appends.compaction import Fate, fate_of
from paceline.store.reuse.fingerprints import Fingerprints
from paceline.store.reuse.results import StoredResult, result_path, results_by_key
from paceline.store.state import Listing


class OutputCheck:
    """`doubts` has, by id, a warning of an output that was taken to be compacted."""

    def __init__(self, fingerprints: Fingerprints, storages: Storages, state: Path) -> None:
        self._fingerprints = fingerprints
        self._storages = storages
        self._state = state
        self._shared = SharedOutputs(fingerprints.pipeline)
        self._listing = cache(lambda target: target.listing())
        self._written_by = cache(self._read_written_by)
        self._is_as_left = cache(self._look_if_as_left)
        self._removals = cache(self._read_removals)
        self.doubts: dict[str, str] = {}

    def changes(self, application: Application, stored: StoredResult) -> Iterator[str]:
        return (change for _, change in self._changes(application, stored, None))

    def holds_appended(self, application: Application, stored: StoredResult, key: str) -> bool:
        """Whether the rows that it appended are still there, whatever became of its other outputs."""
        return all(output.write != "append" for output, _ in self._changes(application, stored, key))

    def is_missing(self, output: Output) -> bool:
        target = self._storages.target_of(output)
        with suppress(OSError):
            return target is not None and self._listing(target) is None
        return False

    def _changes(
        self, application: Application, stored: StoredResult, key: str | None
    ) -> Iterator[tuple[Output, str]]:
        for port, (output, then) in enumerate(zip(application.outputs, stored.outputs, strict=True), 1):
            target = self._storages.target_of(output)
            is_replaced_since = application.day and application.day.is_overwritten and not output.accumulates
            if target is None or is_replaced_since:
                continue
            try:
                files = self._listing(target)
                fate = output.accumulates and self._fate(application, stored, key, port, target, files)
            except OSError:
                yield output, f"output {output.location} is unreadable"
                continue
            if files is None:
                yield output, f"output {output.location} is missing"
            elif not output.accumulates:
                if fingerprint(files) != then:
                    yield output, f"output {output.location} changed"
            elif fate == "lost":
                done = "appended" if output.write == "append" else "written"
                yield output, f"output {output.location} has lost what was {done}"
            elif fate == "compacted":
                self.doubts[application.id] = (
                    f"The files that {application.id} wrote to {output.location} have given way to others, "
                    "which is taken for a compaction. If its rows were deleted, run it with --force."
                )

    def is_writers_own_doing(self, source: DirectInput | Output) -> bool:
        """Whether a changed input is shared by several writers, and was changed by them alone.

        Its reader then depends only on the writers that it names.
        """
        shared = self._shared.around(source)
        return shared is not None and self._is_as_left(shared)

    def _look_if_as_left(self, shared: SharedOutput) -> bool:
        writers = [self._fingerprints.pipeline.by_id[name] for name in shared.writers]
        # One with no result may have been cut short, and what it left is not known.
        if not all(self._result_path(each).exists() for each in writers):
            return True
        outputs = (
            output for each in writers for output in each.outputs if self._shared.around(output) is shared
        )
        left = {each for result in self._results for each in result.left.values()}
        targets = filter(None, {self._storages.target_of(each) for each in outputs})
        return any(fingerprint(self._listing(each) or {}) in left for each in targets)

    def _fate(
        self,
        application: Application,
        stored: StoredResult,
        key: str | None,
        port: int,
        target: StoragePath,
        files: Listing | None,
    ) -> Fate:
        if files is None:
            return "lost"
        path = result_path(self._state, key) if key else self._result_path(application)
        stored_at = path.stat().st_mtime_ns

        def is_newcomer(name: str) -> bool:
            is_older = target.local is not None and files[name][1] < stored_at  # only local stamps are times
            return not is_older and name not in self._written_by(application.copy_of or application.plain_id)

        def was_superseded(name: str) -> bool:
            shared = self._shared.around(application.outputs[port - 1])
            return shared is not None and self._removals(shared).get(str(target / name), -1) >= stored_at

        return fate_of(
            stored.appended.get(str(port), {}),
            stored.neighbours.get(str(port), ()),
            files,
            was_superseded=was_superseded,
            is_newcomer=is_newcomer,
            read=lambda name: (target / name).read_bytes(),
        )

    def _read_removals(self, shared: SharedOutput) -> dict[str, int]:
        """When each file was last removed by one of the writers."""
        removals: dict[str, int] = {}
        for writer in map(self._fingerprints.pipeline.by_id.__getitem__, shared.writers):
            path = self._result_path(writer)
            result = read_document(StoredResult, path)
            for port, names in result.removed.items() if result else ():
                target, at = self._storages.target_of(writer.outputs[int(port) - 1]), path.stat().st_mtime_ns
                for file in (str(target / name) for name in names if target):
                    removals[file] = max(at, removals.get(file, 0))
        return removals

    def _result_path(self, application: Application) -> Path:
        return result_path(self._state, self._fingerprints.key(application))

    @cached_property
    def _results(self) -> list[StoredResult]:
        return [result for _, result in results_by_key(self._state)]

    def _read_written_by(self, entry: str) -> frozenset[str]:
        """With any arguments, or as any copy: the files of other days are no compaction of this one's."""
        results = (each for each in self._results if f"{each.application}.".startswith(f"{entry}."))
        return frozenset(name for each in results for files in each.appended.values() for name in files)
