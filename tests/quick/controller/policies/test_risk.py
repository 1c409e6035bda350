"""`best` on measured times: it takes what the risk allows, and no more."""

from dataclasses import replace
from random import Random
from statistics import fmean

import pytest
from controller_support import app, levels, play, random_applications, statuses, warnings, workload
from timing_helpers import pipeline_of

from paceline.controller import forecast
from paceline.controller.estimation.estimator import estimate
from paceline.controller.policies.risk.valuation import quantile_of
from paceline.controller.progress.earlier import watching
from paceline.controller.timing import Conditions, History

STEADY = (0.99, 1.0, 1.01, 1.0) * 3
NOISY = (0.85, 0.9, 0.95, 1.0, 1.0, 1.05, 1.1, 1.18) * 2
TWO_MODES = (0.99, 1.0, 1.01, 3.9, 4.1) * 3


def measured(name, usual, factors=STEADY, **keys):
    samples = tuple(tuple(seconds * factor for factor in factors) for seconds in usual)
    return app(name, levels=len(usual), samples=samples, **keys)


def in_a_row(*applications):
    return [
        replace(each, after=(before.id,) if before else ())
        for before, each in zip((None, *applications), applications, strict=False)
    ]


def load_of(applications, deadline, slots=1, **settings):
    timings = estimate(pipeline_of(*applications), History(), Conditions(), slots)
    return workload(applications, deadline, slots=slots, settings=settings, timings=timings)


def drawn(load, random):
    """Measured times just as the controller believes them to be, and stated ones at their worst."""
    tasks = {task.id: task for task in load.tasks}
    return lambda name, level: quantile_of(tasks[name].option_at(level), random.random())


def test_stated_times_are_never_gambled_on_whatever_the_risk():
    for seed in range(10):
        random = Random(seed)
        load = workload(random_applications(random, 4), 0, slots=random.randint(1, 3))
        load = replace(load, deadline=forecast.shortest_promise(load) + random.uniform(0, 15))
        careful, bold = (play(replace(load, risk=risk), "worst") for risk in (0, 0.5))
        assert bold == careful and bold.elapsed <= load.deadline, seed
        assert forecast.risk_taken(load, 1.0) is None


@pytest.mark.parametrize("slots", [1, 2])
def test_a_stated_worst_time_is_kept_free_beside_measured_ones(slots):
    stated = app("stated", [10, 20], [50, 100], after=["measured"])
    applications = [measured("measured", [10, 30]), stated, measured("beside", [0.1])]
    trace = play(load_of(applications, 75, slots, risk=0.3), {"stated": [50, 100]})
    assert levels(trace) == {"measured": 1, "stated": 1, "beside": 1} and trace.elapsed <= 75


@pytest.mark.parametrize("slots", [1, 2])
def test_many_times_are_not_all_expected_to_run_long_together(slots):
    steps = in_a_row(measured("train", [10, 40]), *(measured(f"a{n}", [50], NOISY) for n in range(10)))
    load = load_of([*steps, measured("beside", [1])], 610, slots, on_miss="stop")
    assert forecast.shortest_promise(load) > 610
    trace = play(load)
    assert (trace.settled["train"].level, warnings(trace)) == (2, [])
    assert "the risk of missing the deadline of 10m10s is" in trace.settled["train"].reason
    assert play(replace(load, risk=0)).finish.status == "refused"
    assert play(replace(load, deadline=520)).finish.status == "refused"


def test_quality_that_adds_no_risk_is_taken_where_a_miss_is_likely_anyway():
    cheap = measured("cheap", [10, 20, 200])
    load = load_of(in_a_row(cheap, measured("erratic", [100], TWO_MODES)), 200)
    assert play(load, {"erratic": [100]}).settled["cheap"].level == 2
    assert forecast.risk_taken(load, forecast.chance_of_meeting(load)) == pytest.approx(0.4, abs=0.05)


@pytest.mark.parametrize("slots", [1, 2])
def test_a_job_with_two_modes_is_tried_high_and_given_up_once_it_shows_the_slow_one(slots):
    def bet(interruptible):
        samples = (tuple(10 * each for each in STEADY * 8), tuple(100 * each for each in TWO_MODES))
        erratic = app("erratic", levels=2, samples=samples, interruptible=interruptible)
        return load_of(
            [erratic, measured("last", [10], after=["erratic"]), measured("beside", [1])], 250, slots
        )

    quick, slow = (play(bet(True), {"erratic": [10, seconds]}) for seconds in (100, 400))
    assert (quick.settled["erratic"].level, slow.settled["erratic"].level) == (2, 1)
    assert sum(span.killed for span in slow.spans) == 1 and slow.elapsed <= 250
    assert play(bet(False), {"erratic": [10, 100]}).settled["erratic"].level == 1


def test_progress_makes_a_bet_cheap_enough_to_take():
    # Without it the slow mode shows only after 100 s, too late for a rerun.
    samples = (tuple(40 * each for each in STEADY * 8), tuple(100 * each for each in TWO_MODES))
    load = load_of([app("erratic", levels=2, samples=samples, interruptible=True)], 125)
    assert play(load, {"erratic": [40, 100]}).settled["erratic"].level == 1
    watched = watching(load, lambda task, level: True)
    quick, slow = (play(watched, {"erratic": [40, seconds]}) for seconds in (100, 400))
    assert (quick.settled["erratic"].level, slow.settled["erratic"].level) == (2, 1)
    assert slow.elapsed <= 125


def test_more_risk_buys_more_value_and_the_misses_stay_within_it():
    steps = in_a_row(*(measured(f"a{n}", [50, 55, 60, 65], NOISY) for n in range(2)))
    values = []
    for risk in (0.01, 0.2):
        load, random = load_of(steps, 130, risk=risk), Random(0)
        traces = [play(load, drawn(load, random)) for _ in range(60)]
        assert fmean(trace.elapsed > 130 for trace in traces) <= risk + 0.03
        values.append(fmean(trace.value(load) for trace in traces))
    assert values[1] > values[0] + 0.5


@pytest.mark.parametrize(("factors", "is_slow"), [(NOISY, False), (STEADY, True)])
def test_a_cluster_counts_as_slow_only_where_chance_does_not_explain_the_times(factors, is_slow):
    steps = in_a_row(*(measured(f"a{n}", [100], [each**2 for each in factors]) for n in range(4)))
    trace = play(load_of(steps, 1000), lambda name, level: 122)
    assert ("slow-cluster" in warnings(trace)) == is_slow


def test_any_graph_of_measured_times_keeps_the_contract_and_seldom_misses():
    missed = 0
    for seed in range(30):
        random, applications = Random(seed), []
        for each in random_applications(random, random.randint(1, 6)):
            factors = random.choice([None, (1.0,), STEADY, NOISY, TWO_MODES])
            samples = factors and tuple(tuple(time * factor for factor in factors) for time in each.average)
            applications.append(replace(each, average=None, worst=None, samples=samples) if factors else each)
        load = load_of(applications, 0, random.randint(1, 3), risk=random.choice([1e-320, 0.01, 0.01]))
        load = replace(load, deadline=forecast.shortest_promise(load) + random.uniform(0, 15))
        load = watching(load, lambda task, level, on=seed % 2: bool(on))
        trace = play(load, drawn(load, random))
        assert trace.finish.status == "succeeded" and "failed" not in statuses(trace).values(), seed
        missed += trace.elapsed > load.deadline
    assert missed <= 1
