"""A cluster's folder, which only its own nodes may see. Each operation is that of `LocalPath`, run there.

The store starts no Ray, so each process that has such paths is first given its `Nodes`.
"""

import errno
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

from paceline.dsl import locations
from paceline.dsl.clusters.folders import RemoteFolders
from paceline.dsl.pipeline import Pipeline
from paceline.store.backends.base import Endpoints, RenamingPath, Storage
from paceline.store.backends.local import LocalPath
from paceline.store.state import Listing

R = TypeVar("R")

# A node need carry only one of them. Each is KEY=VALUE.
Labels = tuple[str, ...]


class Nodes(Protocol):
    def is_here(self, labels: Labels) -> bool: ...

    def call(self, labels: Labels, function: Callable[..., R], *args: object) -> R:
        """Runs it at most once, on a live node. An OSError if there is none, or if that one dies."""


_reached: list[Nodes] = []


def use_nodes(nodes: Nodes) -> None:
    """For the rest of this process's life."""
    _reached.append(nodes)


@contextmanager
def using_nodes(nodes: Nodes) -> Iterator[None]:
    _reached.append(nodes)
    try:
        yield
    finally:
        _reached.remove(nodes)


@dataclass(frozen=True)
class RemotePath(RenamingPath):
    labels: Labels
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> Self:
        return replace(self, path=self.path / name)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def parent(self) -> Self:
        return replace(self, path=self.path.parent)

    @property
    def local(self) -> Path | None:
        return self.path if _reached and _reached[-1].is_here(self.labels) else None

    @property
    def volume(self) -> Hashable:
        return self.labels

    @property
    def endpoints(self) -> Endpoints:
        """Asked of a side folder. All that a run notes of it lies in the folder above."""
        return {str(self.parent): ",".join(self.labels)}

    @property
    def is_in_reach(self) -> bool:
        return self.unreachable_because() is None

    def near(self, function: Callable[..., R], *args: object) -> R:
        if self.local:
            return _run_here(function, self, *args)
        if not _reached:
            problem = f"only the Ray nodes with the label {' or '.join(self.labels)} see it"
            raise OSError(errno.EHOSTUNREACH, problem, str(self))
        result: R = _reached[-1].call(self.labels, _run_here, function, self, *args)
        return result

    def unreachable_because(self) -> str | None:
        try:
            self.near(str)
        except OSError as error:
            return f"cannot reach {self}: {error.strerror}"
        return None

    def unwritable_because(self, *, replaced: bool) -> str | None:
        return self.near(_unwritable_because, replaced)

    def exists(self) -> bool:
        return self.near(LocalPath.exists)

    def has_input(self) -> bool:
        return self.near(LocalPath.has_input)

    def is_unfinished(self) -> bool:
        return self.near(LocalPath.is_unfinished)

    def children(self, start: str = "") -> Sequence[Self]:
        return self._remote(self.near(LocalPath.children, start))

    def listing(self) -> Listing | None:
        return self.near(LocalPath.listing)

    def input_listing(self) -> Listing | None:
        return self.near(LocalPath.input_listing)

    def last_change(self) -> float:
        return self.near(LocalPath.last_change)

    def side_folders_within(self) -> Sequence[Self]:
        return self._remote(self.near(LocalPath.side_folders_within))

    def read_bytes(self) -> bytes:
        return self.near(LocalPath.read_bytes)

    def write_bytes(self, data: bytes) -> None:
        self.near(LocalPath.write_bytes, data)

    def create(self, data: bytes) -> None:
        self.near(LocalPath.create, data)

    def make_folder(self) -> None:
        self.near(LocalPath.make_folder)

    def remove(self) -> None:
        self.near(LocalPath.remove)

    def tidy(self) -> bool:
        with suppress(OSError):
            return self.near(LocalPath.tidy)
        return False

    def remove_if_empty(self) -> None:
        with suppress(OSError):
            self.near(LocalPath.remove_if_empty)

    def remove_partial_files(self) -> None:
        with suppress(OSError):
            self.near(LocalPath.remove_partial_files)

    def inode(self) -> int | None:
        return self.near(LocalPath.inode)

    def flush(self) -> None:
        self.near(LocalPath.flush)

    def rename(self, target: Self) -> None:
        self.near(LocalPath.rename, LocalPath(target.path))

    def exchange(self, other: Self) -> bool:
        return self.near(LocalPath.exchange, LocalPath(other.path))

    def _remote(self, paths: Sequence[LocalPath]) -> list[Self]:
        return [replace(self, path=each.path) for each in paths]


def _run_here(function: Callable[..., R], *args: Any) -> R:
    """With each path that this node sees made a local one."""
    return function(
        *(LocalPath(each.path) if isinstance(each, RemotePath) and each.local else each for each in args)
    )


def _unwritable_because(path: LocalPath, replaced: bool) -> str | None:
    # What it leads to might lie outside the cluster's storage, and would then be looked for on another host.
    if path.path.is_symlink():
        return f"it is a symbolic link in a cluster's storage; name {path.real()} itself"
    return path.unwritable_because(replaced=replaced)


@dataclass(frozen=True)
class RemoteStorage(Storage):
    """`recorded` has the labels of each folder of an earlier run, whose clusters may have been others."""

    folders: RemoteFolders
    recorded: Mapping[str, str] | None = None

    @classmethod
    def of(cls, pipeline: Pipeline, environ: Mapping[str, str]) -> Self:
        return cls(RemoteFolders(pipeline.settings))

    def path(self, location: str) -> RemotePath | None:
        path = locations.local_path(location)
        labels = self._labels_for(path) if path else ()
        return RemotePath(labels, Path(path)) if path and labels else None

    def expecting(self, endpoints: Endpoints) -> Self:
        return replace(
            self, recorded={name: each for name, each in endpoints.items() if each and name[0] == "/"}
        )

    def _labels_for(self, path: str) -> Labels:
        if self.recorded is None:
            return self.folders.labels_for(path)
        found = filter(None, (self.recorded.get(str(folder)) for folder in Path(path).parents))
        return next((tuple(labels.split(",")) for labels in found), ())
