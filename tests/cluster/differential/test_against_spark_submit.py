"""The same script gives the same outcome, prints the same and writes the same as under spark-submit."""

import pytest
from differential import batches, submitting, wheel_cases
from differential.cases import SCRIPTS, Case, Record
from differential.comparison import differences, observe
from differential.report import print_report


def write_sales(folder):
    (folder / "sales.csv").write_text(
        "2026-1-30 9:00Z,tea,3\n2026-1-30 16:00Z,tea,4\n2026-1-31 1:00Z,jam,5\n"
    )
    (folder / "currency.txt").write_text("yen")
    (folder / "prices.py").write_text("def convert(cents, rate):\n    return int(cents) * rate\n")


CASES = [
    Case("sales", SCRIPTS / "sales.py", prepare=write_sales, outputs=("rows", "words", "summary")),
    Case("late-failure", SCRIPTS / "late_failure.py"),
]


def test_an_everyday_job_and_a_failing_one(project):
    submitted = [Record(project / batches.SUBMIT, case) for case in CASES]
    ours = [Record(project / batches.PACELINE, case) for case in CASES]
    for record in submitted:
        submitting.spark_submit(record)
    batches.run_as_pipeline(ours, project)
    assert [str(each) for pair in zip(submitted, ours, strict=True) for each in differences(*pair)] == []
    sales, failure = map(observe, ours)
    assert (sales["outcome"], failure["outcome"]) == (["succeeded"], ["failed"])
    assert sales["file summary"] == ["sales 3 lines"] and "| tea|    7|2026-01-31|" in sales["printed"]


@pytest.mark.slow
@pytest.mark.timeout(3 * 3600)
def test_the_examples_and_doctests_of_pyspark(tmp_path):
    """With `-s`, it prints the counts and each difference."""
    cases = wheel_cases.examples() + wheel_cases.doctests()
    batches.submit_missing(tmp_path, cases)
    batches.run_missing(tmp_path, cases)
    assert print_report(tmp_path, cases)
