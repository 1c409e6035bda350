"""HDFS, set up as a pipeline says. Each cluster, and each isolated application, may know of another."""

import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

from paceline.dsl.errors import Fault, PipelineError
from paceline.dsl.locations import authority_and_path
from paceline.dsl.pipeline import Application, DirectInput, Output, Pipeline, SparkCluster, SparkSettings
from paceline.store.backends.base import Endpoints, Storage
from paceline.store.backends.hdfs.path import HdfsPath
from paceline.store.backends.hdfs.settings import HadoopSettings, hadoop_variables


class _Driver(NamedTuple):
    """What a Spark driver is started with. `storage` is that of its cluster."""

    spark: SparkSettings
    environ: Mapping[str, str]
    folder: str
    storage: tuple[str, ...] = ()

    def settings(self) -> HadoopSettings:
        return HadoopSettings.of(self.spark, self.environ, self.folder)


@dataclass(frozen=True)
class HdfsStorage(Storage):
    """`expected` has the name nodes that each name service had for an earlier run."""

    drivers: tuple[_Driver, ...] = field(repr=False)
    expected: Endpoints = field(default_factory=dict)

    @classmethod
    def of(cls, pipeline: Pipeline, environ: Mapping[str, str]) -> Self:
        environ = hadoop_variables(environ)
        clusters = pipeline.settings.clusters.values() or [SparkCluster(pipeline.settings.spark)]
        shared = [_Driver(each.spark, environ, pipeline.folder, each.storage) for each in clusters]
        users = [each for each in pipeline.applications if any(_ports(pipeline, each))]
        own = [driver for each in users if each.isolated for driver in _drivers(pipeline, each, environ)]
        storage = cls((*shared, *own))
        storage._require_one_meaning(pipeline, users, environ)
        return storage

    def path(self, location: str) -> HdfsPath | None:
        parts = authority_and_path(location)
        if parts is None:
            return None
        settings = self._settings_for(parts[0])
        path = HdfsPath(parts[0] or settings.default_authority, posixpath.normpath(parts[1]), settings)
        now, then = path.endpoints.get(path.volume) or "", self.expected.get(path.volume)
        return replace(path, is_elsewhere=True) if then and {*then.split()}.isdisjoint(now.split()) else path

    def expecting(self, endpoints: Endpoints) -> Self:
        return replace(self, expected=endpoints)

    @cached_property
    def _settings(self) -> list[HadoopSettings]:
        """Not read for a pipeline that has nothing on HDFS."""
        return [each.settings() for each in self.drivers]

    def _settings_for(self, authority: str) -> HadoopSettings:
        """Those of the cluster that lists this HDFS, or else the first that name it."""
        listing = (
            settings
            for settings, driver in zip(self._settings, self.drivers, strict=True)
            if any(parts and parts[0] == authority for parts in map(authority_and_path, driver.storage))
        )
        naming = (each for each in self._settings if each.names(authority))
        return next(listing, None) or next(naming, self._settings[0])

    def _require_one_meaning(
        self, pipeline: Pipeline, users: list[Application], environ: Mapping[str, str]
    ) -> None:
        """For `hdfs:///`. Ports are compared as they are written, and each driver has its own default."""
        ports = [(each, port) for each in users for port in _ports(pipeline, each)]
        short = [(each, port) for each, port in ports if not _authority(port)]
        if not short:
            return
        default = self._settings_for("").default_file_system.rstrip("/")
        for application in {each.id: each for each, _ in short}.values():
            for driver in _drivers(pipeline, application, environ):
                found = driver.settings().default_file_system.rstrip("/")
                if found != default:
                    problem = (
                        f"hdfs:/// means {default} in this pipeline, but its own fs.defaultFS is {found}"
                    )
                    raise PipelineError(
                        [Fault(f"{problem}; name the HDFS in its ports", place=application.id)]
                    )
        full = {port: self.path(port.location) for _, port in ports if _authority(port)}
        for application, port in short if full else ():
            path = self.path(port.location)
            for other, its in full.items():
                if path and its and (_meets(path, its, other) or _meets(its, path, port)):
                    problem = f"{port.location} and {other.location} overlap; write both in the same way"
                    raise PipelineError([Fault(problem, place=application.id)])


def _meets(path: HdfsPath, other: HdfsPath, port: DirectInput | Output) -> bool:
    return isinstance(port, Output) and path.overlaps(other)


def _authority(port: DirectInput | Output) -> str:
    return (authority_and_path(port.location) or ("", ""))[0]


def _ports(pipeline: Pipeline, application: Application) -> Iterator[DirectInput | Output]:
    for port in (*map(pipeline.source_of, application.inputs), *application.outputs):
        if port.kind == "path" and port.check and authority_and_path(port.location):
            yield port


def _drivers(pipeline: Pipeline, application: Application, environ: Mapping[str, str]) -> Iterator[_Driver]:
    own = application.spark or SparkSettings()
    stated = {name: value for name, value in application.env.items() if isinstance(value, str)}
    for shared in (pipeline.on_cluster(each).settings.spark for each in application.clusters):
        conf = {**shared.conf, **own.conf, **application.conf}
        spark = SparkSettings(conf=conf, conf_dir=own.conf_dir or shared.conf_dir)
        yield _Driver(spark, hadoop_variables({**environ, **stated}), application.cwd)


def has_local_default(pipeline: Pipeline, application: Application, environ: Mapping[str, str]) -> bool:
    """Whether a path with no scheme is a local one to this application's Spark."""
    drivers = _drivers(pipeline, application, environ)
    return all(each.settings().default_file_system.startswith("file:") for each in drivers)
