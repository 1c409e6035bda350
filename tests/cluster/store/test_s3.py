"""Real Spark on a real S3 server, through hadoop-aws."""

import pytest
from cluster_kit import describe, runtime_processes
from s3_kit import SECRET, needs_iceberg


@pytest.fixture
def project(lake_project):
    return lake_project


def lines(s3, uri):
    parts = (name for name in s3.names(uri) if name.startswith("part-"))
    return sorted(line for name in parts for line in s3.read(f"{uri}/{name}").splitlines())


def test_a_pipeline_on_s3_runs_is_reused_and_resumes_after_a_kill(project, s3):
    root = s3.new_folder()
    s3.write(f"{root}/raw/1.txt", "a\nb\n")
    s3.write(f"{root}/raw/2.txt", "a\n")
    s3.write(f"{root}/raw/notes.md", "not matched\n")
    project.add(
        "clean",
        "spark.read.text(sys.argv[1]).selectExpr('upper(value) AS word').write.parquet(sys.argv[2])",
        i=[f"{root}/raw/*.txt"],
        o=[f"{root}/out/clean".replace("s3a:", "s3:")],
    )
    project.add(
        "count",
        """
        spark.read.parquet(sys.argv[1]).groupBy("word").count().write.csv(sys.argv[2])
        if (HERE / "hang").exists():
            signal("written")
            await_signal("never")
        """,
        i=["#clean.o1"],
        o=[f"{root}/out/count"],
    )
    first = project.run().expect()
    assert "warm session is not used" not in first.stderr
    assert lines(s3, f"{root}/out/count") == ["A,2", "B,1"]
    assert project.run().expect().statuses == {"clean": "reused", "count": "reused"}

    s3.write(f"{root}/raw/3.txt", "c\n")
    hang = project.write("hang", "")
    running = project.start()
    running.await_signal("written")
    assert not [each for each in runtime_processes() if SECRET in describe(each)]
    running.process.kill()
    running.finish()
    assert lines(s3, f"{root}/out/count") == ["A,2", "B,1"]

    hang.unlink()
    resumed = project.call("resume", "--json").expect()
    assert resumed.statuses == {"clean": "reused", "count": "succeeded"}
    assert lines(s3, f"{root}/out/count") == ["A,2", "B,1", "C,1"]
    assert "_SUCCESS" in s3.names(f"{root}/out/count")
    assert all(name.startswith(".receipt-") for name in s3.names(f"{root}/out/.paceline-outputs"))
    stored = [path for path in (project / ".paceline").rglob("*") if path.is_file()]
    assert not [path for path in stored if SECRET.encode() in path.read_bytes()]


@needs_iceberg
def test_an_iceberg_table_passes_from_one_application_to_the_next(project, s3):
    project.add("load", "spark.range(5).writeTo(sys.argv[1]).createOrReplace()", o=["table:lake.db.numbers"])
    project.add(
        "sum",
        """
        total = spark.table(sys.argv[1]).groupBy().sum("id").first()[0]
        snapshots = spark.table(sys.argv[1] + ".snapshots").count()
        Path(sys.argv[2]).write_text(f"{total} {snapshots}")
        """,
        i=["#load.o1"],
        o=["out/sum"],
    )
    outcome = project.run().expect()
    assert "warm session is not used" not in outcome.stderr
    assert project.lines("out/sum") == ["10 1"]
    warehouse = project.spark["conf"]["spark.sql.catalog.lake.warehouse"]
    assert any(name.endswith(".parquet") for name in s3.names(f"{warehouse}/db/numbers/data"))
