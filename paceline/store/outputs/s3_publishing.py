"""Puts one staged output in place on S3, which cannot rename. Every step can be repeated after a crash.

`forward` takes `_SUCCESS` away and copies the new objects in beside the old; `back` undoes that. Only when
all of an application's outputs have got so far does `finish` delete the old objects and write `_SUCCESS`.
The output's receipt says which copy is under way, so a late repair cannot disturb a newer publish.
"""

import errno
from collections.abc import Collection
from contextlib import suppress
from typing import cast

from paceline.store.backends.base import fingerprint, in_parallel
from paceline.store.backends.registry import Storages
from paceline.store.backends.s3.path import SUCCESS, S3Path, folders_above, is_success_marker
from paceline.store.journal.entries import Copy
from paceline.store.outputs import receipts
from paceline.store.outputs.receipts import PendingCopy
from paceline.store.state import Listing


class Transfer:
    def __init__(self, copy: Copy, storages: Storages) -> None:
        self.port = copy.port
        self._copy = copy
        self._staged = cast(S3Path, storages.at(copy.staged))
        self._target = cast(S3Path, storages.at(copy.target))
        self._backup = self._staged.aside / self._staged.name

    def can_go_forward(self) -> bool:
        """Whether the new data is whole, and nobody has touched what it would replace."""
        if self._staged.fingerprint() != self._copy.new:
            return False
        pending = self._pending()
        if pending is None:
            return self._target.fingerprint() == self._copy.old
        return all(
            pending.old.get(name) == status or pending.may_have_written(name, status)
            for name, status in self._present().items()
        )

    def forward(self) -> str:
        """Returns the fingerprint that the output will have: a copy need not keep its ETag."""
        pending = self._pending() or self._begin()
        old, new = pending.old, pending.new
        self._target.delete(filter(is_success_marker, old), among=[*old, *new])
        self._target.delete(
            _in_the_way(old, new), among=[name for name in old if not is_success_marker(name)]
        )
        data = {name: status for name, status in new.items() if not is_success_marker(name)}
        _copy_all(self._staged, self._target, data)
        present = self._present()
        if lost := [name for name in data if name not in present or present[name][0] != data[name][0]]:
            raise OSError(errno.EIO, "a copy did not arrive whole", str(self._target / lost[0]))
        return fingerprint({**new, **{name: present[name] for name in data}})

    def finish(self) -> None:
        pending = self._pending()
        if pending is None:
            return
        present = self._present()
        stale = (
            name
            for name, status in pending.old.items()
            if name not in pending.new and present.get(name) == status
        )
        self._target.delete(stale, among=present)
        if not pending.new:
            self._target.mark_as_folder()
        markers = {name: status for name, status in pending.new.items() if is_success_marker(name)}
        with suppress(FileNotFoundError):  # its staging was cleared away; the output then counts as changed
            _copy_all(self._staged, self._target, markers)
        receipts.end_copy(self._target, {**_among(present, pending.new), **markers})

    def back(self) -> None:
        pending = self._pending()
        if pending is None:
            return
        present = self._present()
        written = {name for name, status in present.items() if pending.may_have_written(name, status)}
        self._target.delete(written - pending.old.keys(), among=present)
        saved = self._backup.listing() or {}
        restored = {name: each for name, each in saved.items() if name in written or name not in present}
        _copy_all(self._backup, self._target, restored)
        # Copies, made now or by an earlier try, may have new stamps.
        copies = {
            name: each
            for name, each in self._present().items()
            if name in saved and saved[name][0] == each[0]
        }
        receipts.end_copy(self._target, {**pending.old, **copies} if pending.owned else None)

    def _begin(self) -> PendingCopy:
        """Of the old objects, only those that `forward` overwrites or deletes need a backup."""
        old, new = self._present(), self._staged.listing() or {}
        if fingerprint(new) != self._copy.new:
            raise OSError(errno.EIO, "it was still being written", str(self._staged))
        at_risk = {*new, *filter(is_success_marker, old), *_in_the_way(old, new)}
        _copy_all(self._target, self._backup, _among(old, at_risk))
        return receipts.begin_copy(self._target, self._copy.staged, old, new)

    def _pending(self) -> PendingCopy | None:
        pending = receipts.pending_copy(self._target)
        return pending if pending and pending.staged == self._copy.staged else None

    def _present(self) -> Listing:
        return self._target.listing() or {}


def _among(files: Listing, names: Collection[str]) -> Listing:
    return {name: status for name, status in files.items() if name in names}


def _copy_all(source: S3Path, target: S3Path, files: Collection[str]) -> None:
    """Data first, then the markers of folders inside, then the output's own."""
    # A script may have set an ACL in its own code. Few do, so one object is asked before all are.
    has_acls = bool(files and source.bucket.own_acl(source.key_of(max(files))))

    def copy(name: str) -> None:
        acl = source.bucket.own_acl(source.key_of(name)) if has_acls else None
        target.bucket.copy(source.key_of(name), target.key_of(name), acl)

    in_parallel(copy, (name for name in files if not is_success_marker(name)))
    in_parallel(copy, (name for name in files if is_success_marker(name) and name != SUCCESS))
    if SUCCESS in files:
        copy(SUCCESS)


def _in_the_way(old: Listing, new: Listing) -> list[str]:
    """Files where a folder is to be, and the reverse. Hadoop, and some stores, cannot have both."""
    folders = folders_above(new)
    return [name for name in old if name in folders or not new.keys().isdisjoint(folders_above([name]))]
