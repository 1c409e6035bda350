"""Outputs that outlast a run: updates, appends, and tables with a history."""

import shutil
from dataclasses import replace

import pytest
from store_project import die, fed_by, project_fixture  # noqa: F401

from paceline.api.planning.plan import plan
from paceline.dsl.errors import PipelineError
from paceline.store.reuse.appends.unfinished import unfinished_appends

COMMITS = {"delta": "out/t/_delta_log/{:020}.json", "iceberg": "out/t/metadata/v{}.metadata.json"}


def write(project, files, **options):
    """One run of `a`, which writes the files at their real paths."""
    application, store = project.applications["a"], project.open(**options)
    staged = store.stage(application, 1, 1)
    for name, text in files.items():
        project.write(name, text)
    store.publish(application, 1, 1, staged=staged, modules=())
    store.close()


def commit(kind, version, data):
    return {f"out/t/{data}.parquet": "rows", COMMITS[kind].format(version): f'{{"path":"{data}.parquet"}}'}


def warnings(project, **options):
    return {name: each.warning for name, each in project.assess(**options).items() if each.warning}


def test_an_update_adopts_data_keeps_it_and_may_read_it(project):
    project.add("a", ["out/t"], [project.output("out/t", "update")])
    theirs = project.write("out/t/theirs", "x")
    write(project, {"out/t/ours": "y"})
    assert theirs.read_text() == "x"
    project.write("out/t/later", "z")
    assert project.stale() == {}
    (project.folder / "out/t/ours").unlink()
    (project.folder / "out/t/later").unlink()
    assert "has lost what was written" in project.stale()["a"]


def test_an_update_that_was_killed_is_resumed(project):
    application = project.add("a", outputs=[project.output("out/t", "update")])
    write(project, {"out/t/1": "x"})
    store = project.open()
    store.stage(application, 1, 1)
    die(store)
    assert unfinished_appends(project.pipeline, project.state, store.run) == []
    assert "did not finish" in project.stale(resuming=store.run)["a"]


@pytest.mark.parametrize("way", ["append", "update"])
@pytest.mark.parametrize("kind", COMMITS)
def test_a_table_may_be_compacted_but_not_made_anew(project, kind, way):
    project.add("a", outputs=[project.output("out/t", way)])
    write(project, commit(kind, 1, "first"))
    for name, text in commit(kind, 2, "compacted").items():
        project.write(name, text)
    (project.folder / "out/t/first.parquet").unlink()
    assert project.stale() == warnings(project) == {}
    (project.folder / COMMITS[kind].format(1)).unlink()
    assert project.stale() == {}

    shutil.rmtree(project.folder / "out/t")
    for name, text in commit(kind, 1, "other").items():
        project.write(name, text)
    assert "has lost" in project.stale()["a"]


def test_plain_files_that_give_way_to_others_are_not_appended_again(project):
    project.add("a", outputs=[project.output("out/t", "append")])
    write(project, {"out/t/d=1/part-a": "rows"})
    (project.folder / "out/t/d=1/part-a").unlink()
    project.write("out/t/d=2/part-b", "other rows")
    assert "has lost" in project.stale()["a"]
    project.write("out/t/d=1/part-c", "rows")
    assert project.stale() == {}
    assert "taken for a compaction" in warnings(project)["a"]


def test_another_days_files_are_no_compaction(project):
    project.add("a", outputs=[project.output("out/t", "append")], args=("1",))
    write(project, {"out/t/part-a": "rows"})
    project.change("a", args=("2",))
    write(project, {"out/t/part-b": "rows"})
    (project.folder / "out/t/part-a").unlink()
    project.change("a", args=("1",))
    assert "has lost" in project.stale()["a"]


@pytest.mark.parametrize("edited", ["apps/app0.py", "apps/app1.py"])
def test_appending_the_same_input_again_is_warned_of(project, edited):
    project.add("clean", ["in"])
    project.add("a", [fed_by("clean")], [project.output("out/t", "append")])
    project.write("in", "rows")
    project.run()
    assert warnings(project) == {}
    project.write(edited, "pass  # a comment\n")
    assert '"write": "update"' in warnings(project)["a"]
    assert warnings(project)["a"] in plan(project.pipeline).warnings
    project.write("in", "new rows")
    assert warnings(project) == {}


def test_saying_staged_changes_no_fingerprint(project):
    output = project.add("a").outputs[0]
    project.run()
    project.change("a", outputs=(replace(output, replaces_all=True),))
    assert project.stale() == {}


@pytest.mark.parametrize(
    ("file", "said", "with_overwrite"),
    [("mine", "did not write", None), ("_delta_log/0.json", "holds a Delta table", "holds a Delta table")],
)
def test_plan_refuses_what_run_refuses(project, file, said, with_overwrite):
    project.add("a")
    project.write(f"out/a/{file}", "x")
    for overwrite, expected in ((False, said), (True, with_overwrite)):
        if expected is None:
            assert plan(project.pipeline, overwrite=overwrite).applications[0].action == "run"
            project.open(overwrite=overwrite).close()
            continue
        with pytest.raises(PipelineError, match=f'{expected}.*"write": "update"') as planned:
            plan(project.pipeline, overwrite=overwrite)
        with pytest.raises(PipelineError) as run:
            project.open(overwrite=overwrite)
        assert str(planned.value) == str(run.value)
