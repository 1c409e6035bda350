"""Reuse and the fingerprint of recorded times, for JARs, isolated scripts, commands and copies."""

from dataclasses import replace

import pytest
from store_project import project_fixture  # noqa: F401

from paceline.dsl.pipeline import Settings, SparkSettings
from paceline.store.reuse.conditions import conditions_of


def code_of(project):
    return conditions_of(project.pipeline, cores=None).code["a"]


def add_jar(project):
    project.add("a", kind="jar", isolated=True, main_class="A", jars=(str(project.write("lib.jar", "1")),))
    project.change("a", path=str(project.write("a.jar", "1")))


def add_command(project):
    for name in ("tool.sh", "eu.R", "job.conf", "helper.py", "in.csv", "unused"):
        project.write(name, "1")
    project.write("main.py", "import helper")
    args = (
        f"{project.folder}/tool.sh",
        "{item}.R",
        "--conf=job.conf",
        "main.py",
        "{i1}",
        "out/a/part",
        "x" * 5000,
    )
    project.add("a", ["in.csv"], kind="command", args=args, item="eu")
    project.change("a", path="")


@pytest.mark.parametrize(
    ("add", "name"),
    [
        *((add_jar, name) for name in ("a.jar", "lib.jar")),
        *((add_command, name) for name in ("tool.sh", "eu.R", "job.conf", "helper.py")),
    ],
)
def test_files_count_by_content(project, add, name):
    add(project)
    code = code_of(project)
    project.run()
    project.write(name, "1")
    project.write("unused", "2")
    assert (project.stale(), code_of(project)) == ({}, code)
    path = project.write(name, "2")
    assert project.stale()["a"].endswith(f"{path} changed")
    assert code_of(project) != code


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"main_class": "B"}, "the main class changed"),
        ({"python": "/opt/python3.12"}, "python changed"),
        ({"isolated": False}, "isolated changed"),
        ({"item": {"k": "1"}}, "the for-each item changed"),
        ({"spark": SparkSettings(packages=("a:b:1",))}, "its own spark packages changed"),
        ({"spark": SparkSettings(conf={"spark.x": "1"})}, "its own spark conf spark.x changed"),
        ({"spark": SparkSettings(memory=4096)}, None),
        ({"gpus": 1.0}, None),
    ],
)
def test_a_size_changes_times_and_a_setting_the_result_too(project, change, reason):
    project.add("a", isolated=True)
    project.run()
    code = code_of(project)
    project.change("a", **change)
    assert project.stale().get("a") == reason
    assert code_of(project) != code


def test_a_commands_code_is_not_its_data_or_sparks_settings(project):
    add_command(project)
    project.run()
    code = code_of(project)
    project.settings = Settings(spark=SparkSettings(packages=("a:b:1",)))
    assert project.stale() == {}
    project.write("in.csv", "2")
    assert (project.stale()["a"].split()[0], code_of(project)) == ("input", code)


def test_a_commands_times_survive_a_move(project, tmp_path_factory):
    add_command(project)
    moved = type(project)(tmp_path_factory.mktemp("moved"))
    add_command(moved)
    assert code_of(moved) == code_of(project)


def test_a_program_on_the_path_counts_by_content(project):
    project.write("bin/tool", "1").chmod(0o755)
    project.environ = {"PATH": str(project.folder / "bin")}
    project.add("a", kind="command", args=("tool",))
    project.run()
    assert project.stale() == {}
    project.write("bin/tool", "2")
    assert project.stale() == {"a": "the program changed"}


def test_reordered_items_do_not_append_again(project):
    for number, name in enumerate(("eu", "us"), 1):
        outputs = [project.output(name, "append")]
        project.add(f"a.{number}", outputs=outputs, copy_of="a", item={"name": name})
    project.run()
    first, second = project.applications.values()
    project.applications = {"a.1": replace(second, id="a.1"), "a.2": replace(first, id="a.2")}
    assert project.stale() == {}
