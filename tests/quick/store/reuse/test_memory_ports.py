"""Memory ports, early consumers, SQL files and shared JARs."""

import pytest
from store_project import fed_by, project_fixture  # noqa: F401

from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import Output
from paceline.store.reuse.conditions import conditions_of


def memory(name):
    return Output(name, "memory", check=False)


@pytest.fixture
def held(project):
    """raw > a > b > c and d, by memory from a on; e reads a file of a."""
    project.write("raw", "1")
    project.add("a", ["raw"], [memory("x"), "out/a"])
    project.add("b", [fed_by("a")], [memory("y")])
    project.add("c", [fed_by("b")])
    project.add("d", [fed_by("b")])
    project.add("e", [fed_by("a", 2)])
    return project


def test_a_memory_port_is_only_its_name(held):
    store = held.open()
    assert store.stage(held.applications["b"], 1, 1) == ("y",)
    record, _ = held.perform(store, "a")
    assert (record.location, record.fingerprint) == ("x", None)
    store.close()


def test_an_attempt_that_fails_leaves_the_stored_result(held):
    held.run()
    store = held.open()
    held.begin(store, "a")
    store.close()
    assert held.stale() == {}


def test_a_consumer_that_runs_takes_its_producers_with_it(held):
    held.run()
    held.change("e", env={"A": "1"})
    assert held.run() == ["e"]
    held.change("c", env={"A": "1"})
    assert held.stale(selected={"a", "b", "d"}).keys() == {"c"}
    assert held.stale()["a"] == "b runs, and reads its mem: port"
    assert held.run() == list("abcde") and held.stale() == {}


def test_on_a_resume_a_finished_producer_stays_done(held):
    held.run(stop_before="d")
    assert held.stale(resuming=held.last_run).keys() == {"d", "e"}
    assert held.stale().keys() == set("abcde")


def test_a_producer_must_be_selected_with_its_consumer(held):
    for refused in (held.assess, held.open):
        with pytest.raises(PipelineError, match="reads a mem: port of b, which is not selected"):
            refused(selected=("c",))


@pytest.mark.parametrize("edited", [False, True])
def test_an_early_consumer_is_reusable_once_rebased(held, edited):
    held.write("own", "1")
    early = held.add("early", [fed_by("a", 1), fed_by("a", 2), "own"])
    store = held.open()
    staged = held.begin(store, "early")
    held.perform(store, "a")
    if edited:
        held.write("own", "22")
    store.rebase(early, 1)
    store.publish(early, 1, 1, staged=staged, modules=())
    store.close()
    assert ("early" in held.stale(selected={"a", "early"})) == edited


@pytest.mark.parametrize(("kind", "file"), [("sql", "q.sql"), ("jar", "app.jar"), ("jar", "lib.jar")])
def test_an_edit_of_a_sql_file_or_a_shared_jar_shows(project, kind, file):
    paths = {name: str(project.write(name, "one")) for name in ("q.sql", "app.jar", "lib.jar")}
    project.add("a", kind=kind, jars=(paths["lib.jar"],) if kind == "jar" else ())
    project.change("a", path=paths["q.sql" if kind == "sql" else "app.jar"])
    project.run()
    before = conditions_of(project.pipeline, cores=2).code
    assert project.stale() == {}
    project.write(file, "two")
    assert file in project.stale()["a"] and conditions_of(project.pipeline, cores=2).code != before


def test_a_parameter_in_a_sql_file_shows(project):
    project.add("a", kind="sql")
    project.change("a", path=str(project.write("q.sql", "SELECT '{day}'")))
    project.parameters = {"day": "1", "unused": "1"}
    project.run()
    project.parameters["unused"] = "2"
    assert project.stale() == {}
    project.parameters["day"] = "2"
    assert project.stale() == {"a": "the SQL text changed"}
