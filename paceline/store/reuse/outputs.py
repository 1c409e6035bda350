"""Whether an application's outputs still hold what its stored result says that it wrote."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from paceline.dsl.pipeline import Application
from paceline.store.backends.base import StoragePath, fingerprint
from paceline.store.backends.registry import Storages
from paceline.store.reuse.compaction import Fate, fate_of
from paceline.store.reuse.fingerprints import Fingerprints
from paceline.store.reuse.results import StoredResult, all_results, result_path
from paceline.store.state import Listing


class OutputCheck:
    """`doubts` has, by id, a warning of an output that was taken to be compacted."""

    def __init__(self, fingerprints: Fingerprints, storages: Storages, state: Path) -> None:
        self._fingerprints = fingerprints
        self._storages = storages
        self._state = state
        self._appended_by = cache(self._read_appended_by)
        self.doubts: dict[str, str] = {}

    def changes(self, application: Application, stored: StoredResult) -> Iterator[str]:
        for port, (output, then) in enumerate(zip(application.outputs, stored.outputs, strict=True), 1):
            target = self._storages.target_of(output)
            if target is None:
                continue
            try:
                files = target.listing()
                fate = self._fate(application, stored, port, target, files) if output.accumulates else None
            except OSError:
                yield f"output {output.location} is unreadable"
                continue
            if files is None:
                yield f"output {output.location} is missing"
            elif not output.accumulates:
                if fingerprint(files) != then:
                    yield f"output {output.location} changed"
            elif fate == "lost":
                done = "appended" if output.write == "append" else "written"
                yield f"output {output.location} has lost what was {done}"
            elif fate == "compacted":
                self.doubts[application.id] = (
                    f"The files that {application.id} wrote to {output.location} have given way to others, "
                    "which is taken for a compaction. If its rows were deleted, run it with --force."
                )

    def _fate(
        self,
        application: Application,
        stored: StoredResult,
        port: int,
        target: StoragePath,
        files: Listing | None,
    ) -> Fate:
        if files is None:
            return "lost"
        stored_at = result_path(self._state, self._fingerprints.key(application)).stat().st_mtime_ns

        def is_newcomer(name: str) -> bool:
            is_older = target.local is not None and files[name][1] < stored_at  # only local stamps are times
            return not is_older and name not in self._appended_by(application.id)

        added = stored.appended.get(str(port), {})
        neighbours = stored.neighbours.get(str(port), ())
        return fate_of(added, neighbours, files, is_newcomer, lambda name: (target / name).read_bytes())

    def _read_appended_by(self, application_id: str) -> frozenset[str]:
        """With any arguments: the files of other days are no compaction of this one's."""
        results = (each for each in all_results(self._state) if each.application == application_id)
        return frozenset(name for each in results for files in each.appended.values() for name in files)
