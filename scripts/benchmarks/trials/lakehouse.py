"""examples/lakehouse: a loop of spark-submit, against a backfill with one bad day that is then mended.

Both get the settings of the pipeline file. Paceline's time is that of both its commands, each from cold.
"""

import os
import shutil
import subprocess
import sys
from datetime import date, timedelta

from cluster_kit import EXAMPLES
from spark_examples import SPARK
from trial_kit import new_project, timed

import paceline
from paceline.dsl.invocation import planned_args

FIRST = date(2026, 1, 1)
COMPARE = """
    import sys
    from pyspark.sql import SparkSession
    spark = SparkSession.builder.getOrCreate()
    for table in ("bronze", "silver", "gold", "refunds"):
        frames = (spark.read.format("delta").load(f"{out}/{table}") for out in sys.argv[1:])
        one, other = (sorted(frame.collect()) for frame in frames)
        assert one and one == other, f"{table} differs"
        print(f"{table}: the same {len(one)} rows")
    one, other = (spark.read.parquet(f"{out}/model/data").first().interceptVector[0] for out in sys.argv[1:])
    assert abs(one - other) < 1e-6, "the models differ"
"""


def copy_example(project, days):
    shutil.copytree(
        EXAMPLES / "lakehouse", project.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("out", ".*")
    )
    subprocess.run([sys.executable, project / "make_data.py", days[0], str(len(days))], check=True)


def submit(spark, *command):
    settings = [word for key, value in spark.conf.items() for word in ("--conf", f"{key}={value}")]
    environment = {**os.environ, "PYSPARK_PYTHON": sys.executable, "SPARK_HOME": str(SPARK)}
    line = [SPARK / "bin/spark-submit", "--packages", ",".join(spark.packages), *settings, *command]
    done = subprocess.run(line, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


def night(project, day):
    pipeline = paceline.load(project / "pipeline.yaml", parameters={"day": day})
    for each in pipeline.applications:
        submit(pipeline.settings.spark, each.path, *planned_args(pipeline, each, each.level_count))


def backfill_and_mend(project, days):
    command = ("backfill", "pipeline.yaml", "--over", f"day={days[0]}..{days[-1]}", "--json")
    bad = project / f"data/generated/orders-{days[len(days) // 3]}.csv"
    good = bad.read_text()
    bad.write_text(f"{good}half a line\n")
    for code in (1, 0):
        outcome, seconds = timed(lambda: project.begin(*command).finish(timeout=3600))
        statuses = [day["status"] for day in outcome.expect(code).result["days"]]
        print(f"backfill: exit {code} after {seconds:.1f} s;", " ".join(statuses))
        bad.write_text(good)


def compare(loop, project):
    spark = paceline.load(project / "pipeline.yaml", check_inputs=False).settings.spark
    said = submit(spark, project.write("compare.py", COMPARE), loop / "out", project / "out")
    print(*(line for line in said.splitlines() if "the same" in line), sep="\n")


def main(count=14):
    days = [str(FIRST + timedelta(number)) for number in range(count)]
    with new_project() as loop, new_project() as project:
        copy_example(loop, days)
        copy_example(project, days)
        _, ours = timed(lambda: backfill_and_mend(project, days))
        _, theirs = timed(lambda: [night(loop, day) for day in days])
        print(f"The loop took {theirs:.1f} s, and Paceline {ours:.1f} s: {ours / theirs:.2f} of it.")
        compare(loop, project)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
