"""Copies some rows of a Parquet or ORC file to a new one that Spark reads with the same types."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import orc

from paceline.store.sampling.picking import RowPicker

_GROUP_BYTES = 32 << 20
_BATCH_ROWS = 65536
_BOTH_TIMESTAMPS = ". Have Spark write it with spark.sql.parquet.outputTimestampType=TIMESTAMP_MICROS"


def parquet_columns(file: BinaryIO) -> frozenset[bytes]:
    return frozenset(name.lower().encode() for name in pq.read_schema(file).names)


def cut_parquet(file: BinaryIO, target: Path, picker: RowPicker) -> None:
    # Spark's timestamps are INT96 and count microseconds. As nanoseconds, the year 9999 would overflow.
    source = pq.ParquetFile(file, coerce_int96_timestamp_unit="us")
    columns, footer = list(source.schema), source.metadata
    size = sum(footer.row_group(each).total_byte_size for each in range(footer.num_row_groups))
    batch = min(_BATCH_ROWS, max(16, _GROUP_BYTES * footer.num_rows // max(size, 1)))
    with pq.ParquetWriter(
        target,
        source.schema_arrow,
        use_deprecated_int96_timestamps=any(each.physical_type == "INT96" for each in columns),
        store_decimal_as_integer=any(
            each.logical_type.type == "DECIMAL" and each.physical_type.startswith("INT") for each in columns
        ),
        store_schema=False,
    ) as writer:
        writer.add_key_value_metadata(footer.metadata or {})  # Spark's own schema, with types such as vectors
        for table in _picked(source.iter_batches(batch), picker):
            writer.write_table(table)
    for old, new in zip(columns, pq.read_metadata(target).schema, strict=True):
        if _type_of(old) != _type_of(new):
            cure = _BOTH_TIMESTAMPS if new.physical_type == "INT96" else ""
            raise ValueError(
                f"its column {old.path} would change from {_type_of(old)} to {_type_of(new)}{cure}"
            )


def _type_of(column: Any) -> str:
    """Without what makes no difference to a reader."""
    logical = str(column.logical_type).partition(", is_from_converted_type")[0].rstrip(")")
    if logical == "None" or logical in ("Int(bitWidth=32, isSigned=true", "Int(bitWidth=64, isSigned=true"):
        return str(column.physical_type)
    return f"{logical})" if "(" in logical else logical


def cut_orc(file: BinaryIO, target: Path, picker: RowPicker) -> None:
    source = orc.ORCFile(file)
    stripes = (_checked(source.read_stripe(each)) for each in range(source.nstripes))
    with orc.ORCWriter(str(target), compression="snappy") as writer:
        for table in _picked(stripes, picker) if source.nrows else [source.schema.empty_table()]:
            writer.write(table)


def _checked(stripe: Any) -> Any:
    """Arrow holds ORC's timestamps in 64 bits of nanoseconds. One that overflows is no whole microsecond.

    It writes a fraction of a second before 1970 in a way that Spark cannot read.
    """
    for field, column in zip(stripe.schema, stripe.columns, strict=True):
        for values in _timestamps(column):
            times = values.drop_null().cast(pa.int64()).to_numpy()
            if (times % 1000).any() or (times[times < 0] % 10**9).any():
                raise ValueError(
                    f"its column {field.name} has a time that would change: one outside the years 1678 to "
                    "2261, or with too fine a fraction of a second. Write it as Parquet"
                )
    return stripe


def _timestamps(array: Any) -> Iterator[Any]:
    if pa.types.is_timestamp(array.type):
        yield array
    elif pa.types.is_struct(array.type):
        yield from (each for child in array.flatten() for each in _timestamps(child))
    elif pa.types.is_list(array.type) or pa.types.is_map(array.type):
        yield from _timestamps(array.values)


def _picked(batches: Iterable[Any], picker: RowPicker) -> Iterator[Any]:
    """Tables that are large enough for a row group."""
    held, size = [], 0
    for batch in batches:
        held.append(batch.take(picker.pick(batch.num_rows)))
        size += held[-1].nbytes
        if size >= _GROUP_BYTES:
            yield pa.Table.from_batches(held)
            held, size = [], 0
    if held:
        yield pa.Table.from_batches(held)
