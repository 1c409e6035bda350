"""Java, sizes and settings: all that is decided before Ray starts."""

import pytest

import paceline
from paceline.actors.session.java import java_environment
from paceline.actors.session.sizing import Node, SessionSize, left_beside, require_room, size_session
from paceline.actors.session.spec import own_settings, session_settings
from paceline.actors.spark.script.settings import ScriptSettings, SettingCannotTakeEffect
from paceline.dsl.pipeline import SparkSettings


def java_home(folder, says):
    (folder / "bin").mkdir()
    (folder / "bin/java").write_text(f"#!/bin/sh\n{says}\n")
    (folder / "bin/java").chmod(0o755)
    return {"JAVA_HOME": str(folder), "PATH": "/usr/bin"}


@pytest.mark.parametrize("version", ["1.8.0_402", "11.0.2", "17"])
def test_a_supported_java_goes_first_on_the_path(tmp_path, version):
    environ = java_home(tmp_path, f"echo 'openjdk version \"{version}\"' >&2")
    assert java_environment(environ) == {"PATH": f"{tmp_path}/bin:/usr/bin"}


@pytest.mark.parametrize(
    ("says", "cause"),
    [("echo 'openjdk version \"23.0.1\"' >&2", "is Java 23"), ("exit 1", "is not a working Java")],
)
def test_a_wrong_java_gets_one_sentence(tmp_path, says, cause):
    with pytest.raises(
        paceline.PipelineError, match=f"^[^\n]*{cause}: Spark 3.5 needs Java 8, 11 or 17[^\n]*$"
    ):
        java_environment(java_home(tmp_path, says))


def test_a_missing_java_is_named(tmp_path):
    with pytest.raises(paceline.PipelineError, match="not found on PATH"):
        java_environment({"PATH": str(tmp_path)})
    with pytest.raises(paceline.PipelineError, match="has no bin/java"):
        java_environment({"JAVA_HOME": str(tmp_path)})


@pytest.mark.parametrize(
    ("spark", "cpus", "embedded", "expected"),
    [
        (SparkSettings(), [8], True, (1, 8)),
        (SparkSettings(), [8, 8, 0], False, (2, 4)),
        (SparkSettings(), [1], False, (1, 1)),
        (SparkSettings(), [4, 16], False, (5, 2)),
        (SparkSettings(executors=4), [8], True, (4, 2)),
        (SparkSettings(cores=2), [8], True, (4, 2)),
    ],
)
def test_default_sizes(spark, cpus, embedded, expected):
    size = size_session(spark, [Node(each, 2048 * each) for each in cpus], embedded=embedded)
    assert (size.executors, size.cores, size.memory) == (*expected, 1024 * expected[1])


def test_too_much_memory_can_never_fit():
    with pytest.raises(paceline.PipelineError, match=r"9000 MiB.*4 CPUs and 8000 MiB"):
        require_room(SessionSize(1, 4, 9000), [Node(4, 8000)])


def test_what_is_left_beside_the_session():
    nodes = [Node(4, 8000), Node(4, 8000)]
    assert left_beside(SessionSize(2, 2, 1000), nodes, holds_cpus=True) == [Node(2, 7000)] * 2
    assert left_beside(SessionSize(2, 2, 1000), nodes, holds_cpus=False) == [Node(4, 7000)] * 2


def pipeline_of(folder, spark, outputs=()):
    (folder / "app.py").write_text("")
    application = {"id": "app", "path": str(folder / "app.py")}
    return paceline.load(
        {
            "spark": spark,
            "spark-applications": [application],
            "configuration": [{"id": "app", "o": list(outputs)}],
        }
    )


def test_the_block_wins_over_conf_and_conf_over_the_conf_dir(tmp_path):
    defaults = (
        "spark.a=1\r\nspark.b  x y \r\n# spark.c 3\r\nspark.executor.memory 2g\r\nspark.executor.cores 7\r\n"
    )
    (tmp_path / "spark-defaults.conf").write_bytes(defaults.encode("utf-8-sig"))
    settings = session_settings(
        pipeline_of(tmp_path, {"conf-dir": str(tmp_path), "cores": 2, "conf": {"spark.a": 5}})
    )
    del settings.conf["spark.sql.warehouse.dir"]
    assert (settings.conf, settings.memory, settings.cores) == ({"spark.a": "5", "spark.b": "x y"}, 2048, 2)


@pytest.mark.parametrize(("table", "catalog"), [("table:sales", "hive"), ("table:lake.db.sales", None)])
def test_a_table_gets_a_lasting_catalog_unless_it_names_its_own(tmp_path, table, catalog):
    pipeline = pipeline_of(tmp_path, {"conf": {"spark.sql.catalog.lake": "x"}}, [table])
    assert session_settings(pipeline).conf.get("spark.sql.catalogImplementation") == catalog


def test_an_isolated_session_inherits_settings_but_not_sizes(tmp_path):
    shared = {"cores": 3, "conf": {"spark.a": 1, "spark.b": 1, "spark.executor.memory": "9g"}}
    (tmp_path / "app.py").write_text("")
    application = {
        "id": "app",
        "path": str(tmp_path / "app.py"),
        "isolated": True,
        "spark": {"conf": {"spark.b": 2}},
    }
    pipeline = paceline.load(
        {"spark": shared, "spark-applications": [application], "configuration": [{"id": "app"}]}
    )
    own = own_settings(pipeline, pipeline.applications[0])
    assert (own.conf["spark.a"], own.conf["spark.b"], own.cores, own.memory) == ("1", "2", None, None)


def test_a_script_may_repeat_a_storage_setting_but_not_change_it():
    shared = {"spark.jars.packages": "a:a:1,b:b:1", "spark.sql.warehouse.dir": "file:/project/tables"}
    settings = ScriptSettings(shared, {}, "/project")
    same = {
        "spark.jars.packages": "b:b:1",
        "spark.sql.warehouse.dir": "tables",
        "spark.sql.ansi.enabled": "true",
    }
    assert settings.accept(same) == {"spark.sql.ansi.enabled": "true"}
    for key, value in [("spark.jars.packages", "c:c:1"), ("spark.sql.catalogImplementation", "hive")]:
        with pytest.raises(SettingCannotTakeEffect, match=key):
            settings.accept({key: value})


def test_a_setting_of_its_own_applies_even_if_the_session_has_that_value():
    partitions = {"spark.sql.shuffle.partitions": "2"}
    assert ScriptSettings(partitions, partitions, "/project").accept(partitions) == partitions


def test_hive_is_noticed_in_a_helper_module(tmp_path):
    pipeline = pipeline_of(tmp_path, {})
    (tmp_path / "app.py").write_text("import helper")
    (tmp_path / "helper.py").write_text("builder.enableHiveSupport()")
    assert session_settings(pipeline).conf["spark.sql.catalogImplementation"] == "hive"
