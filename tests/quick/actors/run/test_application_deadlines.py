"""A deadline on an application, from the file to the result, through the real run loop in virtual time."""

import io
import json
import sys

import pytest
from fake_backend import ScriptFailed
from fake_project import Project
from rich.console import Console

import paceline
from paceline.api.planning.plan import plan
from paceline.api.runs import read_run, result_of
from paceline.cli.commands.runs import print_result
from paceline.cli.options import exit_code
from paceline.cli.views.live import RunView
from paceline.cli.views.plan import print_plan
from paceline.dsl.backfill.merge import load_backfill
from paceline.dsl.load import PipelineFiles
from paceline.report.page import headline, render
from paceline.report.planned import report_of_plan
from paceline.report.recorded import report_of_run
from paceline.store.journal.records import AttemptStarted, Notice

LATE = {"path": "in", "wait": True, "marker": "_DONE"}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def night(project, due, reads=()):
    project.add("archive", o=["out/archive"], seconds=[50, 200], command=True)
    project.add("train", i=reads, o=["out/model"], seconds=[10, 30, 90], command=True)
    project.add("report", i=["#train.o1"], o=["out/report"], seconds=[5], command=True, deadline=due)


def printed(show, *arguments):
    console = Console(file=io.StringIO(), width=200)
    show(*arguments, console)
    return console.file.getvalue()


def misses(project):
    return [each for each in project.records if isinstance(each, Notice) and each.kind == "likely-miss"]


def edited(project, **top):
    project.load()
    document = json.loads((project.folder / "p.json").read_text()) | top
    (project.folder / "p.json").write_text(json.dumps(document))
    return project.folder / "p.json"


@pytest.mark.parametrize("deadline", [None, 400])
def test_it_is_met_and_every_view_says_so(project, deadline):
    night(project, "1m")
    found = project.run(slots=1, deadline=deadline)
    result, document = project.result, project.result.to_dict()
    assert (found["train"].level, found["archive"].level, exit_code(result)) == (2, 2, 0)
    assert (document["deadline"], document["met"]) == (deadline, True)
    archive, _, report = document["applications"]
    assert (report["deadline"], report["met"], "met" in archive) == (60, True, False)
    assert 35 <= report["delivered"] < 40 and result_of(read_run(project.state, result.run)) == result
    assert "Deadline of 60.0 s for report: met, delivered at 3" in printed(print_result, result)
    page = report_of_run(project.state, result.run)
    assert headline(page).startswith("Met every deadline") and "s early" in render(page)
    assert page.step("train").planned.level == 2

    view = RunView(dict.fromkeys(found, 1), lambda: 20.0)
    for record in project.records[: [type(each) for each in project.records].index(AttemptStarted) + 1]:
        view.note(record)
    assert "Due in 40s: report" in printed(lambda console: console.print(view))

    assert project.run(slots=1, deadline=deadline, improve=False)["report"].met


def test_a_miss_gives_exit_code_3_though_the_run_is_in_time(project):
    night(project, 12)
    found = project.run(slots=1, deadline=400)
    assert (found["report"].met, project.result.met, exit_code(project.result)) == (False, False, 3)
    assert [each.applications for each in misses(project)] == [("report",)] and found["archive"].level == 2
    text = printed(print_result, project.result)
    assert (
        "for report: missed, delivered at 1" in text
        and "deadline of 400.0 s met; deadline missed for report" in text
    )
    assert headline(report_of_run(project.state, project.result.run)).startswith(
        "Missed the deadline for report by"
    )


def test_on_event_hears_whose_deadline_it_is(project, monkeypatch):
    night(project, 12)
    hook = [sys.executable, "-c", "import sys; open('events', 'a').write(sys.stdin.read())"]
    file = edited(project, **{"on-event": hook})
    monkeypatch.setattr(project, "load", lambda: paceline.load(file))
    project.run(slots=1)
    warning, end = map(json.loads, (project.folder / "events").read_text().splitlines())
    assert (warning["event"], warning["applications"], end["result"]["met"]) == (
        "likely-miss",
        ["report"],
        False,
    )


@pytest.mark.parametrize(
    ("due", "given", "met"),
    [(500, None, True), ("2026-01-01T06:00", None, False), ("2026-01-01T06:00", 900, None)],
)
def test_a_resume_keeps_it_unless_it_has_passed_and_a_new_one_is_given(project, due, given, met):
    async def fail(actor):
        raise ScriptFailed("boom")

    night(project, due)
    project.extras["report"] = fail
    first = project.run()["report"]
    assert (first.met, exit_code(project.result)) == (False, 1)
    project.extras.clear()
    again = project.resume(deadline=given)["report"]
    assert (again.status, again.met) == ("succeeded", met)
    assert any("set aside" in each for each in project.result.warnings) == (met is None)
    assert met is None or again.deadline <= first.deadline


@pytest.mark.parametrize("deadline", [None, 600])
def test_the_only_slot_is_kept_for_late_data_until_it_is_too_late(project, deadline):
    night(project, 45, [LATE])
    (project.folder / "in").mkdir()
    (project.folder / "in/rows").write_text("rows")
    project.at(20, (project.folder / "in/_DONE").touch)
    found = project.run(slots=1, deadline=deadline)
    assert found["report"].met and found["archive"].level == 2 and not misses(project)


@pytest.mark.parametrize(("deadline", "given_up"), [(None, 45), (600, 600)])
def test_data_that_never_comes_is_warned_of_and_holds_up_nothing_else(project, deadline, given_up):
    night(project, 45, [LATE])
    found = project.run(slots=1, deadline=deadline)
    assert (
        misses(project)[0].applications == ("report",) and "train still waits" in misses(project)[0].message
    )
    assert misses(project)[0].at == pytest.approx(45 - 1 - 10.5 - 5.5, abs=1)
    assert (found["archive"].level, found["train"].status, found["report"].met) == (2, "failed", False)
    assert (
        found["archive"].start < 30
        and f"deadline of {'10m' if deadline else '45s for report'}" in found["train"].reason
    )


def test_plan_and_simulate_judge_each_deadline(project):
    night(project, "06:00")
    project.applications["archive"]["deadline"] = "{today}T05:58:30"
    pipeline = paceline.load(edited(project, slots=2))
    now = f"{pipeline.today}T05:58"
    planned = plan(pipeline, now=now)
    assert [(each.deadline, each.promised) for each in planned.applications] == [
        (30, False),
        (None, None),
        (120, True),
    ]
    assert (planned.deadline, planned.promised, planned.applications[1].level) == (None, None, 3)
    text = " ".join(printed(print_plan, planned).split())
    assert (
        "Deadline for report 2m: the promise holds" in text
        and "archive 30s: the promise does not hold" in text
    )
    page = report_of_plan(pipeline, planned, now=now, state=None, only=())
    assert headline(page).startswith("Expected to miss the deadline for archive") and "s late" in render(page)
    result = paceline.simulate(pipeline, now=now)
    assert [each.met for each in result.applications] == [False, None, True]
    assert (result.deadline, result.met) == (None, False)
    assert (
        "the deadline for report is the next 06:00"
        in plan(pipeline, now=f"{pipeline.today}T06:05").warnings[0]
    )
    assert [each.deadline for each in plan(pipeline, now=now, only=["train"]).applications] == [None] * 3


def test_one_that_is_later_than_the_runs_is_warned_of(project):
    night(project, "2h")
    assert plan(paceline.load(edited(project, deadline="1h"))).warnings == (
        "the deadline for report is later than the run's, so it changes nothing",
    )
    assert not plan(project.load(), deadline="1h").warnings


def regions(project, deadline):
    items = [{"name": "east", "by": "06:00"}, {"name": "west", "by": "09:00"}]
    project.add("report", o=["out/{day}/{item.name}"], command=True, deadline=deadline, **{"for-each": items})
    (project.folder / "p.json").write_text(
        json.dumps(
            {
                "parameters": {"day": "2026-01-31"},
                "spark-applications": [*project.applications.values()],
                "configuration": project.configuration,
            }
        )
    )
    return project.folder / "p.json"


def test_each_copy_fills_the_template_and_a_backfill_leaves_it_out(project):
    file = regions(project, "{day+1d}T{item.by}")
    assert [str(each.deadline) for each in paceline.load(file).applications] == [
        "2026-02-01 06:00:00",
        "2026-02-01 09:00:00",
    ]
    days = load_backfill(PipelineFiles([file]), {}, {"day": "2026-01-01..2026-01-02"}, in_order=False)
    assert [each.deadline for each in days.applications] == [None] * 4


@pytest.mark.parametrize(
    ("written", "fault"),
    [
        ("soon", "must be seconds above 0"),
        ("{dya}T06:00", "unknown parameter {dya}"),
        ("{day}", "no time of day"),
        ("{item.at}", "{item.at} has no value"),
    ],
)
def test_a_faulty_one_is_refused_at_its_place(project, written, fault):
    with pytest.raises(paceline.PipelineError) as raised:
        paceline.load(regions(project, written))
    assert fault in str(raised.value) and "[report].deadline" in str(raised.value)
