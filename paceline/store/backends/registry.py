"""Turns ports, and the locations in a journal, into paths on the storage that holds them."""

import errno
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass

from paceline.dsl.pipeline import DirectInput, Output, Pipeline
from paceline.store.backends.base import Endpoints, Storage, StoragePath
from paceline.store.backends.hdfs.storage import HdfsStorage
from paceline.store.backends.local import LocalStorage
from paceline.store.backends.remote import RemoteStorage
from paceline.store.backends.s3.storage import S3Storage

KINDS: tuple[type[Storage], ...] = (RemoteStorage, LocalStorage, S3Storage, HdfsStorage)


@dataclass(frozen=True)
class Storages:
    """Every kind of storage, set up for one pipeline."""

    members: tuple[Storage, ...]

    @classmethod
    def of(cls, pipeline: Pipeline, environ: Mapping[str, str]) -> "Storages":
        return cls(tuple(kind.of(pipeline, environ) for kind in KINDS))

    def expecting(self, endpoints: Endpoints) -> "Storages":
        return Storages(tuple(each.expecting(endpoints) for each in self.members))

    def at(self, location: str) -> StoragePath:
        """For a location that came from a StoragePath."""
        if path := self._find(location):
            return path
        raise OSError(errno.ENOTSUP, "this Paceline does not know that kind of storage", location)

    def named_by(self, port: DirectInput | Output) -> StoragePath | None:
        """None for a table, and for storage that only Spark can reach."""
        return self._find(port.location) if port.kind == "path" and port.check else None

    def target_of(self, output: Output) -> StoragePath | None:
        """Where the data really lies: an output that is a symbolic link stays one."""
        path = self.named_by(output)
        return path.real() if path else None

    def is_staged(self, output: Output) -> bool:
        return output.write == "staged" and self.named_by(output) is not None

    def volumes_of(self, ports: Iterable[DirectInput | Output]) -> dict[Hashable, StoragePath]:
        """Each volume, with the first of the ports that lies in it."""
        paths = [path for path in map(self.named_by, ports) if path]
        return {path.volume: path for path in reversed(paths)}

    def _find(self, location: str) -> StoragePath | None:
        return next(filter(None, (each.path(location) for each in self.members)), None)


def endpoints_of(paths: Iterable[StoragePath]) -> Endpoints:
    return {name: endpoint for path in paths for name, endpoint in path.endpoints.items()}
