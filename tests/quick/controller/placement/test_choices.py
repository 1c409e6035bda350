"""Where steps run, and which transfers that takes."""

import importlib.util
from pathlib import Path
from random import Random
from statistics import fmean

import pytest
from cluster_support import document, places, play, spread, step
from controller_support import levels, statuses

import paceline
from paceline.api.planning.plan import plan, simulate, workload_for
from paceline.controller import forecast, simulation
from paceline.controller.timing import Conditions, Observation, StartUp
from paceline.store.history import add_to_history
from paceline.store.journal.outline import outline_of, read_outline, write_outline

PREPARE = step("prepare", {"east": [10]})
TRAIN = step("train", {"east": [50], "west": [20]}, i=["prepare"], home="west")
COPY = "prepare.o1-to-west"


@pytest.mark.parametrize(("copying", "cluster", "elapsed"), [(10, "west", 40), (40, "east", 60)])
def test_a_step_goes_where_its_time_plus_the_transfer_is_least(tmp_path, copying, cluster, elapsed):
    trace = play(spread(tmp_path, [PREPARE, TRAIN], copying=copying))
    assert (places(trace)["train"], trace.elapsed) == (cluster, elapsed)
    assert trace.settled[COPY].cause == (None if cluster == "west" else "not-needed")
    assert trace.settled["train"].reason.startswith(f"on {cluster}, ")


def test_one_transfer_pays_for_itself_over_two_readers(tmp_path):
    readers = [step(name, {"east": [30], "west": [10]}, i=["prepare"]) for name in "ab"]
    trace = play(spread(tmp_path, [PREPARE, *readers], copying=25, slots=1))
    assert places(trace) == {"prepare": "east", COPY: "west", "a": "west", "b": "west"}


def test_many_copies_fill_the_slots_of_both_clusters(tmp_path):
    steps = [step(f"s{n}", {"east": [10], "west": [30]}) for n in range(30)]
    assert play(spread(tmp_path, steps, east=1, west=3)).elapsed == 150


def test_a_step_moves_for_a_higher_level_and_to_fit_its_worst_case(tmp_path):
    train = step("train", {"east": [10, 100], "west": [20, 50]}, i=["prepare"])
    found = [play(spread(tmp_path, [PREPARE, train], deadline)) for deadline in (69, 70)]
    assert [(places(each)["train"], levels(each)["train"]) for each in found] == [("east", 1), ("west", 2)]
    erratic = step("erratic", {"east": [10], "west": [30]}, worst={"east": [90], "west": [35]})
    assert [places(play(spread(tmp_path, [erratic], each)))["erratic"] for each in (90, 89, 34)] == [
        "east",
        "west",
        "east",
    ]
    assert forecast.shortest_promise(spread(tmp_path, [erratic], 90)) == 35


def test_a_step_leaves_a_cluster_whose_slot_is_held_for_longer_than_expected(tmp_path):
    steps = [
        step("long", {"east": [10]}),
        step("first", {"west": [40]}),
        step("next", {"east": [10], "west": [20]}, after=["first"]),
    ]
    load = spread(tmp_path, steps, 1000, east=1)
    assert places(play(load))["next"] == "east"
    trace = play(load, lambda name, level, cluster: {"long": 500, "first": 40, "next": 20}[name])
    assert places(trace)["next"] == "west" and trace.elapsed == 500


def test_a_transfer_is_dropped_with_its_optional_reader(tmp_path):
    extra = step("extra", {"west": [20]}, i=["prepare"], optional=True)
    assert statuses(play(spread(tmp_path, [PREPARE, extra], 40)))["extra"] == "succeeded"
    trace = play(spread(tmp_path, [PREPARE, extra], 39))
    assert (trace.settled["extra"].cause, trace.settled[COPY].cause, trace.elapsed) == (
        "dropped",
        "not-needed",
        10,
    )


@pytest.mark.parametrize(
    ("stored", "ran"),
    [
        (["prepare", "train"], {}),
        (["prepare", COPY], {"train": "west"}),
        (["prepare"], {"train": "east"}),
        ([COPY, "train"], {"prepare": "east", "train": "east"}),
    ],
)
def test_a_stored_copy_is_free_and_a_missing_one_makes_no_result_stale(tmp_path, stored, ran):
    assert (
        places(play(spread(tmp_path, [PREPARE, TRAIN], copying=40, stored=dict.fromkeys(stored, 1)))) == ran
    )


def test_a_result_is_copied_only_once_it_has_been_improved(tmp_path):
    doubtful = {"repeatable": True, "worst": {"east": [10, 900], "west": [30, 900]}}
    first = step("first", {"east": [10, 20], "west": [30, 60]}, **doubtful)
    second = step("second", {"west": [10, 20]}, i=["first"], repeatable=True, worst={"west": [10, 900]})
    load = spread(tmp_path, [first, second], 300)
    trace = simulation.simulate(load, simulation.assumed(load, worst=False))
    assert [(span.application, span.level, span.cluster) for span in trace.spans] == [
        ("first", 1, "east"),
        ("first", 2, "east"),
        ("first.o1-to-west", 1, "west"),
        ("second", 1, "west"),
        ("second", 2, "west"),
    ]


def test_times_are_learned_for_each_cluster_and_borrowed_until_then(tmp_path):
    pipeline = paceline.load(document([step("fit", ["east", "west"])]))

    def workload():
        now = Conditions(cluster_cores={"east": 2, "west": 8})
        return workload_for(
            pipeline, state=tmp_path, conditions=now, deadline=None, stored={}, selected=None, real=True
        )

    def record(cluster, cores, seconds):
        seen = Observation("fit", "", 1, "null", seconds, 0, cluster, cores, cluster=cluster)
        add_to_history(tmp_path, [seen], StartUp(5, 0, cluster=cluster))

    record("east", 2, 100)
    east, west = (site.options[0] for site in workload().tasks[0].sites)
    assert west.average < east.average and west.worst / west.average > east.worst / east.average
    assert "another cluster" in west.source and places(play(workload())) == {"fit": "west"}
    record("west", 8, 300)
    assert [site.options[0].average for site in workload().tasks[0].sites] == pytest.approx(
        [100, 300], rel=0.1
    )
    assert places(play(workload())) == {"fit": "east"}


def test_plan_simulate_and_the_outline_follow_the_placement(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    pipeline = paceline.load(document([PREPARE, TRAIN]))
    result = {each.id: each for each in simulate(pipeline).applications}
    assert result["prepare"].end == result[COPY].start < result[COPY].end == result["train"].start
    assert result["train"].end - result["train"].start == 20
    workload = spread(tmp_path, [PREPARE, TRAIN], 100)
    write_outline(tmp_path, outline_of(pipeline, workload, frozenset()))
    assert read_outline(tmp_path).workload == workload
    shared = paceline.load(document([step("train", {"east": [50], "west": [20]}, home=str(tmp_path)[1:])]))
    (planned,) = plan(shared, deadline=100).applications
    assert (planned.average, planned.reason[:7]) == (20.5, "on west")


def test_placement_is_near_an_exhaustive_search():
    spec = importlib.util.spec_from_file_location(
        "bench_placement", Path(__file__).parents[4] / "scripts/benchmarks/placement.py"
    )
    bench = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(bench)
    random = Random(1)
    pipelines = [bench.random_pipeline(random, steps) for steps in (3, 4, 4, 5, 6)]
    scores = [bench.scores_of(each, random.uniform(0.02, 1), [each])[0] for each in pipelines]
    assert fmean(each.speed for each in scores) >= 0.95 and fmean(each.value for each in scores) >= 0.95
    assert all(each.speed <= 1 + 1e-9 and each.value <= 1 + 1e-9 and not each.missed for each in scores)
