"""One attempt's dealings with storage, from its staging paths to its published outputs."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from paceline.dsl.graph import Application, Output
from paceline.store import claims, ownership, storage
from paceline.store.code import content_digest
from paceline.store.entries import Move
from paceline.store.publishing import PublishError
from paceline.store.recipe import Recipes
from paceline.store.results import StoredResult, read_result
from paceline.store.run_folders import RunFolder
from paceline.store.state import digest
from paceline.store.storage import Listing

_EDITED_MEANWHILE = "edited during the attempt"


def staging_path(run: str, application: Application, attempt: int, port: int) -> Path | None:
    """None for an output that is not staged. Every folder on the way starts with a dot, for Spark's globs."""
    output = application.outputs[port - 1]
    target, named = storage.target_of(output), storage.local_path(output)
    if target is None or named is None or not storage.is_staged(output):
        return None
    staging = claims.staging_folder(storage.side_folder(target), run)
    return staging / f".{digest(application.id)[:12]}-{attempt}-{port}" / named.name


def staging_paths(run: str, application: Application, attempt: int) -> list[Path | None]:
    return [staging_path(run, application, attempt, port + 1) for port in range(len(application.outputs))]


def targets(application: Application, write: str) -> dict[int, Path]:
    """The visible outputs that are written in one way, by port number."""
    return {
        port: target
        for port, output in enumerate(application.outputs, 1)
        if output.write == write and (target := storage.target_of(output))
    }


def written_listings(application: Application, staged: Sequence[str]) -> list[Listing | None]:
    """What the script wrote at each port, or None where that cannot be seen. All must be there."""
    listings: list[Listing | None] = []
    missing = []
    for port, (output, location) in enumerate(zip(application.outputs, staged, strict=True), 1):
        path = _written_path(output, location)
        listings.append(storage.listing(path) if path else None)
        if path and not path.exists():
            missing.append(f"output {port} ({output.location}) is missing")
        elif path and storage.is_unfinished(path):
            missing.append(f"output {port} ({output.location}) holds only _temporary")
    if missing:
        raise PublishError(f"the script ended without an error, but {' and '.join(missing)}")
    return listings


def _written_path(output: Output, location: str) -> Path | None:
    return Path(location) if storage.is_staged(output) else storage.target_of(output)


def refuse_foreign(target: Path, files: Listing | None) -> None:
    if problem := ownership.foreign_because(target, files):
        raise PublishError(f"{problem}; move it away, or pass --overwrite to replace it")


def prepare_move(staged: Path, target: Path, new: Listing, *, overwrite: bool) -> Move:
    """Do all that can fail for want of space, and leave only a rename."""
    old = storage.listing(target)
    if not overwrite:
        refuse_foreign(target, old)
    storage.flush(staged)
    ownership.expect(target, old, new)
    before = None if old is None else storage.fingerprint(old)
    return Move(str(staged), str(target), storage.inode(staged) or 0, before, storage.fingerprint(new))


@dataclass(frozen=True)
class Snapshot:
    """How things stood when an attempt began."""

    key: str
    taken_at_ns: int
    result: StoredResult
    before_append: dict[int, Listing]

    @classmethod
    def take(
        cls,
        recipes: Recipes,
        folder: RunFolder,
        salt: bytes,
        application: Application,
        attempt: int,
        level: int,
    ) -> "Snapshot":
        taken_at_ns = time.time_ns()
        upstream = {
            each: read_result(folder.state, recipes.key(recipes.pipeline.by_id[each]))
            for each in application.upstream
        }
        result = StoredResult(
            application=application.id,
            run=folder.run,
            attempt=attempt,
            level=level,
            salt=salt,
            setting=recipes.setting(application, level, salt),
            settings=recipes.settings(application, level, salt),
            code=recipes.code(application),
            inputs=recipes.inputs(application),
            upstream={each: stored.token if stored else None for each, stored in upstream.items()},
        )
        before = {port: storage.listing(path) or {} for port, path in targets(application, "append").items()}
        return cls(recipes.key(application), taken_at_ns, result, before)

    def completed(self, listings: Sequence[Listing | None], modules: Sequence[str]) -> StoredResult:
        code = {path: self._module_digest(path) for path in modules} | dict(self.result.code)
        outputs = tuple(
            None if files is None or port in self.before_append else storage.fingerprint(files)
            for port, files in enumerate(listings, 1)
        )
        appended = {
            str(port): {
                name: status[0]
                for name, status in (listings[port - 1] or {}).items()
                if before.get(name) != status
            }
            for port, before in self.before_append.items()
        }
        return replace(self.result, code=code, outputs=outputs, appended=appended)

    def _module_digest(self, path: str) -> str:
        """For a module that only running the script revealed."""
        return _EDITED_MEANWHILE if os.stat(path).st_mtime_ns > self.taken_at_ns else content_digest(path)
