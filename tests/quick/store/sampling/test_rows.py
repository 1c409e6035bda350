"""Rows of a sample are rows of the input, whole, and read as they are."""

import bz2
import csv
import gzip
import io
import json
import random
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc
from sample_kit import drawn

from paceline.store.sampling import text_rows
from paceline.store.sampling.formats import CannotSample


@pytest.fixture(autouse=True)
def _small_chunks(monkeypatch):
    monkeypatch.setattr(text_rows, "_CHUNK", 1500)


def sampled(folder, name, content, share=0.2, **options):
    (folder / name).write_bytes(content)
    return drawn(folder / name, share, folder, **options)[0].read_bytes()


def is_drawn_from(sample, whole, share=0.2):
    """In the same order, and about as many as were asked for."""
    rest = iter(whole)
    return all(row in rest for row in sample) and len(sample) == pytest.approx(share * len(whole), rel=0.15)


@pytest.mark.parametrize("seed", range(12))
def test_csv_keeps_its_header_and_its_quoted_line_breaks_in_any_dialect(tmp_path, seed):
    dice = random.Random(seed)
    dialect = {"delimiter": dice.choice(",;\t|"), "lineterminator": ("\n", "\r\n", "\r")[seed % 3]}
    if seed % 3 == 2:  # Python would not quote a line break that ends no row
        dialect |= {"quoting": csv.QUOTE_ALL}
    if seed % 2:  # as Spark writes
        dialect |= {"doublequote": False, "escapechar": "\\", "quoting": csv.QUOTE_NONNUMERIC}
    pieces = ("a", "é", " ", "\n", '"', '",', "\\", "'", "5", ";")
    rows = [[n, "".join(dice.choices(pieces, k=dice.randrange(6))), "z"] for n in range(500)]
    csv.writer(text := io.StringIO(newline=""), **dialect).writerows([["id", "a\nnote", "end"], *rows])
    encoding = dice.choice(("utf-8", "utf-8-sig", "latin-1"))

    def read(data):
        return list(csv.reader(io.StringIO(data.decode(encoding), newline=""), **dialect))

    content = text.getvalue().encode(encoding)
    whole, sample = read(content), read(sampled(tmp_path, "a.csv", content))
    assert sample[0] == whole[0] and is_drawn_from(sample[1:], whole[1:])


ROWS = [b"%d,a 5\" nail,it's" % n for n in range(300)] + [b"300,a stray,\0"]


@pytest.mark.parametrize(
    "heading",
    [
        [b"id,item,note"],
        [b"# made in 2026", b"", b"id,item,note"],
        [b"Sales in 2026,,", b",,", b"id,2025,2026"],
        [b",item,note", b"count,text,text"],
    ],
)
@pytest.mark.parametrize("end", [b"\n", b"\r"])
def test_all_that_stands_above_the_data_is_kept(tmp_path, heading, end):
    lines = sampled(tmp_path, "a.csv", end.join([*heading, *ROWS])).splitlines()
    assert lines[: len(heading)] == heading and is_drawn_from(lines[len(heading) :], ROWS)


def test_rows_that_are_taken_for_a_heading_count_in_the_share(tmp_path):
    (tmp_path / "a.csv").write_text("id,note\n" + "".join(f"{n},{'x' * (n >= 40)}\n" for n in range(100)))
    sample, share = drawn(tmp_path / "a.csv", 0.1, tmp_path)
    assert share == (len(sample.read_text().splitlines()) - 1) / 100


def test_a_quote_that_is_never_closed_is_refused_until_the_file_says_what_a_row_is(tmp_path):
    lines = [b"%d\ttext" % n for n in range(400)]
    lines[350] = b'350\t"so it begins'
    with pytest.raises(CannotSample, match=r'line 351 opens a quote .* "sample-format": "lines"'):
        sampled(tmp_path, "a.tsv", b"\n".join(lines))
    assert is_drawn_from(sampled(tmp_path, "a.tsv", b"\n".join(lines), kind="lines").splitlines(), lines)
    assert is_drawn_from(sampled(tmp_path, "a.log", b"\n".join(lines)).splitlines(), lines)


@pytest.mark.parametrize(("name", "codec"), [("a.csv.gz", gzip), ("part-00000.bz2", bz2)])
def test_a_packed_file_stays_packed(tmp_path, name, codec):
    sample = sampled(tmp_path, name, codec.compress(b"\n".join(ROWS[:-1])))
    assert is_drawn_from(codec.decompress(sample).splitlines(), ROWS)


def test_a_file_that_is_cut_short_is_refused(tmp_path):
    content = gzip.compress(b"".join(b"%d\n" % n for n in range(80_000)), 1)
    with pytest.raises(CannotSample, match=r"in a\.txt\.gz: "):
        sampled(tmp_path, "a.txt.gz", content[:-20])


RECORDS = [{"id": n, "text": 'é "],\n{', "more": [{"a": n / 7}]} for n in range(300)]


def test_json_lines_with_a_bad_record(tmp_path):
    lines = [b'{"id": ', *(json.dumps(each).encode() for each in RECORDS)]
    assert is_drawn_from(sampled(tmp_path, "a.json", b"\n".join(lines)).splitlines(), lines)


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_stays_one_on_as_few_lines(tmp_path, indent):
    sample = sampled(tmp_path, "a.json", json.dumps(RECORDS, indent=indent, ensure_ascii=False).encode())
    assert is_drawn_from(json.loads(sample), RECORDS) and (len(sample.splitlines()) == 1) == (indent is None)


@pytest.mark.parametrize("text", ['[{"a": 1}, {"a": 2}', '[{"a": 1} {"a": 2}]', '[\n{"a": 1}]\n[{"a": 2}]'])
def test_a_broken_json_array_is_refused(tmp_path, text):
    with pytest.raises(CannotSample, match="JSON array"):
        sampled(tmp_path, "a.json", text.encode())


@pytest.mark.parametrize("files", [1, 20])
def test_libsvm_keeps_the_row_that_sets_the_number_of_features(tmp_path, files):
    (data := tmp_path / "data").mkdir()
    for number in range(files):
        lines = [f"{n % 2} 1:{n} {99 if (number, n) == (files // 2, 170) else 5}:0.5\n" for n in range(200)]
        (data / f"part-{number:05}").write_text("".join(lines))
    for seed in range(3):
        text = "".join(each.read_text() for each in drawn(data, 0.1, tmp_path, seed=seed)[0].iterdir())
        assert text.count(" 99:") == 1 and len(text.splitlines()) == pytest.approx(20 * files, abs=2)


def table_with(time):
    return pa.table(
        {
            "id": range(300),
            "time": pa.array([time] * 300, pa.timestamp("us")),
            "price": pa.array([Decimal("1.25")] * 300, pa.decimal128(9, 2)),
            "tags": [[{"name": str(n)}] if n % 3 else None for n in range(300)],
        }
    )


@pytest.mark.parametrize("as_spark", [False, True])
def test_parquet_keeps_its_types_and_its_metadata(tmp_path, as_spark):
    table = table_with(datetime(9999, 12, 31, 1, 2, 3, 4)).replace_schema_metadata({"spark": "schema"})
    options = {"use_deprecated_int96_timestamps": as_spark, "store_decimal_as_integer": as_spark}
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=100, store_schema=not as_spark, **options)
    sample, share = drawn(tmp_path / "a.parquet", 0.2, tmp_path)
    old, new = (
        pq.ParquetFile(each, coerce_int96_timestamp_unit="us") for each in (tmp_path / "a.parquet", sample)
    )
    assert new.schema.equals(old.schema) and (new.metadata.metadata or {}) == (old.metadata.metadata or {})
    assert is_drawn_from(new.read().to_pylist(), table.to_pylist()) and share == 0.2


def test_orc(tmp_path):
    table = table_with(datetime(2026, 1, 31, 1, 2, 3, 4))
    orc.write_table(table, tmp_path / "a.orc")
    assert is_drawn_from(
        orc.read_table(drawn(tmp_path / "a.orc", 0.2, tmp_path)[0]).to_pylist(), table.to_pylist()
    )


@pytest.mark.parametrize("time", [datetime(9999, 12, 31), datetime(1960, 1, 31, 1, 2, 3, 4)])
def test_orc_with_a_time_that_would_change_is_refused(tmp_path, time):
    orc.write_table(table_with(time), tmp_path / "a.orc")
    with pytest.raises(CannotSample, match=r"in a\.orc: "):
        drawn(tmp_path / "a.orc", 0.2, tmp_path)
