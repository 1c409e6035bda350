"""Inputs with `wait`, through the real run loop in virtual time."""

import io
import os
import time

import pytest
from fake_project import Project
from rich.console import Console

import paceline
from paceline.api.planning.plan import plan
from paceline.cli.views.live import RunView
from paceline.report.recorded import report_of_run
from paceline.store.history import read_history
from paceline.store.journal.records import ApplicationSettled, Notice, SessionStarted

MARKED = {"path": "in", "wait": True, "marker": "_DONE"}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def put(project, *names):
    def write():
        for name in names:
            (project.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (project.folder / name).write_text("rows")

    return write


def misses(project):
    return [each for each in project.records if isinstance(each, Notice) and each.kind == "likely-miss"]


def settled_at(project, name):
    return next(r.at for r in project.records if isinstance(r, ApplicationSettled) and r.application == name)


def night(project):
    project.add("other", o=["out/other"], seconds=[20], command=True)
    project.add("train", i=[MARKED], o=["out/model"], seconds=[30, 100, 200], command=True)
    project.add("publish", i=["#train.o1"], o=["out/site"], seconds=[10], command=True)


@pytest.mark.parametrize(("policy", "slots"), [("best", 1), ("best", 2), ("safe", 2)])
@pytest.mark.parametrize(("arrival", "level"), [(10, 3), (150, 2), (250, 1)])
def test_the_level_is_chosen_from_the_time_that_is_left(project, arrival, level, slots, policy):
    night(project)
    project.at(arrival + 0.5, put(project, "in/rows", "in/_DONE"))
    found = project.run(deadline=300, slots=slots, policy=policy)
    assert (found["train"].level, project.result.met, misses(project)) == (level, True, [])
    assert found["other"].start < 2 and found["train"].start >= arrival
    (seen,) = (each for each in read_history(project.state).observations if each.application == "train")
    assert seen.seconds == pytest.approx(project.load().by_id["train"].average[level - 1], abs=0.1)


@pytest.mark.parametrize("on_miss", ["finish", "stop"])
def test_an_input_that_never_comes_is_warned_of_at_the_last_moment_and_ends_the_run(project, on_miss):
    night(project)
    found = project.run(deadline=300, on_miss=on_miss)
    (warning,) = misses(project)
    assert warning.at == pytest.approx(300 - 1 - 30.5 - 10.5, abs=0.5)
    assert f"train still waits for {project.folder}/in" in warning.message
    assert f"{project.folder}/in" in found["train"].reason and project.result.status != "succeeded"
    assert project.ran == ["other"] and project.result.elapsed < 302
    assert [each.application.id for each in project.backend.actors] == ["other"]

    put(project, "in/rows", "in/_DONE")()
    project.resume(deadline=300)
    assert (project.result.status, project.ran) == ("succeeded", ["train", "publish"])


def test_an_optional_step_is_dropped_when_waiting_longer_would_lose_the_deadline(project):
    project.add("core", o=["out/core"])
    project.add("extra", i=[MARKED], o=["out/extra"], seconds=[40], optional=True)
    project.add("tidy", after=["extra"], seconds=[10], always=True)
    found = project.run(deadline=300)
    assert (found["extra"].reason, found["tidy"].status, project.result.met) == ("dropped", "succeeded", True)
    assert settled_at(project, "extra") == pytest.approx(300 - 1 - 40.5 - 10.5, abs=0.5)


@pytest.mark.parametrize("optional", [False, True])
def test_a_duration_counts_from_when_the_step_could_otherwise_start(project, optional):
    project.add("export", seconds=[100])
    project.add("load", i=[MARKED | {"wait": "1m"}], after=["export"], optional=optional)
    project.at(5, put(project, "in/rows"))
    found = project.run()
    assert settled_at(project, "load") == pytest.approx(161, abs=1.5)
    assert project.result.status == ("succeeded" if optional else "failed")
    assert optional or found["load"].error.endswith("did not arrive within 60s: it has no marker")


def test_a_folder_that_is_still_being_written_is_not_read(project):
    project.add("load", i=[{"path": "in", "wait": True}], o=["out/load"])
    put(project, "in/part-0")()
    project.at(8, put(project, "in/part-1", "in/_temporary/0/part-2"))
    project.at(60, lambda: (project.folder / "in/_temporary/0/part-2").rename(project.folder / "in/part-2"))
    assert 70 <= project.run()["load"].start < 74


def test_with_no_deadline_it_waits_with_no_session_until_ctrl_c(project):
    project.add("load", i=[MARKED], o=["out/load"])
    project.at(400, lambda: project.backend.passes.cancel("Ctrl-C"))
    project.run()
    assert (project.result.status, project.backend.sessions, project.backend.actors) == ("cancelled", [], [])

    project.at(50, put(project, "in/rows", "in/_DONE"))
    assert project.resume()["load"].status == "succeeded"
    assert next(each.at for each in project.records if isinstance(each, SessionStarted)) >= 50
    assert read_history(project.state).start_ups == ()


def test_a_wait_that_fails_before_spark_was_needed_is_a_failed_run(project):
    project.add("load", i=[MARKED | {"wait": 5}], o=["out/load"])
    assert project.run()["load"].status == "failed"


def test_reuse(project):
    project.add("load", i=[MARKED], o=[{"path": "out/all", "write": "append"}])
    project.add("sum", i=["#load.o1"], o=["out/sum"])
    put(project, "in/rows", "in/_DONE")()
    project.run()
    project.run()
    assert project.ran == [] and project.backend.request is None

    (project.folder / "in/_DONE").unlink()
    project.at(20, put(project, "in/_DONE"))
    project.run()  # a new marker in the folder is a change of the input
    (project.folder / "in").rename(project.folder / "away")
    project.at(20, lambda: (project.folder / "away").rename(project.folder / "in"))
    assert {each.status for each in project.run().values()} == {"reused"}

    (project.folder / "in/_DONE").unlink()
    project.at(20, put(project, "in/more", "in/_DONE"))
    assert project.run()["load"].start >= 20 and project.ran == ["load", "sum"]


def test_an_old_file_is_not_waited_for(project):
    project.add("load", i=[{"path": "in.csv", "wait": True}], o=["out/load"])
    put(project, "in.csv")()
    assert plan(project.load()).applications[0].awaits
    os.utime(project.folder / "in.csv", (time.time() - 60,) * 2)
    assert project.run()["load"].start < 2


def test_the_plan_the_live_view_and_the_report_say_what_is_awaited(project):
    night(project)
    what = f"{project.folder}/in (marker _DONE)"
    train = plan(project.load(), deadline=300).to_dict()["applications"][1]
    assert (train["awaits"], train["why"], train["level"]) == (what, f"it waits for {what}", 3)
    assert train["latest_arrival"] == pytest.approx(258, abs=0.1)

    view, console = RunView({"train": 3}, lambda: 50), Console(file=io.StringIO(), width=300)
    project.at(50, lambda: [*map(view.note, project.records), console.print(view)])
    project.at(60, put(project, "in/rows", "in/_DONE"))
    project.run(deadline=300)
    assert f"train: it waits for {what}, until the deadline" in console.file.getvalue()
    decisions = report_of_run(project.state, project.result.run).decisions
    assert [each.action for each in decisions if each.application == "train"] == [
        "waiting",
        "arrived",
        "start",
    ]


def test_an_input_that_no_selected_step_needs_is_not_required(project):
    project.add("core", o=["out/core"])
    project.add("extra", i=["late.csv"], o=["out/extra"], optional=True)
    with pytest.raises(paceline.PipelineError, match=r"late\.csv"):
        project.load()
    pipeline = paceline.load(project.folder / "p.json", only=["core"])
    assert [each.action for each in plan(pipeline, only=["core"]).applications] == ["run", "skip"]


@pytest.mark.parametrize(
    ("port", "fault"),
    [
        ({"path": "in", "wait": "soon"}, "must be true, false, or a duration"),
        ({"path": "in", "marker": "_DONE"}, '"marker" needs "wait"'),
        ({"path": "table:t", "wait": True}, "cannot see this input arrive"),
        ({"path": "in/*/x", "wait": True, "marker": "_DONE"}, "no one folder"),
        ({"path": "#first.o1", "wait": True}, "data from outside"),
        ({"path": "out/first", "wait": True}, "data from outside"),
    ],
)
def test_a_wait_that_cannot_work_is_refused(project, port, fault):
    project.add("first", o=["out/first"])
    project.add("second", i=[port], after=["first"])
    with pytest.raises(paceline.PipelineError, match=fault):
        project.load()
