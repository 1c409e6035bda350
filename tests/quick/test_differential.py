"""The comparison with spark-submit sees what it should, and overlooks only what always varies."""

import json
import uuid

import pyarrow as pa
import pytest
from differential.batches import PACELINE, SUBMIT
from differential.cases import Case, Record
from differential.report import print_report
from pyarrow import parquet

CASE = Case("job", None)


def leave(side, succeeded=True, printed="sum 0.5", rows=(1, 2), name="rows", got="3"):
    record = Record(side, CASE)
    record.begin()
    (record.work / name).mkdir()
    parquet.write_table(pa.table({"n": rows}), record.work / name / f"part-0-{uuid.uuid4()}.parquet")
    (record.work / "doctests.json").write_text(
        json.dumps({"f:0": {"source": "f()", "passed": True, "got": got}})
    )
    record.save(succeeded, f"{printed}\nin {record.work}", 1)


@pytest.mark.parametrize(
    "change",
    [
        {"succeeded": False},
        {"printed": "sum 0.500001"},
        {"printed": "sum 0.5\nmore"},
        {"rows": (1, 3)},
        {"rows": (1, 2, 2)},
        {"name": "elsewhere"},
        {"got": "4"},
    ],
)
def test_a_difference_without_a_reason_fails(tmp_path, change):
    leave(tmp_path / SUBMIT)
    leave(tmp_path / PACELINE)
    assert print_report(tmp_path, [CASE])
    leave(tmp_path / PACELINE, **change)
    assert not print_report(tmp_path, [CASE])


def test_a_case_that_has_not_run_or_fails_on_both_sides_is_no_agreement(tmp_path):
    leave(tmp_path / SUBMIT, succeeded=False)
    assert not print_report(tmp_path, [CASE])
    leave(tmp_path / PACELINE, succeeded=False)
    assert not print_report(tmp_path, [CASE])
