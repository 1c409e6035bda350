"""Splits text into rows, byte for byte, so that no encoding, quoting or line ending is changed.

The options that the script reads with are not known. So lines that some reader would take for one row stay
together: that is harmless to a reader that takes them apart.
"""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from statistics import median_low
from typing import BinaryIO

from paceline.store.sampling.formats import BYTE_ORDER_MARK, HEAD_SIZE, Format

_BLOCK_ROWS = 4096
_CHUNK = 4 << 20
_LONGEST_ROW = 256 << 20

# A quote within a field is written "" by most, and \" by Spark.
_QUOTED = (rb'"(?:[^"]++|"")*+"', rb'"(?:[^"\\]++|\\.|"")*+"')
# A quote that follows a letter or a digit, as in 5" nail, opens nothing. Nor does one close before them.
_ROW = rb"""(?:[^"'\\%(end)s]++ | (?<![\w"])%(quoted)s(?![\w"]) | (?<=[\w"\\])"
    | (?<![^,;\t|%(end)s])'[^'"]*+'(?=[,;\t|\r\n]) | ' | \\(?:\r?%(end)s)? )*+ (?:%(end)s|\Z)"""
_WELL_QUOTED = rb"(?<![^,;\t|\r\n])%s(?![^,;\t|\r\n])"
_FIELD = re.compile(rb"""[^,;\t|\s"'][^,;\t|]*""")
_NUMBER = re.compile(rb"""(?:^|[,;\t|\s"'])[-+.$]?\d""")
_LAST_INDEX = re.compile(rb"(\d+):[^\s:]+\s*$")
_SPACE = re.compile(r"[ \t\r\n]*")


def blocks_of(file: BinaryIO, kind: Format) -> Iterator[list[bytes]]:
    """Rows with their line endings. Raises ValueError for text that cannot be split for certain."""
    if kind is Format.JSON_ARRAY:
        rows = _elements(file)
    else:
        rows = _rows(file, kind) if kind in (Format.CSV, Format.TEXT) else _lines(file)
    block, size = [], 0
    for row in rows:
        block.append(row)
        size += len(row)
        if len(block) == _BLOCK_ROWS or size > _CHUNK:
            yield block
            block, size = [], 0
    if block:
        yield block


def _chunks(file: BinaryIO) -> Iterator[tuple[bytes, bytes]]:
    """Each has whole lines, and comes with the byte that ends them."""
    data = file.read(_CHUNK)
    unquoted = re.sub(rb'"[^"]*"', b"", data[:HEAD_SIZE])
    end = b"\r" if unquoted.count(b"\r") > 2 * unquoted.count(b"\n") else b"\n"
    while more := file.read(_CHUNK):
        if cut := data.rfind(end) + 1:
            yield data[:cut], end
        data = data[cut:] + more
        if len(data) > _LONGEST_ROW:
            raise ValueError(f"it has a line of more than {_LONGEST_ROW >> 20} MiB")
    if data:
        yield data, end


def _split(data: bytes, end: bytes) -> list[bytes]:
    *whole, last = data.split(end)
    return [line + end for line in whole] + [last] * bool(last)


def _lines(file: BinaryIO) -> Iterator[bytes]:
    for data, end in _chunks(file):
        yield from _split(data, end)


def _rows(file: BinaryIO, kind: Format) -> Iterator[bytes]:
    """A chunk is split once the next is at hand, since a quoted field may go on there."""
    chunks, line = _chunks(file), 1
    data, end = next(chunks, (b"", b"\n"))
    quoted = None
    while data:
        ahead = next(chunks, (b"",))[0]
        text, at = data + ahead, 0
        quoted = quoted or _quoting_of(text)
        row = re.compile(
            _ROW % {b"quoted": quoted or _QUOTED[0], b"end": repr(end)[2:-1].encode()}, re.X | re.S
        )
        if not any(mark in data for mark in (b'"', b"'", b"\\")):
            yield from _split(data, end)
            at = len(data)
        while at < len(data):
            if match := row.match(text, at):
                stop = match.end()
            else:
                stop = text.find(end, at) + 1 or len(text)
                if kind is Format.CSV and text.count(b'"', at, stop) % 2:
                    raise ValueError(
                        f"line {line + text.count(end, 0, at)} opens a quote that is not closed. If no field "
                        'holds a line break, add "sample-format": "lines"'
                    )
            yield text[at:stop]
            at = stop
        data, line = text[at:], line + text.count(end, 0, at)
        data = data or next(chunks, (b"",))[0]


def _quoting_of(text: bytes) -> bytes | None:
    """The way that leaves the fewest quotes unexplained; None while both do equally well."""
    if b'\\"' not in text:
        return None
    left = [re.sub(_WELL_QUOTED % each, b"", text, flags=re.S).count(b'"') for each in _QUOTED]
    return None if left[0] == left[1] else _QUOTED[left.index(min(left))]


def _elements(file: BinaryIO) -> Iterator[bytes]:
    """Of a JSON array. As Latin-1, each byte is one character, whatever the real encoding."""
    decode = json.JSONDecoder(strict=False, parse_int=str, parse_float=str).raw_decode
    text = file.read(_CHUNK).removeprefix(BYTE_ORDER_MARK).decode("latin-1").lstrip(" \t\r\n")
    at, is_open = 1, True
    while is_open:
        start = _after_space(text, at)
        try:
            stop = start if text[start] == "]" else decode(text, start)[1]
            after = _after_space(text, stop)
            is_open = "],".index(text[after]) == 1
        except (ValueError, IndexError):
            more = file.read(max(_CHUNK, len(text) - at))
            if not more or len(text) - at > _LONGEST_ROW:
                raise ValueError("it begins as a JSON array, and is not one") from None
            text, at = text[at:] + more.decode("latin-1"), 0
            continue
        if stop > start:
            yield text[start:stop].encode("latin-1")
        at = after + 1
    if text[at:].strip() or file.read(_CHUNK).strip():
        raise ValueError("it goes on after its JSON array")


def _after_space(text: str, at: int) -> int:
    match = _SPACE.match(text, at)
    return match.end() if match else at


def is_filled(row: bytes) -> bool:
    """Neither blank nor a comment."""
    return row.removeprefix(BYTE_ORDER_MARK).strip()[:1] not in (b"", b"#")


def heading_length(rows: Sequence[bytes]) -> int:
    """How many of a file's first rows come before the first that looks like data.

    That one is kept too, so a header that looks like data is safe.
    """
    filled = list(
        islice(
            ((at, row.removeprefix(BYTE_ORDER_MARK)) for at, row in enumerate(rows) if is_filled(row)), 200
        )
    )
    if not filled:
        return 0
    usual = median_low(len(_FIELD.findall(text)) for _, text in filled)
    has_numbers = 2 * sum(bool(_NUMBER.search(text)) for _, text in filled) >= len(filled)
    like_data = (
        at
        for at, text in filled
        if len(_FIELD.findall(text)) >= usual and (_NUMBER.search(text) or not has_numbers)
    )
    return next(like_data, filled[0][0])


def header_of(head: bytes) -> frozenset[bytes] | None:
    """The names in the last row before the data, if there is one."""
    rows = head.splitlines()
    above = [row for row in rows[: heading_length(rows)] if row.strip()]
    names = _FIELD.findall(above[-1].removeprefix(BYTE_ORDER_MARK).lower()) if above else []
    return frozenset(name.strip(b"\"' ") for name in names) or None


def widest_row(file: BinaryIO) -> tuple[int, int]:
    """Of a libsvm file: the highest index of a feature, and the place of the first row that has it."""
    last = (_LAST_INDEX.search(line.partition(b"#")[0].rstrip()[-64:]) for line in _lines(file))
    widths = ((int(match[1]), at) for at, match in enumerate(last) if match)
    return max(widths, key=lambda each: each[0], default=(0, 0))
