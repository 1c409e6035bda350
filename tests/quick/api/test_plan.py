"""`simulate` and `plan`, from a pipeline file."""

import json

import pytest
import typer

import paceline
from paceline.api.planning.plan import plan
from paceline.cli.commands import plan as commands
from paceline.controller.timing import Observation, StartUp
from paceline.store.history import add_to_history
from paceline.store.reuse.assessment import Verdict
from paceline.store.reuse.conditions import conditions_of

CLEAN = {"id": "clean", "average": 20, "worst": 30}
TRAIN = {"id": "train", "levels": [5, 25, 100], "average": [20, 50, 120], "worst": [25, 60, 150]}


@pytest.fixture
def write(tmp_path):
    def pipeline_file(*applications, **settings):
        (tmp_path / "a.py").touch()
        ids = [each["id"] for each in applications]
        document = {
            "spark-applications": [{"path": "a.py", **each} for each in applications],
            "configuration": [
                {"id": name, "o": [f"out/{name}-{{today}}"], "after": ids[:index][-1:]}
                for index, name in enumerate(ids)
            ],
        }
        (tmp_path / "p.json").write_text(json.dumps(document | settings))
        return tmp_path / "p.json"

    return pipeline_file


def command(capsys, *arguments):
    app = typer.Typer()
    app.command()(commands.plan)
    app.command()(commands.simulate)
    return app(list(map(str, arguments)), standalone_mode=False), capsys.readouterr().out


@pytest.mark.parametrize(
    ("actual", "level", "elapsed"),
    [
        ("average", 3, 140),
        ("worst", 2, 90),
        ({"clean": [125]}, 1, 145),
        ({"clean": 1, "train": (1, 2, 3)}, 3, 4),
    ],
)
def test_simulate_with_times_in_the_file_adds_nothing(write, actual, level, elapsed):
    result = paceline.simulate(paceline.load(write(CLEAN, TRAIN)), deadline=170, actual=actual).to_dict()
    assert (result["applications"][1]["level"], result["elapsed"], result["met"]) == (level, elapsed, True)
    assert result["applications"][0]["start"] == 0


@pytest.mark.parametrize(
    ("actual", "cause"),
    [
        ("typical", "average"),
        (None, "average"),
        ({"trian": [1, 2, 3]}, "train"),
        ({"train": [1, 2]}, "3 level"),
        *(
            ({"clean": [bad]}, "seconds")
            for bad in (-1, "5", True, None, float("nan"), float("inf"), 10**400)
        ),
    ],
)
def test_a_bad_actual_names_its_cause(write, actual, cause):
    with pytest.raises(paceline.PipelineError, match=cause):
        paceline.simulate(paceline.load(write(CLEAN, TRAIN)), actual=actual)


def test_simulate_with_learned_times_adds_the_start_up(write, tmp_path):
    pipeline = paceline.load(write({"id": "clean"}))
    assert "gives none to clean" in paceline.simulate(pipeline).warnings[0]
    code = conditions_of(pipeline, cores=2).code["clean"]
    seen = [Observation("clean", code, 1, "null", 10, at, f"run{at}", cores=2) for at in range(5)]
    add_to_history(tmp_path / ".paceline", seen, StartUp(17, 0))
    (clean,) = paceline.simulate(pipeline).applications
    assert clean.start == 17 and clean.end == pytest.approx(27, rel=0.1)


def test_plan_gives_deadlines_that_do_what_it_says(write):
    pipeline = paceline.load(write(CLEAN, TRAIN))
    free = plan(pipeline)
    assert free.promised is None and free.critical_path == ("clean", "train")
    assert free.shortest_deadline == free.start_up.worst + 30.5 + 25.5 + free.shutdown
    assert free.top_quality_deadline == free.start_up.average + 20.5 + 150.5 + free.shutdown
    at_shortest, below = (plan(pipeline, deadline=free.shortest_deadline - less) for less in (0, 0.1))
    assert (at_shortest.promised, at_shortest.chance, below.promised) == (True, 1, False)
    tops = [
        plan(pipeline, deadline=free.top_quality_deadline - less).applications[1].level for less in (0, 0.1)
    ]
    assert tops == [3, 2]


def test_the_chance_rises_with_the_deadline(write):
    pipeline = paceline.load(write(CLEAN, TRAIN))
    usual = plan(pipeline, deadline=1).elapsed
    chances = [plan(pipeline, deadline=usual + more).chance for more in (-40, 0, 10)]
    assert chances[0] == 0 and chances[1] == pytest.approx(0.5, abs=0.05) and chances[1] < chances[2] < 1


def test_with_measured_times_the_plan_gives_the_risk_in_place_of_a_promise(write, capsys, tmp_path):
    train = {
        "id": "train",
        "levels": [5, 25],
        "samples": [[20, 21, 19] * 4, [800, 900, 1000, 1100, 1200] * 3],
    }
    file = write(train | {"interruptible": False}, deadline=1250)
    pipeline = paceline.load(file)
    plans = [plan(pipeline, risk=risk) for risk in (None, "25%", 0)]
    assert [each.to_dict()["risk"] for each in plans] == [0.01, 0.25, None]
    for flags, level in (((), 1), (("--risk", "25%"), 2)):
        out = command(capsys, "simulate", file, "--json", *flags)[1]
        assert json.loads(out)["applications"][0]["level"] == level
    out = " ".join(command(capsys, "plan", file, "--html", tmp_path / "plan.html")[1].split())
    assert "Risk of a miss up to 1%" in out and "promise holds" not in out and "The promise" not in out
    assert "up to 1%" in (tmp_path / "plan.html").read_text()
    assert plan(paceline.load(write(CLEAN, TRAIN)), deadline=600).risk is None


def test_plan_promises_nothing_without_times(write):
    found = plan(paceline.load(write({"id": "clean"}, TRAIN)), deadline=9999)
    assert (found.promised, found.chance, found.shortest_deadline) == (False, None, None)
    assert found.applications[0].source == "no times" and "paceline profile" in found.warnings[0]


def test_the_plan_command_says_why_and_writes_nothing(write, capsys, tmp_path):
    file = write(CLEAN, TRAIN, deadline="06:00", timezone="Europe/Paris")
    code, out = command(
        capsys, "plan", file, "--json", "--now", "2026-01-31T04:59Z", "--only", "train", "--force"
    )
    document = json.loads(out)
    assert (code, document["version"], document["deadline"], document["promised"]) == (0, 1, 60, False)
    assert [each["action"] for each in document["applications"]] == ["skip", "run"]
    assert "--force" in document["applications"][1]["why"]
    code, out = command(capsys, "plan", file, "--deadline", "10m")
    assert code == 0 and "the promise holds" in out and "clean > train" in out
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.py", "p.json"]


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        (["--deadline", "45"], 0),
        (["--deadline", "45", "--actual", "worst"], 3),
        (["--deadline", "45", "--on-miss", "stop"], 3),
    ],
)
def test_the_simulate_command_exits_as_a_run_would(write, capsys, flags, code):
    assert command(capsys, "simulate", write(CLEAN, TRAIN), *flags)[0] == code


def test_now_sets_today_in_the_pipelines_zone(write, capsys):
    file = write(CLEAN, timezone="Asia/Tokyo")
    _, out = command(capsys, "simulate", file, "--json", "--now", "2026-01-31T20:00Z")
    assert json.loads(out)["applications"][0]["outputs"][0].endswith("clean-2026-02-01")


@pytest.mark.parametrize("name", ["plan", "simulate"])
def test_a_bad_now_names_its_cause(write, capsys, name):
    with pytest.raises(paceline.PipelineError, match="'teatime' is not an ISO timestamp"):
        command(capsys, name, write(CLEAN), "--now", "teatime")


def test_plan_says_what_would_be_reused_and_what_improved(write, monkeypatch):
    verdicts = {"clean": Verdict(1, "unchanged since run A"), "train": Verdict(2, "unchanged since run A")}
    monkeypatch.setattr("paceline.api.planning.plan.assess_with_stale", lambda *_, **__: verdicts)
    pipeline = paceline.load(write(CLEAN, TRAIN))
    tight, loose = (plan(pipeline, deadline=seconds) for seconds in (0.5, 999))
    assert [(each.action, each.why) for each in tight.applications] == [
        ("reuse", "unchanged since run A")
    ] * 2
    assert (tight.promised, tight.elapsed, tight.start_up) == (True, 0, None)
    assert [(each.action, each.level) for each in loose.applications] == [("reuse", 1), ("run", 3)]
    assert plan(pipeline, deadline=tight.top_quality_deadline).applications[1].level == 3
