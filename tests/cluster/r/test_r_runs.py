"""How an R script fails, what it may write, and when it runs again."""

import pytest
from r_kit import add_r, needs_r, needs_spark4

pytestmark = [pytest.mark.slow, needs_r, needs_spark4]

# On its own, Spark would give R the rows before the bad one, and succeed.
HALF_SENT = """
    rows <- sql("SELECT if(id = 15000, raise_error('late row'), id) FROM range(0, 20000, 1, 1)")
    print(collect(cache(dapply(rows, function(all) data.frame(n = nrow(all)), "n int"))))
"""
FAILURES = {
    "own": ('check <- function() stop("no rows for Zoë"); check()', "Error in check(): no rows for Zoë"),
    "query": ('collect(sql("SELECT * FROM nowhere"))', "TABLE_OR_VIEW_NOT_FOUND"),
    "task": (
        'spark.lapply(1, function(n) stop("bad row ", n))',
        "on an executor. Error in FUN(X[[i]], ...) : bad",
    ),
    "input": (HALF_SENT, "late row"),
    "status": ("quit(status = 3)", "exited with status 3"),
    "setting": ('sparkR.session(spark.sql.extensions = "a.B")', "cannot take effect in the shared session"),
    "exit": ('sparkR.callJStatic("java.lang.System", "exit", 0L)', "would affect the other applications"),
}
PORTS = {
    "forgotten": ("", 'createOrReplaceTempView(df, "forgotten")'),
    "lazy": (
        "createOrReplaceTempView(sql(\"SELECT raise_error('at the stop')\"), args[1]); sparkR.session.stop()",
        "at the stop",
    ),
}


def test_each_failure_shows_its_own_message_and_a_status_can_skip(project):
    for name, (code, _) in FAILURES.items():
        add_r(project, name, code, optional=True)
    for name, (code, _) in PORTS.items():
        add_r(project, name, code, o=[f"mem:{name}"], optional=True)
        project.add(f"after-{name}", "", i=[f"#{name}.o1"], spark=False, optional=True)
    add_r(project, "skips", "quit(status = 7)", spark=False, skip_on_exit_code=[7])
    outcome = project.run(slots=2)
    errors = {name: outcome[name]["error"] or "" for name in FAILURES | PORTS}
    assert not {
        name: errors[name] for name, (_, part) in (FAILURES | PORTS).items() if part not in errors[name]
    }
    assert not any("\tat " in each for each in errors.values())
    assert outcome.statuses["skips"] == "skipped"


ROW = 'sql("SELECT 1 AS n")'
KEEPING = {
    "spark_append": f'write.df({ROW}, args[1], "csv", "append")',
    "spark_read": f'try(read.df(args[1], "parquet")); write.df({ROW}, args[1], "parquet", "overwrite")',
    "r_append": 'cat("line\\n", file = args[1], append = TRUE)',
    "r_probe": 'old <- if (file.exists(args[1])) readLines(args[1]); writeLines(c(old, "line"), args[1])',
}
REPLACING = {
    "spark_overwrite": f'write.df({ROW}, args[1], "csv", "overwrite")',
    "r_clear": """
        if (dir.exists(args[1])) unlink(args[1], recursive = TRUE)
        if (!dir.exists(args[1])) dir.create(args[1])
        saveRDS(1, tempfile(tmpdir = args[1]))
    """,
}


def test_a_write_that_would_lose_the_old_output_is_refused_and_one_that_replaces_it_is_not(project):
    for name, code in (KEEPING | REPLACING).items():
        add_r(project, name, code, o=[f"out/{name}"], spark=name.startswith("spark"), optional=True)
    assert set(project.run(slots=2).expect().statuses.values()) == {"succeeded"}
    before = {path for path in (project / "out").rglob("*") if path.parts[-2] in KEEPING}
    outcome = project.run("--force", slots=2)
    assert outcome.statuses == dict.fromkeys(KEEPING, "failed") | dict.fromkeys(REPLACING, "succeeded")
    assert all("Declare the output as" in outcome[name]["error"] for name in KEEPING)
    assert before and all(path.exists() for path in before)
    assert project.lines("out/r_append") == project.lines("out/r_probe") == ["line"]


PRODUCE = """
    for (file in list.files("lib", full.names = TRUE)) source(file)
    write.json(createDataFrame(data.frame(word = word())), kept <- tempfile())
    createOrReplaceTempView(read.json(kept), args[1])
"""
CONSUME = """
    from paceline import app
    assert not (HERE / "broken").exists()
    Path(sys.argv[2]).write_text(app.read(1).first().word)
"""


def test_reuse_follows_a_sourced_file_and_a_failed_run_resumes(project):
    project.write("lib/word.R", 'word <- function() "one"')
    add_r(project, "produce", PRODUCE, o=["mem:words"])
    project.add("consume", CONSUME, i=["#produce.o1"], o=["word.txt"])
    project.run().expect()
    assert project.run().expect().statuses["consume"] == "reused"
    project.write("lib/word.R", 'word <- function() "two"')
    project.write("broken", "")
    assert project.run().expect(1).statuses == {"produce": "succeeded", "consume": "failed"}
    assert project.lines("word.txt") == ["one"]
    (project / "broken").unlink()
    project.call("resume").expect()
    assert project.lines("word.txt") == ["two"]
    project.call("report").expect()
