"""R where the executors are on another host, and where the default file system is not the local one."""

import tempfile
from pathlib import Path

import pytest
from cluster_kit import QUICK_JVM, Project
from master_kit import running_standalone
from r_kit import add_r, needs_r, needs_spark4

pytestmark = [pytest.mark.slow, needs_r, needs_spark4]

LOCAL = """
    lines <- read.text(args[1])
    write.df(withColumn(lines, "path", lit(args[1])), args[2], "parquet")
    row <- collect(sql(sprintf("SELECT * FROM parquet.`%s`", args[2])))
    stopifnot(row$path == args[1], row$value == readLines(args[1]))
    write.text(read.text("/data/not-a-port"), args[3])
"""


def test_local_ports_stay_local_under_another_default_file_system(tmp_path):
    mounts = {
        "spark.hadoop.fs.defaultFS": "viewfs://other/",
        "spark.sql.warehouse.dir": "viewfs://other/data/tables",
        "spark.hadoop.fs.viewfs.mounttable.other.link./data": (tmp_path / "other").as_uri(),
    }
    project = Project(tmp_path, {"master": "local[2]", "conf": QUICK_JVM | mounts})
    project.write("in.txt", "local\n")
    project.write("other/not-a-port", "elsewhere\n")
    add_r(project, "copy", LOCAL, i=["in.txt"], o=["frame", "text"])
    project.run().expect()
    assert project.lines("text") == ["elsewhere"]


HOSTS = """
    seen <- function(rows) {
      given <- readLines(spark.getSparkFiles("given.txt"))
      data.frame(line = paste(Sys.info()[["nodename"]], Sys.getenv("NAME"), given))
    }
    createOrReplaceTempView(dapply(sql("SELECT 1"), seen, "line string"), args[1])
"""


def test_a_worker_that_cannot_see_the_project_gets_its_files_and_variables(tmp_path):
    with running_standalone(tmp_path, workers=1) as cluster:
        out = Path(tempfile.mkdtemp(dir=cluster.shared), "out")
        spark = cluster.spark | {"executors": 1, "cores": 1, "memory": "512m"}
        project = Project(tmp_path / "project", spark)
        project.write("given.txt", "sent\n")
        add_r(project, "hosts", HOSTS, o=["mem:hosts"], files=["given.txt"], env={"NAME": "own"})
        add_r(project, "write", "write.text(tableToDF(args[1]), args[2])", i=["#hosts.o1"], o=[str(out)])
        project.run().expect()
    assert project.lines(out) == ["worker1 own sent"]
