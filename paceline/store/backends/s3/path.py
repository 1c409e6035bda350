"""A path on S3, seen as Hadoop sees it: an object, or the folder of the keys that go on with a slash."""

import math
import posixpath
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import ClassVar, Self

from paceline.dsl import locations
from paceline.store.backends.base import DirectPath, Endpoints, in_parallel
from paceline.store.backends.s3.bucket import Bucket, Stored
from paceline.store.state import SIDE_FOLDER, Listing, digest

SUCCESS = "_SUCCESS"

_HOW_TO_STATE = (
    "The endpoint and keys come from spark.hadoop.fs.s3a.endpoint, .access.key and .secret.key in "
    "spark.conf, from AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or from the AWS profile"
)
_FEW = 100
_WILDCARD = re.compile(r"[*?\[]")


def split_uri(uri: str) -> tuple[str, str, str]:
    """The scheme, the bucket and the key. As in Hadoop, nothing is percent-decoded."""
    bucket, key = locations.bucket_and_key(uri) or ("", "")
    return uri.partition(":")[0], bucket, posixpath.normpath(f"/{key}")[1:]


def is_success_marker(name: str) -> bool:
    return posixpath.basename(name) == SUCCESS


def folders_above(names: Iterable[str]) -> set[str]:
    """For names in a listing, whose own folder is ""."""
    paths = (name.split("/") for name in names if name)
    return {"/".join(parts[:depth]) for parts in paths for depth in range(len(parts))}


@dataclass(frozen=True)
class S3Path(DirectPath):
    """`s3:` and `s3a:` name the same path, and each is written back as it came."""

    HAS_TIMES: ClassVar[bool] = False

    bucket: Bucket
    key: str
    scheme: str = field(compare=False)

    def __str__(self) -> str:
        return f"{self.scheme}://{self.bucket.name}/{self.key}"

    def __truediv__(self, name: str) -> Self:
        return replace(self, key=self.key_of(name))

    @property
    def name(self) -> str:
        return posixpath.basename(self.key)

    @property
    def parent(self) -> Self:
        return replace(self, key=posixpath.dirname(self.key))

    @property
    def volume(self) -> Bucket:
        return self.bucket

    @property
    def endpoints(self) -> Endpoints:
        return {self.bucket.name: self.bucket.access.endpoint} if self.bucket.access else {}

    @property
    def is_in_reach(self) -> bool:
        return self.bucket.access is not None

    @property
    def fixed_start(self) -> str:
        """A prefix of every key that this names, as a folder or as a glob."""
        start = re.split(r"[*?\[{]", self.key)[0]
        return self._inside if start == self.key else start

    def key_of(self, name: str) -> str:
        """For a name in a listing, where a lone object is ""."""
        return self._inside + name.lstrip("/") if name else self.key

    def unreachable_because(self) -> str | None:
        """Asks about the path itself, since keys may be good for only a part of a bucket."""
        name = self.bucket.name
        store = self.endpoints.get(name) or "Amazon S3"
        try:
            self.bucket.probe(self.fixed_start)
        except FileNotFoundError:
            return f"there is no bucket {name} at {store}"
        except PermissionError as error:
            return f"{store} refuses access to {self}: {error.strerror}. {_HOW_TO_STATE}"
        except OSError as error:
            return f"cannot reach the bucket {name} at {store}: {error.strerror}. {_HOW_TO_STATE}"
        return None

    def unwritable_because(self, *, replaced: bool) -> str | None:
        return None if self.key else "it is a whole bucket; use a folder inside it"

    def exists(self) -> bool:
        return bool(self.bucket.first(self._inside, 1)) or "" in self._objects()

    def has_input(self) -> bool:
        return self.exists() or (locations.is_glob(self.key) and bool(self.matches()))

    def is_unfinished(self) -> bool:
        return bool(self.names("_temporary")) and self.names() == {"_temporary"}

    def read_bytes(self) -> bytes:
        return self.bucket.get(self.key)

    def write_bytes(self, data: bytes) -> None:
        self.bucket.put(self.key, data)

    def create(self, data: bytes) -> None:
        self.bucket.create(self.key, data)

    def read_range(self, start: int, length: int) -> bytes:
        return self.bucket.get(self.key, Range=f"bytes={start}-{start + length - 1}")

    def write_chunks(self, chunks: Iterable[bytes | memoryview], size: int) -> None:
        self.bucket.upload(self.key, map(bytes, chunks), size)

    def copy_to(self, target: Self) -> None:
        self.bucket.copy(self.key, target.key)

    def set_time(self, modified_ns: int) -> None:
        """An object has the time at which it was written."""

    def make_folder(self) -> None:
        """A folder needs no making."""

    def remove_if_empty(self) -> None:
        """A folder goes with its last object."""

    def remove_partial_files(self) -> None:
        """An object is written in one step."""

    def children(self, start: str = "") -> list[Self]:
        try:
            return [self / name for name in self.names(start)]
        except PermissionError:
            return []

    def names(self, start: str = "") -> set[str]:
        """Those directly inside that begin with `start`."""
        keys = self.bucket.level(self._inside + start)
        return {key.removeprefix(self._inside).rstrip("/") for key in keys} - {""}

    def listing(self) -> Listing | None:
        found = self._objects()
        files = {name: each for name, each in found.items() if not each.key.endswith("/")}
        visible = {name: each for name, each in files.items() if SIDE_FOLDER not in name.split("/")}
        return {name: _status(name, each) for name, each in visible.items()} if found else None

    def input_listing(self) -> Listing | None:
        files = self.listing()
        matches = self.matches() if files is None and locations.is_glob(self.key) else []
        if not matches:
            return files
        listings = zip(matches, in_parallel(S3Path.listing, matches), strict=True)
        return {path.key_of(name): each for path, found in listings for name, each in (found or {}).items()}

    def last_change(self) -> float:
        paths = self.matches() if locations.is_glob(self.key) and not self.exists() else [self]
        found = (each for objects in in_parallel(S3Path._objects, paths) for each in objects.values())
        return max((each.modified.timestamp() if each.modified else math.inf for each in found), default=0.0)

    def matches(self) -> list["S3Path"]:
        """What this finds as a glob. Only the folders that the pattern leads through are listed."""
        root = replace(self, key="")
        paths = {each for pattern in locations.glob_patterns(self.key) for each in root._expand(pattern)}
        return [path for path, found in zip(paths, in_parallel(S3Path.exists, paths), strict=True) if found]

    def side_folders_within(self) -> list[Self]:
        parts = (f"/{name}".partition(f"/{SIDE_FOLDER}/") for name in self._objects())
        return list({self / above[1:] / SIDE_FOLDER for above, found, _ in parts if found})

    def delete(self, names: Iterable[str], *, among: Collection[str]) -> None:
        """`among` are all the names here. Folders left empty go too: some stores keep real ones."""
        deleted = set(names)
        kept = folders_above(name for name in among if name not in deleted)
        emptied = sorted(folders_above(deleted) - kept, key=len, reverse=True)
        self.bucket.delete([self.key_of(name) for name in deleted])
        self.bucket.delete([f"{self.key_of(folder)}/" for folder in emptied])

    def remove(self) -> None:
        """What is half removed does not look complete."""
        found = self._objects()
        self.delete(filter(is_success_marker, found), among=found)
        self.delete((name for name in found if not is_success_marker(name)), among=())

    def mark_as_folder(self) -> None:
        self.bucket.put(self._inside, b"")

    @property
    def _inside(self) -> str:
        return f"{self.key}/" if self.key else ""

    def _objects(self) -> dict[str, Stored]:
        """By name, with the empty objects that stand for folders; this folder's own is "/"."""
        # One request does for a small path. It also finds neighbours, so a large one is asked for exactly.
        near = self.bucket.first(self.key, _FEW)
        inside = near if len(near) < _FEW else self.bucket.objects(self._inside)
        found = {
            each.key.removeprefix(self._inside) or "/": each
            for each in inside
            if each.key.startswith(self._inside)
        }
        lone = next((each for each in near if each.key == self.key), None)
        return found | ({"": lone} if lone else {})

    def _expand(self, pattern: str) -> list["S3Path"]:
        paths = [self]
        for part in pattern.split("/"):
            paths = _matching_inside(paths, part)
        return paths


def _matching_inside(folders: list[S3Path], pattern: str) -> list[S3Path]:
    start = _WILDCARD.split(pattern)[0]
    if start == pattern:
        return [folder / pattern for folder in folders]
    inside = in_parallel(lambda folder: folder.names(start), folders)
    return [
        folder / name
        for folder, names in zip(folders, inside, strict=True)
        for name in names
        if fnmatchcase(name, pattern) and (start or not name.startswith("."))
    ]


def _status(name: str, stored: Stored) -> tuple[int, int]:
    # A marker is published last, when the output's fingerprint must already be known.
    return stored.size, 0 if is_success_marker(name) else int(digest(stored.etag)[:15], 16)
