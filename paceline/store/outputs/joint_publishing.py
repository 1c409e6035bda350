"""Moves the staged outputs of several applications into place together, or none of them.

What they replace is a complete result, so until the journal says that they are committed, an error or a crash
puts that back.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress

from paceline.store.backends.registry import Storages
from paceline.store.journal.entries import (
    JointPublishBegan,
    JointPublishCommitted,
    JointPublishEnded,
    PublishBegan,
)
from paceline.store.journal.file import Journal
from paceline.store.journal.run_folders import RunFolder
from paceline.store.outputs.publishing import Publication, PublishError
from paceline.store.packing import build

# By application and port, the fingerprint that each output on S3 has once it is whole.
Copied = Mapping[str, Mapping[int, str]]


class PublishedInPart(PublishError):
    """The outputs are left for a repair, and nothing may read them until then."""


class JointPublication:
    def __init__(
        self, folder: RunFolder, journal: Journal, began: JointPublishBegan, storages: Storages
    ) -> None:
        self._journal = journal
        self._number = began.number
        members = [build(PublishBegan, stored) for stored in began.members]
        self.attempts = {each.application: each.attempt for each in members}
        self._members = {each.application: Publication(folder, journal, each, storages) for each in members}

    def carry_out(self, write_results: Callable[[Copied], None]) -> None:
        """An OSError is raised after the old outputs are put back."""
        try:
            copied = {name: each.copy_in() for name, each in self._members.items()}
            for each in self._members.values():
                each.move_in()
            write_results(copied)
            self._journal.append(JointPublishCommitted(self._number), durable=True)
        except OSError:
            self._conclude_or_give_up()
            raise
        self._conclude_or_give_up()

    def conclude(self) -> bool:
        """Make the outputs all new or all old, from wherever it stands. Returns whether they are new."""
        is_committed = JointPublishCommitted(self._number) in self._journal.entries()
        for each in self._members.values() if is_committed else reversed(self._members.values()):
            (each.finish if is_committed else each.abandon)()
        with suppress(OSError):  # a repair would come to the same outcome
            self._journal.append(JointPublishEnded(self._number, is_committed))
        return is_committed

    def _conclude_or_give_up(self) -> None:
        with suppress(OSError):
            self.conclude()
            return
        try:
            self.conclude()
        except OSError as error:
            raise PublishedInPart(
                f"publishing an improvement stopped half-way: {error.strerror} ({error.filename}). "
                "No data is lost, and `paceline resume` makes the outputs whole"
            ) from error
