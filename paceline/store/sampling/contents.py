"""Sorts an input's files into data and the rest, and refuses an input whose files need each other."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, islice

from paceline.dsl.pipeline import SampleFormat
from paceline.store import table_formats
from paceline.store.backends.base import DirectPath
from paceline.store.sampling import text_rows
from paceline.store.sampling.formats import CannotSample, DataFile, Format, format_of, reading, suffixes_of
from paceline.store.transfer.source import inside

_MOST_PROBES = 16
_OF_SEVERAL_FILES = {
    "a saved model": re.compile(r"(?:^|/)(?:metadata/part-00000[^/]*|MLmodel|saved_model\.pb)$"),
    "a transactional Hive table": re.compile(r"(?:^|/)(?:base|delta|delete_delta)_\d{7}[^/]*/"),
    "a Paimon table": re.compile(r"(?:^|/)snapshot/snapshot-\d+$"),
    "a Lance or Zarr data set": re.compile(r"(?:^|/)(?:_versions/\d+\.manifest|\.zarray|zarr\.json)$"),
}
_DOCUMENT = re.compile(
    r"(?:readme|licen[cs]e|notice)(?:\.(?:md|txt|rst))?|desktop\.ini|thumbs\.db", re.IGNORECASE
)
# A writer's leftovers, and Parquet's list of the row groups of every file.
_LEFT_OUT = re.compile(r"(?:^|/)(?:_temporary/|\.spark-staging|\.?_metadata(?:\.crc)?$)|\._COPYING_$")
_VARYING = re.compile(r"=[^/]*|[0-9a-f-]*\d[0-9a-f-]*")
_ALIKE = {
    **dict.fromkeys((Format.JSON_ARRAY, Format.JSON_DOCUMENT), Format.JSON_LINES),
    **dict.fromkeys((Format.CSV, Format.LIBSVM, Format.PACKED_TEXT, Format.WIDE_TEXT), Format.TEXT),
}


@dataclass(frozen=True)
class Contents:
    """`data` is in the order of its names. `extras` are markers and the like, which go with any sample.

    `format` is None if there is no data.
    """

    data: Sequence[DataFile]
    extras: Sequence[DataFile]
    format: Format | None


def contents_of(root: DirectPath, pattern: str | None, stated: SampleFormat | None) -> Contents:
    """`pattern` is a glob within `root`. Raises CannotSample, or an OSError from the storage."""
    listing = (root.matching(pattern) if pattern else root.input_listing()) or {}
    _refuse_tables(listing.keys())
    data: list[DataFile] = []
    extras: list[DataFile] = []
    for name in sorted(each for each in listing if not _LEFT_OUT.search(each)):
        file = DataFile(name, inside(root, name), listing[name][0])
        # Spark reads a hidden folder that a glob leads through.
        parts = name.split("/")[pattern.count("/") if pattern else 0 :]
        is_extra = any(map(_is_hidden, parts)) or _DOCUMENT.fullmatch(posixpath.basename(name))
        (extras if is_extra or not file.size else data).append(file)
    if not data:
        return Contents((), extras, None)
    kind = _one_format(data, stated)
    _refuse_unlike(data, kind)
    return Contents(data, extras, kind)


def _is_hidden(name: str) -> bool:
    """As Spark has it."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _refuse_tables(names: Iterable[str]) -> None:
    names = list(names)
    if kind := table_formats.format_of(names):
        raise CannotSample(
            f"it is {kind}, whose log says which files count. Have an earlier application write it out as "
            "Parquet, and sample that"
        )
    for kind, marker in _OF_SEVERAL_FILES.items():
        if any(map(marker.search, names)):
            raise CannotSample(f"it is {kind}, whose files need each other")


def _one_format(data: Sequence[DataFile], stated: SampleFormat | None) -> Format:
    """One file is looked into for each extension: the largest, as the first may be all but empty."""
    probes = {suffixes_of(each.path.name): each for each in sorted(data, key=lambda each: each.size)}
    found: dict[Format, DataFile] = {}
    for file in islice(probes.values(), _MOST_PROBES):
        with reading(file):
            found[format_of(file, stated)] = file
    for (kind, file), (other, its) in combinations(found.items(), 2):
        if _ALIKE.get(kind, kind) != _ALIKE.get(other, other):
            raise CannotSample(
                f"it holds both {kind} ({file.name}) and {other} ({its.name}), which may belong together. "
                "Name the files to sample with a glob"
            )
    return min(found, key=lambda kind: kind.has_rows)


def _refuse_unlike(data: Sequence[DataFile], kind: Format) -> None:
    """Samples of two tables, such as users.csv and orders.csv, would not fit together."""
    families: Mapping[str, list[DataFile]] = defaultdict(list)
    for file in data:
        families[_VARYING.sub("", file.name)].append(file)
    if len(families) == 1 or kind not in (Format.CSV, Format.PARQUET):
        return
    probes = [files[0] for files in islice(families.values(), _MOST_PROBES)]
    known = [(each, columns) for each in probes if (columns := _columns_of(each, kind))]
    for (file, columns), (other, its) in combinations(known, 2):
        if 2 * len(columns & its) <= min(len(columns), len(its)):
            raise CannotSample(
                f"{file.name} and {other.name} have different columns, so it is not one data set. Make the "
                "one to sample an input of its own"
            )


def _columns_of(file: DataFile, kind: Format) -> frozenset[bytes] | None:
    with reading(file):
        if kind is Format.CSV:
            return text_rows.header_of(file.head())
        from paceline.store.sampling.columnar_rows import parquet_columns  # pyarrow is slow to import

        with file.opened(1 << 16) as opened:
            return parquet_columns(opened)
