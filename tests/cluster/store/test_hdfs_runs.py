"""Real Spark on real HDFS, which is its default file system."""

import pytest
from cluster_kit import QUICK_JVM, Project, find_processes, runtime_processes, wait_for
from jar_kit import build_jar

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
JAVA = """
public class Copy {
    public static void main(String[] args) {
        org.apache.spark.sql.SparkSession.builder().getOrCreate().read().text(args[0]).write().text(args[1]);
    }
}
"""


def lines(hdfs, uri):
    parts = (name for name in hdfs.names(uri) if name.startswith("part-"))
    return sorted(line for name in parts for line in hdfs.read(f"{uri}/{name}").splitlines())


@pytest.mark.slow
def test_a_pipeline_on_hdfs_is_guarded_reused_and_resumed_and_local_ports_stay_local(hdfs, tmp_path):
    conf = QUICK_JVM | {"spark.sql.shuffle.partitions": 2}
    project = Project(tmp_path, {"memory": "1g", "conf": conf}, env=hdfs.environ)
    root = hdfs.new_folder()
    hdfs.write(f"{root}/raw/1.txt", "a\nb\n")
    hdfs.write(f"{root}/log/_SUCCESS", "")
    hdfs.write("/not-a-port", "on HDFS")
    hdfs.write(str(project.write("in.txt", "local")), "the same path on HDFS")
    hang = "\nif (HERE / 'hang').exists():\n    signal('written')\n    await_signal('never')"
    project.add("clean", COPY, i=[f"{root}/raw/*.txt"], o=[f"{root}/out/clean".replace(hdfs.uri, "hdfs://")])
    project.add("again", COPY + hang, i=["#clean.o1"], o=[f"{root}/out/again"])
    project.add("local", LOCAL, i=["in.txt"], o=["out/frame", "out/rdd", "out/model", "out/report"])
    project.add("isolated", COPY, i=["in.txt"], o=["out/isolated"], isolated=True)
    project.add("jar", path=build_jar(project, "Copy.java", JAVA, "Copy"), i=["in.txt"], o=["out/jar"])
    project.run().expect()
    assert lines(hdfs, f"{root}/out/again") == ["a", "b"]
    assert project.lines("out/rdd") == ["local", "local"]
    assert [project.lines(f"out/{each}") for each in ("report", "isolated", "jar")] == [["local"]] * 3
    assert hdfs.names(str(tmp_path)) == ["in.txt"]
    assert set(project.run().expect().statuses.values()) == {"reused"}

    hdfs.write(f"{root}/raw/2.txt", "c\n")
    project.write("hang", "")
    running = project.start()
    running.await_signal("written")
    running.process.kill()
    running.finish()
    wait_for(lambda: not find_processes("HdfsRequests", runtime_processes()), "Hadoop's clients to end")
    assert lines(hdfs, f"{root}/out/again") == ["a", "b"]
    (project / "hang").unlink()

    # On this second day, an append to a staged output would lose the first day's rows.
    project.write("clean.py", (project / "clean.py").read_text().replace(".write.", ".write.mode('append')."))
    refused = project.call("resume", "--json").expect(1)
    assert '"write": "append"' in refused.stderr
    assert lines(hdfs, f"{root}/out/clean") == ["a", "b", "c"]
    assert all(name.startswith(".receipt-") for name in hdfs.names(f"{root}/out/.paceline-outputs"))
