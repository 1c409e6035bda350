"""Recognises, from file names alone, data that keeps a history or a position between runs."""

import posixpath
import re
from collections.abc import Collection, Iterable

DELTA = "a Delta table"
ICEBERG = "an Iceberg table"
HUDI = "a Hudi table"
STREAM_OUTPUT = "the output of a stream"
TABLES = (DELTA, ICEBERG, HUDI)

_MARKERS = {
    DELTA: re.compile(r"(?:^|/)_delta_log/"),
    ICEBERG: re.compile(r"(?:^|/)metadata/(?:v\d+|\d+-[0-9a-f-]{36})(?:\.gz)?\.metadata\.json(?:\.gz)?$"),
    HUDI: re.compile(r"(?:^|/)\.hoodie/"),
    STREAM_OUTPUT: re.compile(r"(?:^|/)_spark_metadata/"),
    "the checkpoint of a stream": re.compile(r"(?:^|/)offsets/\.\d+\.crc$|(?:^|/)sources/\d+/\d+$"),
}


def format_of(names: Collection[str], among: Iterable[str] = _MARKERS) -> str | None:
    return next((kind for kind in among if any(map(_MARKERS[kind].search, names))), None)


def is_data(name: str) -> bool:
    """False for the markers and checksums that Hadoop puts beside data."""
    base = posixpath.basename(name)
    return base != "_SUCCESS" and not (base.startswith(".") and base.endswith(".crc"))
