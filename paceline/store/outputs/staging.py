"""One attempt's dealings with storage, from its staging paths to its published outputs."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from paceline.dsl.pipeline import Application, Edge, Output
from paceline.dsl.secrets import shown_parameters
from paceline.store.backends.base import RenamingPath, StoragePath, fingerprint
from paceline.store.backends.registry import Storages
from paceline.store.journal.entries import Copy, Move
from paceline.store.journal.run_folders import RunFolder
from paceline.store.outputs import claims, receipts
from paceline.store.outputs.publishing import PublishError
from paceline.store.outputs.write_notes import StagedOutput
from paceline.store.reuse.appends import compaction
from paceline.store.reuse.code import UNREADABLE, UNSEEN, content_digest
from paceline.store.reuse.fingerprints import Fingerprints
from paceline.store.reuse.inputs import input_fingerprints
from paceline.store.reuse.results import SETTINGS_VERSION, StoredResult, read_result
from paceline.store.state import Listing, digest

_EDITED_MEANWHILE = "edited during the attempt"


def staging_path(
    storages: Storages, run: str, application: Application, attempt: int, port: int
) -> StoragePath | None:
    """None for an output that is not staged. Every folder on the way starts with a dot, for Spark's globs."""
    output = application.outputs[port - 1]
    target, named = storages.target_of(output), storages.named_by(output)
    if target is None or named is None or not storages.is_staged(output):
        return None
    staging = claims.staging_folder(target.side_folder, run)
    return staging / f".{digest(application.id)[:12]}-{attempt}-{port}" / named.name


def staging_paths(
    storages: Storages, run: str, application: Application, attempt: int
) -> list[StoragePath | None]:
    return [
        staging_path(storages, run, application, attempt, port + 1)
        for port in range(len(application.outputs))
    ]


def staged_outputs(
    storages: Storages, run: str, application: Application, attempt: int
) -> list[StagedOutput]:
    paths = staging_paths(storages, run, application, attempt)
    return [
        StagedOutput(port, output, path, named, named.real())
        for port, (output, path) in enumerate(zip(application.outputs, paths, strict=True), 1)
        if path and (named := storages.named_by(output))
    ]


def targets(storages: Storages, application: Application, write: str) -> dict[int, StoragePath]:
    """The visible outputs that are written in one way, by port number."""
    return {
        port: target
        for port, output in enumerate(application.outputs, 1)
        if output.write == write and (target := storages.target_of(output))
    }


def written_listings(
    storages: Storages, application: Application, staged: Sequence[str]
) -> list[Listing | None]:
    """What the script wrote at each port, or None where that cannot be seen. All must be there."""
    listings: list[Listing | None] = []
    missing = []
    for port, (output, location) in enumerate(zip(application.outputs, staged, strict=True), 1):
        path = _written_path(storages, output, location)
        listings.append(path.listing() if path else None)
        if path and not path.exists():
            missing.append(f"output {port} ({output.location}) is missing")
        elif path and path.is_unfinished():
            missing.append(f"output {port} ({output.location}) holds only _temporary")
    if missing:
        raise PublishError(f"the script ended without an error, but {' and '.join(missing)}")
    return listings


def _written_path(storages: Storages, output: Output, location: str) -> StoragePath | None:
    return storages.at(location) if storages.is_staged(output) else storages.target_of(output)


def refuse_foreign(target: StoragePath, files: Listing | None) -> None:
    if problem := receipts.foreign_because(target, files):
        raise PublishError(f"{problem}; move it away, or pass --overwrite to replace it")


def prepare(
    port: int, staged: StoragePath, target: StoragePath, new: Listing, *, overwrite: bool
) -> Move | Copy:
    """Where the storage can rename, do all that can fail for want of space, and leave only the rename."""
    old = target.listing()
    if not overwrite:
        refuse_foreign(target, old)
    before = None if old is None else fingerprint(old)
    if not isinstance(staged, RenamingPath):
        return Copy(port, str(staged), str(target), before, fingerprint(new))
    staged.flush()
    receipts.expect(target, old, new)
    return Move(str(staged), str(target), staged.inode() or 0, before, fingerprint(new))


def prepare_all(
    storages: Storages,
    application: Application,
    staged: Sequence[str],
    listings: Sequence[Listing | None],
    *,
    overwrite: bool,
) -> tuple[tuple[Move, ...], tuple[Copy, ...]]:
    steps = [
        prepare(port, storages.at(staged[port - 1]), target, listings[port - 1] or {}, overwrite=overwrite)
        for port, target in targets(storages, application, "staged").items()
    ]
    moves = tuple(each for each in steps if isinstance(each, Move))
    return moves, tuple(each for each in steps if isinstance(each, Copy))


def _upstream_tokens(
    fingerprints: Fingerprints, folder: RunFolder, application: Application
) -> dict[str, str | None]:
    by_id = fingerprints.pipeline.by_id
    keys = {name: fingerprints.key(by_id[each]) for name, each in application.plain_upstream.items()}
    results = {each: read_result(folder.state, key) for each, key in keys.items()}
    return {each: stored.token if stored else None for each, stored in results.items()}


def _as_it_was_copied(
    fingerprints: Fingerprints, storages: Storages, folder: RunFolder, transfer: Application
) -> str | None:
    """The fingerprint that the original had when the transfer began; None if the copy has changed since."""
    result = read_result(folder.state, fingerprints.key(transfer))
    is_intact = result and storages.at(transfer.outputs[0].location).fingerprint() == result.outputs[0]
    return result.inputs[0] if result and is_intact else None


@dataclass(frozen=True)
class Snapshot:
    """How things stood when an attempt began. `outdated` are the positions of inputs whose copy differs."""

    key: str
    taken_at_ns: int
    result: StoredResult
    kept_before: dict[int, Listing]
    cluster: str
    outdated: frozenset[int]

    @classmethod
    def take(
        cls,
        fingerprints: Fingerprints,
        storages: Storages,
        folder: RunFolder,
        salt: bytes,
        application: Application,
        attempt: int,
        level: int,
        cluster: str,
    ) -> "Snapshot":
        taken_at_ns = time.time_ns()
        copied = {
            at: _as_it_was_copied(fingerprints, storages, folder, fingerprints.pipeline.by_id[name])
            for at, name in application.transfers.get(cluster, {}).items()
        }
        # A copy serves on when the cluster that has the original is lost.
        found = enumerate(input_fingerprints(fingerprints, storages, application))
        inputs = tuple((copied.get(at) or now) if now == UNREADABLE else now for at, now in found)
        outdated = frozenset(at for at, then in copied.items() if then is None or inputs[at] != then)
        result = StoredResult(
            application=application.plain_id,
            run=folder.run,
            attempt=attempt,
            level=level,
            salt=salt,
            setting=fingerprints.setting(application, level, salt),
            settings=fingerprints.settings(application, level, salt),
            settings_version=SETTINGS_VERSION,
            code=fingerprints.code(application),
            inputs=inputs,
            upstream=_upstream_tokens(fingerprints, folder, application),
            parameters=shown_parameters(
                fingerprints.pipeline.parameters_of(application), fingerprints.secrets
            ),
            in_backfill=application.day is not None,
            lineage=fingerprints.lineage(application),
            origin=fingerprints.origin(application),
            reusable=application.reuse,
            made_at=taken_at_ns / 1e9,
            today=fingerprints.pipeline.today.isoformat(),
        )
        kept = targets(storages, application, "append") | targets(storages, application, "update")
        before = {port: path.listing() or {} for port, path in kept.items()}
        return cls(fingerprints.key(application), taken_at_ns, result, before, cluster, outdated)

    def rebased(
        self, fingerprints: Fingerprints, storages: Storages, folder: RunFolder, application: Application
    ) -> "Snapshot":
        """Only what producers have published since is taken anew: an edit of other inputs must show."""
        upstream = _upstream_tokens(fingerprints, folder, application)
        changed = (name for name, token in upstream.items() if token != self.result.upstream[name])
        published = {application.plain_upstream[name] for name in changed}
        current = input_fingerprints(fingerprints, storages, application)
        inputs = tuple(
            now if isinstance(port, Edge) and port.producer in published else then
            for port, now, then in zip(application.inputs, current, self.result.inputs, strict=True)
        )
        return replace(self, result=replace(self.result, upstream=upstream, inputs=inputs))

    def completed(self, listings: Sequence[Listing | None], modules: Sequence[str]) -> StoredResult:
        code = {path: self._module_digest(path) for path in modules} | dict(self.result.code)
        outputs = tuple(
            None if files is None or port in self.kept_before else fingerprint(files)
            for port, files in enumerate(listings, 1)
        )
        kept = {str(port): (before, listings[port - 1] or {}) for port, before in self.kept_before.items()}
        return replace(
            self.result,
            code=code,
            outputs=outputs,
            appended={port: compaction.added(*pair) for port, pair in kept.items()},
            neighbours={port: compaction.neighbours(*pair) for port, pair in kept.items()},
            removed={port: compaction.removed(*pair) for port, pair in kept.items()},
            left={port: fingerprint(after) for port, (_, after) in kept.items()},
        )

    def _module_digest(self, path: str) -> str:
        """For a module that only running the script revealed."""
        is_unknown = path.startswith(UNSEEN) or os.stat(path).st_mtime_ns > self.taken_at_ns
        return _EDITED_MEANWHILE if is_unknown else content_digest(path)
