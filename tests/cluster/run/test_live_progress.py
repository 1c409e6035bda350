"""Live progress on real Ray and Spark. With `-s` it prints the figures."""

import re

import pytest

from paceline.store.history import read_history

TASKS = """
    pause = float(os.environ["PAUSE"])
    sc.parallelize(range(4)).count()
    count = sc.parallelize(range(int(sys.argv[1])), int(sys.argv[1])).map(lambda n: time.sleep(pause)).count()
    Path(sys.argv[2]).write_text(str(count))
"""
STEPS = """
    from paceline import app
    for step in range(10):
        app.progress(step / 10)
        time.sleep(0.3)
"""


def shapes(project):
    return {each.application: each.shape for each in read_history(project / ".paceline").observations}


def test_the_stages_of_every_job_and_the_word_of_a_script_reach_the_history(project):
    jobs = """
        pairs = sc.parallelize(range(8), 2).map(lambda n: (n % 2, n)).groupByKey(2)
        for _ in range(2):  # the second job skips the shuffle's first stage
            pairs.count()
        sc.parallelize(range(10), 10).foreach(lambda n: time.sleep(0.5))
        time.sleep(1)
    """
    project.add("jobs", jobs)
    project.add("steps", STEPS, spark=False)
    project.run(slots=2).expect()
    found = shapes(project)
    _, second, third, last = found["jobs"].stages
    assert second == third != last and found["jobs"].end.position == 4
    assert 0 < found["jobs"].end.busy < found["jobs"].end.seconds
    assert found["steps"].stages is None and 0.5 < found["steps"].end.position <= 0.9


@pytest.mark.slow
def test_a_step_made_three_times_slower_is_noticed_early_and_the_deadline_is_met(project):
    project.add("train", TASKS, o=["out/count"], args=["{quality}", "{o1}"], levels=[8, 100])
    usual = {"PAUSE": "0.4"}
    project.run("--policy", "fixed:1", env=usual).expect()
    train = project.run("--force", env=usual).expect()["train"]
    seconds = train["end"] - train["start"]

    slow = project.run("--force", "--no-improve", env={"PAUSE": "1.3"}, deadline=2.2 * seconds).expect()

    print(slow.stderr, f"usually {seconds:.1f} s")
    began, warned = (
        float(re.search(rf"\[ *([\d.]+) s\] {text}", slow.stderr)[1])
        for text in ("train: started at level 2", "Warning: train is slower than usual")
    )
    assert warned - began < seconds / 2
    assert slow.result["met"] and slow["train"]["level"] == 1 and project.lines("out/count") == ["8"]
