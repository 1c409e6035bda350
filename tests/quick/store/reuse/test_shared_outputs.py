"""Reuse where several applications write one folder."""

import shutil
from pathlib import Path

import pytest
from store_project import die, fed_by, project_fixture  # noqa: F401


def run(project, **actions):
    """Runs what is stale: a writer adds a file of its own, after its action. Gives the ids that ran."""
    store, stale = project.open(), list(project.stale())
    for name in stale:
        application = project.applications[name]
        staged = store.stage(application, 1, 1)
        actions.get(name, lambda: None)()
        project.write(
            Path(staged[0], f"{name}-{store.run}" if application.outputs[0].accumulates else "part"), "x"
        )
        store.publish(application, 1, 1, staged=staged, modules=())
    store.close()
    return stale


def add_day(project, day, write):
    project.add(f"load.{day}", [fed_by("ddl")], [project.output("t", write)], copy_of="load", item=day)
    project.add(f"report.{day}", [fed_by(f"load.{day}")], copy_of="report", item=day)


@pytest.fixture(params=["update", "append"])
def write(request, project):
    project.add("ddl", outputs=[project.output("t", "update")])
    for day in "12":
        add_day(project, day, request.param)
    assert len(run(project)) == 5
    return request.param


def test_only_a_new_day_runs(project, write):
    assert run(project) == []
    add_day(project, "3", write)
    assert run(project) == ["load.3", "report.3"]
    assert run(project) == []


def test_a_day_that_was_cut_short_leaves_the_others_standing(project, write):
    add_day(project, "3", write)
    store = project.open()
    store.stage(project.applications["load.3"], 1, 1)
    project.write("t/half", "x")
    die(store)
    assert run(project) == ["load.3", "report.3"]


def test_a_change_from_outside_reruns_the_readers_alone(project, write):
    project.write("t/theirs", "x")
    assert run(project) == ["report.1", "report.2"]


def test_a_day_that_is_deleted_is_written_again(project, write):
    next((project.folder / "t").glob("load.1*")).unlink()
    assert "load.1" in project.stale()
    assert "load.2" not in project.stale()


def test_what_a_later_writer_rewrote_is_not_lost(project, write):
    project.add("compact", outputs=[project.output("t", "update")], after=("load.1", "load.2"))
    assert run(project, compact=lambda: shutil.rmtree(project.folder / "t")) == ["compact"]
    assert [each for each in project.assess().values() if each.warning or not each.level] == []
    shutil.rmtree(project.folder / "t")
    assert len(project.stale()) == 6
