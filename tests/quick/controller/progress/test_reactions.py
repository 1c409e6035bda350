"""What the controller does with reports of progress, where the file states the times."""

from dataclasses import replace
from random import Random

import pytest
from controller_support import (
    Contract,
    Driver,
    app,
    fed,
    levels,
    only,
    random_applications,
    warnings,
    workload,
)

from paceline.controller.core import Controller
from paceline.controller.distribution import Distribution
from paceline.controller.forecast import shortest_promise
from paceline.controller.messages import AttemptProgressed, Kill, Start, Warn
from paceline.controller.progress.earlier import watching
from paceline.controller.progress.time_left import USUAL_ERROR, Forecast, TimeLeft
from paceline.controller.simulation import Simulation, assumed, simulate


def pair(deadline=160, policy="best", **keys):
    keys.setdefault("interruptible", True)
    train = app("train", [5, 20, 100], [6, 24, 120], **keys)
    return workload([train, app("report", [8, 20], [10, 25], after=["train"])], deadline, policy)


def slowed(load, factor, *, watched=True):
    usual = assumed(load, worst=False)
    load = watching(load, lambda task, level: watched)
    return simulate(load, lambda name, level: usual(name, level) * (factor if name == "train" else 1))


def attempts(trace):
    return [(span.application, span.level) for span in trace.spans]


@pytest.mark.parametrize("policy", ["best", "safe"])
def test_a_slow_step_is_left_early_for_a_level_that_fits_as_slowly(policy):
    trace, blind = slowed(pair(policy=policy), 3), slowed(pair(policy=policy), 3, watched=False)
    assert attempts(trace) == [("train", 3), ("train", 2), ("report", 2)] and trace.elapsed <= 160
    assert trace.spans[0].end < 50 and warnings(trace) == ["overrun"]
    assert "train is slower than usual: at this pace it takes about 5m" in trace.warnings[0][1].message
    assert blind.spans[0].end > 120 and levels(blind) == {"train": 1, "report": 1}


def test_an_overrun_that_will_end_in_time_is_spared():
    assert attempts(slowed(pair(), 1.45)) == [("train", 3), ("report", 1)]
    assert levels(slowed(pair(), 1.45, watched=False))["train"] == 1


def test_a_step_that_may_not_be_killed_brings_an_early_warning():
    trace = slowed(pair(interruptible=False), 3)
    assert attempts(trace) == [("train", 3), ("report", 1)]
    assert [(at, each.kind) for at, each in trace.warnings] == [(25, "overrun"), (25, "likely-miss")]


def test_what_starts_meanwhile_leaves_the_slow_step_its_time():
    side = [app("side-1", [30]), app("side-2", [5, 40], after=["side-1"])]
    load = workload([app("train", [100], [110]), *side, app("last", [5], after=["train", "side-2"])], 120)
    assert levels(slowed(load, 1))["side-2"] == 2
    assert levels(slowed(load, 3))["side-2"] == 1


@pytest.mark.parametrize("left", [TimeLeft(90, 400, 900), TimeLeft(1, 2, 3), None])
def test_a_doubtful_or_hopeful_report_changes_nothing(left):
    driver = Driver(pair())
    driver.begin()
    assert driver.send(AttemptProgressed(25, "train", 1, left)) == []
    while driver.controller.wake_at < 120:
        assert driver.wake() == []


def test_a_report_that_proves_too_hopeful_does_not_put_off_the_rescue():
    driver = Driver(pair())
    driver.begin()
    driver.send(AttemptProgressed(119, "train", 1, TimeLeft(2, 3, 4)))
    while not only(Kill, driver.wake()):
        assert driver.controller.wake_at < 144


def test_a_report_of_an_earlier_attempt_is_ignored():
    driver = Driver(pair())
    driver.begin()
    assert driver.send(AttemptProgressed(25, "train", 2, TimeLeft.about(900))) == []
    assert [type(each) for each in driver.send(AttemptProgressed(25, "train", 1, TimeLeft.about(900)))] == [
        Warn,
        Kill,
    ]


def test_measured_times_bring_a_bolder_start_and_an_early_restart():
    def measured(option):
        usual = option.average
        times = Distribution((0.9 * usual, 1.1 * usual, 2.8 * usual, 3.2 * usual), (0, 0.8, 0.8, 1))
        return replace(option, worst=3.2 * usual, distribution=times)

    load = pair(130)
    train, report = load.tasks
    load = replace(load, tasks=(replace(train, options=tuple(map(measured, train.options))), report))
    usual, slow = slowed(load, 1), slowed(load, 3)
    assert levels(usual)["train"] == 3 and slow.spans[0].killed
    assert slow.spans[0].end < 50 and slow.elapsed <= 130


def test_an_improvement_that_runs_slowly_is_left_early():
    load = workload([fed("train", [10, 100], [11, 400], repeatable=True)], 200)

    def run(watched):
        return simulate(watching(load, lambda *_: watched), lambda _, level: [10, 500][level - 1])

    trace, blind = run(True), run(False)
    assert attempts(trace) == attempts(blind) == [("train", 1), ("train", 2)] and levels(trace) == {
        "train": 1
    }
    assert trace.elapsed < 60 and blind.elapsed > 120


def test_the_predicted_end_follows_progress_with_no_deadline_too():
    driver = Driver(pair(None))
    driver.begin()
    assert driver.controller.predicted_end(25) == 120
    assert driver.send(AttemptProgressed(25, "train", 1, TimeLeft.about(275))) == []
    assert driver.controller.predicted_end(25) == 320


def test_a_report_moves_the_belief_as_far_as_its_error_allows():
    before = Distribution((90, 110, 280, 320), (0, 0.9, 0.9, 1))
    assert Forecast(240, 300, 375).revise(before).chance_within(200) < 0.01
    assert Forecast(100, 125, 156).revise(before).quantile(0.99) <= 110
    assert Forecast(800, 1000, 1250).revise(None).quantile(0.5) == pytest.approx(1000)


@pytest.mark.parametrize("seed", range(40))
def test_the_promise_holds_with_progress_and_its_events_rebuild_the_controller(seed):
    random = Random(seed)
    load = workload(random_applications(random, random.randint(2, 8)), 0, slots=random.randint(1, 3))
    load = watching(replace(load, deadline=shortest_promise(load) * random.uniform(1, 1.5)), lambda *_: True)
    usual, worst, part = assumed(load, worst=False), assumed(load, worst=True), random.choice([0.5, 1])
    simulation = Simulation(
        load,
        lambda *key: usual(*key) + part * (worst(*key) - usual(*key)),
        progress_error=USUAL_ERROR,
        seed=seed,
    )
    contract, rebuilt = Contract(load), Controller(load)
    for event, instructions in simulation.steps():
        contract.check(event, instructions)
        assert rebuilt.handle(event) == instructions
        assert all(start.attempt == 1 for start in only(Start, instructions))
    assert simulation.trace.elapsed <= load.deadline + 1e-6
