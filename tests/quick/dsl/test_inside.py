"""Memory ports, SQL files, shared JARs, metrics, and scripts that import `paceline.app`."""

import pytest
from jar_files import write_application
from pipeline_files import one, only_application, only_fault, wired

from paceline import load
from paceline.dsl.drawing import Drawing
from paceline.dsl.invocation import fill, planned_args
from paceline.dsl.pipeline import Metric, Output


@pytest.fixture(autouse=True)
def programs(project):
    write_application(project / "app.jar")
    write_application(project / "lib.jar")
    (project / "q.sql").write_text("CREATE TEMP VIEW o1 AS SELECT * FROM i1")
    (project / "top.sql").write_text("SELECT '{day}', '{x: 1}' FROM i1 LIMIT {quality}")
    (project / "bad.sql").write_text("SELECT * FROM {i2}")


def pair(producer=None, consumer=None):
    document = wired(a={"o": ["mem:x"]}, b={"i": ["#a.o1"]})
    for keys, entry in zip((producer, consumer), document["spark-applications"], strict=True):
        entry.update(keys or {})
    return document


def test_a_memory_port_is_a_view_name_at_both_ends(project):
    pipeline = load(pair())
    a, b = pipeline.applications
    assert a.outputs == (Output("x", "memory", "staged", check=False, storage="memory", checkpoint=False),)
    assert (a.interruptible, a.reuse, pipeline.memory_producers(b)) == (True, True, ("a",))
    assert planned_args(pipeline, a, 1) == ("x",)
    assert planned_args(pipeline, b, 1) == ("x", f"{project}/out/b")
    assert "o1 -> mem:x" in Drawing(pipeline, frozenset()).text()


@pytest.mark.parametrize(
    ("written", "kept"), [("disk", "disk"), ("serialised", "serialised"), ("serialized", "serialised")]
)
def test_storage_and_checkpoint(written, kept):
    port = {"path": "mem:x", "storage": written, "checkpoint": True}
    (output,) = only_application(one({"o": [port]}, args=[])).outputs
    assert (output.storage, output.checkpoint) == (kept, True)


def test_copies_have_a_memory_port_each_and_a_table_may_share_a_name():
    copies = load(one({"o": ["mem:x_{item}"]}, for_each=["p", "q"])).applications
    assert [each.outputs[0].location for each in copies] == ["x_p", "x_q"]
    assert len(load(wired(a={"o": ["mem:x"]}, b={"o": ["table:x"]})).applications) == 2


def test_a_sql_file_is_a_template_and_needs_none_for_its_ports(project):
    pipeline = load(one(path="top.sql", levels=[5, 50], top={"parameters": {"day": "d1"}}))
    (sql,) = pipeline.applications
    call = fill(pipeline, sql, 2, ["in"], ["out"], {})
    assert (sql.kind, sql.isolated, call.args) == ("sql", False, ())
    assert call.rendered == {f"{project}/top.sql": "SELECT 'd1', '{x: 1}' FROM i1 LIMIT 50"}


def test_defaults_for_scripts_do_not_trouble_a_sql_file():
    defaults = {"args": ["{o1}"], "isolated": True, "value": {"metric": "auc", "goal": "max"}}
    sql = only_application(one(path="q.sql", top={"defaults": defaults}))
    assert (sql.args, sql.isolated, sql.metric) == ((), False, None)


def test_a_jar_may_share_the_session(project):
    shared = {"path": "app.jar", "isolated": False, "jars": "lib.jar"}
    jar = load(pair(shared, shared)).applications[1]
    assert (jar.isolated, jar.jars, jar.main_class) == (False, (f"{project}/lib.jar",), "com.acme.Main")


def test_a_metric_leaves_the_default_values():
    application = only_application(one(levels=[1, 2, 3, 4], value={"metric": "loss", "goal": "min"}))
    assert application.metric == Metric("loss", "min")
    assert application.value == only_application(one(levels=[1, 2, 3, 4])).value


@pytest.mark.parametrize(
    ("source", "uses_app", "elastic"),
    [
        ("from paceline import app", True, False),
        ("from paceline import app\nfor r in app.rounds(): pass", True, True),
        ("def f():\n  import paceline.app\n  paceline.app.rounds(3)", True, True),
        ("import paceline.app as p\np.rounds()", True, True),
        ("from paceline.app import rounds as more\nmore()", True, True),
        ("from paceline.app import *\nrounds()", True, True),
        ("import helper", True, True),
        (
            "from paceline import app\ngame.rounds()  # app.rounds()\ndef rounds(): pass\nrounds()",
            True,
            False,
        ),
        ("import paceline, app\napp.rounds()  # from paceline import app", False, False),
        ("from paceline import app\n(", False, False),
    ],
)
def test_use_of_paceline_app_is_read_from_the_source(project, source, uses_app, elastic):
    (project / "helper.py").write_text("from paceline import app\napp.rounds()")
    (project / "app.py").write_text(source)
    application = only_application(one())
    assert (application.uses_app, application.elastic) == (uses_app, elastic)


def test_a_script_that_imports_paceline_app_needs_no_templates(project):
    (project / "app.py").write_text("from paceline import app")
    assert only_application(one(levels=[1, 2], args=[])).args == ()
    assert "{i2} has no value" in only_fault(one(args=["{i2}"]))


FAULTS = [
    (pair(producer={"isolated": True}), '"a" is isolated'),
    (pair(consumer={"isolated": True}), '"b" is isolated'),
    (pair(consumer={"path": "app.jar"}), '"isolated": false'),
    (pair(consumer={"path": None, "command": "ls {o1}"}), '"b" is a command'),
    (pair(producer={"path": None, "command": "ls"}), '"a" is a command'),
    (one({"i": ["mem:x"]}), "read through its producer"),
    (one({"o": ["mem:"]}), "names nothing"),
    (one({"o": ["mem:a-b"]}), "cannot name a view"),
    (one({"o": ["mem://x"]}), "cannot name a view"),
    (one({"o": ["mem:o1"]}), "what a SQL file calls"),
    (one({"o": [{"path": "mem:x", "write": "append"}]}), 'cannot be written "append"'),
    (one({"o": [{"path": "mem:x", "storage": "ram"}]}), "memory, serialised or disk"),
    (one({"o": [{"path": "out/a", "checkpoint": True}]}), "are for a mem: port"),
    (wired(a={"o": ["mem:x"]}, b={"o": ["mem:X"]}), "two writers: mem:X"),
    (one({"o": ["mem:x"]}, for_each=["p", "q"]), "{item}"),
    (one({"o": ["mem:x", "table:t"]}), "must be staged"),
    (one({"o": ["mem:x", {"path": "out/a", "write": "append"}]}), "must be staged"),
    (one({"o": ["mem:x", {"path": "out/a", "write": "in-place"}]}), "must be staged"),
    (one(path="gone.sql", levels=[1, 2]), "there is no SQL file"),
    (one(path="bad.sql"), "{i2} has no value"),
    (one(path="q.sql", levels=[1, 2]), "uses its levels"),
    (one(path="q.sql", args=["x"]), "has no arguments"),
    (one(path="q.sql", isolated=True), "always runs in the shared"),
    (one(path="q.sql", conf={"spark.executor.memory": "2g"}), "only a new Spark context"),
    (one(path="app.jar", isolated=False, conf={"spark.executor.memory": "2g"}), "only a new Spark context"),
    (one(path="app.jar", isolated=False, spark={"cores": 1}), "a Spark session of its own"),
    (one(value={"metric": "auc"}), '"goal": "max" or "min"'),
    (one(value={"metric": "auc", "goal": "up"}), '"goal": "max" or "min"'),
    (one(value=[1, {"metric": "auc", "goal": "max"}]), "or one metric"),
    (one(path="q.sql", value={"metric": "auc", "goal": "max"}), "only a PySpark script"),
]


@pytest.mark.parametrize(("document", "message"), FAULTS)
def test_faults(document, message):
    assert message in only_fault(document)
