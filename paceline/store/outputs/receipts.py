"""Which data Paceline wrote. A receipt lies beside each output, so it outlives the state folder."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from paceline.store.backends.base import StoragePath
from paceline.store.packing import build_tuple, pack_document, read_document
from paceline.store.state import Listing, safe_name


class PendingCopy(NamedTuple):
    """On S3, the files `new` at `staged` are replacing `old`. `owned` says whether those are Paceline's."""

    staged: str
    old: Listing
    new: Listing
    owned: bool

    def may_have_written(self, name: str, status: tuple[int, int]) -> bool:
        """By name and size, since the stamp of a copy is not known until it is made."""
        return name in self.new and self.new[name][0] == status[0]


@dataclass(frozen=True)
class Receipt:
    """`versions` are the listings that are Paceline's: the new one is added before it is published.

    While the run `writer` writes in place, whatever is there is Paceline's.
    """

    FORMAT: ClassVar[str] = "paceline-receipt"
    VERSION: ClassVar[int] = 1

    versions: tuple[Listing, ...] = ()
    writer: str | None = None
    arrival: PendingCopy | None = None


def _receipt_path(target: StoragePath) -> StoragePath:
    return target.side_folder / f".receipt-{safe_name(target.name)}"


def _read(target: StoragePath) -> Receipt | None:
    return read_document(Receipt, _receipt_path(target))


def _write(target: StoragePath, receipt: Receipt) -> None:
    _receipt_path(target).write_bytes(pack_document(receipt))


def _foreign_files(files: Listing, version: Listing) -> list[str]:
    return [name for name, status in files.items() if version.get(name) != status]


def foreign_because(target: StoragePath, files: Listing | None) -> str | None:
    """Why the `files` now at `target` may not be replaced. None if that would lose nothing of the user's."""
    if not files:
        return None
    receipt = _read(target)
    if receipt and receipt.writer:
        return None
    if receipt and receipt.arrival:
        pending = build_tuple(PendingCopy, receipt.arrival)
        files = {name: each for name, each in files.items() if not pending.may_have_written(name, each)}
    if not files:
        return None
    if not receipt or not receipt.versions:
        return f"{target} holds data that Paceline did not write"
    foreign = min((_foreign_files(files, version) for version in receipt.versions), key=len)
    if not foreign:
        return None
    example = f" ({min(foreign)} is new or edited)" if min(foreign) else ""
    return f"{target} was changed since Paceline wrote it{example}"


def expect(target: StoragePath, old: Listing | None, new: Listing) -> None:
    """Own `new`, and `old` too if it was owned, so that either outcome of a publish is recognised."""
    kept = (old,) if old and not foreign_because(target, old) else ()
    _write(target, Receipt((*kept, new)))


def begin_copy(target: StoragePath, staged: str, old: Listing, new: Listing) -> PendingCopy:
    pending = PendingCopy(staged, old, new, owned=not foreign_because(target, old))
    _write(target, Receipt((old,) if pending.owned else (), arrival=pending))
    return pending


def pending_copy(target: StoragePath) -> PendingCopy | None:
    receipt = _read(target)
    return build_tuple(PendingCopy, receipt.arrival) if receipt and receipt.arrival else None


def end_copy(target: StoragePath, owned: Listing | None) -> None:
    _write(target, Receipt(() if owned is None else (owned,)))


def begin_in_place(target: StoragePath, run: str) -> None:
    _write(target, Receipt(writer=run))


def end_in_place(target: StoragePath, run: str) -> None:
    """Own what `run` left there, finished or not, and nothing that comes later."""
    receipt = _read(target)
    if receipt and receipt.writer == run:
        _write(target, Receipt((target.listing() or {},)))
