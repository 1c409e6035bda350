"""Requests to one bucket, through fsspec's s3fs, which is imported at the first. Every failure is an OSError.

s3fs's own notion of folders is not used: it caches listings, and expands `*` and `[` in names.
"""

import errno
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from paceline.dsl.errors import PipelineError
from paceline.store.backends.base import PARALLEL_REQUESTS, in_parallel
from paceline.store.backends.s3.settings import S3Access

PROBE_LIMIT = 8.0
_KEYS_PER_REQUEST = 1000
# One request copies at most 5 GiB, and some stores are silent until it is done.
_COPIED_IN_PARTS_ABOVE = 256 * 2**20


class Stored(NamedTuple):
    key: str
    size: int
    etag: str


@lru_cache(maxsize=16)
def _file_system(access: S3Access, process: int) -> Any:
    """A connection does not survive a fork, hence `process`."""
    try:
        import s3fs
    except ImportError:
        raise PipelineError(
            "Ports on S3 need Paceline's s3 extra: in its checkout, run pip install '.[s3]'"
        ) from None
    file_system = s3fs.S3FileSystem(
        endpoint_url=access.endpoint,
        anon=access.anonymous,
        key=access.key,
        secret=access.secret,
        token=access.token,
        client_kwargs={"region_name": access.region} if access.region else {},
        config_kwargs={
            "connect_timeout": 5,
            "read_timeout": 60,
            "retries": {"mode": "standard", "total_max_attempts": 3},
            "max_pool_connections": PARALLEL_REQUESTS,
            "s3": {"addressing_style": "path" if access.path_style else "auto"},
            # Many stores other than Amazon's refuse the optional checksums.
            "request_checksum_calculation": "when_required",
            "response_checksum_validation": "when_required",
        },
        use_listings_cache=False,
        skip_instance_cache=True,
    )
    file_system.retries = 2
    return file_system


@dataclass(frozen=True)
class Bucket:
    """`access` is None for an earlier run's bucket, on a store that this run is not set up for."""

    name: str
    access: S3Access | None

    def probe(self, prefix: str) -> None:
        """Fails within seconds unless the store answers, the bucket exists and the keys may list it."""
        self._call("list_objects_v2", prefix, Prefix=prefix, MaxKeys=1, timeout=PROBE_LIMIT)

    def first(self, prefix: str, count: int) -> list[Stored]:
        return list(islice(self.objects(prefix, page=count), count))

    def objects(self, prefix: str, page: int | None = None) -> Iterator[Stored]:
        for answer in self._pages(prefix, MaxKeys=page or _KEYS_PER_REQUEST):
            for each in answer.get("Contents", ()):
                yield Stored(each["Key"], each["Size"], each.get("ETag") or str(each["LastModified"]))

    def level(self, prefix: str) -> Iterator[str]:
        """The keys that start with `prefix`, each cut at the next slash."""
        for answer in self._pages(prefix, Delimiter="/"):
            yield from (each["Key"] for each in answer.get("Contents", ()))
            yield from (each["Prefix"] for each in answer.get("CommonPrefixes", ()))

    def get(self, key: str) -> bytes:
        with self._using(key) as file_system:
            return bytes(file_system.cat_file(f"{self.name}/{key}"))

    def put(self, key: str, data: bytes) -> None:
        self._call("put_object", key, Key=key, Body=data)

    def create(self, key: str, data: bytes) -> None:
        """A conditional PUT: it replaces no object."""
        try:
            self._call("put_object", key, Key=key, Body=data, IfNoneMatch="*")
        except OSError as error:
            # A request that was sent again, after its answer was lost, meets its own object.
            if error.errno not in (errno.EEXIST, errno.EINVAL) or self.get(key) != data:
                raise

    def copy(self, source: str, key: str, size: int) -> None:
        """Inside the store: the data does not pass through this machine."""
        if size <= _COPIED_IN_PARTS_ABOVE:
            self._call("copy_object", key, Key=key, CopySource={"Bucket": self.name, "Key": source})
            return
        with self._using(key) as file_system:
            file_system.cp_file(f"{self.name}/{source}", f"{self.name}/{key}")

    def delete(self, keys: Sequence[str]) -> None:
        starts = range(0, len(keys), _KEYS_PER_REQUEST)
        in_parallel(self._delete_batch, (keys[start : start + _KEYS_PER_REQUEST] for start in starts))

    def _delete_batch(self, keys: Sequence[str]) -> None:
        batch = {"Objects": [{"Key": key} for key in keys], "Quiet": True}
        for refusal in self._call("delete_objects", keys[0], Delete=batch).get("Errors", ()):
            raise OSError(errno.EIO, refusal.get("Message"), f"s3://{self.name}/{refusal.get('Key')}")

    def _pages(self, prefix: str, **options: object) -> Iterator[Any]:
        while True:
            answer = self._call("list_objects_v2", prefix, Prefix=prefix, **options)
            yield answer
            if not answer.get("IsTruncated"):
                return
            options["ContinuationToken"] = answer["NextContinuationToken"]

    def _call(self, operation: str, about: str, **arguments: object) -> Any:
        with self._using(about) as file_system:
            return file_system.call_s3(operation, Bucket=self.name, **arguments)

    @contextmanager
    def _using(self, key: str) -> Iterator[Any]:
        uri = f"s3://{self.name}/{key}"
        if self.access is None:
            advice = "an earlier run was cut short while publishing to another S3 store; resume it first"
            raise OSError(errno.EIO, advice, uri)
        file_system = _file_system(self.access, os.getpid())
        try:
            yield file_system
        except Exception as error:  # s3fs lets through what botocore and aiohttp raise
            raise _as_os_error(error, uri) from error


def _as_os_error(error: Exception, uri: str) -> OSError:
    kinds = {
        FileNotFoundError: errno.ENOENT,
        FileExistsError: errno.EEXIST,
        PermissionError: errno.EACCES,
        TimeoutError: errno.ETIMEDOUT,
    }
    known = next((code for kind, code in kinds.items() if isinstance(error, kind)), None)
    message = getattr(error, "strerror", None) or str(error) or "it did not answer in time"
    return OSError(known or getattr(error, "errno", None) or errno.EIO, message.rstrip("."), uri)
