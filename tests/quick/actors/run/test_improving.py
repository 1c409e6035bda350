"""Time that is left over goes on higher levels, through the real run loop, controller and store."""

import asyncio
import json
from collections import Counter
from pathlib import Path

import pytest
from fake_backend import Crash, ScriptFailed
from fake_project import Project

import paceline
from paceline.api.planning.plan import plan
from paceline.api.run import run_job
from paceline.dsl.backfill.merge import load_backfill
from paceline.dsl.load import PipelineFiles
from paceline.store.history import read_history
from paceline.store.journal.records import PassBegan, PassEnded


class FirstRun(Project):
    """No application has times. Each writes its level, followed by what it has read."""

    def __init__(self, folder):
        super().__init__(folder)
        self.seconds, self.saw = {}, {}

    def add(self, name, i=(), o=(), after=(), seconds=(1,), **keys):
        super().add(name, i, o, after, seconds, **keys)
        application, self.seconds[name] = self.applications[name], seconds
        del application["average"], application["worst"]
        application.get("args", application.get("command")).extend(f"{{i{n + 1}}}" for n in range(len(i)))
        application |= keys

    def holds(self, name):
        return (self.folder / "out" / name / "part").read_text()

    @property
    def passes(self):
        return [dict(each.published) for each in self.records if isinstance(each, PassEnded)]

    async def _script(self, actor):
        application, spec = actor.application, actor.spec
        self.ran.append(application.id)
        read = [
            actor.session.ports[actor.key_of(place)]
            if source.kind == "memory"
            else Path(place, "part").read_text()
            for source, place in zip(spec.sources, actor.inputs, strict=True)
        ]
        self.saw[application.id] = row = f"{application.plain_id}{spec.level}({','.join(read)})"
        await asyncio.sleep(self.seconds[application.plain_id][spec.level - 1])
        for output, place in zip(application.outputs, spec.outputs, strict=True):
            if output.kind == "memory":
                actor.session.ports[actor.key_of(place)] = row
            else:
                Path(place).mkdir(exist_ok=True, parents=True)
                Path(place, "part").write_text(row)
        if extra := self.extras.get(application.id):
            await extra(actor)


@pytest.fixture
def project(tmp_path):
    project = FirstRun(tmp_path)
    project.add("train", o=["out/train"], seconds=(2, 4, 8))
    project.add("score", i=["#train.o1"], o=["out/score"])
    project.add("notify", i=["#score.o1"])
    return project


def noting(op, text, *, from_level=1):
    async def extra(actor):
        if actor.spec.level >= from_level and not actor.application.repeatable:
            with open(Path(actor.spec.scratch, "writes.jsonl"), "a") as notes:
                print(json.dumps({"op": op, "path": text}), file=notes)

    return extra


def assert_the_first_result_stands(project, outcome):
    assert project.result.met and outcome["train"].level == 1 and outcome["train"].error is None
    assert (
        project.holds("score") == "score1(train1())" and project.saw["notify"] == "notify1(score1(train1()))"
    )
    assert project.ran.count("notify") == 1 and not list(project.folder.rglob(".staging-*"))


def test_a_first_run_ends_at_the_top_level_and_notifies_once_of_that(project):
    outcome = project.run(deadline=600)
    assert project.ran == ["train", "score", "train", "score", "notify"]
    assert project.saw["notify"] == "notify1(score1(train3()))"
    train = outcome["train"]
    assert (train.status, train.level, train.attempts) == ("succeeded", 3, 2)
    assert train.reason == "pass 2: level 3 of 3, in place of level 1"
    assert project.result.to_dict()["improvements"][0]["published"] == {"train": 3, "score": 1}
    times = [each for each in read_history(project.state).observations if each.application != "notify"]
    assert [(each.level, round(each.seconds)) for each in times] == [(1, 2), (1, 1), (3, 8), (1, 1)]
    assert times[-1].upstream_levels == {"train": 3}

    assert project.run(deadline=600)["train"].level == 3 and project.ran == ["notify"]
    project.applications["train"]["env"] = {"DAY": "next"}
    assert project.run(deadline=600)["train"].level == 3 and project.ran == ["train", "score", "notify"]


@pytest.mark.parametrize(
    "settings", [{"improve": False}, {"policy": "safe"}, {"policy": "fixed:1", "improve": True}]
)
def test_a_run_can_end_at_its_first_result(project, settings):
    assert_the_first_result_stands(project, project.run(deadline=600, **settings))
    assert project.ran == ["train", "score", "notify"] and "improvements" not in project.result.to_dict()


def test_a_late_improvement_is_abandoned_in_time_and_teaches_the_history(project):
    project.seconds["train"] = (2, 500, 900)
    assert_the_first_result_stands(project, project.run(deadline=100))
    assert project.passes and not any(project.passes)
    assert any(each.level > 1 and not each.finished for each in read_history(project.state).observations)


def test_time_is_kept_for_the_timeout_of_what_waits(project):
    project.seconds |= {"train": (2, 500, 900), "notify": (79,)}
    project.applications["notify"]["timeout"] = 80
    assert_the_first_result_stands(project, project.run(deadline=120))
    assert project.passes


def test_after_a_level_fails_a_lower_one_is_tried(project):
    async def fail_at_the_top(actor):
        if actor.spec.level == 3:
            raise ScriptFailed("out of memory")

    project.extras["train"] = fail_at_the_top
    assert project.run(deadline=600)["train"].level == 2
    assert project.passes == [{}, {"train": 3, "score": 2}] and project.result.status == "succeeded"
    assert (
        "the earlier result stands: train failed at level 3 of 3: out of memory"
        in project.result.warnings[-1]
    )


def test_a_branch_that_succeeds_is_published_though_a_reader_in_another_fails(project):
    async def fail_again(actor):
        if project.ran.count("score") > 1:
            raise ScriptFailed("no")

    project.add("other", o=["out/other"], seconds=(2, 20))
    project.extras["score"] = fail_again
    assert_the_first_result_stands(project, project.run(deadline=600))
    assert project.holds("other") == "other2()" and project.passes == [{"other": 2}]


@pytest.mark.parametrize(
    "keys",
    [
        *({"o": [{"path": "out/load", "write": write}]} for write in ("append", "update", "in-place")),
        {"o": ["out/load"], "command": ["sh", "{o1}"]},
        {"o": ["out/load"], "repeatable": False},
        {"o": ["out/load"], "before-attempt": ["true"]},
    ],
)
def test_a_step_with_effects_runs_once_on_the_final_result_and_what_follows_is_improved(project, keys):
    project.add("load", i=["#train.o1"], **keys)
    project.add("fit", i=["#load.o1"], o=["out/fit"], seconds=(1, 2))
    project.run(deadline=600)
    assert project.holds("fit") == "fit2(load1(train3()))" and project.ran.count("load") == 1


def test_a_step_that_is_not_told_where_its_input_is_reads_only_the_final_result(project):
    project.add("follows", o=["out/follows"], after=["train"])
    project.add("untold", i=["#train.o1"], o=["out/untold"], args=["{o1}"])
    project.add("cleans", after=["score"], always=True)
    project.run(deadline=600)
    assert set(project.ran[4:]) == {"follows", "untold", "cleans", "notify"} and len(project.ran) == 8


@pytest.mark.parametrize("name", ["train", "score"])
def test_an_effect_that_is_seen_is_not_repeated(project, name):
    project.extras[name] = noting("effect", "wrote through JdbcRelationProvider")
    assert_the_first_result_stands(project, project.run(deadline=600))
    assert not project.passes
    assert f"{name} wrote through JdbcRelationProvider, so it runs only once" in project.result.warnings[-1]
    assert project.run(deadline=6000)["train"].status == "reused"
    project.applications[name] |= {"repeatable": True}
    assert project.run(deadline=6000)["train"].level == 3
    (project.state / "history.msgpack").unlink()
    project.applications["train"]["env"] = {"DAY": "next"}
    assert project.run(deadline=600)["train"].level == 3


@pytest.mark.parametrize("op", ["effect", "outdated"])
def test_an_improvement_that_was_stopped_from_something_is_not_published_though_it_exits_with_0(project, op):
    project.extras["train"] = noting(op, "/a", from_level=2)
    assert_the_first_result_stands(project, project.run(deadline=600))


@pytest.mark.parametrize(("seconds", "level"), [(4, 2), (900, 1)])
def test_memory_ports_are_those_of_the_result_that_stands(tmp_path, seconds, level):
    project = FirstRun(tmp_path)
    project.add("load", o=["mem:rows"])
    project.add("train", i=["#load.o1"], o=["mem:model"], seconds=(2, 3))
    project.add("score", i=["#train.o1"], o=["out/score"], seconds=(2, 4))
    project.add("notify", i=["#train.o1"])

    async def slow_down(_actor):
        if project.ran.count("train") == 2:
            project.seconds["score"] = (seconds, seconds)

    project.extras["train"] = slow_down
    project.run(deadline=100)
    assert project.saw["notify"] == f"notify1(train{level}(load1()))" and project.ran.count("load") == 1
    assert project.holds("score") == f"score{level}(train{level}(load1()))"
    assert project.result.met and not project.backend.sessions[0].ports


def test_a_reader_is_improved_on_the_memory_port_of_a_producer_that_is_too_slow_to_improve(tmp_path):
    project = FirstRun(tmp_path)
    project.add("load", o=["mem:rows"], seconds=(2, 5000), average=[2, 5000], worst=[2, 5000])
    project.add("train", i=["#load.o1"], o=["out/train"], seconds=(2, 3), average=[2, 3], worst=[2, 5000])
    project.run(deadline=100)
    assert project.holds("train") == "train2(load1())" and project.ran == ["load", "train", "train"]


@pytest.mark.parametrize(
    ("folder", "writer"), [("out/days", "total"), ("out/d*", "total"), ("out/late", "keep")]
)
def test_a_step_whose_input_folder_gains_this_run_s_result_is_not_repeated(tmp_path, folder, writer):
    project = FirstRun(tmp_path)
    for name in ("days", "late"):
        (tmp_path / "out" / name).mkdir(parents=True)
    project.add("total", i=[folder], o=["out/days/today"], seconds=(1, 2))
    project.add("keep", i=["#total.o1"], o=["out/late/today"])
    found = plan(project.load(), deadline=600)
    assert found.applications[0].runs_once == f"one of its inputs takes in an output of {writer}"
    assert not found.improves


def test_a_session_that_dies_for_good_in_an_improvement_takes_nothing_from_a_complete_result(project):
    def end_spark():
        project.backend.starts_sessions = False
        project.backend.sessions[0].kill()

    del project.applications["notify"], project.configuration[-1]
    project.at(7, end_spark)
    assert project.run(deadline=600)["train"].level == 1
    assert project.result.status == "succeeded" and project.passes == [{}]


def test_after_a_kill_a_resume_runs_what_was_waiting(project):
    def crash():
        raise Crash

    project.at(7, crash)
    outcome = project.run(deadline=600)
    assert [each.status for each in outcome.values()] == ["succeeded", "succeeded", "cancelled"]
    assert_the_first_result_stands(project, project.resume())
    assert project.ran == ["notify"]


def test_a_run_with_a_failure_does_not_improve(project):
    async def fail(_actor):
        raise ScriptFailed("no")

    project.add("other", o=["out/other"], seconds=(20,))
    project.extras["other"] = fail
    assert project.run(deadline=600)["notify"].status == "succeeded"
    assert not any(isinstance(each, PassBegan) for each in project.records)


def test_a_backfill_improves_no_day_whose_input_a_later_day_has_changed(tmp_path):
    project = FirstRun(tmp_path)
    project.add("merge", o=[{"path": "out/table", "write": "update"}], env={"DAY": "{day}"})
    project.add("train", i=["#merge.o1"], o=["out/{day}"], seconds=(2, 4), average=[2, 4], worst=[2, 9999])
    document = {
        "spark-applications": list(project.applications.values()),
        "configuration": project.configuration,
    }
    (tmp_path / "p.json").write_text(json.dumps(document | {"parameters": {"day": None}}))

    def backfill():
        days = load_backfill(PipelineFiles([tmp_path / "p.json"]), {}, {"day": "a,b"}, in_order=False)
        return project._execute(lambda clock: run_job(days, clock, {"deadline": 600}, state=None, only=()))

    backfill()
    assert Counter(project.ran) == {"merge@a": 1, "merge@b": 1, "train@a": 1, "train@b": 2}
    assert {name: each.level for name, each in backfill().items()}["train@b"] == 2 and not project.ran


def test_plan_and_simulate_foresee_an_improvement_and_name_what_runs_once(project):
    project.add("append", o=[{"path": "out/rows", "write": "append"}], seconds=(1, 2))
    first = paceline.simulate(project.load(), deadline=600, actual=project.seconds)
    assert [(each.level, each.attempts) for each in first.applications] == [(3, 2), (1, 2), (1, 1), (1, 1)]
    assert first.improvements[0].published == {"train": 3, "score": 1}
    found = plan(project.load(), deadline=600)
    assert [each.runs_once for each in found.applications] == [
        *(None, None, "it has no outputs", "its output out/rows is not staged")
    ]
    assert found.improves and not plan(project.load(), deadline=600, improve=False).improves
    project.applications["train"] |= {"average": [2, 4, 8], "worst": [2, 9999, 9999]}
    project.applications["score"] |= {"average": 1}
    train = plan(project.load(), deadline=600).applications[0]
    assert (train.level, train.reason) == (3, "pass 2: level 3 of 3, in place of level 1")


def test_an_output_that_cannot_be_taken_back_is_not_repeatable(project):
    project.add("append", o=[{"path": "out/rows", "write": "append"}], repeatable=True)
    with pytest.raises(paceline.PipelineError, match="this output is not staged"):
        project.load()
