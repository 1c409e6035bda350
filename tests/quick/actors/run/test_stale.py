"""`stale-ok` over several nights, through the real run loop, controller and store."""

import asyncio
import json
import shutil
from datetime import date, datetime, timedelta
from pathlib import Path

import pytest
from fake_backend import ScriptFailed
from fake_clusters import Spread
from fake_project import Project

import paceline
from paceline.api.planning.plan import plan
from paceline.api.run import run_job
from paceline.dsl.backfill.merge import load_backfill
from paceline.dsl.load import PipelineFiles
from paceline.report.page import render
from paceline.report.recorded import report_of_run

DAYS = [f"2026-01-0{day}" for day in range(1, 8)]
SHORT, AMPLE = 200, 5000


class Nightly(Project):
    """Each application writes its name and what it has read. `train` does not fit a `SHORT` night."""

    def __init__(self, folder, model="out/model", **keys):
        super().__init__(folder)
        self.top, self.given, self.today, self.saw = {"parameters": {"day": None}}, {}, None, {}
        self.add("train", i=["in/{day}"], o=[model], seconds=(1000,), **{"stale-ok": "3d", **keys})
        self.add("score", i=["#train.o1", "in/{day}"], o=["out/scores/{day}"])
        self.night(1)

    def add(self, name, i=(), o=(), after=(), seconds=(1,), **keys):
        super().add(name, i, o, after, seconds, **keys)
        self.applications[name]["args"] += [f"{{i{n + 1}}}" for n in range(len(i))]

    def night(self, number):
        self.given["day"] = DAYS[number - 1]
        self.write(f"in/{DAYS[number - 1]}", str(number))
        return self

    def write(self, folder, text):
        (self.folder / folder).mkdir(parents=True, exist_ok=True)
        (self.folder / folder / "part").write_text(text)

    def rows(self, folder):
        return sorted(each.read_text() for each in (self.folder / folder).glob("part*"))

    def load(self):
        document = {"spark-applications": [*self.applications.values()], "configuration": self.configuration}
        (self.folder / "p.json").write_text(json.dumps(document | self.top))
        return paceline.load(self.folder / "p.json", parameters=self.given, today=self.today)

    def statuses(self, deadline):
        return [each.status for each in self.run(deadline=deadline).values()]

    def planned(self, **options):
        return plan(self.load(), deadline=SHORT, **options).applications[0]

    async def _script(self, actor):
        application, spec = actor.application, actor.spec
        self.ran.append(application.id)
        read = [
            actor.session.ports[actor.key_of(place)]
            if source.kind == "memory"
            else Path(place, "part").read_text()
            for source, place in zip(spec.sources, actor.inputs, strict=True)
        ]
        self.saw[application.id] = row = f"{application.plain_id}({','.join(read)})"
        await asyncio.sleep(application.average[spec.level - 1])
        if extra := self.extras.get(application.id):
            await extra(actor)
        for output, place in zip(application.outputs, spec.outputs, strict=True):
            if output.kind == "memory":
                actor.session.ports[actor.key_of(place)] = row
            else:
                Path(place).mkdir(exist_ok=True, parents=True)
                Path(place, f"part-{spec.run}" if output.write == "append" else "part").write_text(row)


@pytest.fixture(params=["out/model", "out/{day}/model"])
def nights(request, tmp_path):
    """After a first night with time for all."""
    nights = Nightly(tmp_path, request.param)
    nights.run(deadline=AMPLE)
    nights.first_run, nights.model = nights.result.run, request.param.format(day=DAYS[0])
    return nights.night(2)


APPENDED = [{"path": "out/rows", "write": "append"}]


def test_a_short_night_runs_on_the_old_output_and_says_so_and_the_next_with_time_refreshes_it(nights):
    nights.top["on-event"] = ["sh", "-c", "cat >> events"]
    planned = nights.planned()
    assert (planned.action, planned.level) == ("stale", 1) and "there is no room for it" in planned.why
    assert nights.statuses(SHORT) == ["stale", "succeeded"] and nights.result.met
    assert nights.rows(f"out/scores/{DAYS[1]}") == ["score(train(1),2)"]
    (stale,) = nights.result.to_dict()["stale"]
    outputs = [str(nights.folder / nights.model)]
    assert stale | {"age": 0} == {
        "application": "train",
        "run": nights.first_run,
        "age": 0,
        "outputs": outputs,
        "affects": ["score"],
    }
    assert nights.result.warnings[-1].startswith(
        f"train is stale: its outputs are still the result of run {nights.first_run}"
    )
    events = [json.loads(line) for line in (nights.folder / "events").read_text().splitlines()]
    assert [each["event"] for each in events] == ["stale", "end"] and events[0]["stale"] == stale
    report = report_of_run(nights.state, nights.result.run)
    assert report.quality == 0.5 and "train is stale: its outputs are from run" in render(report)

    assert nights.statuses(SHORT) == ["stale", "reused"] and not nights.backend.sessions
    assert nights.night(3).statuses(SHORT) == ["stale", "succeeded"]
    assert nights.statuses(AMPLE) == ["succeeded", "succeeded"] and "stale" not in nights.result.to_dict()
    assert nights.rows(f"out/scores/{DAYS[2]}") == ["score(train(3),3)"]
    assert nights.statuses(SHORT) == ["reused", "reused"]
    nights.night(4).run(deadline=SHORT)
    assert nights.saw["score"] == "score(train(3),4)"


def test_an_improvement_refreshes_it_in_the_same_run_and_the_notification_waits(nights):
    nights.applications["train"] |= {"average": [50], "worst": [1000]}
    nights.add("notify", i=["#train.o1", "#score.o1"])
    assert nights.statuses(SHORT) == ["succeeded"] * 3 and not nights.result.stale
    assert nights.ran == ["score", "train", "score", "notify"] and not nights.result.warnings
    assert nights.saw["notify"] == "notify(train(2),score(train(2),2))"
    assert nights.statuses(SHORT) == ["reused", "reused", "succeeded"]


def test_a_refresh_that_would_be_late_leaves_it_stale(nights):
    async def linger(_actor):
        await asyncio.sleep(1000)

    nights.applications["train"] |= {"average": [50], "worst": [1000]}
    nights.extras["train"] = linger
    assert nights.statuses(SHORT) == ["stale", "succeeded"] and nights.result.met
    assert nights.ran == ["score", "train"] and nights.rows(nights.model) == ["train(1)"]


@pytest.mark.parametrize(
    ("change", "objection"),
    [
        (lambda nights: nights.write(nights.model, "edited"), "model changed"),
        (lambda nights: shutil.rmtree(nights.folder / nights.model), "model is missing"),
        (lambda nights: (nights.folder / "step.py").write_text("pass"), "step.py changed"),
        (lambda nights: nights.applications["train"]["args"].append("--new"), "the argument list changed"),
        (lambda nights: nights.configuration[0].update(o=["out/other"]), "was written to other outputs"),
        (lambda nights: nights.night(5), f"its last result is for day={DAYS[0]}"),
        (lambda nights: shutil.rmtree(nights.state / "results"), "it has no earlier result"),
    ],
)
def test_a_result_that_is_more_than_out_of_date_is_not_used(nights, change, objection):
    change(nights)
    planned = nights.planned(overwrite=True)
    assert planned.action == "run" and planned.stale_ok.startswith("cannot be left stale: ")
    assert planned.stale_ok.endswith(objection)


def test_age_and_force_and_a_run_that_cannot_leave_it_says_why(nights):
    assert nights.planned(now=datetime.now() + timedelta(hours=71)).action == "stale"
    assert "old, and stale-ok allows 72h" in nights.planned(now=datetime.now() + timedelta(hours=73)).stale_ok
    assert nights.planned(force=True).stale_ok.endswith("--force was given")
    shutil.rmtree(nights.folder / nights.model)
    assert nights.statuses(SHORT) == ["succeeded", "succeeded"] and not nights.result.met
    assert nights.result.warnings[0].startswith("train cannot be left stale: output ")


def test_a_later_day_s_result_is_not_used_for_an_earlier_day(tmp_path):
    nights = Nightly(tmp_path).night(2)
    nights.run(deadline=AMPLE)
    assert nights.night(1).planned().stale_ok.endswith(f"its last result is for day={DAYS[1]}")


def test_the_latest_day_is_used_though_an_earlier_one_was_made_since(tmp_path):
    nights = Nightly(tmp_path, "out/{day}/model")
    for number in (2, 1):
        nights.night(number).run(deadline=AMPLE)
    nights.night(3).run(deadline=SHORT)
    assert nights.saw["score"] == "score(train(2),3)"


def test_only_parameters_that_bear_on_it_must_be_the_same(tmp_path):
    nights = Nightly(tmp_path, "out/{month}/{today}/model")
    nights.top["parameters"] |= {"region": "eu", "mail": "a", "month": "{day:%Y%m_%d}"}
    nights.add("clean", o=["out/clean"], env={"REGION": "{region}"})
    nights.configuration[0]["after"] = ["clean"]
    nights.applications["score"]["env"] = {"MAIL": "{mail}"}
    nights.today = date.today() - timedelta(days=1)
    nights.run(deadline=AMPLE)
    nights.today, nights.given["mail"] = None, "b"
    assert nights.night(2).run(deadline=SHORT)["train"].status == "stale"
    nights.given["region"] = "us"
    planned = plan(nights.load(), deadline=SHORT).applications[1]
    assert planned.stale_ok.endswith("its last result is for region=eu")


def test_a_reader_that_would_look_at_today_s_path_rules_out_another_day_s(nights):
    nights.add("copy", o=["out/copy"], after=["train"])
    assert nights.planned().action == ("stale" if nights.model == "out/model" else "run")


@pytest.mark.parametrize("port", ["out/features", "mem:features"])
def test_an_append_of_the_old_output_is_not_repeated(tmp_path, port):
    nights = Nightly(tmp_path)
    nights.add("static", o=["mem:static"])
    nights.add("features", i=["#train.o1", "#static.o1"], o=[port])
    nights.add("log", i=["#features.o1"], o=APPENDED)
    nights.run(deadline=AMPLE)
    assert nights.night(2).run(deadline=SHORT)["log"].status == "reused"
    nights.applications["train"] |= {"average": [150], "worst": [1000], "repeatable": False}
    assert nights.run(deadline=SHORT)["log"].status == "reused"
    nights.night(3).run(deadline=AMPLE)
    assert nights.rows("out/rows") == [f"log(features(train({day}),static()))" for day in (1, 3)]


def test_the_refresh_does_not_append_that_day_again(nights):
    nights.add("log", i=["#score.o1"], o=APPENDED)
    nights.run(deadline=SHORT)
    for score in ("succeeded", "reused"):
        assert nights.statuses(AMPLE) == [score, score, "reused"]
        assert "when train was stale, and does not append them again" in nights.result.warnings[0]
    assert nights.rows("out/rows") == ["log(score(train(1),2))"]
    shutil.rmtree(nights.folder / "out/rows")
    nights.run(deadline=AMPLE)
    nights.night(3).run(deadline=AMPLE)
    assert nights.rows("out/rows") == [f"log(score(train({day}),{day}))" for day in (2, 3)]


def test_new_data_at_the_same_path_is_appended_after_a_stale_night(tmp_path):
    nights = Nightly(tmp_path)
    nights.configuration[0]["i"], nights.configuration[1] = (
        ["raw"],
        {"id": "score", "i": ["#train.o1", "raw"], "o": APPENDED},
    )
    for number, deadline in enumerate((AMPLE, SHORT, AMPLE), 1):
        nights.write("raw", "x" * number)
        nights.run(deadline=deadline)
    assert nights.rows("out/rows") == ["score(train(x),x)", "score(train(x),xx)", "score(train(xxx),xxx)"]


def test_a_resume_goes_on_with_the_stale_result_that_finished_work_has_used(nights):
    async def fail(_actor):
        raise ScriptFailed("no")

    nights.add("notify", i=["#score.o1"])
    nights.add("export", i=["#train.o1"], o=["out/export"], after=["notify"])
    nights.extras["export"] = fail
    assert nights.statuses(SHORT) == ["stale", "succeeded", "succeeded", "failed"]
    nights.extras.clear()
    assert nights.resume(deadline=AMPLE)["train"].status == "stale"
    assert nights.ran == ["export"] and nights.rows("out/export") == ["export(train(1))"]


def test_a_failure_is_not_hidden_behind_the_old_result(nights):
    async def fail(_actor):
        raise ScriptFailed("no")

    nights.extras["train"] = fail
    assert nights.statuses(AMPLE) == ["failed", "skipped"]


@pytest.mark.parametrize(
    ("wait", "arrives", "status"), [(True, 20, "succeeded"), (True, None, "stale"), (10, 20, "stale")]
)
def test_a_late_input_is_waited_for_only_while_there_is_time_to_use_it(tmp_path, wait, arrives, status):
    nights = Nightly(tmp_path, average=[100], worst=[100])
    nights.configuration[0]["i"] = [{"path": "late/{day}", "wait": wait, "marker": "part"}]
    nights.add("log", i=["#score.o1"], o=APPENDED)
    nights.write(f"late/{DAYS[0]}", "1")
    nights.run(deadline=AMPLE)
    if arrives:
        nights.at(arrives, lambda: nights.write(f"late/{DAYS[1]}", "2"))
    assert nights.night(2).statuses(SHORT) == [status, "succeeded", "succeeded"]
    assert nights.result.elapsed < (100 if status == "stale" else SHORT)
    assert len(nights.result.warnings) == (status == "stale")
    if status == "stale":
        nights.write(f"late/{DAYS[1]}", "2")
    nights.run(deadline=AMPLE)
    assert nights.rows("out/model") == ["train(2)"] and len(nights.rows("out/rows")) == 2


def test_a_backfill_makes_every_day_and_its_last_can_be_left(nights):
    nights.night(3).load()
    days = load_backfill(PipelineFiles([nights.folder / "p.json"]), {}, {"day": DAYS[1:3]}, in_order=False)
    outcome = nights._execute(lambda clock: run_job(days, clock, {"deadline": SHORT}, state=None, only=()))
    assert {each.status for each in outcome.values()} == {"succeeded"}
    assert nights.night(4).statuses(SHORT) == ["stale", "succeeded"]
    assert nights.saw["score"] == "score(train(3),4)"


@pytest.mark.parametrize(
    ("written", "outputs", "fault"),
    [
        ("soon", ["out/a"], "must be an age such as 3d"),
        (True, ["out/a"], "must be an age such as 3d"),
        ({"age": "3d", "worth": 1}, ["out/a"], "must be an age such as 3d"),
        (0, ["out/a"], "must be more than 0"),
        ({"age": "3d", "value": 1}, ["out/a"], "its value must be below 1"),
        ("3d", [], "it has no outputs"),
        ("3d", ["mem:a"], "does not outlast its run"),
        ("3d", APPENDED, "no later run would make up for the rows"),
    ],
)
def test_what_cannot_be_left_is_refused_but_not_for_a_default(tmp_path, written, outputs, fault):
    nights = Nightly(tmp_path)
    nights.add("other", o=outputs, **{"stale-ok": written})
    with pytest.raises(paceline.PipelineError, match=fault):
        nights.load()
    del nights.applications["other"]["stale-ok"]
    nights.top["defaults"], nights.applications["train"]["stale-ok"] = {"stale-ok": "36h"}, "no"
    ages = [each.stale_ok and each.stale_ok.age for each in nights.load().applications]
    assert ages == [None, 36 * 3600, 36 * 3600 if outputs == ["out/a"] else None]


def test_a_stale_result_is_read_from_another_cluster(tmp_path):
    project = Spread(tmp_path)
    project.add("train", "west", ["east/raw"], ["west/model"], average=300, **{"stale-ok": "1d"})
    project.add("score", "east", ["#train.o1", "east/raw"], ["east/scores"])
    project.run()
    project.write("east/raw/rows", "second night")
    project.run(deadline=200)
    assert project.result.met and [each.application for each in project.result.stale] == ["train"]
    assert project.stale() == [] and not any(each.startswith("train@") for each in project.ran)
    project.run()
    assert project.stale() == [] and "train@west" in project.ran
