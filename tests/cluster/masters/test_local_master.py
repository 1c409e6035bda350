"""`local[N]`, which takes the same way as a cluster's master and needs no cluster."""

import pytest
from cluster_kit import Project, runtime_processes

TASKS = """
    import helper
    assert (sc.master, sc.defaultParallelism) == (sys.argv[-1], int(sys.argv[-1][6]))
    sc.parallelize(range(4), 2).map(helper.double).saveAsTextFile(sys.argv[1])
"""


@pytest.mark.slow  # CI meets local masters in tests/cluster/run/test_clusters.py
@pytest.mark.parametrize("with_isolated", [False, True])
def test_a_local_master_runs_the_graph_and_leaves_nothing(tmp_path, with_isolated):
    before = runtime_processes()
    project = Project(tmp_path, {"master": "{master}"})
    project.write("helper.py", "def double(n): return 2 * n")
    project.add("shared", TASKS, o=["out/shared"], args=["{o1}", "local[3]"])
    if with_isolated:
        own = {"master": "local[1]"}
        project.add("own", TASKS, o=["out/own"], args=["{o1}", "local[1]"], isolated=True)
        project.applications[-1]["spark"] = own
    outcome = project.run("--set", "master=local[3]", parameters={"master": ""}).expect()
    assert "Spark is up with 1 executor, 3 cores" in outcome.stderr
    for name in outcome.statuses:
        assert project.lines(f"out/{name}") == ["0", "2", "4", "6"]
    assert runtime_processes() <= before
