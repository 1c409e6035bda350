"""An R script in a pipeline file, and what can be told of it without running it."""

import pytest
from pipeline_files import one, only_application, only_fault

from paceline.dsl.inspect.r_scripts import needs_hive
from paceline.dsl.repeating import runs_once_because
from paceline.store.reuse.code import code_files


@pytest.fixture(autouse=True)
def script(project):
    (project / "app.R").write_text("")
    return project / "app.R"


@pytest.mark.parametrize("name", ["fit.R", "fit.r"])
def test_it_shares_the_session_and_is_given_its_ports_and_level(project, name):
    (project / name).touch()
    application = only_application(one({"o": ["mem:fitted"]}, path=name, levels=[1, 2]))
    assert (application.kind, application.isolated) == ("r", False)
    assert application.args == ("{i1}", "{o1}", "{quality}")


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ({"isolated": True}, 'run spark-submit as a "command"'),
        ({"spark": {"memory": "2g"}}, "top-level spark block"),
        ({"jars": ["in.csv"]}, "spark.jars in the top-level spark.conf"),
        ({"py_files": ["app.py"]}, "is for a PySpark script"),
        ({"class": "a.B"}, "is for a JAR"),
    ],
)
def test_keys_that_it_cannot_take_are_refused_unless_they_are_defaults(keys, advice):
    assert advice in only_fault(one(path="app.R", **keys))
    defaults = {name.replace("_", "-"): value for name, value in keys.items()}
    assert not only_application(one(top={"defaults": defaults}, path="app.R")).isolated


def test_a_setting_of_the_whole_context_is_refused_without_advice_to_isolate():
    assert only_fault(one(path="app.R", conf={"spark.executor.memory": "2g"})).endswith("spark.conf")


def test_it_is_improved_only_if_the_file_vouches_for_it():
    assert "what else an R script does" in runs_once_because(only_application(one(path="app.R")))
    assert runs_once_because(only_application(one(path="app.R", repeatable=True))) is None


def test_its_code_takes_in_the_files_that_it_sources(project, script):
    script.write_text('source("./a.R")\n# source("unused.R")\nsource("absent.R")')
    (project / "a.R").write_text("source(file = 'b.R'); source('app.R')")
    for name in ("b.R", "unused.R"):
        (project / name).touch()
    found = code_files(only_application(one(path="app.R")))
    assert found == [str(project / name) for name in ("a.R", "app.R", "b.R")]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ('createOrReplaceTempView(df, "t"); tableToDF("t")', False),
        ('sql("CREATE OR REPLACE TEMP VIEW t AS SELECT 1")', False),
        ('# saveAsTable(df, "t")', False),
        ('saveAsTable(df, "t")', True),
        ('sql("create table t (n int)")', True),
        ("sparkR.session(enableHiveSupport = TRUE)", True),
        ('sparkR.session(enableHiveSupport = FALSE); saveAsTable(df, "t")', False),
    ],
)
def test_only_a_script_that_uses_tables_needs_hive(project, script, code, expected):
    script.write_text(code)
    assert needs_hive(str(script), str(project)) == expected
