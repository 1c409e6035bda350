"""`for-each` copies learn from each other on real Ray and Spark."""

import pytest

COUNT = "Path(sys.argv[1]).write_text(str(spark.range(int(sys.argv[2])).count()))"


@pytest.mark.slow
def test_later_copies_and_new_days_climb_while_time_is_kept_for_an_untimed_step(project):
    project.add("fit", COUNT, o=["out/{item}"], for_each="{days}", levels=[10, 20, 30])
    project.add("notify", command=["true"], after=["fit"], timeout=30)
    top = {"deadline": "1h", "slots": 1, "parameters": {"days": None}}
    project.run("--set", "days=a,b", "--no-improve", **top).expect()
    project.run("--set", "days=c", "--no-improve", **top).expect()
    assert [project.lines(f"out/{day}") for day in "abc"] == [["10"], ["30"], ["30"]]
