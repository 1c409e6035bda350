"""Writes a new file with some of the rows of a data file."""

from pathlib import Path
from typing import BinaryIO

from paceline.store.sampling import text_rows
from paceline.store.sampling.formats import BYTE_ORDER_MARK, CannotSample, Format, reading
from paceline.store.sampling.picking import RowPicker
from paceline.store.sampling.selection import Part


def cut(part: Part, kind: Format, target: Path, needed: int | None) -> RowPicker:
    """`needed` is the place of a row that must be kept. Returns the picker, which has counted the rows."""
    file, picker = part.file, RowPicker(part.share, part.seed)
    if not kind.has_rows:
        raise CannotSample(f"rows cannot be taken from {file.name}, which holds {kind}")
    with reading(file):
        if kind in (Format.PARQUET, Format.ORC):
            from paceline.store.sampling.columnar_rows import cut_orc, cut_parquet  # slow to import

            with file.opened() as source:
                (cut_parquet if kind is Format.PARQUET else cut_orc)(source, target, picker)
        else:
            with file.unpacked() as source, target.open("xb") as raw, file.packed_alike(raw) as sample:
                if kind is Format.JSON_ARRAY:
                    _cut_array(source, sample, picker, b"\n" * (b"\n" in file.head().strip()))
                else:
                    _cut_lines(source, sample, picker, kind, needed)
    return picker


def _cut_lines(
    source: BinaryIO, sample: BinaryIO, picker: RowPicker, kind: Format, needed: int | None
) -> None:
    above = 0
    for number, rows in enumerate(text_rows.blocks_of(source, kind)):
        kept = []
        if number == 0 and kind not in (Format.JSON_LINES, Format.LIBSVM):
            length = text_rows.heading_length(rows)
            sample.write(b"".join(rows[:length]))
            above = sum(map(text_rows.is_filled, rows[:length]))
            rows, kept = rows[length:], [0]
        elif number == 0 and rows[0].startswith(BYTE_ORDER_MARK):
            sample.write(BYTE_ORDER_MARK)
            rows[0] = rows[0].removeprefix(BYTE_ORDER_MARK)
        if needed is not None and 0 <= needed - picker.seen < len(rows):
            kept = [needed - picker.seen]
        sample.write(b"".join(rows[at] for at in picker.pick(len(rows), kept).tolist()))
    # What was kept beyond one header may be rows with empty fields, and the share must not hide those.
    picker.count_as_kept(max(0, above - 1))


def _cut_array(source: BinaryIO, sample: BinaryIO, picker: RowPicker, line_break: bytes) -> None:
    """An array on one line stays on one, since Spark reads that without `multiLine`."""
    before = b""
    sample.write(b"[")
    for rows in text_rows.blocks_of(source, Format.JSON_ARRAY):
        has_header = not picker.seen and rows[0].startswith(b"[")
        for at in picker.pick(len(rows), [0] * has_header).tolist():
            sample.write(before + line_break + rows[at])
            before = b","
    sample.write(line_break + b"]\n")
