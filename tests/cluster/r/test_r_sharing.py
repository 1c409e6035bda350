"""R scripts beside other applications, in one real session."""

import json
import shutil

import psutil
import pytest
from cluster_kit import EXAMPLES, find_processes, wait_for
from jar_kit import build_jar
from r_kit import WITH_R, add_r, needs_r, needs_spark4

pytestmark = [pytest.mark.slow, needs_r, needs_spark4]

NUMBERS = """
    spark.range(100).selectExpr("cast(id AS int) AS n").createOrReplaceTempView(sys.argv[1])
"""
SCALE = """
    sparkR.session(spark.sql.session.timeZone = "Asia/Tokyo", enableHiveSupport = FALSE)
    await_signal("busy")
    stopifnot(!"private" %in% unlist(tableNames()), sparkR.conf("spark.sql.ansi.enabled") == "true")
    factor <- as.integer(args[3])
    scaled <- dapply(tableToDF(args[1]), function(rows) data.frame(n = rows$n * factor), "n int")
    createOrReplaceTempView(scaled, args[2])
    sparkR.session.stop()
    signal("stopped")
"""
BESIDE = """
    spark.conf.set("spark.sql.ansi.enabled", "false")
    spark.range(5).cache().createOrReplaceTempView("private")
    def across_the_stop(n):
        signal("busy")
        await_signal("stopped")
        return n + 1
    assert sc.parallelize([1], 1).map(across_the_stop).collect() == [2]
    assert spark.table("private").count() == 5 and spark.catalog.isCached("private")
    assert spark.conf.get("spark.sql.session.timeZone") != "Asia/Tokyo"
    assert not spark.catalog.tableExists("scaled")
"""


def test_python_to_r_to_sql_in_memory_under_a_deadline_beside_a_job_that_outlasts_the_stop(project):
    project.add("count", NUMBERS, o=["mem:numbers"], average=5, worst=30)
    times = {"average": [10, 20, 900], "worst": [40, 60, 1000]}
    add_r(project, "scale", SCALE, i=["#count.o1"], o=["mem:scaled"], levels=[1, 2, 3], **times)
    project.write("total.sql", "INSERT OVERWRITE DIRECTORY '{o1}' USING csv SELECT sum(n) FROM i1")
    project.add("total", path="total.sql", i=["#scale.o1"], o=["total"], average=3, worst=20)
    project.add("beside", BESIDE, average=20, worst=100, timeout=100)
    outcome = project.run("--deadline", "240s", slots=2).expect()
    assert outcome["scale"]["level"] == 2
    assert project.lines("total") == ["9900"]


def test_the_example(project):
    shutil.copytree(EXAMPLES / "languages", project.folder, dirs_exist_ok=True)
    project.write("spark.json", json.dumps({"spark": project.spark}))
    project.env = {**project.env, **WITH_R}
    project.call("run", "with_r.json", "spark.json").expect()
    takings = [float(line.split(": ")[1]) for line in project.lines("out/forecast.txt")]
    assert len(takings) == 3 and all(580 < each < 667 for each in takings)


ORDERS = """
    orders <- selectExpr(createDataFrame(data.frame(items = 1:3)), "cast(items AS long) AS items")
    createOrReplaceTempView(orders, args[1])
"""
TAKINGS = "writeLines(format(sum(collect(tableToDF(args[1]))$cents)), args[2])"


def test_memory_ports_lead_from_r_to_java_and_back(project):
    jar = build_jar(project, "Price.java", (EXAMPLES / "languages/apps/Price.java").read_text(), "Price")
    add_r(project, "orders", ORDERS, o=["mem:orders"])
    project.add("price", path=jar, isolated=False, i=["#orders.o1"], o=["mem:priced"])
    add_r(project, "takings", TAKINGS, i=["#price.o1"], o=["takings.txt"])
    project.run().expect()
    assert project.lines("takings.txt") == ["570"]


TWIN = """
    library(SparkR, lib.loc = file.path(Sys.getenv("SPARK_HOME"), "R", "lib"))
    own <- Sys.getenv("NAME")
    sparkR.session(master = "local[9]", sparkConfig = list(spark.sql.shuffle.partitions = nchar(own)),
                   own.key = own)
    createOrReplaceTempView(createDataFrame(data.frame(name = own)), "same")
    sparkR.callJStatic("java.lang.System", "setProperty", "own.property", own)
    writeLines(own, late <- file.path(tempdir(), "late.txt"))
    spark.addFile(late)
    signal(own)
    await_signal(args[1])
    seen <- spark.lapply(1, function(n) {
      cat("printed by a task of", own, "\\n")
      files <- c(spark.getSparkFiles("late.txt"), spark.getSparkFiles("given.txt"), "given.txt")
      c(Sys.getenv("NAME"), unlist(lapply(files, readLines)))
    })[[1]]
    stopifnot(
      identical(seen, rep(own, 4)),
      collect(sql("SELECT name FROM same"))$name == own,
      sparkR.conf("own.key") == own,
      dir.exists(file.path(sparkR.conf("spark.home"), "data")),
      sparkR.conf("spark.sql.shuffle.partitions") == nchar(own),
      readLines(spark.getSparkFiles("given.txt")) == own,
      sparkR.callJStatic("java.lang.System", "getProperty", "own.property") == own
    )
    showDF(tableToDF("same"))
    sparkR.session.stop()
    sparkR.session(enableHiveSupport = FALSE)
    stopifnot(length(tableNames("default")) == 0, sparkR.conf("own.key", "none") == "none")
    stopifnot(count(createDataFrame(faithful)) == 272)
"""


def test_two_r_scripts_keep_their_views_settings_variables_files_and_logs_apart(project):
    for own, other in (("ann", "berta"), ("berta", "ann")):
        project.write(f"{own}-home/given.txt", f"{own}\n")
        keys = {"env": {"NAME": own}, "cwd": f"{own}-home", "files": [f"{own}-home/given.txt"]}
        add_r(project, own, TWIN, spark=False, args=[other], **keys)
    outcome = project.run(slots=2).expect()
    log = outcome.log("ann")
    assert "printed by a task of ann" in log and "| ann|" in log and "berta" not in log
    assert "spark.master is overridden" in log


STUCK = """
    started <- file.path(HERE, "started")
    spark.lapply(1, function(n) {
      writeLines(as.character(Sys.getpid()), paste0(started, ".part"))
      file.rename(paste0(started, ".part"), started)
      Sys.sleep(600)
    })
"""


@pytest.mark.parametrize("ending", ["timeout", "signal"])
def test_a_task_that_is_stuck_in_r_ends_with_its_attempt_and_the_session_lives(project, ending):
    drivers = find_processes("SparkSubmit")
    add_r(project, "stuck", STUCK, **({"timeout": 25} if ending == "timeout" else {}))
    running = project.start()
    worker = psutil.Process(int(running.await_signal("started")))
    if ending == "signal":
        running.process.terminate()
    outcome = running.finish(timeout=60)
    assert outcome.code != 0
    assert outcome.statuses == {"stuck": "failed" if ending == "timeout" else "cancelled"}
    wait_for(lambda: not worker.is_running() or worker.status() == "zombie", "the worker's end", limit=5)
    assert drivers and all(each.is_running() for each in drivers)
