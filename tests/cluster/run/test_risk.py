"""A bet on a job with two modes, on real Ray and Spark."""

import pytest

TRAIN = """
    if sys.argv[1] == "20" and os.environ["MODE"] == "slow":
        time.sleep(300)
    Path(sys.argv[2]).write_text(str(spark.range(int(sys.argv[1])).count()))
"""


@pytest.mark.slow
def test_the_top_level_is_tried_and_given_up_in_time_on_a_slow_night(project):
    samples = [[3, 3.5, 4] * 20, [5, 6, 7, 300, 310]]
    project.add("train", TRAIN, o=["out/count"], args=["{quality}", "{o1}"], levels=[10, 20], samples=samples)

    usual = project.run("--no-improve", env={"MODE": "quick"}, deadline=60).expect()
    assert project.lines("out/count") == ["20"] and "the risk of missing" in usual["train"]["reason"]

    slow = project.run("--no-improve", "--force", env={"MODE": "slow"}, deadline=60).expect()
    assert slow.result["met"] and slow["train"]["attempts"] == 2 and project.lines("out/count") == ["10"]
    assert "is the better bet" in slow.stderr

    careful = project.run(
        "--no-improve", "--force", "--risk", "0", env={"MODE": "slow"}, deadline=60
    ).expect()
    assert (careful["train"]["level"], careful["train"]["attempts"]) == (1, 1)
