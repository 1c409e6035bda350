"""Two clusters in one run, on real Ray and Spark. The lab has them on hosts that share no folder."""

import shutil

import pytest
from cluster_kit import EXAMPLES, QUICK_JVM, Project, runtime_processes

RANKING = ["cocoa,3900", "coffee,6500", "honey,3600", "product,cents", "tea,4250"]


def test_rows_cross_to_another_clusters_session_and_back(tmp_path):
    before, project = runtime_processes(), Project(tmp_path)
    project.write("east/words", "tea\ncoffee\n")
    shout = """
        sc._jsc.textFile(sys.argv[1]).saveAsTextFile(sys.argv[2])
        print(sc.getConf().get("spark.site"), sys.argv[1:])
    """
    project.add("there", shout, i=["east/words"], o=["west/words"], cluster="west")
    project.add("back", shout, i=["#there.o1"], o=["west/again"], cluster="east")
    clusters = {
        name: {"spark": {"master": "local[1]", "conf": {"spark.site": name}}, "storage": name}
        for name in ("east", "west")
    }
    outcome = project.run(clusters=clusters).expect()
    assert list(outcome.statuses) == ["there.i1-to-west", "there", "there.o1-to-east", "back"]
    assert project.lines("west/again") == ["coffee", "tea"]
    for name, cluster, other in (("there", "west", "east"), ("back", "east", "west")):
        said = next(line for line in outcome.log(name).splitlines() if line.startswith(f"{cluster} ["))
        assert f"'{tmp_path}/{other}" not in said and outcome[name]["cluster"] == cluster
    assert "succeeded" not in project.run(clusters=clusters).expect().statuses.values()
    assert runtime_processes() <= before


@pytest.mark.slow
def test_the_example_across_two_clusters(tmp_path):
    project = Project(
        shutil.copytree(EXAMPLES / "five", tmp_path / "five", ignore=shutil.ignore_patterns("out", ".*"))
    )
    project.call("run", "applications.json", "two-clusters.yaml").expect()
    assert project.lines("out/east/ranking") == RANKING


@pytest.mark.slow
def test_rows_cross_between_hdfs_and_a_folder_over_two_days(hdfs, tmp_path):
    project, east = Project(tmp_path, {"conf": QUICK_JVM}, env=hdfs.environ), hdfs.new_folder()
    union = "spark.read.text(sys.argv[1:-1]).coalesce(1).write.text(sys.argv[-1])"
    project.add("there", union, i=[f"{east}/raw/*.txt"], o=[f"{east}/clean"], cluster="west")
    project.add("back", union, i=["#there.o1", "west/extra"], o=["west/all"], cluster="east")
    clusters = {
        name: {"spark": {"master": "local[1]"}, "storage": storage}
        for name, storage in (("east", east), ("west", "west"))
    }
    project.write("west/extra", "honey\n")
    hdfs.write(f"{east}/raw/1.txt", "tea\n")
    project.run(clusters=clusters).expect()
    assert project.lines("west/all") == ["honey", "tea"]
    hdfs.write(f"{east}/raw/2.txt", "coffee\n")
    outcome = project.run(clusters=clusters).expect()
    assert project.lines("west/all") == ["coffee", "honey", "tea"]
    assert "Moved and checked 1 file " in outcome.log("there.i1-to-west")
    assert outcome.statuses["back.i2-to-east"] == "reused"
