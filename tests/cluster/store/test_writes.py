"""What Spark does at a staging path, over the outputs of an earlier day."""

import pytest

ROWS = """
rows = spark.range(3).selectExpr("string(id) AS value", "{day} AS day").coalesce(1)
out = sys.argv[-1]
"""
ORDINARY = """
from pyspark.ml.feature import StringIndexer
plain, default, rdd, model = sys.argv[1:5]
rows.write.mode("overwrite").partitionBy("day").text(plain)
rows.write.mode("append").partitionBy("day").text(plain)
rows.write.csv(default)
sc.parallelize([1], 1).saveAsTextFile(rdd)
StringIndexer(inputCol="a").write().overwrite().save(model)
"""
BY_DAY = "rows.write.partitionBy('day')"
STREAM = (
    "spark.readStream.text('in').writeStream.option('checkpointLocation', 'ck').trigger(availableNow=True)"
)
REFUSED = {
    "append": (f"{BY_DAY}.mode('append').text(out)", '"write": "append"'),
    "dynamic": (
        f"{BY_DAY}.option('partitionOverwriteMode', 'dynamic').mode('overwrite').text(out)",
        "partitions",
    ),
    "swallowed": (
        "try: rows.selectExpr('string(assert_true(value < 0))').write.mode('overwrite').text(out)\n"
        "except Exception: pass",
        "though the script went on",
    ),
    "total": (
        "try: rows = rows.union(spark.read.text(out))\nexcept Exception: pass\n"
        f"{BY_DAY}.mode('overwrite').text(out)",
        "looks for earlier data",
    ),
    "stream": (f"{STREAM}.format('text').start(out).awaitTermination()", "a stream uses it"),
}
ORDINARY_OUTPUTS = ["out/plain", "out/default", "out/rdd", "out/model"]


def first_day(project, names):
    """One application leaves every output, since each costs seconds."""
    others = f"for out in sys.argv[5:]: {BY_DAY}.text(out)"
    outputs = [*ORDINARY_OUTPUTS, *(f"out/{name}" for name in names)]
    project.add("first", ROWS.format(day=1) + ORDINARY + others, o=outputs)
    project.run().expect()
    project.applications, project.configuration = [], []


def expect_refusals(project, result, names):
    for name in names:
        assert REFUSED[name][1] in result[name]["error"].splitlines()[0]
        assert result[name]["attempts"] == 1
        assert project.lines(f"out/{name}/day=1") == ["0", "1", "2"]
    assert not (project / "ck/commits/0").exists()


def test_ordinary_writes_are_published_and_those_that_would_lose_data_are_not(project):
    first_day(project, REFUSED)
    project.write("in/a", "x")
    project.add("ordinary", ROWS.format(day=2) + ORDINARY, o=ORDINARY_OUTPUTS)
    for name, (code, _) in REFUSED.items():
        project.add(name, ROWS.format(day=2) + code, o=[f"out/{name}"], retries=int(name != "swallowed"))
    result = project.run().expect(1)
    assert result["ordinary"]["status"] == "succeeded", result["ordinary"]["error"]
    assert project.lines("out/plain/day=2") == ["0", "0", "1", "1", "2", "2"]
    assert not (project / "out/plain/day=1").exists()
    expect_refusals(project, result, REFUSED)


def test_tables_are_repointed_replaced_and_updated_in_turn(lake_project):
    check_tables(lake_project, "table:spark_catalog.default.")


@pytest.mark.slow
def test_so_are_those_of_a_metastore(cold_project):
    check_tables(cold_project, "table:")


def check_tables(project, table):
    project.add(
        "external",
        ROWS.format(day=1)
        + f"{BY_DAY}.option('path', out).saveAsTable('at_staging')\n"
        + "for name in ('replaced', 'twice', 'updated'): rows.write.partitionBy('day').saveAsTable(name)",
        o=["out/t"],
    )
    again = "spark.table('at_staging').limit(2).write.saveAsTable(sys.argv[1])"
    project.add("replace", again, o=[{"path": f"{table}replaced", "write": "replace"}], after=["external"])
    project.add("twice", again, o=[f"{table}twice"], after=["external"])
    project.write("update.sql", "INSERT OVERWRITE {o1} PARTITION (day = {item}) SELECT value FROM i1")
    updated = {"path": f"{table}updated", "write": "update"}
    project.add("update", path="update.sql", for_each=["2", "3"], i=["#replace.o1"], o=[updated])
    project.write("count.sql", "SELECT 'rows: ' || count(*) || ' in days: ' || count(DISTINCT day) FROM i1")
    project.add("count", path="count.sql", i=[f"{table}updated"], after=["update"])
    result = project.run().expect(1)
    assert f'{{"path": "{table}twice", "write": "replace"}}' in result["twice"]["error"].splitlines()[0]
    assert result["count"]["status"] == "succeeded", result.stderr
    assert "rows: 7 in days: 3" in result.log("count")
    first, second = sorted((result[f"update.{day}"] for day in "23"), key=lambda each: each["start"])
    assert first["end"] <= second["start"]


@pytest.mark.slow
def test_an_isolated_application_is_watched_too(project):
    names = ["append", "total"]
    first_day(project, names)
    for name in names:
        project.add(name, ROWS.format(day=2) + REFUSED[name][0], o=[f"out/{name}"], isolated=True)
    expect_refusals(project, project.run().expect(1), names)
