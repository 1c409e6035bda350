"""`clean` frees space, and changes nothing that a later run would get wrong."""

import json
import time

import pytest
from store_project import die, fed_by, project_fixture  # noqa: F401

from paceline import PipelineError, clean
from paceline.cli.main import main
from paceline.dsl.pipeline import Output
from paceline.store.journal.records import ApplicationSettled
from paceline.store.journal.run_folders import run_folders
from paceline.store.reuse.appends.unfinished import unfinished_appends
from paceline.store.reuse.results import results_by_key

DAY = 86400


def runs(project):
    return [each.run for each in run_folders(project.state)]


def results(project):
    return sorted(each.application for _, each in results_by_key(project.state))


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def night(project, day, days_ago):
    project.change("daily", outputs=(project.output(f"out/{day}"),))
    return project.run(started_at=time.time() - days_ago * DAY)


def test_old_nights_go_and_their_outputs_stay_ours(project):
    project.add("lookup.eu", copy_of="lookup", item="eu")
    project.add("daily")
    project.add("notify", outputs=[], reuse=False, after=("daily",), args=("{day}",))
    for day, days_ago in (("d1", 50), ("d2", 40), ("d3", 2), ("d4", 1)):
        project.parameters["day"] = day
        night(project, day, days_ago)
    reused = ApplicationSettled(
        1.0, "lookup.eu", "reused", 1, "", "", (str(project.folder / "out/lookup.eu"),)
    )
    run_folders(project.state)[-1].journal().append(reused)
    before, everything, outputs = runs(project), files(project.folder), files(project.folder / "out")
    foreseen = clean(state=project.state, dry_run=True)
    assert files(project.folder) == everything
    done = clean(state=project.state)
    assert done.to_dict() == foreseen.to_dict() | {"dry_run": False}
    assert done.bytes == sum(map(len, everything.values())) - sum(map(len, files(project.folder).values()))
    assert (done.runs, runs(project)) == (before[:2], before[2:])
    assert results(project) == ["daily", "daily", "lookup.eu", "notify", "notify"]
    assert files(project.folder / "out") == outputs
    assert night(project, "d1", 0) == ["daily", "notify"]  # with no --overwrite


@pytest.mark.parametrize(
    "output", [None, Output("t", "table", "append"), Output("hdfs://x/t", write="append", check=False)]
)
def test_an_append_is_not_done_again(project, output):
    project.add("raw")
    project.add("tidy", [fed_by("raw")])
    project.add("load", [fed_by("tidy")], [output or project.output("table", "append")])
    project.add("other")
    project.run(started_at=0.0)
    assert clean(state=project.state, keep=0).runs
    assert project.run() == ["other"]


def test_nor_through_another_reader_of_its_memory_port(project):
    project.add("frame", outputs=[Output("frame", "memory", check=False)])
    project.add("load", [fed_by("frame")], [project.output("table", "append")])
    project.add("lookup")
    project.add("report", [fed_by("frame"), fed_by("lookup")])
    project.run(started_at=0.0)
    assert clean(state=project.state, keep=0).runs
    assert project.run() == []


def test_nor_when_it_reads_another_pipelines_output(project):
    project.add("raw")
    project.add("load", ["out/raw"], [project.output("table", "append")])
    project.run(started_at=0.0)
    assert clean(state=project.state, keep=0).runs
    assert project.run() == []


def test_nor_a_step_with_no_outputs_that_is_to_be_reused(project):
    project.add("send", outputs=[], reuse=True)
    project.run(started_at=0.0)
    assert clean(state=project.state, keep=0).runs
    assert project.run() == []


def test_a_resume_still_knows_of_an_append_that_was_begun(project):
    project.add("load", outputs=[project.output("table", "append")])
    store = project.open(started_at=0.0)
    project.begin(store, "load")
    store.close()
    project.run(resumes=store.run, stop_before="load", started_at=0.0)
    assert list(clean(state=project.state).kept_runs) == [store.run]
    assert unfinished_appends(project.pipeline, project.state, project.last_run) == ["load"]
    clean(state=project.state, keep=0)
    with pytest.raises(PipelineError, match="has just been removed"):
        project.open(resumes=project.last_run)


def test_a_live_run_and_one_that_awaits_repair_stay(project):
    project.add("daily")
    night(project, "d1", 50)
    project.change("daily", outputs=(project.output("out/d2", "in-place"),))
    store = project.open(started_at=0.0)
    project.begin(store, "daily")
    done = clean(state=project.state, keep=0)
    assert (done.kept_runs, done.results, runs(project)) == ({store.run: "it is running"}, [], [store.run])
    die(store)
    done = clean(state=project.state, keep=0)
    assert "cut short" in done.kept_runs[store.run] and len(done.results) == 1
    assert project.run() == ["daily"] and project.leftovers() == []


def test_the_users_files_in_a_state_folder_stay(project):
    project.add("a", outputs=["runs/model", "results/table"])
    project.run(state=project.folder, started_at=0.0)
    project.write("results/mine.msgpack", "mine")
    assert len(clean(state=project.folder, keep=0).runs) == 1
    assert project.read("runs/model") and project.read("results/table")
    assert (project.folder / "results/mine.msgpack").exists()


def test_the_command(project, capsys):
    def call(*flags):
        with pytest.raises(SystemExit) as stop:
            main(["clean", "--state", str(project.state), *flags])
        return stop.value.code or 0, "".join(capsys.readouterr())

    assert "nothing to remove" in call()[1] and not project.state.exists()
    project.add("daily")
    for day in range(3):
        night(project, day, 5 - day)
    assert "nothing to remove" in call()[1]
    assert call("--older-than", "30")[0] == call("--keep", "-1")[0] == 2
    assert "Would remove 2 runs and 2 stored results" in call("--older-than", "1d", "--dry-run")[1]
    assert len(json.loads(call("--keep", "2", "--json")[1])["runs"]) == 1
    assert len(runs(project)) == 2
