"""The journal's entries that only the store reads: what it needs to clean up after a crash."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from paceline.store.journal.records import Record


@dataclass(frozen=True)
class FoldersClaimed:
    """The side folders in which the run has a claim and may have staging, and each bucket's endpoint."""

    folders: tuple[str, ...]
    endpoints: Mapping[str, str | None] = field(default_factory=dict)


@dataclass(frozen=True)
class DirectWriteBegan:
    """An attempt is about to write outputs that are not staged. `cleared` are its in-place paths."""

    application: str
    attempt: int
    cleared: tuple[str, ...]


class Move(NamedTuple):
    """One staged output on its way. `old` and `new` fingerprint `target` before and after.

    A rename keeps the `inode`, so that tells on which side of the move the new data is.
    """

    staged: str
    target: str
    inode: int
    old: str | None
    new: str


class Copy(NamedTuple):
    """One staged output on its way, on S3. `old` fingerprints `target`, and `new` fingerprints `staged`."""

    port: int
    staged: str
    target: str
    old: str | None
    new: str


@dataclass(frozen=True)
class PublishBegan:
    """The point of commitment: from here a crash is repaired forwards. `result` names the stored result."""

    at: float
    application: str
    attempt: int
    level: int
    outputs: tuple[str, ...]
    moves: tuple[Move, ...]
    result: str
    copies: tuple[Copy, ...] = ()


@dataclass(frozen=True)
class CopiesArrived:
    """Old objects on S3 are about to be deleted, so the publish can no longer be undone."""

    application: str
    attempt: int


@dataclass(frozen=True)
class PublishEnded:
    application: str
    attempt: int
    published: bool


@dataclass(frozen=True)
class JointPublishBegan:
    """An improvement's outputs are about to be moved. Each of `members` has the fields of a `PublishBegan`.

    A crash is repaired backwards until `JointPublishCommitted`, and forwards from there.
    """

    at: float
    number: int
    members: tuple[Mapping[str, Any], ...]


@dataclass(frozen=True)
class JointPublishCommitted:
    number: int


@dataclass(frozen=True)
class JointPublishEnded:
    number: int
    published: bool


Bookkeeping = (
    FoldersClaimed
    | DirectWriteBegan
    | PublishBegan
    | CopiesArrived
    | PublishEnded
    | JointPublishBegan
    | JointPublishCommitted
    | JointPublishEnded
)
Entry = Record | Bookkeeping
