"""Which data Paceline wrote. A receipt lies beside each output, so it outlives the state folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from paceline.store import storage
from paceline.store.packing import read_document, write_document
from paceline.store.state import safe_name
from paceline.store.storage import Listing


@dataclass(frozen=True)
class Receipt:
    """`versions` are the listings that are Paceline's: the new one is added before it is published.

    While the run `writer` writes in place, whatever is there is Paceline's.
    """

    FORMAT: ClassVar[str] = "paceline-receipt"
    VERSION: ClassVar[int] = 1

    versions: tuple[Listing, ...] = ()
    writer: str | None = None


def _receipt_path(target: Path) -> Path:
    return storage.side_folder(target) / f".receipt-{safe_name(target.name)}"


def _read(target: Path) -> Receipt | None:
    return read_document(Receipt, _receipt_path(target))


def _write(target: Path, receipt: Receipt) -> None:
    write_document(receipt, _receipt_path(target), mode=0o666)


def _strangers(files: Listing, version: Listing) -> list[str]:
    return [name for name, status in files.items() if version.get(name) != status]


def foreign_because(target: Path, files: Listing | None) -> str | None:
    """Why the `files` now at `target` may not be replaced. None if that would lose nothing of the user's."""
    if not files:
        return None
    receipt = _read(target)
    if receipt and receipt.writer:
        return None
    if not receipt or not receipt.versions:
        return f"{target} holds data that Paceline did not write"
    strangers = min((_strangers(files, version) for version in receipt.versions), key=len)
    if not strangers:
        return None
    example = f" ({min(strangers)} is new or edited)" if min(strangers) else ""
    return f"{target} was changed since Paceline wrote it{example}"


def expect(target: Path, old: Listing | None, new: Listing) -> None:
    """Own `new`, and `old` too if it was owned, so that either outcome of a publish is recognised."""
    kept = (old,) if old and not foreign_because(target, old) else ()
    _write(target, Receipt((*kept, new)))


def begin_in_place(target: Path, run: str) -> None:
    _write(target, Receipt(writer=run))


def end_in_place(target: Path, run: str) -> None:
    """Own what `run` left there, finished or not, and nothing that comes later."""
    receipt = _read(target)
    if receipt and receipt.writer == run:
        _write(target, Receipt((storage.listing(target) or {},)))
