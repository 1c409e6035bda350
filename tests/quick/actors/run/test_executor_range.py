"""A range of executors through the real run loop, store and views, on the fake back end."""

import asyncio

import pytest
from fake_backend import TIME_TO_ADD
from fake_project import Project

from paceline.api.planning.plan import plan as make_plan
from paceline.cli.views.progress import describe
from paceline.report.page import render
from paceline.report.recorded import report_of_run
from paceline.store.history import read_history


def working(executor_seconds):
    async def work(actor):
        left = executor_seconds
        while left > 0:
            await asyncio.sleep(0.5)
            left -= actor.session.registered / 2

    return work


@pytest.fixture
def project(tmp_path):
    """Two steps with no stated times, of 120 executor-seconds each."""
    made = Project(tmp_path)
    made.top = {"spark": {"executors": {"min": 1, "max": 4}, "cores": 1, "memory": "450m"}}
    for name, inputs in (("a", []), ("b", ["#a.o1"])):
        made.add(name, i=inputs, o=[name], average=None, worst=None, reuse=False)
        made.extras[name] = working(120)
    return made


def sizes(project):
    return [each.executors for each in project.result.spending.sizes]


def test_it_learns_how_steps_scale_and_how_long_an_executor_takes(project):
    project.run(deadline=3000)
    assert sizes(project) == [1]
    project.run(deadline=130)
    assert sizes(project)[0] > 1 and project.result.met
    project.extras["a"] = working(700)
    project.run(deadline=520, price_per_executor_hour=3600)
    assert sizes(project)[0] == 1 < max(sizes(project)) and project.result.met
    assert 820 < project.result.spending.cost < 900
    said = "\n".join(filter(None, map(describe, project.records)))
    assert "(a is slower than usual" in said and "The session has 1 executor" in said
    page = render(report_of_run(project.state, project.result.run))
    assert "a is slower than usual" in page and page.count('class="size"') > 1 and "at a cost of 8" in page

    grown = read_history(project.state).observations[-2]
    assert grown.executors * grown.seconds == pytest.approx(700, rel=0.03)
    time_to_add = make_plan(project.load(), deadline=500).sizes.time_to_add
    assert time_to_add.average == pytest.approx(TIME_TO_ADD, abs=1) and "history" in time_to_add.source


def test_a_profile_measures_both_ends_and_the_plan_prices_each_deadline(project):
    project.profile()
    seen = [(each.cores, round(each.seconds)) for each in read_history(project.state).observations]
    assert seen == [(4, 30), (4, 30), (1, 120), (1, 120)]
    curve = make_plan(project.load(), deadline=200, price_per_executor_hour=10).sizes.curve
    assert (curve[0].executors, curve[-1].executors) == (4, 1)
    assert [each.deadline for each in curve if each.is_asked] == [200]


def test_a_new_session_starts_with_the_size_last_asked_for(project):
    project.applications["a"]["average"] = project.applications["b"]["average"] = {1: 120, 4: 30}
    project.at(10, lambda: project.backend.sessions[0].kill())
    project.run(deadline=100)
    assert [each.info.executors for each in project.backend.sessions] == [4, 4]
    assert project.result.status == "succeeded"


def test_a_memory_port_is_freed_before_executors_are_given_back(project):
    project.applications, project.configuration, project.extras = {}, [], {}
    project.add("a", o=["mem:rows"], average={1: 4, 4: 1}, worst=None)
    project.add("b", i=["#a.o1"], o=["b"], average={1: 4000, 4: 100}, worst=None)
    project.add("c", after=["b"], average={1: 50, 4: 50}, worst=None)
    held = []

    async def note(actor):
        held.append(actor.session.registered)

    project.extras = dict.fromkeys("bc", note)
    project.run(deadline=400)
    assert held == [4, 1]


@pytest.mark.parametrize("executors", [{"min": 1, "max": 4}, 2])
def test_the_budget_stops_a_run_and_its_resume_has_what_is_left(project, executors):
    project.top["spark"]["executors"] = executors
    project.run(budget=200, price_per_executor_hour=3600, on_miss="stop")
    spent = project.result.spending.cost
    assert project.result.status == "cancelled" and 120 < spent <= 200.1
    assert project.result.deadline <= 200
    project.applications["b"]["timeout"] = 1
    project.run(budget=1000, price_per_executor_hour=3600)
    spent = project.result.spending.cost
    project.resume()
    assert spent > 120 and project.records[0].options["budget"] == pytest.approx(1000 - spent)
