"""Requests to one bucket, each with the encryption and the ACL that S3A would give it."""

import errno
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from paceline.store.backends.base import in_parallel
from paceline.store.backends.s3.access import S3Access, canned_acl
from paceline.store.backends.s3.client import PROBE_LIMIT, client_for, content_md5, refusal

_KEYS_PER_REQUEST = 1000
# One request copies at most 5 GiB, and some stores are silent until it is done.
_PART_SIZE = 256 * 2**20
_UPLOAD_SIZE = 16 * 2**20
_MOST_PARTS = 10_000
# What a copy in one request keeps of itself, and a copy in parts must be told.
_METADATA = (
    "Metadata",
    "ContentType",
    "ContentEncoding",
    "ContentDisposition",
    "ContentLanguage",
    "CacheControl",
)
_OTHER_KEY = "if it was written with a customer's key (SSE-C), state that key, or delete the object"


class Stored(NamedTuple):
    key: str
    size: int
    etag: str
    modified: datetime | None = None


@dataclass(frozen=True)
class Bucket:
    """`access` is None for an earlier run's bucket, on a store that this run is not set up for."""

    name: str
    access: S3Access | None

    def probe(self, prefix: str) -> None:
        """Fails within seconds unless the store answers, the bucket exists and the keys may list it."""
        client = client_for(self._access_for(prefix))
        arguments = {"Bucket": self.name, "Prefix": prefix, "MaxKeys": 1}
        client.retrying(
            lambda: client.send(self._list(prefix), self._uri(prefix), PROBE_LIMIT, **arguments),
            reconnects_for=PROBE_LIMIT,
        )

    def first(self, prefix: str, count: int) -> list[Stored]:
        return list(islice(self.objects(prefix, page=count), count))

    def objects(self, prefix: str, page: int | None = None) -> Iterator[Stored]:
        for answer in self._pages(prefix, MaxKeys=page or _KEYS_PER_REQUEST):
            for each in answer.get("Contents", ()):
                yield Stored(
                    each["Key"],
                    each["Size"],
                    each.get("ETag") or str(each["LastModified"]),
                    each.get("LastModified"),
                )

    def level(self, prefix: str) -> Iterator[str]:
        """The keys that start with `prefix`, each cut at the next slash."""
        for answer in self._pages(prefix, Delimiter="/"):
            yield from (each["Key"] for each in answer.get("Contents", ()))
            yield from (each["Prefix"] for each in answer.get("CommonPrefixes", ()))

    def get(self, key: str, **part: str) -> bytes:
        return bytes(self._read("get_object", key, **part)["Body"])

    def put(self, key: str, data: bytes, **condition: str) -> None:
        protection = self._access_for(key).protection.for_writing()
        self._call(
            "put_object", key, Key=key, Body=data, ContentMD5=content_md5(data), **protection, **condition
        )

    def create(self, key: str, data: bytes) -> None:
        """A conditional PUT: it replaces no object."""
        try:
            self.put(key, data, IfNoneMatch="*")
        except FileExistsError:
            # A request that was sent again, after its answer was lost, meets its own object.
            if self.get(key) != data:
                raise
        except OSError as error:
            if error.errno != errno.ENOSYS:
                raise
            self.put(key, data)  # the store knows no conditions, and a claim's name is its run's alone

    def own_acl(self, key: str) -> str | None:
        """A canned ACL that the object's writer chose itself, when the settings state none."""
        if self._access_for(key).protection.acl:
            return None
        try:
            return canned_acl(self._call("get_object_acl", key, Key=key))
        except (BlockingIOError, ConnectionError):
            raise
        except OSError:  # the store has no ACLs, or these keys may not read them
            return None

    def copy(self, source: str, key: str, acl: str | None = None) -> None:
        """Inside the store: the data does not pass through this machine."""
        protection = self._access_for(key).protection
        found = self._read("head_object", source)
        origin: dict[str, object] = {"CopySource": {"Bucket": self.name, "Key": source}}
        if found.get("SSECustomerAlgorithm"):
            origin |= protection.for_reading("CopySource")
        new = protection.for_writing(found) | _picked({**found, "ACL": acl}, ("StorageClass", "ACL"))
        if found["ContentLength"] <= _PART_SIZE:
            self._call("copy_object", key, Key=key, **origin, **new)
        else:
            origin |= {"CopySourceIfMatch": found["ETag"]}
            self._copy_in_parts(key, found["ContentLength"], origin, new | _picked(found, _METADATA))

    def _copy_in_parts(
        self, key: str, size: int, origin: Mapping[str, object], new: Mapping[str, object]
    ) -> None:
        step = max(_PART_SIZE, -(-size // _MOST_PARTS))

        def copy_part(upload: Mapping[str, object], start: int) -> str:
            span = f"bytes={start}-{min(start + step, size) - 1}"
            part = {"PartNumber": start // step + 1, "CopySourceRange": span}
            return str(
                self._call("upload_part_copy", key, **part, **upload, **origin)["CopyPartResult"]["ETag"]
            )

        self._in_parts(key, new, lambda upload: in_parallel(partial(copy_part, upload), range(0, size, step)))

    def upload(self, key: str, chunks: Iterable[bytes], size: int) -> None:
        """Holds one part in memory at a time."""
        step = max(_UPLOAD_SIZE, -(-size // _MOST_PARTS))
        if size <= step:
            return self.put(key, b"".join(chunks))

        def put_parts(upload: Mapping[str, object]) -> list[str]:
            parts = (
                {"PartNumber": number, "Body": data, "ContentMD5": content_md5(data)}
                for number, data in enumerate(_regrouped(chunks, step), 1)
            )
            return [self._call("upload_part", key, **part, **upload)["ETag"] for part in parts]

        return self._in_parts(key, self._access_for(key).protection.for_writing(), put_parts)

    def _in_parts(
        self, key: str, new: Mapping[str, object], send: Callable[[Mapping[str, object]], list[str]]
    ) -> None:
        """`send` makes the parts, and returns their ETags."""
        upload = {
            "Key": key,
            "UploadId": self._call("create_multipart_upload", key, Key=key, **new)["UploadId"],
        }
        keyed = upload | self._access_for(key).protection.for_reading()
        try:
            parts = [{"PartNumber": number, "ETag": etag} for number, etag in enumerate(send(keyed), 1)]
            self._call("complete_multipart_upload", key, MultipartUpload={"Parts": parts}, **keyed)
        except OSError:
            with suppress(OSError):  # or the parts are paid for, unseen
                self._call("abort_multipart_upload", key, **upload)
            raise

    def delete(self, keys: Sequence[str]) -> None:
        size = _KEYS_PER_REQUEST if not keys or self._access_for(keys[0]).bulk_deletes else 1
        in_parallel(self._delete_batch, (keys[start : start + size] for start in range(0, len(keys), size)))

    def _delete_batch(self, keys: Sequence[str]) -> None:
        access = self._access_for(keys[0])
        if not access.bulk_deletes:
            with suppress(FileNotFoundError):
                self._call("delete_object", keys[0], Key=keys[0])
            return
        client, left = client_for(access), list(keys)

        def delete_those_left() -> None:
            batch = {"Objects": [{"Key": key} for key in left], "Quiet": True}
            answer = client.send("delete_objects", self._uri(left[0]), Bucket=self.name, Delete=batch)
            errors = {each["Key"]: refusal(each, self._uri(each["Key"])) for each in answer.get("Errors", ())}
            left[:] = [key for key, error in errors.items() if error.errno != errno.ENOENT]
            if left:  # an error that will not pass comes first
                raise min((errors[key] for key in left), key=lambda error: error.errno == errno.EAGAIN)

        client.retrying(delete_those_left)

    def _read(self, operation: str, key: str, **part: str) -> dict[str, Any]:
        """An object from before SSE-C was turned on must be asked for without the key."""
        customer_key = self._access_for(key).protection.for_reading()
        for arguments in (customer_key, {}) if customer_key else ({},):
            try:
                return dict(self._call(operation, key, Key=key, **part, **arguments))
            except OSError as error:
                if error.errno != errno.EINVAL and not (arguments and error.errno == errno.EACCES):
                    raise
                problem = error.strerror
        raise PermissionError(errno.EACCES, f"{problem}; {_OTHER_KEY}", self._uri(key))

    def _pages(self, prefix: str, **options: object) -> Iterator[Any]:
        while True:
            answer = self._call(self._list(prefix), prefix, Prefix=prefix, **options)
            yield answer
            if not answer.get("IsTruncated"):
                return
            if "NextContinuationToken" in answer:
                options["ContinuationToken"] = answer["NextContinuationToken"]
            else:
                options["Marker"] = answer.get("NextMarker") or answer["Contents"][-1]["Key"]

    def _list(self, prefix: str) -> str:
        return "list_objects" if self._access_for(prefix).old_listings else "list_objects_v2"

    def _call(self, operation: str, about: str, **arguments: Any) -> Any:
        client = client_for(self._access_for(about))
        return client.retrying(
            lambda: client.send(operation, self._uri(about), Bucket=self.name, **arguments)
        )

    def _access_for(self, key: str) -> S3Access:
        if self.access is None:
            advice = "an earlier run was cut short while publishing to another S3 store; resume it first"
            raise OSError(errno.EIO, advice, self._uri(key))
        return self.access

    def _uri(self, key: str) -> str:
        return f"s3://{self.name}/{key}"


def _picked(answer: Mapping[str, object], names: Sequence[str]) -> dict[str, object]:
    return {name: answer[name] for name in names if answer.get(name)}


def _regrouped(chunks: Iterable[bytes], size: int) -> Iterator[bytes]:
    """In parts of exactly `size`, but for the last: some stores take no others."""
    held = bytearray()
    for chunk in chunks:
        held += chunk
        while len(held) >= size:
            yield bytes(held[:size])
            del held[:size]
    if held:
        yield bytes(held)
