"""Moves all of an application's staged outputs into place, or none.

Everything that takes disk space is written before `PublishBegan`. Only renames follow it, and each can be
told done or not done by looking, so the same code publishes and repairs. Outputs on S3 are copied
instead: see s3_publishing.py.
"""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from paceline.store.backends import storage
from paceline.store.backends.places import Places
from paceline.store.backends.storage import aside
from paceline.store.journal.entries import CopiesArrived, Copy, Move, PublishBegan, PublishEnded
from paceline.store.journal.file import Journal
from paceline.store.journal.run_folders import RunFolder
from paceline.store.outputs.s3_publishing import Transfer
from paceline.store.packing import read_document, write_document
from paceline.store.reuse.results import StoredResult, result_path
from paceline.store.state import remove_file


class PublishError(Exception):
    """The attempt has failed, and its staged outputs are as they were before it.

    Only if S3 stops answering in the middle are they left for a repair, and then the message says so.
    """


class Publication:
    """One attempt's publish, from its `PublishBegan` on."""

    def __init__(self, folder: RunFolder, journal: Journal, began: PublishBegan, places: Places) -> None:
        self._run = folder.run
        self._journal = journal
        self._began = began
        self._moves = [Move(*stored) for stored in began.moves]
        self._transfers = [Transfer(Copy(*stored), places) for stored in began.copies]
        self._pending = folder.pending_result(began.application, began.attempt)
        self._result = result_path(folder.state, began.result)
        self._arrived = CopiesArrived(began.application, began.attempt)

    def carry_out(self) -> None:
        """Finish from wherever it stands. An OSError is raised after the old outputs are put back."""
        try:
            self._go_forward()
        except OSError:
            self._abandon()
            raise
        self._finish()

    def conclude(self) -> bool:
        """After a crash, make the outputs all new or all old. Returns whether they are new."""
        if self._arrived in self._journal.entries() or (self._can_go_forward() and self._went_forward()):
            self._finish()
            return True
        self._abandon()
        return False

    def _can_go_forward(self) -> bool:
        """Whether the new data is whole, and nobody has touched what it would replace."""
        left = [move for move in self._moves if not _holds_new(move.target, move)]
        if not self._pending.exists() and (left or self._transfers or self._was_abandoned()):
            return False
        return all(transfer.can_go_forward() for transfer in self._transfers) and all(
            _holds_new(move.staged, move) and storage.fingerprint_at(Path(move.target)) in (move.old, None)
            for move in left
        )

    def _was_abandoned(self) -> bool:
        """With no pending result: whether that was removed, and not stored, though the moves still stand."""
        stored = read_document(StoredResult, self._result)
        return bool(self._moves) and (stored and (stored.run, stored.attempt)) != (
            self._run,
            self._began.attempt,
        )

    def _went_forward(self) -> bool:
        with suppress(OSError):
            self._go_forward()
            return True
        return False

    def _go_forward(self) -> None:
        """All that can be undone. The slow copies come first, so that local outputs change at the end."""
        fingerprints = {transfer.port: transfer.forward() for transfer in self._transfers}
        for move in self._moves:
            _forward(move)
        if not self._transfers:
            self._store_result()
            return
        if result := read_document(StoredResult, self._pending):
            outputs = tuple(fingerprints.get(port, each) for port, each in enumerate(result.outputs, 1))
            write_document(replace(result, outputs=outputs), self._pending)
        self._journal.append(self._arrived, durable=True)

    def _finish(self) -> None:
        for transfer in self._transfers:
            transfer.finish()
        self._store_result()
        self._end(published=True)

    def _abandon(self) -> None:
        # Without its pending result no repair takes it forwards again, even if the journal is full.
        remove_file(self._pending)
        for move in reversed(self._moves):
            _back(move)
        for transfer in self._transfers:
            transfer.back()
        self._end(published=False)

    def _store_result(self) -> None:
        if self._pending.exists():
            os.replace(self._pending, self._result)

    def _end(self, *, published: bool) -> None:
        # On a full disk this entry can be spared: a repair finds the same outcome by looking.
        with suppress(OSError):
            self._journal.append(PublishEnded(self._began.application, self._began.attempt, published))


def under_way(journal: Journal, application: str) -> dict[int, PublishBegan]:
    """The application's publishes that have begun and not ended, by attempt."""
    found = {}
    for entry in journal.entries():
        if isinstance(entry, PublishBegan) and entry.application == application:
            found[entry.attempt] = entry
        elif isinstance(entry, PublishEnded) and entry.application == application:
            found.pop(entry.attempt, None)
    return found


def _holds_new(path: str, move: Move) -> bool:
    return storage.inode(Path(path)) == move.inode and storage.fingerprint_at(Path(path)) == move.new


def _forward(move: Move) -> None:
    staged, target = Path(move.staged), Path(move.target)
    if storage.inode(target) == move.inode:
        return
    if storage.exists(target):
        if storage.exchange(staged, target):
            return
        storage.rename(target, aside(staged))
    storage.rename(staged, target)


def _back(move: Move) -> None:
    staged, target = Path(move.staged), Path(move.target)
    if _holds_new(move.target, move):
        if storage.exists(staged):
            storage.exchange(staged, target)
        elif (move.old is None and storage.exists(staged.parent)) or storage.exists(aside(staged)):
            storage.rename(target, staged)
    if storage.exists(aside(staged)) and not storage.exists(target):
        storage.rename(aside(staged), target)
