"""Runs across two clusters that share no folder: transfers, reuse, and the loss of a cluster."""

import asyncio
import shutil
import socket
from functools import partial
from itertools import count
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest
from fake_backend import ScriptFailed
from fake_clusters import NAMES, Spread

import paceline
from paceline import PipelineError
from paceline.actors.run.placement import Placement
from paceline.actors.session.master.queue import given_up
from paceline.actors.session.supervisor import SessionSupervisor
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


def test_steps_read_what_an_earlier_one_wrote_at_their_input_after_it_was_copied(tmp_path):
    def refreshed_on_the_side(folder):
        project = Spread(folder)
        project.write("east/raw/removed", "rows")
        project.add("fetch", "east", [], ["east/fetched"])
        project.add("train", "west", ["#fetch.o1", "east/raw"], ["west/model"])
        project.add("check", "west", ["#fetch.o1", "east/raw", "east/raw/r*"], ["west/checked"])
        project.extras["fetch"] = lambda _: (folder / "east/raw/removed").rename(folder / "east/raw/rows")
        return project

    project = refreshed_on_the_side(tmp_path / "two")
    project.run()
    assert project.outputs() == on_one_cluster(refreshed_on_the_side, tmp_path) and not project.leftovers()
    project.run()
    assert project.ran == []


def test_a_copy_serves_on_when_the_cluster_of_its_original_is_lost(tmp_path):
    project = Spread(tmp_path)
    project.add("slow", "west", [], ["west/slow"], average=20)
    project.add("train", "west", ["#slow.o1", "east/raw"], ["west/model"])
    project.lose("east", at=10)
    assert project.run()["train"].status == "succeeded"


def test_a_script_finds_the_folders_of_the_original_in_the_path_of_a_copy(tmp_path):
    project, given = Spread(tmp_path), []
    project.write("east/events/day=7/hour=3/rows", "rows")
    project.add("train", "west", ["east/events/day=7/hour=3"], ["west/model"])
    project.extras["train"] = lambda spec: given.append(spec.copies[0])
    project.run()
    assert given[0].startswith(f"{tmp_path}/west/") and given[0].endswith("/east/events/day=7/hour=3")


def test_a_script_that_moves_away_what_it_has_read_fails_on_a_copy(tmp_path):
    project = Spread(tmp_path)
    project.add("train", "west", ["east/raw"], ["west/model"], retries=1)
    project.extras["train"] = lambda spec: Path(spec.copies[0], "rows").unlink()
    result = project.run()["train"]
    assert (result.status, result.attempts) == ("failed", 1) and "only a copy" in result.error
    project.extras = {}
    project.run()
    assert project.ran == ["train.i1-to-west", "train@west"]


def test_a_link_in_an_output_on_another_cluster_is_not_lost_in_silence(tmp_path):
    project = Spread(tmp_path)
    project.add("train", "west", [], ["east/model"])
    project.extras["train"] = lambda spec: Path(spec.outputs[0], "latest").symlink_to("../older")
    assert "latest is a link" in project.run()["train"].error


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
    assert project.result.status == "succeeded" and list(tmp_path.glob("west/.*/.copies/**/raw/more"))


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


def test_an_isolated_applications_failure_loses_its_cluster_only_if_the_master_is_to_blame():
    def lost_after(error):
        pipeline = SimpleNamespace(settings=SimpleNamespace(spark=order.settings))
        request = SimpleNamespace(
            cluster="west", pipeline=pipeline, session_log=None, job=SimpleNamespace(lost={})
        )
        placement = Placement(None, {"train": SimpleNamespace(order=order)}, ship_code=True)
        backend = SimpleNamespace(in_thread=asyncio.to_thread, connect=None)
        supervisor = SessionSupervisor(request, placement, backend, None)
        return asyncio.run(supervisor.look_after_failure(SimpleNamespace(id="train"), error))

    with socket.create_server(("127.0.0.1", 0)) as master:
        settings = SimpleNamespace(master=f"spark://127.0.0.1:{master.getsockname()[1]}")
        order = SimpleNamespace(settings=settings, isolated=True)
        assert lost_after("KeyError: 'day'") is None
        assert "gave no executor" in lost_after(given_up(order, 60))
    assert "cannot be reached" in lost_after("The script exited with status 1.")


def test_an_applications_own_deadline_counts_its_transfer_and_decides_its_cluster(tmp_path):
    project = Spread(tmp_path)
    times = {"east": 300, "west": 10}
    project.add("train", EITHER, ["east/raw"], ["west/model"], average=times, worst=times, deadline=150)
    project.add("other", "west", ["#train.o1"], ["east/other"])
    assert project.run()["train"].met and project.ran == ["train.i1-to-west", "train@west", "other@west"]
    assert {each.id: each.promised for each in project.plan(force=True).applications}["train"]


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
        return sorted(
            tmp_path.glob("west/.paceline-outputs/.copies/**/east/[a-z]*"), key=lambda each: each.name
        )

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


def random_graph(seed, folder, **keys):
    random, project = Random(seed), Spread(folder, seed=seed)
    for number in range(5):
        inputs = [f"#s{each}.o1" for each in random.sample(range(number), min(number, 2))] or ["east/raw"]
        cluster = random.choice([*NAMES, EITHER, EITHER[::-1]])
        project.add(f"s{number}", cluster, inputs, [f"{random.choice(NAMES)}/s{number}"], **keys)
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


@pytest.mark.parametrize(
    "seed", [10, *(pytest.param(each, marks=pytest.mark.slow) for each in range(11, 40))]
)
def test_improvements_and_upgrades_leave_no_result_that_rests_on_an_old_copy(tmp_path, seed):
    random = Random(seed)
    project = random_graph(seed, tmp_path, levels=[1, 2], average=[2, 6], worst=[8, 300])
    for deadline in (random.uniform(40, 120), random.uniform(60, 400), 3000):
        project.top["deadline"] = round(deadline)
        if random.random() < 0.3:
            project.write("east/raw/rows", str(deadline))
        project.run()
        assert project.result.status == "succeeded" and not project.stale() and not project.leftovers()
    assert {each.level for each in project.result.applications if each.id in project.applications} == {2}


def test_a_copy_that_a_failed_attempt_has_changed_is_not_read_again(tmp_path):
    project = Spread(tmp_path)
    project.add("train", "west", ["east/raw"], ["west/model"], retries=1)

    def spoil(spec):
        project.extras = {}
        Path(spec.copies[0], "rows").write_text("spoilt")
        raise ScriptFailed("The script exited with status 1.")

    project.extras["train"] = spoil
    assert project.run()["train"].attempts == 2 and project.result.status == "succeeded"
    assert not project.stale()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_a_cluster_lost_among_late_inputs_optional_steps_and_improvements_hangs_nothing(tmp_path, seed):
    random = Random(seed)
    project = random_graph(seed, tmp_path, levels=[1, 2], average=[2, 6], worst=[8, 300])
    late = {"path": f"{random.choice(NAMES)}/late", "wait": 40, "marker": "_SUCCESS"}
    random.choice(project.configuration)["i"].append(late)
    project.applications["s4"]["optional"] = random.random() < 0.5
    project.top |= {"deadline": random.randint(30, 150), "slots": random.choice([1, 2, None])}
    arrive = [partial(project.write, f"{late['path']}/{name}", "") for name in ("rows", "_SUCCESS")]
    project.timers += [(random.choice([3, 25, 500]), lambda: [each() for each in arrive])]
    project.lose(random.choice(NAMES), at=random.uniform(0, 70))
    project.run()
    assert project.result.status != "succeeded" or not project.stale()
    project.nodes.down.clear()
    for each in arrive:
        each()
    project.run()
    assert project.result.status == "succeeded" and not project.stale() and not project.leftovers()
