"""Real Spark on real HDFS, which is its default file system."""

import pytest
from cluster_kit import QUICK_JVM, Project, find_processes, runtime_processes, wait_for
from hadoop_kit import running_hadoop

pytestmark = pytest.mark.slow

COPY = "spark.read.text(sys.argv[1]).write.text(sys.argv[2])"
LOCAL = """
    from pyspark.ml.feature import Binarizer
    from pyspark.sql import functions
    source, frame, rdd, model, report = sys.argv[1:]
    spark.read.text([source]).withColumn("path", functions.lit(source)).write.option("path", frame).save()
    sc.textFile(f"{source},{source}").saveAsTextFile(rdd)
    Binarizer(threshold=2.0).save(model)
    (row,) = spark.sql(f"SELECT *, '{source}' AS text FROM parquet.`{frame}`").collect()
    path = sc._jvm.org.apache.hadoop.fs.Path(source)
    assert path.getFileSystem(sc._jsc.hadoopConfiguration()).exists(path)
    assert row.path == row.text == source and Binarizer.load(model).getThreshold() == 2.0
    assert spark.read.text("/not-a-port").first().value == "on HDFS"
    Path(report).write_text(Path(source).read_text())
"""
LOAD = "spark.read.csv(sys.argv[1], 'item STRING, sold INT').write.mode('append').parquet(sys.argv[2])"
TOP = """
    totals = spark.read.parquet(sys.argv[1]).groupBy("item").sum("sold")
    totals.orderBy("sum(sold)", ascending=False).limit(int(sys.argv[3])).write.csv(sys.argv[2])
    while (HERE / "pause").exists():
        signal("written")
        time.sleep(0.1)
"""
REPORT = """
    top = spark.read.text(sys.argv[1])
    Path(sys.argv[2]).write_text("".join(f"{row.value}\\n" for row in top.collect()))
    top.write.text(sys.argv[3])
"""


@pytest.fixture(scope="module")
def hdfs(tmp_path_factory):
    with running_hadoop(tmp_path_factory.mktemp("hdfs")) as hadoop:
        yield hadoop


@pytest.fixture(scope="module")
def owner(hdfs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("owner")
    conf = QUICK_JVM | {"spark.sql.shuffle.partitions": 2, "spark.sql.warehouse.dir": f"{hdfs.uri}/tables"}
    owner = Project(folder, {"memory": "1g", "conf": conf}, env=hdfs.environ)
    owner.add("nothing", "")
    owner.call("up", owner.save()).expect()
    yield owner
    owner.call("down").expect()


@pytest.fixture
def project(owner, tmp_path):
    return Project(tmp_path, owner.spark, owner / ".paceline", owner.env)


def test_three_days_on_hdfs_with_a_dead_name_node_on_the_second(project, hdfs):
    root = hdfs.new_folder().replace(hdfs.uri, "hdfs://")
    sales = {"path": f"{root}/sales", "write": "append"}
    project.add("load", LOAD, i=[f"{root}/raw/{{day}}/*.csv"], o=[sales])
    project.add("top", TOP, i=["#load.o1"], o=[f"{root}/top"], levels=[1, 2])
    project.add("report", REPORT, i=["#top.o1"], o=["out/report.txt", f"{root}/reports/day={{day}}"])
    project.save(parameters={"day": "1"})

    def begin(day, rows):
        hdfs.write(f"{root}/raw/{day}/shop.csv", rows)
        return project.begin("run", "pipeline.json", "--set", f"day={day}", "--deadline", "1h", "--json")

    first = begin(1, "tea,1\ncake,2\n").finish().expect()
    assert (first["top"]["level"], first["top"]["attempts"], first["load"]["attempts"]) == (2, 2, 1)
    assert hdfs.lines(f"{root}/top") == project.lines("out/report.txt") == ["cake,2", "tea,1"]

    project.write("pause", "")
    second = begin(2, "tea,10\n")
    second.await_signal("written")
    with hdfs.name_node_down():
        (project / "pause").unlink()
        assert "cannot publish the outputs" in second.finish().expect(1)["top"]["error"]
        assert "cannot reach hdfs://" in project.call("resume").expect(2).stderr
    assert hdfs.lines(f"{root}/top") == ["cake,2", "tea,1"]
    resumed = project.call("resume", "--json").expect()
    assert resumed.statuses == {"load": "reused", "top": "succeeded", "report": "succeeded"}

    begin(3, "cake,100\n").finish().expect()
    assert project.lines("out/report.txt") == ["cake,102", "tea,11"]
    reports = [hdfs.lines(f"{root}/reports/day={day}") for day in (1, 2, 3)]
    assert reports == [["cake,2", "tea,1"], ["cake,2", "tea,11"], ["cake,102", "tea,11"]]
    again = project.call("run", "pipeline.json", "--set", "day=3", "--json").expect()
    assert set(again.statuses.values()) == {"reused"}
    assert not [name for name in hdfs.names(root) if "/.staging-" in name or "/.claim-" in name]


def test_a_pipeline_on_hdfs_is_guarded_and_local_ports_stay_local(project, hdfs, tmp_path):
    root = hdfs.new_folder()
    hdfs.write(f"{root}/raw/1.txt", "a\nb\n")
    hdfs.write("/not-a-port", "on HDFS")
    hdfs.write(str(project.write("in.txt", "local")), "the same path on HDFS")
    hang = "\nif (HERE / 'hang').exists():\n    signal('written')\n    await_signal('never')"
    project.add("clean", COPY, i=[f"{root}/raw/*.txt"], o=[f"{root}/out/clean".replace(hdfs.uri, "hdfs://")])
    project.add("again", COPY + hang, i=["#clean.o1"], o=[f"{root}/out/again"])
    project.add("local", LOCAL, i=["in.txt"], o=["out/frame", "out/rdd", "out/model", "out/report"])
    project.run().expect()
    assert hdfs.lines(f"{root}/out/again") == ["a", "b"]
    assert project.lines("out/rdd") == ["local", "local"]
    assert project.lines("out/report") == ["local"]
    assert hdfs.names(str(tmp_path)) == ["in.txt"]

    hdfs.write(f"{root}/raw/2.txt", "c\n")
    project.write("hang", "")
    running = project.start()
    running.await_signal("written")
    running.process.kill()
    running.finish()
    wait_for(lambda: not find_processes("HdfsRequests", runtime_processes()), "Hadoop's clients to end")
    assert hdfs.lines(f"{root}/out/again") == ["a", "b"]
    (project / "hang").unlink()

    # On this second day, an append to a staged output would lose the first day's rows.
    project.write("clean.py", (project / "clean.py").read_text().replace(".write.", ".write.mode('append')."))
    # Nor may what is written beside a local output be left on HDFS, under the name of its staging.
    beside = "spark.range(1).write.csv(sys.argv[2] + '_rejects')"
    project.write("local.py", f"{(project / 'local.py').read_text()}\n{beside}")
    refused = project.run().expect(1)
    assert '"write": "append"' in refused["clean"]["error"]
    assert "also wrote frame_rejects beside it" in refused["local"]["error"]
    assert hdfs.names(str(tmp_path)) == ["in.txt"]
    assert hdfs.lines(f"{root}/out/clean") == ["a", "b", "c"]
    assert all(name.startswith(".receipt-") for name in hdfs.names(f"{root}/out/.paceline-outputs"))
