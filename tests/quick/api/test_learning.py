"""Whose times a pipeline uses, through real runs on the fake back end."""

import asyncio
import shutil
from pathlib import Path

import pytest
from fake_backend import FakeBackend

import paceline
from paceline.api.planning.plan import plan, simulate
from paceline.api.run import run_job
from paceline.controller.timing import Observation
from paceline.dsl.backfill.merge import load_backfill
from paceline.dsl.load import PipelineFiles
from paceline.store.history import add_to_history

TRAIN = """
deadline: 8h
spark-applications: [{id: train, path: a.py, levels: [5, 25, 100]}]
configuration: [{id: train, o: out/m}]
"""
NOTIFY = """
spark-applications: [{id: notify, command: [echo, done], timeout: 10}]
configuration: [{id: notify, after: train}]
"""
DAYS = """
deadline: 1h
parameters: {days: null}
spark-applications:
  - {id: fit, for-each: "{days}", command: [sh, -c, "echo {quality} > {o1}"], levels: [1, 2, 3]}
configuration: [{id: fit, o: "out/{item}"}]
"""


@pytest.fixture(autouse=True)
def _in_project(tmp_path, monkeypatch):
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    monkeypatch.chdir(tmp_path)


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).with_name("a.py").touch()
    Path(name).write_text(text)
    return name


def run(pipeline, seconds=lambda name, level: 10 * level, state=None, **settings):
    """The level at which each application first ran."""
    first = {}

    async def script(actor):
        first.setdefault(actor.application.id, actor.spec.level)
        await asyncio.sleep(seconds(actor.application.id, actor.spec.level))
        for location in actor.spec.outputs:
            Path(location).write_text("rows")

    backend = FakeBackend(script, start_up=1.0)
    result = backend.execute(
        run_job(pipeline, backend.clock, settings, state=state, only=()), lambda news: None
    )
    assert result.status == "succeeded"
    return first


def planned(*sources, state=None, **parameters):
    found = plan(paceline.load(*sources, parameters=parameters), state=state, force=True, overwrite=True)
    return {each.id: each for each in found.applications}


def has_times(*sources, state=None):
    return planned(*sources, state=state)["train"].average is not None


@pytest.mark.parametrize("notify", [NOTIFY, NOTIFY.replace(", timeout: 10", "")], ids=["timeout", "none"])
def test_a_last_echo_does_not_lower_the_step_before_it(notify):
    write("p.yaml", TRAIN.replace("100]", "100], average: [1m, 2m, 5m]"))
    assert planned("p.yaml")["train"].level == 3
    assert planned("p.yaml", write("notify.yaml", notify))["train"].level == 3
    assert plan(paceline.load("p.yaml", "notify.yaml")).promised is ("timeout" in notify)


def test_a_new_day_starts_from_the_times_of_earlier_days():
    write("p.yaml", DAYS)
    assert run(paceline.load("p.yaml", parameters={"days": "2026-01-01"})) == {"fit.2026-01-01": 1}
    (found,) = planned("p.yaml", days="2026-01-02").values()
    assert found.level == 3 and found.source.endswith("from the other copies of fit")
    assert "earlier script" not in found.source
    assert run(paceline.load("p.yaml", parameters={"days": "2026-01-02"})) == {"fit.2026-01-02": 3}


def test_copies_learn_from_each_other_within_a_run():
    pipeline = paceline.load(write("p.yaml", DAYS), parameters={"days": "a,b,c,d"})
    assert [each.level for each in simulate(pipeline, slots=1).applications] == [1, 1, 1, 1]
    simulated = simulate(pipeline, slots=1, actual={name: [10, 20, 30] for name in pipeline.by_id})
    assert [each.level for each in simulated.applications][:2] == [1, 3]
    assert list(run(pipeline, slots=1).values()) == [1, 3, 3, 3]


def test_the_days_of_a_backfill_learn_from_each_other_within_a_run_and_teach_the_nights():
    write("p.yaml", "parameters: {day: null}" + TRAIN.replace("out/m", '"out/{day}"'))
    days = load_backfill(PipelineFiles(["p.yaml"]), {}, {"day": "2026-01-01..2026-01-03"}, in_order=False)
    assert list(run(days, slots=1, deadline=3600).values()) == [1, 3, 3]
    assert planned("p.yaml", day="2026-01-04")["train"].level == 3


def test_what_copies_learn_within_a_run_keeps_the_deadline():
    pipeline = paceline.load(write("p.yaml", DAYS), parameters={"days": ",".join("abcdefghijkl")})
    result = simulate(pipeline, slots=1, deadline=260, actual={name: [10, 20, 30] for name in pipeline.by_id})
    assert 200 < result.elapsed <= 260


def test_a_copy_keeps_to_its_own_times():
    pipeline = paceline.load(write("p.yaml", DAYS), parameters={"days": "small,large"})
    run(pipeline, lambda name, level: 100 if name == "fit.large" else 5, slots=1, policy="fixed:3")
    found = planned("p.yaml", days="small,large,new")
    assert found["fit.small"].worst < 20 and found["fit.large"].average > 90
    assert found["fit.new"].worst > 100


@pytest.mark.parametrize("state", [None, "shared"])
def test_another_pipeline_with_the_same_id_has_its_own_times(state):
    run(paceline.load(write("one/p.yaml", TRAIN)), state=state, policy="fixed:3")
    other = write("two/p.yaml" if state else "one/other.yaml", TRAIN.replace("out/m", "out/other"))
    assert not has_times(other, state=state)
    run(paceline.load(other), lambda name, level: 500, state=state, policy="fixed:3")
    averages = [planned(each, state=state)["train"].average for each in ("one/p.yaml", other)]
    assert averages == pytest.approx([30, 500], rel=0.1)


@pytest.mark.parametrize("state", [None, "shared"])
def test_times_outlast_an_overlay_an_added_file_an_edit_a_move_and_a_rename(state):
    run(paceline.load(write("one/p.yaml", TRAIN)), state=state)
    overlay = write("one/prod.yaml", "{overlay: true, spark-applications: [{id: train, env: {A: b}}]}")
    assert has_times("one/p.yaml", overlay, state=state)
    assert has_times(write("one/first.yaml", NOTIFY), "one/p.yaml", state=state)
    Path("one/p.yaml").rename("one/renamed.yaml")
    assert has_times("one/renamed.yaml", state=state)
    Path("one/renamed.yaml").rename("one/p.yaml")
    Path("one/a.py").write_text("edited = True")
    assert has_times("one/p.yaml", state=state)
    shutil.move("one", "moved")
    assert has_times("moved/p.yaml", state=state)


def test_a_deleted_pipeline_leaves_its_times_to_no_stranger():
    run(paceline.load(write("p.yaml", TRAIN)))
    Path("p.yaml").unlink()
    Path("b.py").write_text("other = True")
    assert not has_times(write("other.yaml", TRAIN.replace("a.py", "b.py")))


def test_pipelines_made_of_dicts_are_told_apart_by_their_programs():
    def document(script):
        return {"spark-applications": [{"id": "train", "path": script}], "configuration": [{"id": "train"}]}

    run(paceline.load(document(write("one.py", "a = 1"))))
    assert not has_times(document(write("two.py", "a = 2")))
    assert has_times(document(write("one.py", "a = 3")))


def test_an_old_time_with_no_journal_counts_until_another_pipeline_shows_that_it_is_its_own():
    one = paceline.load(write("p.yaml", TRAIN))
    Path("b.py").write_text("other = True")
    other = write("other.yaml", TRAIN.replace("a.py", "b.py"))
    old = Observation("train", plan(one).conditions.code["train"], 1, "5", 10, 0, "old", 2)
    add_to_history(Path(".paceline"), [old])
    assert has_times("p.yaml") and has_times(other)
    run(one)
    assert not has_times(other)
