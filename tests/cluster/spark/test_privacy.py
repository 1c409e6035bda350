"""What Spark keeps for a whole context or a whole JVM, and each application still has to itself."""

import json
import shutil
import socket
import subprocess

import pytest
from access_kit import CLOSED_TO_STRANGERS
from cluster_kit import wait_for
from jar_kit import build_jar

SET_AND_LOOK = """
    import datetime, json, threading, urllib.request
    me, other = sys.argv[1:]
    java = sc._jvm.java
    here = spark.read.schema("id int, at timestamp").csv("events.csv")
    if me == "a":
        here.cache().count()
    spark.sql(f"select '{me}' who").createGlobalTempView("shared_name")
    sc._jsc.hadoopConfiguration().set("textinputformat.record.delimiter", me)
    sc.setCheckpointDir(me + "-checkpoints")
    sc.setSystemProperty("demo.who", me)
    sc.setLogLevel("INFO" if me == "a" else "ERROR")
    counter = sc.accumulator(0)

    def in_a_group():
        sc.setJobGroup("same name", me)
        try:
            sc.parallelize([0], 1).foreach(lambda _: (signal(me + "-running"), await_signal("cancelled")))
            seen["job"] = "finished"
        except Exception:
            seen["job"] = "cancelled"

    seen = {}
    thread = threading.Thread(target=in_a_group)
    thread.start()
    await_signal(me + "-running"); await_signal(other + "-running")
    seen["active"] = len(sc.statusTracker().getActiveJobsIds())
    signal(me + "-counted"); await_signal(other + "-counted")
    if me == "a":
        sc.cancelJobGroup("same name")
        thread.join()
        signal("cancelled")
    thread.join()

    log = sc._jvm.org.apache.log4j.LogManager.getLogger("job")
    log.info("information from " + me); log.error("error from " + me)
    java.lang.System.out.println("printed by " + me)
    marked = sc.parallelize([1], 1); marked.checkpoint(); marked.count()
    sc.parallelize(range(4), 2).foreach(counter.add)
    naive = spark.createDataFrame([(datetime.datetime(2026, 1, 31, 0, 30),)], "at timestamp")
    in_task = lambda method, name: f"reflect('java.lang.System', '{method}', concat('{name}', substr(id, 9)))"
    batches = []
    stream = spark.readStream.text("lines").writeStream.trigger(availableNow=True)
    query = stream.foreachBatch(lambda batch, _: batches.append(me + batch.first()[0])).start()
    query.awaitTermination()
    seen.update(
        read=here.selectExpr("string(at)").first()[0],
        naive=naive.selectExpr("string(at)").first()[0],
        zones=[spark.conf.get("spark.sql.session.timeZone"), java.time.ZoneId.systemDefault().getId()],
        task=list(spark.range(1).selectExpr(
            in_task("getenv", "WHO"), in_task("getenv", "IN_TASKS"), in_task("getProperty", "demo.who"),
            "reflect('java.time.ZoneId', 'systemDefault')",
        ).first()),
        driver=[java.lang.System.getenv("WHO"), java.lang.System.getProperty("demo.who")],
        view=spark.table("global_temp.shared_name").first()[0],
        records=sc.textFile("record.txt", 1).collect(),
        checkpoint=me + "-checkpoints" in marked.getCheckpointFile(),
        parallelism=sc.parallelize(range(9)).getNumPartitions(),
        counter=counter.value,
        batches=batches,
        ui=urllib.request.urlopen(f"{sc.uiWebUrl}/api/v1/applications/{sc.applicationId}/jobs").status,
    )
    signal(me + "-id", sc.applicationId)
    signal(me + "-seen", json.dumps(seen)); await_signal(other + "-seen")
"""


def test_two_at_once_each_see_only_what_they_set(project):
    project.write("events.csv", "1,2026-01-31 00:30:00\n")
    project.write("record.txt", "1a2b3")
    project.write("lines/one.txt", "!")
    for me, other, zone, parts in (("a", "b", "Asia/Tokyo", 3), ("b", "a", "America/Lima", 5)):
        conf = {"spark.executorEnv.IN_TASKS": me * 2, "spark.default.parallelism": parts}
        project.add(me, SET_AND_LOOK, args=[me, other], env={"TZ": zone, "WHO": me}, conf=conf)
    outcome = project.run().expect()
    assert (project / "a-id").read_text() != (project / "b-id").read_text()
    for me, other, zone, parts in (("a", "b", "Asia/Tokyo", 3), ("b", "a", "America/Lima", 5)):
        assert json.loads((project / f"{me}-seen").read_text()) == {
            "job": "cancelled" if me == "a" else "finished",
            "active": 1,
            "read": "2026-01-31 00:30:00",
            "naive": "2026-01-31 00:30:00",
            "zones": [zone, zone],
            "task": [me, me * 2, me, zone],
            "driver": [me, me],
            "view": me,
            "records": "1a2b3".split(me),
            "checkpoint": True,
            "parallelism": parts,
            "counter": 6,
            "batches": [me + "!"],
            "ui": 200,
        }
        log = outcome.log(me)
        assert f"error from {me}" in log and f"printed by {me}" in log
        assert (f"information from {me}" in log) == (me == "a")
        assert f"from {other}\n" not in log and f"printed by {other}" not in log


def test_what_cannot_be_private_is_refused_and_the_session_is_closed_to_strangers(project):
    project.add("closed", CLOSED_TO_STRANGERS)
    project.add(
        "careless",
        """
        def refusal(call):
            try:
                call()
            except Exception as error:
                return str(error)
        def starting(key, value):
            return refusal(lambda: SparkSession.builder.config(key, value).getOrCreate())
        options = "spark.executor.extraJavaOptions"
        assert "spark.delta.logStore.class" in starting("spark.delta.logStore.class", "x")
        SparkSession.builder._options.clear()
        assert '"isolated": true' in starting(options, "-Dfile.encoding=IBM037")
        spark = SparkSession.builder.config(options, "-Dregion=north").getOrCreate()
        java, hadoop = spark._jvm.java, spark._jvm.org.apache.hadoop
        region = "reflect('java.lang.System', 'getProperty', concat('region', substr(id, 9)))"
        assert spark.range(1).selectExpr(region).first()[0] == "north"
        assert java.lang.System.getProperty("region") is None
        assert java.lang.System.getProperty("shift") == "night"
        assert '"isolated": true' in refusal(lambda: java.util.Locale.setDefault(java.util.Locale("tr")))
        assert '"isolated": true' in refusal(lambda: java.lang.System.exit(1))
        hdfs = hadoop.fs.Path("hdfs://localhost:1/")
        assert "HADOOP_USER_NAME" in refusal(lambda: hdfs.getFileSystem(spark._jsc.hadoopConfiguration()))
        """,
        spark=False,
        env={"HADOOP_USER_NAME": "another", "JAVA_TOOL_OPTIONS": "-Xss4m -Dshift=night"},
    )
    project.run().expect()


def test_a_name_that_another_application_left_does_not_stand_in_for_ones_own(project):
    code = """
        import zipfile
        day = sys.argv[1]
        place = HERE / day
        spark.sql(f"create table if not exists daily (value string) using text location '{place}'")
        assert spark.table("daily").first()[0] == day
        with zipfile.ZipFile(f"{day}.jar", "w") as jar:
            jar.writestr("demo/Daily.class", day)
        try:
            spark.sql(f"add jar {place}.jar")
        except Exception as error:
            signal("refusal", error)
    """
    for day in ("monday", "tuesday"):
        project.write(f"{day}/data.txt", day)
    project.add("monday", code, args=["monday"])
    project.add("follower", "assert spark.table('daily').first()[0] == 'monday'", after=["monday"])
    project.run().expect()
    project.applications.clear(), project.configuration.clear()
    project.add("tuesday", code, args=["tuesday"])
    project.run().expect()
    assert "another version of demo/Daily.class" in (project / "refusal").read_text()


CARELESS_JAR = """
    import java.util.TimeZone;
    import org.apache.log4j.*;
    import org.apache.spark.SparkContext$;
    import org.apache.spark.sql.SparkSession;
    public class Careless {
        public static void main(String[] args) {
            System.setProperty("left.by", "the JAR");
            TimeZone.setDefault(TimeZone.getTimeZone("Pacific/Fiji"));
            Logger.getLogger("careless").setLevel(Level.DEBUG);
            SparkContext$.MODULE$.getOrCreate().hadoopConfiguration().set("left.by", "Hadoop");
            SparkSession spark = SparkSession.builder().getOrCreate();
            Logger.getLogger("careless").debug(String.join(", ",
                System.getProperty("left.by"),
                spark.sql("select current_timezone()").first().getString(0),
                spark.sparkContext().hadoopConfiguration().get("left.by")));
        }
    }
"""


def test_a_shared_jar_leaves_the_jvm_as_it_was_and_other_hosts_lines_reach_the_log(project):
    jar = build_jar(project, "Careless.java", CARELESS_JAR, "Careless")
    project.add("jar", path=jar, isolated=False)
    project.add(
        "next",
        """
        assert sc._jvm.System.getProperty("left.by") is sc._jsc.hadoopConfiguration().get("left.by") is None
        assert spark.conf.get("spark.sql.session.timeZone") != "Pacific/Fiji"
        assert not sc._jvm.org.apache.log4j.Logger.getLogger("careless").isDebugEnabled()
        import json
        workspace = json.loads(sc.environment["PACELINE_WORKSPACE"]) | {"driver_host": "another"}
        sc.environment["PACELINE_WORKSPACE"] = json.dumps(workspace)
        sc.parallelize(["from afar"], 1).foreach(print)
        """,
        after=["jar"],
    )
    outcome = project.run().expect()
    assert "the JAR, Pacific/Fiji, Hadoop" in outcome.log("jar")
    assert f"the tasks on {socket.gethostname()} printed:\nfrom afar\n" in outcome.log("next")


@pytest.mark.slow
def test_the_space_of_a_write_that_filled_the_disk_comes_back(project):
    small = project / "small"
    small.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", small], check=False).returncode:
        pytest.skip("only root can make a small disk")
    try:
        code = "spark.range(0, 300_000, 1, 1).selectExpr('uuid()').write.parquet(sys.argv[1])"
        project.add("filler", code, o=["small/out"])
        assert "No space left" in project.run().expect(1).log("filler")
        wait_for(lambda: shutil.disk_usage(small).used < 2**18, "the space", limit=15)
    finally:
        subprocess.run(["umount", "--lazy", small], check=True)
