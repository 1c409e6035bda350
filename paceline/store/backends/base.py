"""What the store asks of a kind of storage. Every failure of the storage itself is an OSError."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import ClassVar, Self, TypeVar

from paceline.dsl import locations
from paceline.dsl.pipeline import Pipeline
from paceline.store.state import SIDE_FOLDER, Listing, digest

PARALLEL_REQUESTS = 16

# The server behind each volume, by the volume's name. A journal keeps it, so it holds no secret.
Endpoints = Mapping[str, str | None]

T = TypeVar("T")
R = TypeVar("R")


def in_parallel(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """When this raises, no call is still under way."""
    with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
        return list(pool.map(function, items))


def fingerprint(files: Listing) -> str:
    return digest(repr(sorted(files.items())))


class StoragePath(ABC):
    """A file or a folder, which need not exist. It is hashable, and can be pickled."""

    @abstractmethod
    def __str__(self) -> str:
        """The location, as Spark is given it and as `Storage.path` reads it."""

    @abstractmethod
    def __truediv__(self, name: str) -> Self: ...

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def parent(self) -> Self:
        """A root is its own parent."""

    @property
    def parents(self) -> tuple[Self, ...]:
        parent = self.parent
        return () if parent == self else (parent, *parent.parents)

    @property
    def side_folder(self) -> Self:
        """Where the claims, the receipt and the staging of this output lie."""
        return self.parent / SIDE_FOLDER

    @property
    def aside(self) -> Self:
        """For a staging path: where the old data waits until the new is in place."""
        return self.parent.parent / f"{self.parent.name}-old"

    @property
    def local(self) -> Path | None:
        """The path on this machine, if it has one."""
        return None

    def real(self) -> Self:
        """With symbolic links followed."""
        return self

    def near(self, function: Callable[..., R], *arguments: object) -> R:
        """Call a module's function on a machine that reaches this path, with its `DirectPath` first."""
        return function(self, *arguments)

    def overlaps(self, output: "StoragePath") -> bool:
        """Whether this path or glob names the output, a part of it or a folder around it."""
        (root, own), (other_root, names) = self._split(), output._split()
        return root == other_root and any(
            all(
                name == each or fnmatchcase(name, each)
                for name, each in zip(names.split("/"), pattern.split("/"), strict=False)
            )
            for pattern in (own, *locations.glob_patterns(own))
        )

    def _split(self) -> tuple[Self, str]:
        root, *below = reversed((self, *self.parents))
        return root, "/".join(each.name for each in below)

    @property
    def volume(self) -> Hashable:
        """What is reached or not as a whole, such as a bucket."""
        return None

    @property
    def endpoints(self) -> Endpoints:
        return {}

    @property
    def is_in_reach(self) -> bool:
        """False for an earlier run's path, on a server that this run is not set up for."""
        return True

    def unreachable_because(self) -> str | None:
        """Answers within seconds, in a sentence that names the cure."""
        return None

    @abstractmethod
    def unwritable_because(self, *, replaced: bool) -> str | None: ...

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def has_input(self) -> bool:
        """Whether Spark would find anything at this path or glob."""

    @abstractmethod
    def is_unfinished(self) -> bool:
        """Whether it is a folder that holds only the work in progress of a Hadoop committer."""

    @abstractmethod
    def children(self, start: str = "") -> Sequence[Self]:
        """Those whose names begin with `start`; none for a folder that is absent or may not be listed."""

    @abstractmethod
    def listing(self) -> Listing | None:
        """None if nothing is there. Side folders are left out, and links are not followed."""

    @abstractmethod
    def input_listing(self) -> Listing | None:
        """What Spark would read at this path or glob; None if nothing matches."""

    @abstractmethod
    def last_change(self) -> float:
        """When anything in `input_listing` was last written or added, in seconds since the epoch."""

    def open_files(self) -> Sequence[str]:
        """Those in `input_listing` that a writer has not closed, where the storage can tell."""
        return ()

    def fingerprint(self) -> str | None:
        files = self.listing()
        return None if files is None else fingerprint(files)

    @abstractmethod
    def side_folders_within(self) -> Sequence[Self]: ...

    @abstractmethod
    def read_bytes(self) -> bytes: ...

    @abstractmethod
    def write_bytes(self, data: bytes) -> None:
        """Replace a side file whole or not at all, durably. Whoever may write the outputs may read it."""

    @abstractmethod
    def create(self, data: bytes) -> None:
        """As `write_bytes`, for a side file that is new, and whose folder may be missing."""

    @abstractmethod
    def make_folder(self) -> None: ...

    @abstractmethod
    def remove(self) -> None:
        """With all that is inside. Nothing need be there."""

    def tidy(self) -> bool:
        """Remove what can be removed of Paceline's own leftovers, and say if that was everything."""
        with suppress(OSError):
            self.remove()
            return True
        return False

    @abstractmethod
    def remove_if_empty(self) -> None:
        """Never fails."""

    @abstractmethod
    def remove_partial_files(self) -> None:
        """Those that `write_bytes` left in this folder when it was killed, long ago. Never fails."""


class DirectPath(StoragePath):
    """On storage that this process reaches itself, and whose data can be copied through it."""

    # Whether the stamps in a listing are modification times.
    HAS_TIMES: ClassVar[bool] = True

    @abstractmethod
    def read_range(self, start: int, length: int) -> bytes:
        """Fewer bytes only at the end of the file."""

    @abstractmethod
    def write_chunks(self, chunks: Iterable[bytes | memoryview], size: int) -> None:
        """Write a new file, in a folder that exists. A failure may leave a part of it."""

    @abstractmethod
    def copy_to(self, target: Self) -> None:
        """Copy this file to a new one, in a folder that exists on the same volume."""

    @abstractmethod
    def set_time(self, modified_ns: int) -> None:
        """Does nothing where the storage sets the times itself."""

    def matching(self, pattern: str) -> Listing | None:
        """What Spark would read at a glob inside this folder, with names that are relative to the folder."""
        path = self / pattern
        files = path.input_listing()
        if files is None:
            return None
        if path.exists():
            return {f"{pattern}/{name}".strip("/"): each for name, each in files.items()}
        own = self._split()[1]
        return {name.strip("/").removeprefix(own).strip("/"): each for name, each in files.items()}


class RenamingPath(StoragePath):
    """On storage that renames in one step. Outputs are published by renaming here, and by copying on S3."""

    @abstractmethod
    def inode(self) -> int | None:
        """A number that a rename keeps. None if nothing is there, not even a broken link."""

    @abstractmethod
    def flush(self) -> None:
        """Make all that is inside durable: a power cut must not leave an output of empty files."""

    @abstractmethod
    def rename(self, target: Self) -> None:
        """Nothing is at `target`."""

    def exchange(self, other: Self) -> bool:
        """Swap the two in one step. False where that cannot be done."""
        return False


class Storage(ABC):
    """One kind of storage, set up as a pipeline says. It can be pickled."""

    @classmethod
    @abstractmethod
    def of(cls, pipeline: Pipeline, environ: Mapping[str, str]) -> Self:
        """Touches no network, and imports no client library."""

    @abstractmethod
    def path(self, location: str) -> StoragePath | None:
        """None for a location on another kind of storage."""

    def expecting(self, endpoints: Endpoints) -> Self:
        """For another run's paths: a volume of the same name on another server must not be touched."""
        return self
