"""Runs across two clusters that share no folder: transfers, reuse, and the loss of a cluster."""

import shutil
from functools import partial
from itertools import count
from pathlib import Path
from random import Random

import pytest
from fake_clusters import NAMES, Spread

import paceline
from paceline import PipelineError
from paceline.api.run import run_job
from paceline.dsl.backfill.merge import load_backfill
from paceline.dsl.drawing import Drawing
from paceline.dsl.load import PipelineFiles
from paceline.report.recorded import report_of_run
from paceline.store.backends.local import LocalPath
from paceline.store.history import read_history
from paceline.store.journal.run_folders import RunFolder
from paceline.store.outputs import claims

EITHER = list(NAMES)


def there_and_back(folder, **options):
    project = Spread(folder, **options)
    project.add("clean", "east", ["east/raw"], ["east/clean"])
    project.add("train", "west", ["#clean.o1"], ["west/model"])
    project.add("score", "east", ["#train.o1", "#clean.o1"], ["east/scores"])
    return project


def on_one_cluster(make, folder):
    project = make(folder / "one")
    project.run(on_one=True)
    assert project.result.status == "succeeded"
    return project.outputs()


def test_two_clusters_give_the_outputs_of_one_and_the_next_run_reuses_them(tmp_path):
    project = there_and_back(tmp_path / "two")
    results = project.run()
    assert project.ran == ["clean@east", "clean.o1-to-west", "train@west", "train.o1-to-east", "score@east"]
    assert project.outputs() == on_one_cluster(there_and_back, tmp_path) and not project.leftovers()
    assert results["train"].cluster == "west" and len(project.backend.sessions) == 2
    learned = {(each.application, each.cluster) for each in read_history(project.state).observations}
    assert {("train", "west"), ("clean.o1-to-west", "west")} <= learned
    project.run()
    assert project.ran == [] and project.result.status == "succeeded"


def test_the_plan_shows_each_cluster_and_transfer_with_its_learned_time(tmp_path):
    project = there_and_back(tmp_path)
    project.run()
    planned = {each.id: each for each in project.plan(force=True).applications}
    transfer, train = planned["clean.o1-to-west"], planned["train"]
    assert (transfer.action, transfer.cluster, train.cluster) == ("run", "west", "west")
    assert transfer.average >= 1 and train.start >= transfer.end


def test_a_lost_copy_is_made_again_only_for_a_step_that_runs_and_repeats_no_append(tmp_path):
    project = Spread(tmp_path)
    project.add("clean", "east", ["east/raw"], ["east/clean"])
    project.add("load", "west", ["#clean.o1"], [{"path": "west/table", "write": "append"}])
    project.add("train", "west", ["#clean.o1"], ["west/model"])
    project.run()
    shutil.rmtree(tmp_path / "west/.paceline-outputs/.copies")
    project.run()
    assert project.ran == []
    shutil.rmtree(tmp_path / "west/model")
    project.run()
    assert project.ran == ["clean.o1-to-west", "train@west"]


def test_a_result_stands_when_its_step_is_moved_to_another_cluster(tmp_path):
    project = there_and_back(tmp_path)
    project.run()
    project.applications["train"]["cluster"] = "east"
    project.run()
    assert project.ran == []


def test_an_input_that_changes_after_it_was_copied_makes_the_next_run_read_it_again(tmp_path):
    project = Spread(tmp_path)
    project.add("train", "west", ["east/raw/r*"], ["west/model"])
    project.extras["train.i1-to-west"] = lambda _: project.write("east/raw/rows", "the second")
    project.run()
    stale, project.extras = project.outputs()["west/model/part-0"], {}
    project.run()
    assert (
        project.ran == ["train.i1-to-west", "train@west"] and project.outputs()["west/model/part-0"] != stale
    )


def test_an_output_that_its_cluster_cannot_see_is_brought_home_with_its_paths_corrected(tmp_path):
    project = Spread(tmp_path)
    project.add("train", "west", [], ["east/model"])
    project.extras["train"] = lambda spec: Path(spec.outputs[0], "where").write_text(spec.outputs[0])
    project.run()
    assert project.outputs()["east/model/where"] == str(tmp_path / "east/model") and not project.leftovers()


def test_a_file_written_beside_an_output_on_another_cluster_is_not_lost_in_silence(tmp_path):
    project = Spread(tmp_path)
    project.add("train", "west", [], ["east/model"])
    project.extras["train"] = lambda spec: Path(f"{spec.outputs[0]}_rejects").write_text("row")
    assert "also wrote model_rejects" in project.run()["train"].error


def test_a_resume_goes_on_from_the_copy_that_it_has(tmp_path):
    project = there_and_back(tmp_path)
    project.failing = {"train"}
    project.run()
    project.failing = set()
    project.resume()
    assert project.ran == ["train@west", "train.o1-to-east", "score@east"]


def test_a_profile_reads_copies_that_it_never_publishes(tmp_path):
    project = there_and_back(tmp_path)
    project.profile()
    assert project.result.status == "succeeded" and len(project.ran) == 5
    assert list(project.outputs()) == ["east/raw/rows"] and not project.leftovers()


def test_a_dead_session_takes_only_its_own_clusters_work(tmp_path):
    project = Spread(tmp_path)
    for name in NAMES:
        project.add(f"hold-{name}", name, [], [f"mem:{name}"])
        project.add(f"use-{name}", name, [f"#hold-{name}.o1"], [f"{name}/used"])
    project.timers.append((7, lambda: project.backend.sessions[1].kill()))
    results = project.run()
    assert project.result.status == "succeeded"
    assert [results[f"use-{name}"].attempts for name in NAMES] == [1, 2]


def test_an_input_is_copied_only_once_the_late_one_that_it_goes_with_has_come(tmp_path):
    project = Spread(tmp_path)
    project.add(
        "train", "west", ["east/raw", {"path": "east/ready", "wait": 60, "marker": "_SUCCESS"}], ["west/m"]
    )
    project.timers += [
        (20, partial(project.write, "east/raw/more", "rows")),
        (21, partial(project.write, "east/ready/_SUCCESS", "")),
    ]
    project.run()
    assert project.result.status == "succeeded" and list(tmp_path.glob("west/.*/.copies/*/*/raw/more"))


def with_a_choice(folder, **options):
    project = Spread(folder, **options)
    project.add("clean", "east", ["east/raw"], ["east/clean"])
    project.add("train", EITHER, ["#clean.o1"], ["east/model"], average={"east": 60, "west": 10})
    project.add("score", "east", ["#train.o1"], ["east/scores"])
    return project


def test_a_step_goes_where_it_is_quicker_and_moves_on_when_that_cluster_is_lost(tmp_path):
    project = with_a_choice(tmp_path / "two")
    project.lose("west", at=9)
    project.run()
    assert project.ran == ["clean@east", "clean.o1-to-west", "train@west", "train@east", "score@east"]
    assert project.result.status == "succeeded" and project.outputs() == on_one_cluster(
        with_a_choice, tmp_path
    )
    assert any("west" in each and "lost" in each for each in project.result.warnings)


def test_a_cluster_that_is_down_at_the_start_is_passed_over_unless_a_step_has_no_other(tmp_path):
    project = with_a_choice(tmp_path)
    project.nodes.down.add("west")
    project.run()
    assert project.ran == ["clean@east", "train@east", "score@east"]
    project.add("only-there", "west", ["#clean.o1"])
    with pytest.raises(PipelineError, match=r"clusters\.west: only-there needs this cluster.*site=west"):
        project.run()


def test_a_label_needs_a_ray_cluster(tmp_path, monkeypatch):
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    with pytest.raises(PipelineError, match="--address auto"):
        paceline.run(there_and_back(tmp_path).load())


def test_a_backfill_gives_each_day_its_own_copy(tmp_path):
    def days(folder, on_one):
        project = Spread(folder, parameters={"day": "1"})
        project.add("clean", "east", ["east/in/{day}"], ["east/latest"])
        project.add("train", "west", ["#clean.o1", "east/raw"], ["west/{day}"])
        for day in "123":
            project.write(f"east/in/{day}/rows", day)
        files = PipelineFiles(project.load(on_one=on_one).sources)
        pipeline = load_backfill(files, {}, {"day": "1,2,3"}, in_order=False)
        project.execute(lambda clock: run_job(pipeline, clock, {}, state=None, only=()))
        assert project.result.status == "succeeded"
        return project.outputs()

    assert days(tmp_path / "two", False) == days(tmp_path / "one", True)


def test_the_next_day_removes_the_copy_of_the_day_before_unless_a_run_holds_it(tmp_path):
    project = Spread(tmp_path)
    project.add("train", "west", ["east/{day}"], ["west/{day}"])

    def copies_after(day):
        project.write(f"east/{day}/rows", day)
        project.top["parameters"] = {"day": day}
        project.run()
        return sorted(tmp_path.glob("west/.paceline-outputs/.copies/*/*/[a-z]*"), key=lambda each: each.name)

    (first,) = copies_after("mon")
    side = LocalPath(first).side_folder
    claims.write_claim(side, RunFolder(tmp_path / "elsewhere", "other"), [first.name])
    assert [each.name for each in copies_after("tue")] == ["mon", "tue"]
    claims.release(side, "other")
    assert [each.name for each in copies_after("wed")] == ["wed"] and not first.parent.exists()


def test_the_graph_and_the_report_show_transfers_and_clusters(tmp_path):
    project = with_a_choice(tmp_path)
    drawing = Drawing(project.load(), frozenset())
    assert "i1 <- #clean.o1, on west through clean.o1-to-west" in drawing.text()
    assert 'a2 -> a3 [label="i1 on west", style=dashed]' in drawing.dot()
    project.run()
    report = report_of_run(project.state, project.result.run)
    assert [(each.id, each.cluster, each.is_transfer) for each in report.steps[1:3]] == [
        ("clean.o1-to-west", "west", True),
        ("train", "west", False),
    ]
    assert (
        set(report.step("train").parents) == {0, 1}
        and {"Spark on east", "Spark on west"} <= report.facts.keys()
    )


def random_graph(seed, folder):
    random, project = Random(seed), Spread(folder, seed=seed)
    for number in range(5):
        inputs = [f"#s{each}.o1" for each in random.sample(range(number), min(number, 2))] or ["east/raw"]
        cluster = random.choice([*NAMES, EITHER, EITHER[::-1]])
        project.add(f"s{number}", cluster, inputs, [f"{random.choice(NAMES)}/s{number}"])
    return project


@pytest.mark.parametrize(
    "seed", [*range(2), *(pytest.param(each, marks=pytest.mark.slow) for each in range(2, 60))]
)
def test_a_cluster_lost_at_any_call_damages_nothing_and_the_next_run_finishes_the_work(tmp_path, seed):
    random, project = Random(seed), random_graph(seed, tmp_path / "two")
    project.run()
    old = project.outputs()
    alone = random_graph(seed, tmp_path / "one")
    for each in (project, alone):
        each.write("east/raw/rows", "the second")
    alone.run(on_one=True)
    new, calls, fatal, lost = alone.outputs(), count(), random.randrange(100, 700), random.choice(NAMES)
    project.nodes.before_call = lambda: next(calls) == fatal and project.nodes.down.add(lost)
    try:
        results = project.run()
    except PipelineError:
        results = {}
    assert all(text in (old[name], new[name]) for name, text in project.outputs().items())
    for name in (
        name for name in new if (step := results.get(name.split("/")[1])) and step.status == "succeeded"
    ):
        assert project.outputs()[name] == new[name]
    project.nodes.down, project.nodes.before_call = set(), lambda: None
    project.run()
    assert project.result.status == "succeeded" and project.outputs() == new and not project.leftovers()
