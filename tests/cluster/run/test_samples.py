"""Real Spark reads samples as it reads their inputs."""

import json

import pytest

TYPES = """
from pyspark.ml.linalg import Vectors
table = spark.range(0, 200, 1, 1).selectExpr(
    "id", "CAST(id % 2 AS INT) AS day", "CAST(id / 7 AS DECIMAL(9, 2)) AS price",
    "CAST(id AS DECIMAL(30, 5)) AS big", "date_add(DATE'2026-01-31', INT(id)) AS date",
    "timestamp_micros(1769817600000001 - id * 15000000000007) AS time",
    "array(named_struct('a', id, 'b', CAST(id % 100 AS BYTE))) AS nested",
    "concat('a ', chr(34), ', b', chr(10), id, chr(92)) AS note",
)
"""
WRITE_PARQUET = """
vector = spark.createDataFrame([(Vectors.dense([1.5, 2.0]),)], ["features"]).coalesce(1)
table = table.selectExpr("*", "TIMESTAMP'9999-12-31 01:02:03' AS never").crossJoin(vector)
table.coalesce(1).write.partitionBy("day").parquet(sys.argv[1])
"""
COMPARE = """
sample, whole = (spark.read.load(path, **{options}) for path in sys.argv[1:3])
rows, every = ({{repr(row) for row in each.collect()}} for each in (sample, whole))
assert sample.schema == whole.schema and rows <= every, (sample.schema, rows - every)
Path(sys.argv[3]).write_text(str(len(rows)))
"""


def compare(project, name, source, share, **options):
    inputs = [{"path": source, "sample": share}, source]
    project.add(name, COMPARE.format(options=options), i=inputs, o=[f"out/{name}"])


def test_rows_of_partitioned_parquet_keep_their_types_and_the_share_is_recorded(project):
    project.add("make", TYPES + WRITE_PARQUET, o=["out/table"])
    compare(project, "read", "#make.o1", 0.2)
    for status in ("succeeded", "reused"):
        outcome = project.run().expect()
        (sample,) = outcome["read"]["sampled_inputs"]
        assert (outcome["read"]["status"], sample["share"], sample["method"]) == (status, 0.2, "rows")
    assert project.lines("out/read") == ["40"] and not list(project.folder.rglob(".paceline-sample-*"))


FORMATS = """
from pyspark.sql.functions import expr
times = {"time": "IF(id < 100, time, date_trunc('second', time))", "local": "CAST(date AS TIMESTAMP_NTZ)"}
table.withColumns({name: expr(each) for name, each in times.items()}).write.orc(sys.argv[1])
table.select("id", "note").write.csv(sys.argv[2], header=True, compression="gzip")
table.repartition(10).write.json(sys.argv[3])
"""


@pytest.mark.slow
def test_other_formats(project):
    project.add("make", TYPES + FORMATS, o=["out/a", "out/b", "out/c"])
    project.write("data.libsvm", "".join(f"{n % 2} 1:{n} {50 if n == 77 else 2}:1\n" for n in range(200)))
    compare(project, "orc", "#make.o1", 0.2, format="orc")
    compare(project, "csv", "#make.o2", 0.2, format="csv", header=True, multiLine=True)
    compare(project, "json", "#make.o3", 0.2, format="json")
    compare(project, "libsvm", "data.libsvm", 0.2, format="libsvm")
    outcome = project.run().expect()
    assert [project.lines(f"out/{name}") for name in ("orc", "csv", "json", "libsvm")] == [["40"]] * 4
    assert outcome["json"]["sampled_inputs"][0]["method"] == "files"


COPY = "spark.read.text(sys.argv[1]).repartition(1).write.text(sys.argv[2])"
HADOOP_WRITE = """
path = sc._jvm.org.apache.hadoop.fs.Path(str(next(Path(sys.argv[1]).iterdir())))
path.getFileSystem(sc._jsc.hadoopConfiguration()).create(path, True).close()
"""
TASK_WRITE = (
    "sc.parallelize([str(next(Path(sys.argv[1]).iterdir()))], 1).foreach(lambda path: open(path, 'w'))"
)


@pytest.mark.slow
def test_an_improvement_reads_more_and_scripts_that_write_where_they_read_fail(project):
    for number in range(10):
        project.write(f"raw/{number}.txt", "".join(f"{number}{row}\n" for row in range(10)))
    before, fixed = (
        {each: each.read_text() for each in (project / "raw").iterdir()},
        {"path": "raw", "sample": 0.2},
    )
    project.add("first", COPY, i=[{"path": "raw", "sample": "{quality}"}], o=["out/first"], levels=[0.2, 0.5])
    project.add(
        "second", COPY, i=[{"path": "#first.o1", "sample": "{quality}"}], o=["out/second"], levels=[0.5, 0.8]
    )
    shell = ["sh", "-c", 'cat "$SAMPLE"/* > "$0"', "{o1}"]
    project.add("shell", command=shell, env={"SAMPLE": "{i1}"}, i=[fixed], o=["out/shell"])
    outcome = project.run("--deadline", "1h").expect()
    assert [outcome[name]["sampled_inputs"][0]["share"] for name in ("first", "second")] == [0.5, 0.8]
    assert [len(project.lines(f"out/{name}")) for name in ("first", "second", "shell")] == [50, 40, 20]
    assert outcome.result["improvements"] and "sample" not in str(outcome.result["warnings"])
    project.call("report", "--output", "report.html").expect()
    assert "It read 50% of input 1: 5 of its 10 files" in (project / "report.html").read_text()

    writers = {
        "hadoop": HADOOP_WRITE,
        "task": TASK_WRITE,
        "spark": "spark.range(1).write.json(sys.argv[1], 'overwrite')",
    }
    for name, code in writers.items():
        project.add(name, code, i=[fixed], retries=1)
    outcome = project.run().expect(1)
    for name in writers:
        assert outcome[name]["attempts"] == 1 and "had only a sample" in outcome[name]["error"]
    assert {each: each.read_text() for each in (project / "raw").iterdir()} == before


@pytest.mark.slow
def test_on_s3_by_a_copy_or_a_narrower_glob(lake_project, s3):
    root = s3.new_folder()
    for number in range(20):
        s3.write(f"{root}/raw/day={number // 10}/part-{number % 10}.json", json.dumps({"id": 10 + number}))
    for name, source in {"folder": f"{root}/raw", "glob": f"{root}/raw/*/*.json"}.items():
        compare(lake_project, name, source, 0.2, format="json")
    lake_project.add("within", COPY, i=[{"path": f"{root}/raw", "sample": 0.2}], o=[f"{root}/out"])
    outcome = lake_project.run().expect()
    assert lake_project.lines("out/folder") == lake_project.lines("out/glob") == ["4"]
    assert outcome["glob"]["sampled_inputs"][0]["reason"] == "4 of its 20 files, with no copy"
    assert not [name for name in s3.names(root) if "sample" in name]
