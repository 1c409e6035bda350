import math
import random
from dataclasses import replace
from statistics import fmean

import pytest
from learning_runs import BRANCHES, CHAIN, Nights
from timing_helpers import application, observed, timings_of

PLAIN = application()
TRAIN = application(levels=(5, 25, 100))
PROFILE = [observed(TRAIN, level, seconds, "profile") for level, seconds in [(1, 4), (2, 6), (3, 13.5)]]


def series(times, **fields):
    return [observed(PLAIN, 1, seconds, run, **fields) for run, seconds in enumerate(times)]


def width(timing):
    return timing.worst / timing.average


def test_no_history_of_its_own_gives_no_times():
    assert timings_of(TRAIN) is None
    assert timings_of(application("other"), PROFILE) is None


def test_a_profile_is_given_back_with_room_for_noise():
    timings = timings_of(TRAIN, PROFILE)
    assert [timing.average for timing in timings] == pytest.approx([4, 6, 13.5], rel=0.08)
    assert all(1.3 < width(timing) < 1.8 and timing.source == "history: 1 time" for timing in timings)


def test_the_worst_narrows_with_steady_evidence_and_takes_the_margin():
    one, eight = (timings_of(PLAIN, series([100] * count), margin=0)[0].worst for count in (1, 8))
    assert 100 < eight < 112 < 150 < one
    assert timings_of(PLAIN, series([100]), margin=0.3)[0].worst == pytest.approx(1.3 * one)


def test_from_level_one_alone_the_next_is_within_reach_and_the_far_one_is_feared():
    _, second, third = timings_of(TRAIN, PROFILE[:1])
    assert 3 * 4 < second.worst < 5 * 4
    assert third.worst > 10 * 4
    assert "beyond" in third.source


def test_levels_never_tried_follow_the_setting_and_not_the_index():
    app = application(levels=(10, 20, 90, 100, 200))
    history = [observed(app, level, 5 + app.levels[level - 1], run) for run in range(3) for level in (1, 4)]
    timings = timings_of(app, history)
    assert [timing.average for timing in timings] == pytest.approx([15, 25, 95, 105, 205], rel=0.12)
    assert width(timings[4]) > width(timings[3])


def test_a_job_that_converges_is_seen_to_level_off():
    app = application(levels=(1, 25, 50, 75, 100))
    history = [observed(app, *pair, run) for run in range(3) for pair in [(1, 51), (2, 75), (3, 95), (4, 95)]]
    assert timings_of(app, history)[4].average == pytest.approx(95, rel=0.08)


def test_time_may_fall_with_the_level():
    history = [observed(TRAIN, *pair, run) for run in range(4) for pair in [(1, 30), (2, 20), (3, 25)]]
    assert [timing.average for timing in timings_of(TRAIN, history)] == pytest.approx([30, 20, 25], rel=0.03)


def test_history_survives_an_edit_of_the_levels():
    same, new = timings_of(application(levels=(100, 200)), PROFILE)
    assert (same.average, same.source) == (pytest.approx(13.5, rel=0.08), "history: 1 time")
    assert new.average > same.average


def test_settings_that_cannot_be_compared_are_only_a_hint():
    low, _ = timings_of(application(levels=("low", "high")), PROFILE)
    assert "earlier script or settings" in low.source


def test_recent_runs_weigh_more():
    assert timings_of(PLAIN, series([10] * 15 + [20] * 3))[0].average == pytest.approx(20, rel=0.1)
    assert timings_of(PLAIN, series([20] * 15 + [10] * 3))[0].average == pytest.approx(10, rel=0.1)


def test_a_slow_run_bounds_the_worst_until_it_is_old():
    steady = [10, 10.5, 9.5] * 3
    assert timings_of(PLAIN, series([*steady, 30, 10]))[0].worst >= 30
    assert timings_of(PLAIN, series([10, 30, *steady, *steady]))[0].worst < 20


def test_a_changed_script_takes_the_old_times_as_a_hint():
    history = series([10] * 20)
    (before,), (after,) = timings_of(PLAIN, history), timings_of(PLAIN, history, code="v2")
    assert after.average == pytest.approx(10, rel=0.03)
    assert after.worst > 1.5 * before.worst


@pytest.mark.parametrize("seconds", [2, 50])
def test_one_run_of_a_changed_script_outweighs_the_old_ones(seconds):
    history = [*series([10] * 20), observed(PLAIN, 1, seconds, "new", code="v2")]
    assert timings_of(PLAIN, history, code="v2")[0].average == pytest.approx(seconds, rel=0.05)


def test_a_killed_attempt_is_a_lower_bound():
    long = timings_of(TRAIN, [*PROFILE, observed(TRAIN, 3, 60, "next", finished=False)])[2]
    assert 59.9 < long.average < long.worst
    short = timings_of(TRAIN, [*PROFILE, observed(TRAIN, 3, 1, "profile", finished=False)])
    assert short == timings_of(TRAIN, PROFILE)
    assert timings_of(PLAIN, series([5], finished=False)) is None


def test_new_core_counts():
    history = [observed(PLAIN, 1, 20 + 400 / c, f"{c}/{n}", cores=c) for n in range(2) for c in (4, 8, 32)]
    fewer, between, more = (timings_of(PLAIN, history, cores=cores)[0] for cores in (2, 16, 64))
    assert [fewer.average, between.average, more.average] == pytest.approx([220, 45, 26.25], rel=0.12)
    assert width(fewer) > width(more) > width(between)
    assert "scaled to 16 cores" in between.source


@pytest.mark.parametrize("power", [0, 1])
def test_how_time_goes_with_input_size_is_learned(power):
    sizes = [1, 4, 2, 4, 1, 2]
    history = [
        observed(PLAIN, 1, 50 * gb**power, run, input_bytes=gb * 10**9) for run, gb in enumerate(sizes)
    ]
    between, beyond = (timings_of(PLAIN, history, size=gb * 10**9)[0] for gb in (3, 8))
    assert between.average == pytest.approx(50 * 3**power, rel=0.05)
    assert beyond.average == pytest.approx(50 * 8**power, rel=0.2)
    assert width(beyond) > 1.3 * width(between)


def test_a_larger_input_never_seen_may_cost_in_proportion():
    assert timings_of(PLAIN, series([100] * 5, input_bytes=10**9), size=4 * 10**9)[0].worst > 400


def test_what_is_unknown_of_the_coming_run_is_as_it_last_was():
    history = series([10, 11], input_bytes=10**9, cores=8)
    assert timings_of(PLAIN, history, size=None, cores=None) == timings_of(
        PLAIN, history, size=10**9, cores=8
    )


def test_the_worst_allows_for_the_costliest_upstream_level():
    producer, consumer = application("p", (1, 2)), application(after=("p",))
    history = [
        observed(consumer, 1, 10 * p, run, upstream_levels={"p": p}) for run, p in enumerate([2, 1] * 4)
    ]
    (timing,) = timings_of(consumer, history, others=[producer])
    assert timing.average == pytest.approx(10, rel=0.05)
    assert 20 < timing.worst < 27


def test_a_time_measured_alone_is_no_bound_beside_others():
    history, others = series([10] * 6), [application("b"), application("c")]
    worst = [timings_of(PLAIN, history, others=others, slots=slots)[0].worst for slots in (1, 2, 3, 8)]
    assert worst[0] < 12
    assert 20 < worst[1] < 30 < worst[2] == worst[3]
    assert timings_of(application(after=("b",)), history, others=others[:1])[0].worst == worst[0]


def test_company_is_expected_after_a_profile_but_not_after_many_runs_alone():
    profiled, always_alone = (
        timings_of(PLAIN, series([10] * runs, concurrency=1 + 1e-9), others=[application("b")])[0]
        for runs in (1, 5)
    )
    assert profiled.average > 15
    assert always_alone.average == pytest.approx(10, rel=0.02)


def test_an_application_that_sharing_does_not_slow_is_found_out():
    history = [observed(PLAIN, 1, 10, run, concurrency=1 + run % 2) for run in range(10)]
    assert timings_of(PLAIN, history, others=[application("b")])[0].worst < 12.5


def test_levels_profiled_in_a_warm_jvm_allow_for_a_cold_one():
    warm, cold = (timings_of(TRAIN, PROFILE, warm=warm, margin=0) for warm in (True, False))
    assert [c.worst - w.worst for c, w in zip(cold, warm, strict=True)] == pytest.approx([0, 6, 6])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(150))
def test_any_history_gives_finite_ordered_times(seed):
    chance = random.Random(seed)
    shapes = [(), (7,), (1, 1), (0, 1, 10**9), (0.1, 1e-9), ("a", "b", "c"), ({"n": 1}, {"n": 2}), (-1, 1)]
    app = application(levels=chance.choice(shapes), after=("p",))
    history = []
    for _ in range(chance.randint(1, 30)):
        then = chance.choice([app, application(levels=chance.choice(shapes))])
        fields = {
            "code": chance.choice(["v0", "v1"]),
            "cores": chance.choice([0, 1, 2, 4096]),
            "input_bytes": chance.choice([None, 0, 10**3, 10**15]),
            "upstream_levels": chance.choice([{}, {"p": 9}, {"gone": 1}]),
            "concurrency": chance.choice([0, 1, 7.5]),
            "finished": chance.random() < 0.8,
        }
        seconds = chance.choice([0, 0.01, 5, 10**6])
        history.append(
            observed(then, chance.randint(1, then.level_count), seconds, chance.randrange(9), **fields)
        )
    history[0] = replace(history[0], finished=True)
    others = [application("p", (1, 2, 3)), application("q")]
    timings = timings_of(app, history, others=others, size=chance.choice([None, 0, 10**12]), cores=3)
    assert len(timings) == app.level_count
    for timing in timings:
        assert 0 <= timing.average <= timing.worst < math.inf
        assert 0 <= min(timing.spread) <= max(timing.spread) <= timing.worst


@pytest.mark.parametrize("graph", [CHAIN, BRANCHES], ids=["chain", "branches"])
@pytest.mark.parametrize("seed", range(3))
def test_ten_runs_from_no_history_meet_the_deadline_and_climb(graph, seed):
    nights = Nights(graph, seed)
    deadline = 1.15 * nights.length(level=5)
    values, met = zip(*(nights.run(deadline) for _ in range(10)), strict=True)
    informed = nights.informed_value(deadline)
    assert all(met)
    assert values[0] > 0.55 * informed
    assert fmean(values[-3:]) > 0.85 * informed
