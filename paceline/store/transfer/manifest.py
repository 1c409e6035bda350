"""The digests that the last transfer found. They only save reading the files again."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from paceline.store.backends.base import StoragePath
from paceline.store.packing import pack_document, read_document
from paceline.store.state import safe_name
from paceline.store.transfer.source import File

# The size, stamp and digest of each file, by name.
Digested = Mapping[str, tuple[int, int, bytes]]


@dataclass(frozen=True)
class Manifest:
    """`originals` lay at the location `source`, and `copies` are what was made of them."""

    FORMAT: ClassVar[str] = "paceline-manifest"
    VERSION: ClassVar[int] = 1

    source: str = ""
    originals: Digested = field(default_factory=dict)
    copies: Digested = field(default_factory=dict)


def digested(files: Mapping[str, File], digests: Mapping[str, bytes]) -> Digested:
    """A stamp of 0 says nothing of a file."""
    return {name: (file.size, file.stamp, digests[name]) for name, file in files.items() if file.stamp}


def still_valid(known: Digested, files: Mapping[str, File]) -> dict[str, bytes]:
    return {
        name: digest
        for name, (size, stamp, digest) in known.items()
        if name in files and (files[name].size, files[name].stamp) == (size, stamp)
    }


def manifest_path(target: StoragePath) -> StoragePath:
    return target.side_folder / f".manifest-{safe_name(target.name)}"


def read_manifest(target: StoragePath) -> Manifest:
    return read_document(Manifest, manifest_path(target)) or Manifest()


def write_manifest(target: StoragePath, manifest: Manifest) -> None:
    manifest_path(target).write_bytes(pack_document(manifest))
