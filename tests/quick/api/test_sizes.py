"""A range of executors in the pipeline file, in `simulate` and in `plan`."""

import json

import pytest
from rich.console import Console

import paceline
from paceline.api.planning.plan import plan as make_plan
from paceline.cli.views.plan import print_plan
from paceline.report.page import render
from paceline.report.planned import report_of_plan

RANGE = {"spark": {"executors": {"min": 1, "max": 4, "time-to-add": 30}, "cores": 1, "memory": "450m"}}
TIMES = {"average": {1: "4h", 2: "130m", 4: "80m"}, "worst": {1: "4h", 2: "130m", 4: "80m"}}


def ranged(**spark):
    return {"spark": RANGE["spark"] | spark}


@pytest.mark.parametrize(
    ("top", "keys", "message"),
    [
        (ranged(executors={"min": 3, "max": 2}), {}, '"max" must not be less than "min"'),
        (ranged(executors={"min": 3}), {}, '"max" is required'),
        (ranged(executors={"min": 0, "max": 2}), {}, '"min" must be a whole number, 1 or more'),
        (ranged(executors={"max": 2, "mx": 1}), {}, 'unknown key "mx"'),
        (ranged(executors="2-12"), {}, "or a range such as"),
        (ranged(master="local[2]"), {}, "no executors to add"),
        (ranged(conf={"spark.dynamicAllocation.enabled": True}), {}, "adds and removes executors itself"),
        (RANGE | {"clusters": {"east": {}}}, {}, "a named cluster keeps its size"),
        ({"clusters": {"east": RANGE}}, {}, "a named cluster keeps its size"),
        ({}, {"isolated": True, **RANGE}, "an isolated application keeps its size"),
        (RANGE, {"isolated": True}, "no application uses the shared session"),
        ({"price-per-executor-hour": 1}, {"isolated": True}, "use price-per-hour"),
        ({}, TIMES, "`spark` must give `executors`"),
        (RANGE, {"average": {1: 9, 4: 3}}, "must also give times for 1 executor"),
        (RANGE, {"average": {"two": 9}, "worst": None}, "not a number of executors"),
    ],
)
def test_what_cannot_work_is_refused(pipeline_with, top, keys, message):
    with pytest.raises(paceline.PipelineError, match=message):
        pipeline_with(top, **keys)


@pytest.mark.parametrize(
    ("deadline", "executors", "seconds"),
    [("5h", 1, 14400), ("3h", 2, 7800), ("100m", 3, 5800), ("81m", 4, 4800)],
)
def test_stated_times_by_size_are_interpolated(pipeline_with, deadline, executors, seconds):
    result = paceline.simulate(pipeline_with(RANGE, **TIMES), deadline=deadline, price_per_executor_hour=1)
    assert [each["executors"] for each in result.to_dict()["spending"]["sizes"]] == [executors]
    assert result.elapsed == pytest.approx(seconds)
    assert result.spending.cost == pytest.approx(executors * seconds / 3600)


def test_a_fixed_size_takes_its_own_times_and_its_budget(pipeline_with):
    pipeline = pipeline_with({"spark": {"executors": 2}, "price-per-executor-hour": 1, "budget": 5}, **TIMES)
    result = paceline.simulate(pipeline, actual={"app": {1: 900, 2: 500}})
    assert (result.deadline, result.elapsed, result.spending.executor_seconds) == (9000, 500, 1000)
    assert paceline.simulate(pipeline).elapsed == pytest.approx(7800)


def test_a_time_that_names_no_size_is_that_on_the_fewest(pipeline_with):
    pipeline = pipeline_with(RANGE, average=100, worst=100)
    assert paceline.simulate(pipeline, deadline=500).elapsed == pytest.approx(100)
    assert paceline.simulate(pipeline, deadline=500, actual={"app": 120}).elapsed == pytest.approx(120)
    assert paceline.simulate(pipeline, deadline=63, actual="worst").elapsed == pytest.approx(62.5)


def test_samples_are_believed_and_actual_times_are_played(pipeline_with):
    samples = {1: [410, 412, 409], 2: [215, 220, 217], 4: [160, 163, 161]}
    pipeline = pipeline_with(RANGE, average=None, worst=None, samples=samples)
    result = paceline.simulate(pipeline, deadline=300, actual={"app": {1: 415, 2: 224, "4": 158}})
    assert (result.elapsed, result.spending.executor_seconds) == (224, 448)
    slow = paceline.simulate(pipeline, deadline=450, actual={"app": {1: 800, 2: 400, 4: 200}})
    assert slow.met and len(slow.spending.sizes) > 1
    with pytest.raises(paceline.PipelineError, match="by the number of executors"):
        paceline.simulate(pipeline, actual={"app": {"many": 1}})


def test_the_plan_shows_what_an_earlier_deadline_costs(pipeline_with):
    pipeline, now = (
        pipeline_with(RANGE | {"deadline": "06:00", "price-per-executor-hour": 3}, **TIMES),
        "2026-01-31T03:00",
    )
    plan = make_plan(pipeline, now=now)
    costs = {each.label: each.cost for each in plan.sizes.curve}
    assert costs["05:00"] > costs["06:00"] == plan.spending.cost == pytest.approx(13, rel=0.01)
    assert plan.promised and plan.applications[0].executors == 2
    assert json.loads(json.dumps(plan.to_dict()))["sizes"]["time_to_add"]["worst"] == 30
    console = Console(width=200, record=True)
    print_plan(plan, console)
    page = render(report_of_plan(pipeline, plan, now=now, state=None, only=()))
    for text in (console.export_text(), page):
        assert "05:00" in text and "13.04" in text and "the cheapest start for the deadline of 3h" in text


def test_the_plan_warns_of_a_range_that_the_machine_has_no_room_for(pipeline_with):
    plan = make_plan(pipeline_with(ranged(executors={"max": 9999})))
    assert any("and the plan may count on 9999" in each for each in plan.warnings)
