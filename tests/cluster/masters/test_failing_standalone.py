"""A standalone cluster that loses its only worker, or its master."""

import pytest
from cluster_kit import Project, wait_for
from master_kit import running_standalone

pytestmark = pytest.mark.slow

WRITES_IN_TASKS = """
    signal("running")
    await_signal("go")
    def write(n):
        os.makedirs(out, exist_ok=True)
        Path(out, f"part-{n}").write_text("row")
    out = sys.argv[1]
    os.makedirs(out)
    Path(out, "header").write_text("name")
    sc.parallelize([1], 1).foreach(write)
"""
WRITES_NO_PORT = "await_signal('go'); spark.range(0, 9, 1, 1).write.csv(str(HERE / 'frame'))"


@pytest.fixture
def cluster(tmp_path):
    with running_standalone(tmp_path, workers=1) as found:
        yield found


@pytest.fixture
def project(cluster):
    conf = cluster.spark["conf"] | {"spark.task.maxFailures": 1}
    return Project(cluster.shared, {**cluster.spark, "executors": 1, "cores": 1, "conf": conf})


def test_the_wait_for_a_new_worker_is_shown_and_one_with_no_shared_folder_loses_no_rows(cluster, project):
    project.add("tasks", WRITES_IN_TASKS, o=["out/rows"])
    project.add("frame", WRITES_NO_PORT)
    run = project.start("--slots", "2")
    run.await_signal("running")
    cluster.power_off("worker1")
    project.write("go", "")
    wait_for(lambda: "The wait counts against the deadline." in run.progress, "the notice", limit=60)
    cluster.boot(1, shares=False)
    outcome = run.finish().expect(1)
    assert f"{project / 'out/rows'} is written is not shared with worker2" in outcome["tasks"]["error"]
    assert f"{project / 'frame'} is not shared with 10.78.0.12" in outcome["frame"]["error"]
    assert not (project / "out/rows").exists() and not (project / "frame/_SUCCESS").exists()
    wait_for(lambda: not cluster.active(), "the cluster to drop the application", limit=60)


def test_a_run_outlives_its_master_and_the_next_is_refused(cluster, project):
    project.add("a", "signal('running'); await_signal('go'); assert sc.range(5).count() == 5", reuse=False)
    run = project.start()
    run.await_signal("running")
    cluster.master_process.kill()
    project.write("go", "")
    run.finish(120).expect()
    assert f"{cluster.master} cannot be reached" in project.run().expect(2).stderr
