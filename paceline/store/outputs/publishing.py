"""Moves all of an application's staged outputs into place, or none.

Everything that takes disk space is written before `PublishBegan`. Only renames follow it, and each can be
told done or not done by looking, so the same code publishes and repairs. Outputs on S3 are copied
instead: see s3_publishing.py.
"""

import os
from contextlib import suppress
from dataclasses import replace
from typing import cast

from paceline.store.backends.base import RenamingPath
from paceline.store.backends.registry import Storages
from paceline.store.journal.entries import CopiesArrived, Copy, Move, PublishBegan, PublishEnded
from paceline.store.journal.file import Journal
from paceline.store.journal.run_folders import RunFolder
from paceline.store.outputs.s3_publishing import Transfer
from paceline.store.packing import build_tuple, read_document, write_document
from paceline.store.reuse.results import StoredResult, result_path
from paceline.store.state import remove_file


class PublishError(Exception):
    """The attempt has failed, and its staged outputs are as they were before it.

    Only if S3 or HDFS stops answering in the middle are they left for a repair, and then the message says so.
    """


class Publication:
    """One attempt's publish, from its `PublishBegan` on."""

    def __init__(self, folder: RunFolder, journal: Journal, began: PublishBegan, storages: Storages) -> None:
        self._run = folder.run
        self._journal = journal
        self._began = began
        self._moves = [_Rename(build_tuple(Move, stored), storages) for stored in began.moves]
        self._transfers = [Transfer(build_tuple(Copy, stored), storages) for stored in began.copies]
        self._pending = folder.pending_result(began.application, began.attempt)
        self._result = result_path(folder.state, began.result)
        self._arrived = CopiesArrived(began.application, began.attempt)

    def carry_out(self) -> None:
        """Finish from wherever it stands. An OSError is raised after the old outputs are put back."""
        try:
            self._go_forward()
        except OSError:
            self.abandon()
            raise
        self.finish()

    def conclude(self) -> bool:
        """After a crash, make the outputs all new or all old. Returns whether they are new."""
        if self._arrived in self._journal.entries() or (self._can_go_forward() and self._went_forward()):
            self.finish()
            return True
        self.abandon()
        return False

    def copy_in(self) -> dict[int, str]:
        """By port, the fingerprint that each output on S3 will have."""
        return {transfer.port: transfer.forward() for transfer in self._transfers}

    def move_in(self) -> None:
        for move in self._moves:
            move.forward()

    def _can_go_forward(self) -> bool:
        """Whether the new data is whole, and nobody has touched what it would replace."""
        left = [move for move in self._moves if not move.is_done()]
        if not self._pending.exists() and (left or self._transfers or self._was_abandoned()):
            return False
        return all(each.can_go_forward() for each in self._transfers) and all(
            move.can_go_forward() for move in left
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
        fingerprints = self.copy_in()
        self.move_in()
        if not self._transfers:
            self._store_result()
            return
        if result := read_document(StoredResult, self._pending):
            outputs = tuple(fingerprints.get(port, each) for port, each in enumerate(result.outputs, 1))
            write_document(replace(result, outputs=outputs), self._pending)
        self._journal.append(self._arrived, durable=True)

    def finish(self) -> None:
        for transfer in self._transfers:
            transfer.finish()
        self._store_result()
        self._end(published=True)

    def abandon(self) -> None:
        # Without its pending result no repair takes it forwards again, even if the journal is full.
        remove_file(self._pending)
        for move in reversed(self._moves):
            move.back()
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
    for entry in journal.entries_of(application):
        if isinstance(entry, PublishBegan):
            found[entry.attempt] = entry
        elif isinstance(entry, PublishEnded):
            found.pop(entry.attempt, None)
    return found


class _Rename:
    """Puts one staged output in place, on storage that can rename."""

    def __init__(self, move: Move, storages: Storages) -> None:
        self._move = move
        self._staged = cast(RenamingPath, storages.at(move.staged))
        self._target = cast(RenamingPath, storages.at(move.target))

    def is_done(self) -> bool:
        return self._holds_new(self._target)

    def can_go_forward(self) -> bool:
        return self._holds_new(self._staged) and self._target.fingerprint() in (self._move.old, None)

    def forward(self) -> None:
        staged, target = self._staged, self._target
        if target.inode() == self._move.inode:
            return
        if _is_there(target):
            if staged.exchange(target):
                return
            target.rename(staged.aside)
        staged.rename(target)

    def back(self) -> None:
        staged, target = self._staged, self._target
        if self.is_done():
            if _is_there(staged):
                staged.exchange(target)
            elif (self._move.old is None and _is_there(staged.parent)) or _is_there(staged.aside):
                target.rename(staged)
        if _is_there(staged.aside) and not _is_there(target):
            staged.aside.rename(target)

    def _holds_new(self, path: RenamingPath) -> bool:
        return path.inode() == self._move.inode and path.fingerprint() == self._move.new


def _is_there(path: RenamingPath) -> bool:
    """A broken link is there too."""
    return path.inode() is not None
