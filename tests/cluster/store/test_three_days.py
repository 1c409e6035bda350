"""Jobs that change a part of their output, over three days, with a kill and a resume on the second."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pyspark
import pytest
from s3_kit import ICEBERG

pytestmark = pytest.mark.slow

# Iceberg reaches a table at a path through this catalog, which is otherwise Hive's.
PATH_CATALOG = {
    "spark.sql.catalog.default_iceberg": "org.apache.iceberg.spark.SparkCatalog",
    "spark.sql.catalog.default_iceberg.type": "hadoop",
    "spark.sql.catalog.default_iceberg.warehouse": "unused",
}
DAYS = {"1": "1,10,1\n2,20,1\n", "2": "2,25,2\n3,30,2\n", "3": "4,40,3\n"}
START = """
source, out = sys.argv[1:]
SCHEMA = "id int, amount int, day int"
new = spark.read.csv(source, schema=SCHEMA)
"""
JOBS = {
    "delta": """
from delta.tables import DeltaTable
if DeltaTable.isDeltaTable(spark, out):
    merge = DeltaTable.forPath(spark, out).alias("t").merge(new.alias("s"), "t.id = s.id")
    merge.whenMatchedUpdateAll().whenNotMatchedInsertAll().execute()
else:
    new.write.format("delta").save(out)
""",
    "iceberg": """
iceberg = spark._jvm.org.apache.iceberg
tables = iceberg.hadoop.HadoopTables(sc._jsc.hadoopConfiguration())
if not tables.exists(out):
    schema = iceberg.spark.SparkSchemaUtil.convert(new._jdf.schema())
    tables.create(schema, iceberg.PartitionSpec.builderFor(schema).identity("day").build(), out)
new.write.format("iceberg").mode("overwrite").option("overwrite-mode", "dynamic").save(out)
""",
    "partitions": """
new.write.mode("overwrite").option("partitionOverwriteMode", "dynamic").partitionBy("day").parquet(out)
""",
    "stream": """
rows = spark.readStream.schema(SCHEMA).csv(os.path.dirname(source))
writer = rows.writeStream.option("checkpointLocation", str(HERE / "ck"))
writer.trigger(availableNow=True).start(out).awaitTermination()
""",
}
if ICEBERG is None:
    del JOBS["iceberg"]
# The hardest moment for a kill: the data is written, and nobody knows it.
END = """
if (HERE / "hold").exists():
    signal("held-" + os.path.basename(out))
    await_signal("never")
"""
REPORT = """
import json
rows = {name: sorted(frame.select("id", "amount", "day").collect()) for name, frame in frames.items()}
(HERE / "rows.json").write_text(json.dumps(rows))
"""


def lake(folder, session, **way):
    project = session.lend(folder)
    for name, code in JOBS.items():
        project.add(
            name,
            START + code + END,
            path=f"{name}_job.py",
            i=["in/{day}.csv"],
            o=[{"path": f"lake/{name}", **way}],
            conf=PATH_CATALOG,
        )
    return project


def start(project, day, *flags):
    if not (project / f"in/{day}.csv").exists():
        project.write(f"in/{day}.csv", DAYS[day])
    return project.start(*flags, parameters={"day": day}, slots=len(JOBS))


def kill_and_resume(project, names):
    hold = project.write("hold", "")
    running = start(project, "2", *(word for name in names for word in ("--only", name)))
    for name in names:
        running.await_signal(f"held-{name}")
    running.process.kill()
    running.finish()
    hold.unlink()
    return project.call("resume", "--json")


def rows(project, session, names):
    """As a consumer that uses `paceline.app` finds them."""
    reader = session.lend(project / f"reader-{len(list(project.folder.iterdir()))}")
    frames = (
        f"from paceline import app\nframes = {{name: app.read(n) for n, name in enumerate({list(names)}, 1)}}"
    )
    reader.add(
        "read", frames + REPORT, i=[str(project / f"lake/{name}") for name in names], conf=PATH_CATALOG
    )
    reader.run().expect()
    return json.loads((reader / "rows.json").read_text())


def rows_under_spark_submit(project):
    """One spark-submit a day runs the four scripts in turn."""
    project.add(
        "day",
        f"import runpy\nday = sys.argv[1]\nfor name in {list(JOBS)}:\n"
        "    sys.argv[1:] = f'{HERE}/in/{day}.csv', f'{HERE}/lake/{name}'\n"
        "    runpy.run_path(f'{name}_job.py')\n"
        f"formats = { {name: name if name in ('delta', 'iceberg') else 'parquet' for name in JOBS} }\n"
        "frames = {name: spark.read.load(f'{HERE}/lake/{name}', each) for name, each in formats.items()}"
        + REPORT,
    )
    conf = [f"--conf={key}={value}" for key, value in (project.spark["conf"] | PATH_CATALOG).items()]
    submit = [Path(pyspark.__file__).parent / "bin/spark-submit", "--master=local[1]", *conf]
    for day, text in DAYS.items():
        project.write(f"in/{day}.csv", text)
        command = [*submit, f"--packages={','.join(project.spark['packages'])}", "day.py", day]
        env = {**os.environ, "PYSPARK_PYTHON": sys.executable}
        done = subprocess.run(
            command, cwd=project.folder, env=env, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-1000:]
    return json.loads((project / "rows.json").read_text())


def test_with_update_the_rows_are_those_of_spark_submit(lake_session, tmp_path):
    project = lake(tmp_path / "paceline", lake_session, write="update")
    start(project, "1").finish().expect()
    assert set(kill_and_resume(project, JOBS).expect().statuses.values()) == {"succeeded"}
    start(project, "3").finish().expect()
    found = rows(project, lake_session, JOBS)
    assert found["delta"] == [[1, 10, 1], [2, 25, 2], [3, 30, 2], [4, 40, 3]]
    assert found == rows_under_spark_submit(lake(tmp_path / "alone", lake_session))

    keeper = lake_session.lend(tmp_path / "keeper")
    keeper.add(
        "compact",
        f"""
        spark.conf.set("spark.databricks.delta.retentionDurationCheck.enabled", "false")
        spark.conf.set("spark.sql.sources.parallelPartitionDiscovery.parallelism", "1")
        spark.sql("OPTIMIZE delta.`{project / "lake/delta"}`")
        spark.sql("VACUUM delta.`{project / "lake/delta"}` RETAIN 0 HOURS")
        """,
    )
    keeper.run().expect()
    assert len(list((project / "lake/delta").glob("*.parquet"))) == 1
    assert set(start(project, "3").finish().expect().statuses.values()) == {"reused"}


def test_with_a_bare_path_a_failure_names_the_cure_and_loses_nothing(lake_session, tmp_path):
    project = lake(tmp_path, lake_session)
    first = start(project, "1").finish().expect(1)
    for name in JOBS.keys() & {"iceberg", "stream"}:
        assert f'{{"path": "lake/{name}", "write": "update"}}' in first[name]["error"]
        assert not (project / f"lake/{name}").exists()
    assert not (project / "ck/commits/0").exists()

    assert '"write": "update"' in kill_and_resume(project, ["partitions"]).expect(1)["partitions"]["error"]
    for day in "23":
        assert "holds a Delta table" in start(project, day).finish().expect(2).stderr
    day_one = [[1, 10, 1], [2, 20, 1]]
    assert rows(project, lake_session, ["delta", "partitions"]) == {"delta": day_one, "partitions": day_one}
