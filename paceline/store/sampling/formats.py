"""Tells a file's format from its first bytes and its name."""

import io
import json
import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from importlib import import_module
from typing import Any, BinaryIO, NamedTuple

from paceline.dsl.pipeline import SampleFormat
from paceline.store.backends.base import DirectPath

HEAD_SIZE = 1 << 18
BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class CannotSample(Exception):
    """The message is a clause about the input, such as "it is a Delta table"."""


class Format(StrEnum):
    PARQUET = "Parquet"
    ORC = "ORC"
    CSV = "CSV"
    TEXT = "text"  # which may be CSV under another name
    LINES = "lines"
    LIBSVM = "libsvm"
    JSON_LINES = "JSON lines"
    JSON_ARRAY = "JSON arrays"
    JSON_DOCUMENT = "JSON documents"
    AVRO = "Avro"
    SEQUENCE = "SequenceFiles"
    TFRECORD = "TFRecord"
    XML = "XML"
    IMAGE = "images"
    PACKED_TEXT = "text that only Hadoop can unpack"
    WIDE_TEXT = "UTF-16 text"
    FILES = "whole files"

    @property
    def has_rows(self) -> bool:
        """Whether Paceline can take some of a file's rows. Any of these can be taken by whole files."""
        return self in (Format.PARQUET, Format.ORC, Format.JSON_ARRAY, *_BY_LINE)


_BY_LINE = (Format.CSV, Format.TEXT, Format.LINES, Format.LIBSVM, Format.JSON_LINES)
_STATED = {"csv": Format.CSV, "lines": Format.LINES, "files": Format.FILES}
_MAGIC = {
    re.compile(rb"PAR1[\x00-\x1f]"): Format.PARQUET,
    re.compile(rb"Obj\x01"): Format.AVRO,
    re.compile(rb"SEQ\x06"): Format.SEQUENCE,
}
_BY_EXTENSION = {
    **dict.fromkeys(("csv", "tsv", "psv", "tab"), Format.CSV),
    **dict.fromkeys(("json", "jsonl", "ndjson"), Format.JSON_LINES),
    **dict.fromkeys(("", "txt", "text", "log", "dat", "data", "libsvm", "svm", "train", "test"), Format.TEXT),
    **dict.fromkeys(("jpg", "jpeg", "png", "gif", "bmp", "tif", "tiff", "webp"), Format.IMAGE),
    **dict.fromkeys(("tfrecord", "tfrecords"), Format.TFRECORD),
    "xml": Format.XML,
    "orc": Format.ORC,
}
# Each module, which a Python may be built without, and how it packs fastest: a sample is read only once.
_CODECS = {
    "gz": ("gzip", {"compresslevel": 1}),
    "bz2": ("bz2", {"compresslevel": 1}),
    "xz": ("lzma", {"preset": 0}),
}
_HADOOP_CODECS = ("snappy", "lz4", "deflate", "zst", "lzo")
_NUMBERING = re.compile(r"c?\d[\d_-]*")  # as in app.log.1 and part-00000.c000
_LIBSVM_LINE = re.compile(rb"\s*[-+.\deE,]+(?: +qid:\d+)?(?: +\d+:[-+.\w]+)*\s*(?:#.*)?")
_JSON_ARRAY = re.compile(rb"\[\s*[{\[]")


class Suffixes(NamedTuple):
    extension: str
    codec: str


def suffixes_of(name: str) -> Suffixes:
    words = [
        each for each in posixpath.basename(name).lower().split(".")[1:] if not _NUMBERING.fullmatch(each)
    ]
    codec = words.pop() if words and words[-1] in (*_CODECS, *_HADOOP_CODECS) else ""
    return Suffixes(words[-1] if words else "", codec)


class DataFile(NamedTuple):
    """`name` is as in a listing."""

    name: str
    path: DirectPath
    size: int

    @contextmanager
    def opened(self, buffer: int = 8 << 20) -> Iterator[BinaryIO]:
        local = self.path.local
        with local.open("rb") if local else io.BufferedReader(_RangeReader(self), buffer) as file:
            yield file

    @contextmanager
    def unpacked(self, buffer: int = 8 << 20) -> Iterator[BinaryIO]:
        codec = _CODECS.get(suffixes_of(self.path.name).codec)
        with self.opened(buffer) as raw, import_module(codec[0]).open(raw) if codec else raw as file:
            yield file

    def packed_alike(self, new: BinaryIO) -> BinaryIO:
        codec = _CODECS.get(suffixes_of(self.path.name).codec)
        return import_module(codec[0]).open(new, "wb", **codec[1]) if codec else new

    def head(self) -> bytes:
        with self.unpacked(HEAD_SIZE) as file:
            return file.read(HEAD_SIZE)


class _RangeReader(io.RawIOBase):
    def __init__(self, file: DataFile) -> None:
        self._file = file
        self._at = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._file.size)[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        length = min(len(buffer), self._file.size - self._at)
        data = self._file.path.read_range(self._at, length) if length > 0 else b""
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)


def format_of(file: DataFile, stated: SampleFormat | None) -> Format:
    """Raises CannotSample for a format whose files may need each other."""
    if stated == "files":
        return Format.FILES
    start = file.path.read_range(0, min(64, file.size))
    if found := next((kind for magic, kind in _MAGIC.items() if magic.match(start)), None):
        return found
    extension, codec = suffixes_of(file.path.name)
    kind = _STATED[stated] if stated else _BY_EXTENSION.get(extension)
    if start.startswith(b"ORC") and (kind is Format.ORC or b"\0" in start):
        return Format.ORC
    if kind in (Format.IMAGE, Format.TFRECORD, Format.XML):
        return kind
    if kind in _BY_LINE:
        if codec in _HADOOP_CODECS:
            return Format.PACKED_TEXT
        if start.startswith((b"\xff\xfe", b"\xfe\xff")):
            return Format.WIDE_TEXT
        head = file.head()
        # A stray NUL is common in exports. Binary data has one in every few hundred bytes, or more.
        if head.count(b"\0") <= (0 if kind is Format.TEXT else 1 + len(head) // 1000):
            return kind if stated or kind is Format.CSV else _text_format(head, kind is Format.JSON_LINES)
    raise CannotSample(
        f"Paceline does not know the format of {file.name or file.path.name}. If each line is a row, add "
        '"sample-format": "lines", and if each file stands alone, "sample-format": "files"'
    )


def _text_format(head: bytes, is_json: bool) -> Format:
    text = head.removeprefix(BYTE_ORDER_MARK).lstrip()
    lines = [line.strip() for line in text.splitlines()[:100] if line.strip()]
    if not lines:
        return Format.JSON_LINES if is_json else Format.TEXT
    if text.startswith(b"{") or (is_json and not text.startswith(b"[")):
        return Format.JSON_LINES if _are_objects(lines) else Format.JSON_DOCUMENT
    if text.startswith(b"[") and (is_json or _JSON_ARRAY.match(text)):
        is_list_of_lines = lines[0].endswith(b"]") and len(lines) > 1 and lines[1].startswith(b"[")
        return Format.JSON_LINES if is_list_of_lines else Format.JSON_ARRAY
    if text.startswith(b"<?xml") or (text.startswith(b"<") and lines[0].endswith(b">")):
        return Format.XML
    rows = [line for line in lines[: -1 if len(head) == HEAD_SIZE else None] if not line.startswith(b"#")]
    is_libsvm = all(map(_LIBSVM_LINE.fullmatch, rows)) and any(b":" in row for row in rows)
    return Format.LIBSVM if is_libsvm else Format.TEXT


def _are_objects(lines: list[bytes]) -> bool:
    """Spark takes a bad line for a bad record, so there may be some. The last may be cut short."""
    whole = sum(line.startswith(b"{") and line.endswith(b"}") for line in lines)
    with suppress(ValueError):
        return len(lines) == 1 or 2 * whole > len(lines) or json.loads(lines[0].decode("latin-1")) is not None
    return False


@contextmanager
def reading(file: DataFile) -> Iterator[None]:
    """Names the file whose content is at fault. A failure of the storage stays an OSError."""
    try:
        yield
    except Exception as error:  # each codec, and Arrow, has errors of its own
        if isinstance(error, CannotSample | MemoryError) or getattr(error, "errno", None):
            raise
        raise CannotSample(f"in {file.name or file.path.name}: {str(error).rstrip('.')}") from error
