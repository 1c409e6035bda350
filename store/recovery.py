"""Finishes what a run began to publish, and clears away what it left."""

from contextlib import suppress
from pathlib import Path

from paceline.dsl.errors import PipelineError
from paceline.store import claims, ownership, publishing, storage
from paceline.store.entries import DirectWriteBegan, FoldersClaimed, PublishBegan, PublishEnded
from paceline.store.journal import Journal
from paceline.store.records import ApplicationSettled, AttemptEnded
from paceline.store.run_folders import RunFolder, exclusively, run_folders


def repair(folder: RunFolder) -> None:
    """Nothing may be publishing for this run. Leaves each application's outputs all old or all new."""
    with exclusively(folder.repair_lock):
        _repair(folder, folder.journal())


def clean_up(folder: RunFolder) -> None:
    """Repair, then remove staging, claims and scratch. After an OSError, the next run tries again."""
    if not folder.scratch.exists():
        return
    with exclusively(folder.repair_lock):
        if not folder.scratch.exists():
            return
        journal = folder.journal()
        entries = journal.entries()
        sides = [Path(side) for each in entries if isinstance(each, FoldersClaimed) for side in each.folders]
        if any(claims.is_held_by_original(side, folder) for side in sides):
            return
        _repair(folder, journal)
        # Staging goes first: on a full disk that makes room for the receipts.
        gone = [storage.tidy(claims.staging_folder(side, folder.run)) for side in sides]
        in_place = {path for each in entries if isinstance(each, DirectWriteBegan) for path in each.cleared}
        try:
            for path in in_place:
                ownership.end_in_place(Path(path), folder.run)
        finally:
            gone += [claims.release(side, folder.run) for side in sides]
        if all(gone):
            storage.tidy(folder.scratch)


def clean_up_dead_runs(state: Path) -> None:
    for folder in run_folders(state):
        # A run that cannot be cleaned up stands in the way only of those that want its outputs.
        with suppress(OSError, PipelineError):
            if folder.scratch.exists() and not folder.is_alive():
                clean_up(folder)


def _repair(folder: RunFolder, journal: Journal) -> None:
    entries = journal.entries()
    outcomes = {(e.application, e.attempt): e.published for e in entries if isinstance(e, PublishEnded)}
    ended = {(e.application, e.attempt) for e in entries if isinstance(e, AttemptEnded)}
    settled = {e.application for e in entries if isinstance(e, ApplicationSettled)}
    for began in entries:
        if not isinstance(began, PublishBegan):
            continue
        attempt = (began.application, began.attempt)
        if attempt not in outcomes:
            outcomes[attempt] = _conclude(folder, journal, began)
        if outcomes[attempt] and began.application not in settled:
            settled.add(began.application)
            with suppress(OSError):  # the outputs and the stored result are right without it
                _settle(journal, began, ended=attempt in ended)


def _conclude(folder: RunFolder, journal: Journal, began: PublishBegan) -> bool:
    if publishing.can_carry_out(folder, began):
        with suppress(OSError):
            publishing.carry_out(folder, journal, began)
            return True
    publishing.abandon(folder, journal, began)
    return False


def _settle(journal: Journal, began: PublishBegan, *, ended: bool) -> None:
    if not ended:
        journal.append(AttemptEnded(began.at, began.application, began.attempt, None, None, None))
    reason = "its outputs were published, though the run was cut short"
    journal.append(
        ApplicationSettled(began.at, began.application, "succeeded", began.level, reason, "", began.outputs)
    )
