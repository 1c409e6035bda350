"""Nightly runs: their dates, their quoted values as Spark reads them, and a clean between them."""

import json
from datetime import date, timedelta

import pyarrow.parquet as pq
import pytest

VALUES = [
    "x' union all select 'y",
    "\\",
    "\\' --",
    r"C:\new\u0041\%_",
    '"; DROP TABLE t; `',
    "${env:HOME} ${spark.app.name}",
    "two\nlines\r\t",
    "*/ 1 /*",
    "Zürich 🌙; -- 100% $5 {day}",
    "",
]
STRICT = {
    "spark.sql.parser.escapedStringLiterals": True,
    "spark.sql.ansi.enabled": True,
    "spark.sql.ansi.doubleQuotedIdentifiers": True,
}


def test_a_quoted_value_is_itself_in_a_late_run_for_yesterday(project):
    columns = "".join(
        f"{{v{n}:sql}} AS v{n}, /* {{v{n}:sql}} */ -- {{v{n}:sql}}\n" for n in range(len(VALUES))
    )
    query = f"SELECT {columns} DATE {{day+1d:sql}} AS next"
    project.write("query.sql", query)
    project.write(
        "switch.sql",
        f"""
        CREATE TABLE quoted (n int, who string) USING parquet PARTITIONED BY (who) COMMENT {{v3:sql}};
        INSERT INTO quoted PARTITION (who = {{v0:sql}}) VALUES (1);
        SET spark.sql.parser.escapedStringLiterals = true;
        CREATE TEMP VIEW o2 AS SELECT who FROM quoted;
        CREATE TEMP VIEW o1 AS {query}
        """,
    )
    script = "spark.sql(sys.argv[1]).write.parquet(sys.argv[2])"
    project.add("file", path="query.sql", o=["out/file"])
    project.add("switch", path="switch.sql", o=["out/switch", "out/partition"])
    project.add("script", script, args=[query, "{o1}"], o=["out/script"])
    project.add("strict", script, args=[query, "{o1}"], o=["out/strict"], conf=STRICT)
    flags = [word for n, value in enumerate(VALUES) for word in ("--set", f"v{n}={value}")]
    parameters = {"day": "{today-1d}", **{f"v{n}": None for n in range(len(VALUES))}}
    result = project.run(*flags, parameters=parameters, deadline="{day}T06:00").expect(3).result
    (warning,) = result["warnings"]
    assert warning.startswith("the run is late") and result["status"] == "succeeded"
    following = date.fromisoformat(result["parameters"]["day"]) + timedelta(days=1)
    for name in ("file", "switch", "script", "strict"):
        (row,) = pq.read_table(project / f"out/{name}").to_pylist()
        assert list(row.values()) == [*VALUES, following], name
    assert pq.read_table(project / "out/partition").to_pylist() == [{"who": VALUES[0]}]


@pytest.mark.slow
def test_two_nights_with_an_overlay_are_not_appended_again_after_a_clean(project):
    project.add("raw", command=["sh", "-c", "echo {day} > {o1}"], o=["raw/{day}"])
    table = {"path": "table", "write": "append"}
    project.add("load", command=["false", "{o1}"], i=["#raw.o1"], o=[table])
    load = {"id": "load", "command": ["sh", "-c", "mkdir -p {o1}; cp {i1} {o1}/part-$$"]}
    project.write("real.json", json.dumps({"overlay": True, "spark-applications": [load]}))

    def night(day):
        return project.run("real.json", "--set", f"day={day}", parameters={"day": "{today-1d}"}).expect()

    night("2026-01-01"), night("2026-01-02")
    assert len(project.call("clean", "--keep", "0", "--json").expect().result["runs"]) == 2
    assert set(night("2026-01-01").statuses.values()) == {"reused"}
    assert project.lines("table") == ["2026-01-01", "2026-01-02"]
