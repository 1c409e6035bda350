"""Finishes what a run began to publish, and clears away what it left."""

from contextlib import suppress
from pathlib import Path

from paceline.dsl.errors import PipelineError
from paceline.store.backends.local import LocalPath
from paceline.store.backends.registry import Storages
from paceline.store.journal.entries import (
    DirectWriteBegan,
    Entry,
    FoldersClaimed,
    JointPublishBegan,
    JointPublishEnded,
    PublishBegan,
    PublishEnded,
)
from paceline.store.journal.file import Journal
from paceline.store.journal.records import ApplicationSettled, AttemptEnded, PassEnded
from paceline.store.journal.run_folders import RunFolder, run_folders
from paceline.store.outputs import claims, receipts
from paceline.store.outputs.joint_publishing import JointPublication
from paceline.store.outputs.publishing import Publication
from paceline.store.packing import exclusively


def repair(folder: RunFolder, storages: Storages) -> None:
    """Nothing may be publishing for this run. Leaves each publish's outputs all old or all new."""
    with exclusively(folder.repair_lock):
        _repair(folder, folder.journal(), storages)


def clean_up(folder: RunFolder, storages: Storages) -> None:
    """Repair, then remove staging, claims and scratch. After an OSError, the next run tries again."""
    if not folder.scratch.exists():
        return
    with exclusively(folder.repair_lock):
        if not folder.scratch.exists():
            return
        journal = folder.journal()
        entries = journal.entries()
        storages = _as_they_were(storages, entries)
        sides = [
            storages.at(side) for each in entries if isinstance(each, FoldersClaimed) for side in each.folders
        ]
        if any(claims.is_held_by_original(side, folder) for side in sides if side.is_in_reach):
            return
        _repair(folder, journal, storages)
        # Staging goes first: on a full disk that makes room for the receipts.
        gone = [claims.staging_folder(side, folder.run).tidy() for side in sides]
        in_place = {path for each in entries if isinstance(each, DirectWriteBegan) for path in each.cleared}
        try:
            for path in map(storages.at, in_place):
                if path.is_in_reach:
                    receipts.end_in_place(path, folder.run)
        finally:
            gone += [claims.release(side, folder.run) for side in sides]
        if all(gone):
            LocalPath(folder.scratch).tidy()


def clean_up_dead_runs(state: Path, storages: Storages) -> None:
    for folder in run_folders(state):
        # A run that cannot be cleaned up stands in the way only of those that want its outputs.
        with suppress(OSError, PipelineError):
            if folder.scratch.exists() and not folder.is_alive():
                clean_up(folder, storages)


def _as_they_were(storages: Storages, entries: list[Entry]) -> Storages:
    claimed = (each for each in entries if isinstance(each, FoldersClaimed))
    return storages.expecting({name: server for each in claimed for name, server in each.endpoints.items()})


def _repair(folder: RunFolder, journal: Journal, storages: Storages) -> None:
    entries = journal.entries()
    outcomes = {(e.application, e.attempt): e.published for e in entries if isinstance(e, PublishEnded)}
    ended = {(e.application, e.attempt) for e in entries if isinstance(e, AttemptEnded)}
    settled = {e.application for e in entries if isinstance(e, ApplicationSettled)}
    for began in entries:
        if not isinstance(began, PublishBegan):
            continue
        attempt = (began.application, began.attempt)
        if attempt not in outcomes:
            outcomes[attempt] = Publication(folder, journal, began, storages).conclude()
        if outcomes[attempt] and began.application not in settled:
            settled.add(began.application)
            with suppress(OSError):  # the outputs and the stored result are right without it
                _settle(journal, began, ended=attempt in ended)
    _repair_improvements(folder, journal, storages, entries)


def _repair_improvements(
    folder: RunFolder, journal: Journal, storages: Storages, entries: list[Entry]
) -> None:
    outcomes = {e.number: e.published for e in entries if isinstance(e, JointPublishEnded)}
    recorded = {e.number for e in entries if isinstance(e, PassEnded)}
    for began in (e for e in entries if isinstance(e, JointPublishBegan) and e.number not in recorded):
        publication = JointPublication(folder, journal, began, storages)
        is_new = outcomes[began.number] if began.number in outcomes else publication.conclude()
        published, reason = (publication.attempts, "") if is_new else ({}, "the run was cut short")
        with suppress(OSError):  # the outputs and the stored results are right without it
            journal.append(PassEnded(began.at, began.number, published, reason))


def _settle(journal: Journal, began: PublishBegan, *, ended: bool) -> None:
    if not ended:
        journal.append(AttemptEnded(began.at, began.application, began.attempt, None, None, None))
    reason = "its outputs were published, though the run was cut short"
    journal.append(
        ApplicationSettled(began.at, began.application, "succeeded", began.level, reason, "", began.outputs)
    )
