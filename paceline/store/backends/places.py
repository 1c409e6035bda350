"""Turns ports, and the locations in a journal, into paths on this machine or on S3."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from paceline.dsl.pipeline import DirectInput, Output, Pipeline
from paceline.store.backends import storage
from paceline.store.backends.s3.bucket import Bucket
from paceline.store.backends.s3.path import S3Path, split_uri
from paceline.store.backends.s3.settings import access_to, is_s3, s3_ports, stated_options
from paceline.store.backends.storage import Place

_HOW_TO_STATE = (
    "The endpoint and keys come from spark.hadoop.fs.s3a.endpoint, .access.key and .secret.key in "
    "spark.conf, or from AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
)


@dataclass(frozen=True)
class Places:
    """`options` are S3A's, and None for a pipeline that has nothing to check on S3.

    `expected` has the endpoint that each bucket had for an earlier run.
    """

    options: Mapping[str, str] | None = field(repr=False)
    expected: Mapping[str, str | None] = field(default_factory=dict)

    @classmethod
    def of(cls, pipeline: Pipeline, environ: Mapping[str, str]) -> "Places":
        uses_s3 = any(port.check for port in s3_ports(pipeline))
        return cls(stated_options(pipeline.settings.spark.conf, environ) if uses_s3 else None)

    def expecting(self, endpoints: Mapping[str, str | None]) -> "Places":
        """For another run's paths: a bucket of the same name on another store must not be touched."""
        return replace(self, expected=endpoints)

    def at(self, location: str) -> Place:
        return self.on_s3(location) if is_s3(location) else Path(location)

    def on_s3(self, uri: str) -> S3Path:
        scheme, bucket, key = split_uri(uri)
        access = None if self.options is None else access_to(bucket, self.options)
        is_same = access and self.expected.get(bucket, access.endpoint) == access.endpoint
        return S3Path(Bucket(bucket, access if is_same else None), key, scheme)

    def named_by(self, port: DirectInput | Output) -> Place | None:
        """None for a table, and for storage that only Spark can reach."""
        if port.kind == "path" and port.check and is_s3(port.location):
            return self.on_s3(port.location)
        return storage.local_path(port)

    def target_of(self, output: Output) -> Place | None:
        """Where the data really lies: an output that is a symbolic link stays one."""
        path = self.named_by(output)
        return storage.real(path) if path else None

    def is_staged(self, output: Output) -> bool:
        return output.write == "staged" and self.named_by(output) is not None

    def buckets_of(self, ports: Iterable[DirectInput | Output]) -> dict[Bucket, S3Path]:
        """Each bucket, with the first of the ports that lies in it."""
        paths = [path for path in map(self.named_by, ports) if isinstance(path, S3Path)]
        return {path.bucket: path for path in reversed(paths)}


def endpoints_of(paths: Iterable[Place]) -> dict[str, str | None]:
    buckets = (path.bucket for path in paths if isinstance(path, S3Path))
    return {bucket.name: bucket.access.endpoint for bucket in buckets if bucket.access}


def is_in_reach(path: Place) -> bool:
    return isinstance(path, Path) or path.bucket.access is not None


def unreachable_because(path: S3Path) -> str | None:
    """Asks about the path itself, since keys may be good for only a part of a bucket."""
    name = path.bucket.name
    store = endpoints_of([path]).get(name) or "Amazon S3"
    try:
        path.bucket.probe(path.fixed_start)
    except FileNotFoundError:
        return f"there is no bucket {name} at {store}"
    except PermissionError as error:
        return f"{store} refuses access to {path}: {error.strerror}. {_HOW_TO_STATE}"
    except OSError as error:
        return f"cannot reach the bucket {name} at {store}: {error.strerror}. {_HOW_TO_STATE}"
    return None
