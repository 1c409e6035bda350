"""Real Spark on a real S3 server, through hadoop-aws. One session serves all, since it is slow to start."""

import pytest
from cluster_kit import Project, describe, runtime_processes
from s3_kit import ICEBERG, SECRET, require_package, running_s3_server

from paceline.store.backends.s3.settings import CONNECTOR


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    require_package(CONNECTOR)
    require_package(ICEBERG)
    with running_s3_server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(scope="module")
def session(s3, tmp_path_factory):
    """The endpoint and keys are stated only in the environment, and the connector not at all."""
    folder = tmp_path_factory.mktemp("session")
    conf = {
        "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.sql.shuffle.partitions": 2,
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.lake.type": "hadoop",
        "spark.sql.catalog.lake.warehouse": f"{s3.new_folder()}/lake",
    }
    owner = Project(folder, {"cores": 2, "executors": 1, "memory": "1g", "packages": [ICEBERG], "conf": conf})
    owner.add("nothing", "", spark=False)
    owner.call("up", owner.save(), env=s3.environ).expect()
    yield owner
    owner.call("down").expect()


@pytest.fixture
def project(session, tmp_path):
    return Project(tmp_path, session.spark, session / ".paceline")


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
    first = project.run(env=s3.environ).expect()
    assert "warm session is not used" not in first.stderr
    assert lines(s3, f"{root}/out/count") == ["A,2", "B,1"]
    assert project.run(env=s3.environ).expect().statuses == {"clean": "reused", "count": "reused"}

    s3.write(f"{root}/raw/3.txt", "c\n")
    hang = project.write("hang", "")
    running = project.start(env=s3.environ)
    running.await_signal("written")
    assert not [each for each in runtime_processes() if SECRET in describe(each)]
    running.process.kill()
    running.finish()
    assert lines(s3, f"{root}/out/count") == ["A,2", "B,1"]

    hang.unlink()
    resumed = project.call("resume", "--json", env=s3.environ).expect()
    assert resumed.statuses == {"clean": "reused", "count": "succeeded"}
    assert lines(s3, f"{root}/out/count") == ["A,2", "B,1", "C,1"]
    assert "_SUCCESS" in s3.names(f"{root}/out/count")
    assert all(name.startswith(".receipt-") for name in s3.names(f"{root}/out/.paceline-outputs"))
    stored = [path for path in (project / ".paceline").rglob("*") if path.is_file()]
    assert not [path for path in stored if SECRET.encode() in path.read_bytes()]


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
    outcome = project.run(env=s3.environ).expect()
    assert "warm session is not used" not in outcome.stderr
    assert project.lines("out/sum") == ["10 1"]
    warehouse = project.spark["conf"]["spark.sql.catalog.lake.warehouse"]
    assert any(name.endswith(".parquet") for name in s3.names(f"{warehouse}/db/numbers/data"))
