import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from jar_files import MAIN, class_file, write_application, write_jar
from pipeline_files import one, only_application, only_fault, wired

from paceline import load
from paceline.dsl.drawing import Drawing
from paceline.dsl.pipeline import SparkSettings
from paceline.dsl.secrets import secret_values


@pytest.fixture(autouse=True)
def programs(project):
    write_application(project / "app.jar")
    write_jar(project / "lib.jar", {"org/lib/Tool.class": class_file(*MAIN)})
    write_jar(project / "stale.jar", {"a/New.class": class_file(*MAIN)}, "Main-Class: b.Gone")
    (project / "cut.jar").write_bytes((project / "app.jar").read_bytes()[:-30])
    (project / "x.sh").touch(0o755)


def command(*words, entry=None, **keys):
    return one(entry, path=None, command=list(words), **keys)


def test_a_jar_is_isolated_and_its_main_class_resolved(project):
    jar = only_application(one(path="app.jar", conf={"spark.executor.memory": "2g"}))
    assert (jar.kind, jar.isolated, jar.main_class, jar.args) == (
        "jar",
        True,
        "com.acme.Main",
        ("{i1}", "{o1}"),
    )
    jar = only_application(one(path="app.jar", jars="lib.jar", **{"class": "org.lib.Tool"}))
    assert (jar.main_class, jar.jars) == ("org.lib.Tool", (f"{project}/lib.jar",))


def test_a_manifest_line_may_be_folded():
    write_jar("B.JAR", {"com/acme/Main.class": b""}, "main-class: com.ac\r\n me.Main")
    assert only_application(one(path="B.JAR")).main_class == "com.acme.Main"


@pytest.mark.parametrize(
    ("names", "entries", "version"),
    [
        (["scala/collection/immutable/ArraySeq$ofRef"], {}, "2.13"),
        (["(ILscala/collection/IterableOnce;)V"], {}, "2.13"),
        ([], {"library.properties": "#\nversion.number=2.13.12\n"}, "2.13"),
        (["scala/collection/IterableOnce"], {"com/acme/Main.tasty": ""}, "3"),
        (["scala/Serializable", "scala/Product$class"], {}, "2.11"),
        ([], {"com/acme/Job.class": class_file("ScalaSig", format=50)}, "2.11"),
    ],
)
def test_a_wrong_scala_version_is_refused(names, entries, version):
    write_application("job_2.12.jar", *names, entries=entries)
    assert f"built for Scala {version}," in only_fault(one(path="job_2.12.jar"))
    assert f"built for Scala {version}," in only_fault(one(isolated=True, jars=["job_2.12.jar"]))


@pytest.mark.parametrize(
    "entries",
    [
        {"com/acme/Old.class": class_file(format=50), "menu.tasty": ""},
        {"library.properties": "version.number=3.1.0"},
        {"library.properties": "version.number=2.12.18"},
        {"library.properties": "version.number=2.13.1", "shaded/scala/Predef.class": b""},
        {"com/acme/Probe.class": class_file(literals=["scala/collection/IterableOnce"])},
        {"com/acme/Own.class": class_file("Lmy/scala/collection/IterableOnce;")},
        {"com/acme/Compat.class": class_file("scala/collection/compat/immutable/ArraySeq")},
        {"org/other/Adapter.class": class_file("scala/collection/IterableOnce")},
    ],
)
def test_a_sound_jar_is_not_misjudged(entries):
    write_application("scala3_2.13.jar", entries=entries)
    assert only_application(one(path="scala3_2.13.jar")).kind == "jar"


def test_sparks_own_jars_are_accepted():
    folder = Path(find_spec("pyspark").origin).parent / "jars"
    jars = [str(next(folder.glob(f"{name}*"))) for name in ("scala-collection-compat", "spark-repl", "gson")]
    repl = only_application(one(path=jars[1], jars=jars, **{"class": "org.apache.spark.repl.Main"}))
    assert repl.jars == tuple(jars)


def test_an_isolated_script_has_its_own_session(project, monkeypatch):
    monkeypatch.setenv("PATH", str(project))
    (project / "python").symlink_to(sys.executable)
    top = {"defaults": {"spark": {"cores": 2, "conf": {"a": 1}}}, "parameters": {"p": "hunter2"}}
    spark = {"memory": "2g", "conf": {"db.password": "{p}"}}
    for python in ("python", "./python"):
        pipeline = load(one(isolated=True, python=python, spark=spark, cpus=1.5, gpus=0.5, top=top))
        (own,) = pipeline.applications
        assert own.spark == SparkSettings(cores=2, memory=2048, conf={"a": "1", "db.password": "hunter2"})
        assert (own.python, own.cpus, own.gpus) == (f"{project}/python", 1.5, 0.5)
        assert secret_values(pipeline, {}) == {"hunter2"}


def test_a_command_is_its_whole_argument_list(project):
    pipeline = load(command("./x.sh", "{o1}", 3))
    (own,) = pipeline.applications
    assert (own.kind, own.path, own.isolated) == ("command", "", False)
    assert own.args == (f"{project}/x.sh", "{o1}", "3")
    assert Drawing(pipeline, frozenset()).text().startswith("a (command x.sh)\n")


def test_defaults_that_do_not_apply_are_ignored():
    defaults = {"path": "app.py", "class": "com.acme.Main", "jars": "lib.jar", "python": sys.executable}
    defaults |= {"isolated": False, "conf": {"a": 1}, "py-files": "app.py", "args": ["{o1}", "-v"]}
    document = wired(script={}, jar={}, program={}) | {"defaults": defaults}
    document["spark-applications"][1:] = [
        {"id": "jar", "path": "app.jar"},
        {"id": "program", "command": "ls {o1}"},
    ]
    script, jar, program = load(document).applications
    assert (script.main_class, script.jars, script.python, script.isolated) == (None, (), None, False)
    assert (jar.isolated, jar.python, jar.py_files, len(jar.jars)) == (False, None, (), 1)
    assert (program.args, program.conf, program.jars) == (("ls", "{o1}"), {}, ())


SPARK_ONLY = {"conf": {"a": 1}, "jars": "lib.jar", "isolated": True, "spark": {"cores": 1}, "files": "in.csv"}
FAULTS = [
    (one(path="cut.jar"), "is not a JAR"),
    (one(path="app.jar", jars="app.py"), "jars[1]: "),
    (one(path="gone.jar"), "there is no JAR"),
    (one(path="lib.jar"), '"class" is required; a main method is in org.lib.Tool'),
    (one(path="stale.jar"), '"b.Gone", which the manifest names,'),
    *(
        (one(path="app.jar", **{"class": name}), 'did you mean "com.acme.Main"?')
        for name in ("com.acme.Mian", "Main", "com/acme/Main.class")
    ),
    (one(path="lib.jar", clas="org.lib.Tool"), 'did you mean "class"?'),
    (one(path="app.jar", python="python"), "is for a PySpark script"),
    (one(**{"class": "A"}), "is for a JAR"),
    (one(jars="lib.jar"), '"isolated": true'),
    (one(python="python"), '"isolated": true'),
    (one(spark={"cores": 1}), "top-level spark block"),
    (one(isolated=True, spark={"memry": "1g"}), 'spark: unknown key "memry"; did you mean "memory"?'),
    (one(isolated=True, spark={"memory": 1}), "spark.memory: must be at least"),
    (one(isolated="maybe", jars="lib.jar"), "true or false"),
    (one(isolated=True, python="no-such-python"), "on PATH"),
    (one(isolated=True, python="./app.py"), "is not executable"),
    (one({"o": ["lib.jar"]}, isolated=True, jars="lib.jar"), "would overwrite a jars entry"),
    (one(cpus=-1), "from 0"),
    (one(gpus=1.5), "whole number"),
    (one(command=["ls", "{o1}"]), 'either "path" or "command"'),
    (command(), "must start with a program"),
    (command("ls", "{o1}", args=["x"]), "whole argument list"),
    (command("ls"), "put {o1} in its command"),
    (command("ls", "{o1}", levels=[1, 2]), "uses its levels"),
    (command("ls", "{o1}", "{i2}"), "command[3]: {i2} has no value"),
    (command("./y.sh", "{o1}"), "there is no program"),
    (command("x.sh", "{o1}"), 'did you mean "./x.sh"?'),
    (command("./x.sh", "{o1}", entry={"o": ["x.sh"]}), "would overwrite the program"),
    *((command("ls", "{o1}", **{key: value}), "has no Spark session") for key, value in SPARK_ONLY.items()),
]


@pytest.mark.parametrize(("document", "cause"), FAULTS, ids=[cause for _, cause in FAULTS])
def test_one_mistake_is_one_fault(document, cause):
    assert cause in only_fault(document)
