"""What is read out of users' SQL and tracebacks."""

import traceback

import pytest

from paceline.actors.runners.process.sql import writes
from paceline.failures import cause_of


@pytest.mark.parametrize(
    ("text", "targets"),
    [
        ("INSERT INTO db.Sales SELECT * FROM other; SELECT 1", ["sales"]),
        ("with a as (select 1) insert overwrite table `db`.`t` select * from a", ["t"]),
        ("CREATE OR REPLACE TABLE t AS SELECT 1; create table if not exists u (a int)", ["t", "u"]),
        ("MERGE INTO t USING s ON true WHEN MATCHED THEN UPDATE SET *", ["t"]),
        ("-- insert into t\nSELECT 'insert into t', sales_id FROM raw_sales", []),
        ("CREATE TEMP VIEW t AS SELECT 1", []),
    ],
)
def test_the_tables_that_a_file_writes(text, targets):
    assert [target for target, _ in writes(text)] == targets


def test_the_gist_of_a_chain_is_its_last_exception():
    with pytest.raises(ValueError) as caught:
        raise ValueError("the last") from KeyError("first")
    assert cause_of("".join(traceback.format_exception(caught.value))) == "ValueError: the last"
