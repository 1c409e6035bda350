"""Which files a sample has, and which inputs are refused."""

import random

import pytest
from sample_kit import chosen, drawn, rows_in, write_parts

from paceline.store.backends.local import LocalPath
from paceline.store.sampling.formats import CannotSample
from paceline.store.sampling.sample import Reader


def names_in(folder):
    return sorted(str(each.relative_to(folder)) for each in folder.rglob("*") if each.is_file())


def test_whole_files_are_linked_from_every_partition_under_the_inputs_own_path(tmp_path):
    data = tmp_path / "year=2026" / "events"
    for day in range(3):
        write_parts(data / f"day={day}", [20] * 10)
    sample, share = drawn(data, 0.3, tmp_path)
    assert share == pytest.approx(0.3) and str(sample).endswith(str(data))
    assert [len(list((sample / f"day={day}").iterdir())) for day in range(3)] == [3, 3, 3]
    assert all((sample / name).resolve() == data / name for name in names_in(sample))
    assert chosen(data, 0.3).reason == "9 of its 30 files, with no copy"


def test_files_in_sorted_order_are_taken_from_all_along_it(tmp_path):
    write_parts(tmp_path / "data", [1] * 100)
    for seed in range(5):
        numbers = [
            int(name[5:10]) for name in names_in(drawn(tmp_path / "data", 0.1, tmp_path, seed=seed)[0])
        ]
        assert len(numbers) == 10 and {number // 25 for number in numbers} == {0, 1, 2, 3}


@pytest.mark.parametrize("seed", range(8))
def test_whatever_the_sizes_a_sample_is_near_its_share_and_within_any_larger(tmp_path, seed):
    dice, data = random.Random(seed), tmp_path / "data"
    for day in range(dice.randint(1, 3)):
        spread = dice.choice((0.05, 0.5, 2))
        sizes = [
            min(5000, 200 + int(200 * dice.lognormvariate(0, spread))) for _ in range(dice.randint(1, 25))
        ]
        write_parts(data / f"day={day}", sizes)
    whole, smaller = rows_in(data), set()
    for asked in (0.02, 0.1, 0.13, 0.3, 0.5, 0.9):
        sample, share = drawn(data, asked, tmp_path)
        rows = rows_in(sample)
        assert smaller <= rows <= whole
        assert share == pytest.approx(len(rows) / len(whole), rel=0.01) == pytest.approx(asked, rel=0.16)
        assert all(rows_in(sample / each.name) for each in data.iterdir())
        smaller = rows


def test_a_giant_among_small_files_gives_rows_and_they_are_taken_whole(tmp_path):
    write_parts(tmp_path / "data", [10_000, *[10] * 20])
    sample, share = drawn(tmp_path / "data", 0.1, tmp_path)
    assert (len(rows_in(sample)), len(names_in(sample))) == (1020, 3) and share == pytest.approx(0.1)
    assert chosen(tmp_path / "data", 0.1).method == "files and rows"


@pytest.mark.parametrize("files", [2, 20])
def test_the_seed_alone_decides_and_not_the_names_that_spark_gave(tmp_path, files):
    data = tmp_path / "data"
    write_parts(data, [50] * files, "part-{:05}-1f0c.csv")
    first = rows_in(drawn(data, 0.2, tmp_path)[0])
    for each in data.iterdir():
        each.rename(str(each).replace("1f0c", "9b7e"))
    assert first == rows_in(drawn(data, 0.2, tmp_path)[0]) != rows_in(drawn(data, 0.2, tmp_path, seed=1)[0])


def test_a_glob_stays_a_glob_over_only_what_it_matched(tmp_path):
    for day in ("01", "02", "11"):
        write_parts(tmp_path / "data" / day, [10] * 10)
        (tmp_path / "data" / day / "model.bin").write_bytes(b"\0")
    sample, share = drawn(tmp_path / "data/0[12]/*.csv", 0.2, tmp_path)
    assert str(sample).endswith("/data/0[12]/*.csv") and share == pytest.approx(0.2)
    assert [name[:2] for name in names_in(sample.parents[1])] == ["01", "01", "02", "02"]


def test_markers_go_along_but_no_checksum_or_summary_that_would_be_wrong(tmp_path):
    data = tmp_path / "data"
    write_parts(data, [100])
    write_parts(data / "_temporary" / "0", [100])
    for name in ("_schema.json", ".part-00000.csv.crc", "_metadata", "README.md", "b.csv._COPYING_"):
        (data / name).write_text("text")
    (data / "_SUCCESS").touch()
    sample, share = drawn(data, 0.1, tmp_path)
    assert names_in(sample) == ["README.md", "_SUCCESS", "_schema.json", "part-00000.csv"] and share == 0.1


def test_a_header_that_only_the_first_file_has_is_in_every_sample(tmp_path):
    write_parts(tmp_path / "data", [20] * 20, header="")
    write_parts(tmp_path / "data", [20])
    for seed in range(4):
        sample, _ = drawn(tmp_path / "data", 0.1, tmp_path, seed=seed)
        assert (sample / "part-00000.csv").read_text().startswith("name,id\n")


def test_a_program_that_could_write_through_a_link_gets_copies_that_are_as_private(tmp_path):
    write_parts(tmp_path / "data", [10] * 10)
    write_parts(tmp_path / "data/few", [100])
    for each in (tmp_path / "data").rglob("*.csv"):
        each.chmod(0o600)
    before = LocalPath(tmp_path / "data").listing()
    sample, _ = drawn(tmp_path / "data", 0.2, tmp_path, reader=Reader(takes_links=False, takes_globs=False))
    assert [each.lstat().st_mode for each in sample.rglob("*.csv")] == [0o100600] * 3
    for each in sample.rglob("*.csv"):
        each.write_text("")
    assert LocalPath(tmp_path / "data").listing() == before


def test_an_input_with_no_data_is_passed_as_it_is(tmp_path):
    (tmp_path / "_SUCCESS").touch()
    assert {chosen(each, 0.1).method for each in (tmp_path, tmp_path / "absent")} == {"whole"}


def lay_out(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


PARQUET, AVRO = b"PAR1\x15\0", b"Obj\x01\0"
PARTS = {f"data/part-{n}.parquet": PARQUET for n in range(20)}


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (PARTS | {"_delta_log/0.json": b"{}"}, "it is a Delta table"),
        (PARTS | {"metadata/v1.metadata.json": b"{}"}, "it is an Iceberg table"),
        (PARTS | {".hoodie/hoodie.properties": b"a"}, "it is a Hudi table"),
        (PARTS | {"_spark_metadata/0": b"v1"}, "it is the output of a stream"),
        (PARTS | {"metadata/part-00000": b"{}"}, "it is a saved model"),
        ({"delta_0000001_0000001_0000/bucket_00000": b"ORC\0"}, "it is a transactional Hive table"),
        (PARTS | {"labels.csv": b"a,b\n"}, r"it holds both .* which may belong together"),
        ({f"model-{n}.safetensors": b"\0" for n in range(20)}, "does not know the format of model-"),
        ({"roads.shp": b"\0", "roads.dbf": b"\0"}, "does not know the format"),
        ({"users.csv": b"id,name\n1,a\n", "orders.csv": b"id,item,sum\n1,b,2\n"}, "have different columns"),
        (
            {"a.avro": AVRO, "b.avro": AVRO},
            "come to 50% of it and not 10%, and rows cannot be taken from Avro",
        ),
        ({"a.json": b'{\n "rows": [\n  {"a": 1},\n  {"a": 2}\n ]\n}'}, "cannot be taken from JSON documents"),
        ({"a.json": b'// notes\n[\n{"a": 1},\n{"a": 2}\n]'}, "cannot be taken from JSON documents"),
        ({"a.csv": "a,b\n1,2\n".encode("utf-16")}, "cannot be taken from UTF-16 text"),
        ({"part-0": b"<?xml version='1.0'?>\n<a>\n</a>\n"}, "cannot be taken from XML"),
        ({"a.csv.gz": b"not packed"}, "in a.csv.gz: Not a gzipped file"),
    ],
)
def test_what_cannot_be_sampled_is_refused_with_the_reason(tmp_path, files, reason):
    lay_out(tmp_path, files)
    with pytest.raises(CannotSample, match=reason):
        chosen(tmp_path, 0.1)


def test_a_table_is_refused_through_a_glob_and_whatever_format_is_stated(tmp_path):
    lay_out(tmp_path / "sales", PARTS | {"_delta_log/0.json": b"{}"})
    with pytest.raises(CannotSample, match="Delta"):
        chosen(tmp_path / "s*", 0.1, kind="files")


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("a.avro", AVRO, None),
        ("a.png", b"\x89PNG", None),
        ("a.json", b"{\n}", None),
        ("a.wav", b"\0", "files"),
    ],
)
def test_formats_with_no_rows_to_take_are_sampled_by_whole_files(tmp_path, name, content, kind):
    lay_out(tmp_path / "data", {f"{label}/{n}{name}": content for label in "xy" for n in range(16)})
    sample, share = drawn(tmp_path / "data", 0.1, tmp_path, kind=kind)
    assert [each[0] for each in names_in(sample)] == ["x", "x", "y", "y"] and share == 0.125
