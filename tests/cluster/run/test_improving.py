"""A first run with time over, on real Spark."""

import json

import pytest

LEVELS = {"levels": [1, 2, 3]}
# All that an ordinary job does beside its outputs, and that is no effect.
TRAIN = """
import logging, tempfile
from pyspark.sql import functions as F
rows, model, _, level = sys.argv[1:]
logging.basicConfig(filename=HERE / "train.log")
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "scratch").write_text("")
spark.sql("SET spark.sql.shuffle.partitions=1")
table = spark.read.text(rows).select(F.udf(lambda row: f"{row} at {level}")("value").alias("value")).cache()
table.createOrReplaceTempView("weights")
table.write.text(model)
"""
SCORE = """
import json
model, weights, scores = sys.argv[1:]
rows = [spark.read.text(model).first()[0], spark.table(weights).first()[0]]
Path(scores).write_text(json.dumps({"rows": rows, "model": model}))
"""
NOTIFY = """
with open(HERE / "sent", "a") as sent:
    print(spark.table("weights").first()[0], Path(sys.argv[2]).read_text(), file=sent)
"""
WRITES_ITS_LEVEL = "Path(sys.argv[-2]).write_text(sys.argv[-1])\n"
APPENDS = "spark.sql(\"SELECT 'row'\").write.mode('append').text(str(HERE / {!r}))\n"


def test_a_first_run_publishes_top_levels_and_does_each_effect_once(project):
    project.add("bronze", APPENDS.format("bronze"), o=[{"path": "bronze", "write": "append"}])
    project.add("train", TRAIN, i=["#bronze.o1"], o=["out/model", "mem:weights"], **LEVELS)
    project.add("score", SCORE, i=["#train.o1", "#train.o2"], o=["out/scores"])
    project.add("notify", NOTIFY, i=["#train.o2", "#score.o1"])
    project.add("logs", APPENDS.format("runs") + WRITES_ITS_LEVEL, o=["out/logs"], **LEVELS)
    only_when_high = f"if sys.argv[-1] == '2':\n    {APPENDS.format('alerts')}"
    project.add("alerts", only_when_high + WRITES_ITS_LEVEL, o=["out/alerts"], levels=[1, 2])
    outcome = project.run("--deadline", "1h", slots=3).expect()

    levels = {name: (outcome[name]["level"], outcome[name]["attempts"]) for name in outcome.statuses}
    once = dict.fromkeys(("bronze", "notify", "logs"), (1, 1))
    assert levels == {"train": (3, 2), "score": (1, 2), "alerts": (1, 2), **once}
    scores = {"rows": ["row at 3", "row at 3"], "model": str(project / "out/model")}
    assert project.lines("sent") == [f"row at 3 {json.dumps(scores)}"]
    assert project.lines("out/model") == ["row at 3"]
    assert project.lines("bronze") == project.lines("runs") == ["row"]
    assert not (project / "alerts").exists()
    warnings = "\n".join(outcome.result["warnings"])
    assert f"logs wrote to file:{project / 'runs'}, so it runs only once" in warnings
    assert f"alerts failed at level 2 of 2: it wrote to file:{project / 'alerts'}" in warnings
    plan = project.call("plan", "pipeline.json", "--deadline", "1h", "--only", "+score", "--json").expect()
    assert (plan["train"]["action"], plan["train"]["level"], plan["score"]["action"]) == ("reuse", 3, "reuse")


EFFECTS = {
    "table": ("spark.range(1).write.saveAsTable('improving_table')", "ran Spark's "),
    "jdbc": (
        "try:\n    spark.range(1).write.jdbc('jdbc:none', 'numbers')\nexcept Exception:\n    pass",
        "wrote through JdbcRelationProvider",
    ),
    "rdd": ("sc.parallelize([1], 1).saveAsTextFile(str(HERE / 'rdd'))", "wrote to "),
    "each": ("spark.range(1).foreachPartition(list)", "called foreachPartition"),
    "task": ("sc.parallelize([1], 1).map(lambda _: (HERE / 'task').write_text('')).count()", "wrote to "),
    "arrow": (
        "import pandas\n"
        "pandas.DataFrame({'a': [1], 'b': [1]}).to_parquet(HERE / 'arrow', partition_cols=['a'])",
        "wrote to ",
    ),
    "hadoop": (
        "path = sc._jvm.org.apache.hadoop.fs.Path(str(HERE / 'made'))\n"
        "print(path.getFileSystem(sc._jsc.hadoopConfiguration()).getClass().getName())\n"
        "path.getFileSystem(sc._jsc.hadoopConfiguration()).create(path).close()",
        "changed ",
    ),
}
READERS = {
    "fixed": ("spark.read.text(str(HERE / 'out/fixed-in')).count()", "by that name"),
    "named": (
        "spark.read.text(sys.argv[1]).selectExpr('input_file_name()').write.parquet(sys.argv[2])",
        "recorded the paths of its input files",
    ),
}
RUNNING_TOTAL = "spark.read.text(str(HERE / 'totals')).selectExpr('string(count(*))').write.text(sys.argv[1])"


@pytest.mark.slow
def test_each_kind_of_effect_is_seen_and_no_reader_mixes_two_results(project):
    for name, (code, _) in EFFECTS.items():
        project.add(name, f"{code}\n{WRITES_ITS_LEVEL}", o=[f"out/{name}"], **LEVELS)
    for name, (code, _) in READERS.items():
        project.add(f"{name}-in", WRITES_ITS_LEVEL, o=[f"out/{name}-in"], levels=[1, 2], spark=False)
        project.add(name, f"{code}\nPath(sys.argv[2]).touch()", i=[f"#{name}-in.o1"], o=[f"out/{name}"])
    project.add("total", RUNNING_TOTAL, o=["totals/day=2"], levels=[1, 2])
    (project / "totals/day=1").mkdir(parents=True)
    (project / "totals/day=1/part").write_text("1\n")
    outcome = project.run("--deadline", "1h").expect()
    assert project.lines("totals/day=2") == ["1"] and outcome["total"]["attempts"] == 2
    assert {outcome[name]["level"] for name in outcome.statuses} == {1}
    for name, (_, effect) in EFFECTS.items():
        assert outcome[name]["attempts"] == 1
        assert any(each.startswith(f"{name} {effect}") for each in outcome.result["warnings"]), name
    for name, (_, objection) in READERS.items():
        assert objection in "\n".join(outcome.result["warnings"]), name
