"""Spark's writes, as the files that they leave and the notes that the JVM takes of them."""

import pytest

from paceline.store.outputs.checks import losses
from paceline.store.outputs.write_notes import Note

OLD_TABLE = "_SUCCESS d=1/part-a.parquet d=1/.part-a.parquet.crc"
NEW_TABLE = "_SUCCESS d=2/part-b.parquet"
MODEL = "metadata/part-00000 metadata/_SUCCESS data/_SUCCESS data/part-{}.parquet"


def files(names):
    return dict.fromkeys(names.split(), (9, 0))


def loss(old, new, notes, **options):
    taken = [Note(*each.partition(":")[::2]) for each in notes.split()]
    return losses.loss(files(old), files(new), taken, **options)


@pytest.mark.parametrize(
    ("old", "new", "notes"),
    [
        ("", NEW_TABLE, "append finished"),
        (OLD_TABLE, NEW_TABLE, "replace finished"),
        (OLD_TABLE, "_SUCCESS", "replace finished"),
        (OLD_TABLE, NEW_TABLE, "replace finished append finished"),
        (OLD_TABLE, NEW_TABLE, "replace failed replace finished"),
        (OLD_TABLE, "d=1/part-b.parquet d=2/part-b.parquet", "partitions finished"),
        ("x/part-a.csv y/part-a.csv", "x/part-b.csv y/part-b.csv", "replace:x replace:y"),
        ("_SUCCESS part-00000 part-00001", "_SUCCESS part-00000", ""),
        (MODEL.format("a") + " stages/0_old/x", MODEL.format("b"), "replace:data finished:data"),
    ],
)
def test_an_ordinary_write_is_published(old, new, notes):
    assert loss(old, new, notes) is None


@pytest.mark.parametrize(
    ("old", "new", "notes", "said", "cure"),
    [
        (OLD_TABLE, NEW_TABLE, "append finished", "appends to it", "append"),
        (OLD_TABLE, NEW_TABLE, "ignore finished", '"ignore"', "update"),
        (OLD_TABLE, NEW_TABLE, "partitions finished", "only some partitions", "update"),
        (OLD_TABLE, "_SUCCESS", "partitions finished", "only some partitions", "update"),
        (OLD_TABLE, "d=2/_SUCCESS d=2/part-b", "replace:d=2 finished:d=2", "delete d=1/part-a", "update"),
        (OLD_TABLE, NEW_TABLE, "read replace finished", "looks for earlier data", "update"),
        (OLD_TABLE, "", "replace failed", "failed, though the script went on", None),
        (OLD_TABLE, "_temporary/0/part-b x", "", "unfinished", None),
        ("t/_delta_log/0.json", NEW_TABLE, "replace", "a Delta table", "update"),
        ("metadata/v3.metadata.json", NEW_TABLE, "replace", "an Iceberg table", "update"),
        (".hoodie/hoodie.properties", NEW_TABLE, "replace", "a Hudi table", "update"),
        ("_spark_metadata/0", NEW_TABLE, "replace", "output of a stream", "update"),
        ("offsets/0 sources/0/0", "offsets/0 sources/0/0", "", "checkpoint of a stream", "update"),
    ],
)
def test_a_write_that_would_lose_data_is_not(old, new, notes, said, cure):
    objection = loss(old, new, notes)
    assert said in objection.reason
    assert objection.cure == cure


def test_overwrite_does_not_excuse_what_the_script_means_to_keep():
    assert loss(OLD_TABLE, NEW_TABLE, "partitions finished", given_up=True)
    assert loss(OLD_TABLE, NEW_TABLE, "append finished", given_up=True)


def test_only_a_table_that_records_its_location_cannot_be_moved():
    assert losses.immovable(files("data/a.parquet metadata/v1.metadata.json")).cure == "update"
    assert losses.immovable(files("a.parquet _delta_log/0.json")) is None
