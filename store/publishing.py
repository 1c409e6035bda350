"""Moves all of an application's staged outputs into place, or none.

Everything that takes disk space is written before `PublishBegan`. Only renames follow it, and each can be
told done or not done by looking, so the same code publishes and repairs.
"""

import os
from contextlib import suppress
from pathlib import Path

from paceline.store import storage
from paceline.store.entries import Move, PublishBegan, PublishEnded
from paceline.store.journal import Journal
from paceline.store.results import result_path
from paceline.store.run_folders import RunFolder
from paceline.store.state import remove_file


class PublishError(Exception):
    """The attempt has failed, and its staged outputs are as they were before it."""


def carry_out(folder: RunFolder, journal: Journal, began: PublishBegan) -> None:
    """Finish a publish from wherever it stands. An OSError is raised after the old outputs are put back."""
    try:
        for move in _moves(began):
            _forward(move)
        pending = folder.pending_result(began.application, began.attempt)
        if pending.exists():
            os.replace(pending, result_path(folder.state, began.result))
    except OSError:
        abandon(folder, journal, began)
        raise
    _end(journal, began, published=True)


def abandon(folder: RunFolder, journal: Journal, began: PublishBegan) -> None:
    # Without its pending result no repair takes it forwards again, even if the journal is full.
    remove_file(folder.pending_result(began.application, began.attempt))
    for move in reversed(_moves(began)):
        _back(move)
    _end(journal, began, published=False)


def is_under_way(journal: Journal, application: str, attempt: int) -> bool:
    for entry in reversed(journal.entries()):
        if not isinstance(entry, PublishBegan | PublishEnded):
            continue
        if (entry.application, entry.attempt) == (application, attempt):
            return isinstance(entry, PublishBegan)
    return False


def can_carry_out(folder: RunFolder, began: PublishBegan) -> bool:
    """After a crash: whether the new data is whole, and nobody has touched what it would replace."""
    left = [move for move in _moves(began) if not _holds_new(move.target, move)]
    if left and not folder.pending_result(began.application, began.attempt).exists():
        return False
    return all(
        _holds_new(move.staged, move) and storage.fingerprint_at(Path(move.target)) in (move.old, None)
        for move in left
    )


def _moves(began: PublishBegan) -> list[Move]:
    return [Move(*stored) for stored in began.moves]


def _end(journal: Journal, began: PublishBegan, *, published: bool) -> None:
    # On a full disk this entry can be spared: a repair finds the same outcome by looking.
    with suppress(OSError):
        journal.append(PublishEnded(began.application, began.attempt, published))


def _holds_new(path: str, move: Move) -> bool:
    return storage.inode(Path(path)) == move.inode and storage.fingerprint_at(Path(path)) == move.new


def aside(staged: Path) -> Path:
    """Where the old data waits when two paths cannot be exchanged."""
    return Path(f"{staged.parent}-old")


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
