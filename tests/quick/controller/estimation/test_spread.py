"""Measured times keep their modes and tails."""

from random import Random
from statistics import fmean

import pytest
from timing_helpers import application, observed, timings_of

TWO_MODES = (100, 410, 102, 98, 390, 101, 99, 400, 100, 103)


def from_samples(*samples, **keys):
    return timings_of(application(levels=range(1, len(samples) + 1), samples=samples), **keys)


def from_history(times):
    app = application()
    return timings_of(app, [observed(app, 1, seconds, run) for run, seconds in enumerate(times)])


@pytest.mark.parametrize("timings", [from_samples, from_history])
def test_two_modes_stay_apart_and_the_worst_time_is_near_the_slow_one(timings):
    (timing,) = timings(TWO_MODES)
    within = timing.distribution.chance_within
    assert within(130) == pytest.approx(0.7, abs=0.07) and within(280) - within(130) < 0.03
    assert 410 < timing.worst < 600 and timing.average == pytest.approx(190, rel=0.15)
    assert "3 much slower than the rest" in timing.source


@pytest.mark.parametrize(
    ("latest", "chance"),
    [((400,), 0.5), ((400,) * 3, 0.9), ((400, 100), 0.14), ((400, *[100] * 20), 0.01)],
)
def test_a_slow_run_may_be_a_lasting_change_until_a_usual_one_follows(latest, chance):
    (timing,) = from_history([100] * 8 + list(latest))
    assert 1 - timing.distribution.chance_within(200) == pytest.approx(chance, abs=0.05)
    assert timing.worst < 700


def test_a_slow_mode_at_one_level_may_show_at_another():
    steady = (50, 51, 49, 50)
    assert 0.05 < 1 - from_samples(steady, TWO_MODES)[0].distribution.chance_within(100) < 0.3
    assert 1 - from_samples(steady, (100, 101, 99))[0].distribution.chance_within(100) < 0.002


def test_a_steady_record_leaves_room_for_a_surprise():
    (timing,) = from_samples((100,) * 8)
    assert timing.distribution.quantile(0.95) < 105 and timing.distribution.quantile(0.9999) > 150


@pytest.mark.parametrize("scatter", [0.02, 0.1, 0.3])
def test_the_next_run_passes_a_quantile_about_as_often_as_it_says(scatter):
    random = Random(0)

    def times(count):
        return tuple(100 * random.lognormvariate(0, scatter) for _ in range(count))

    believed = [each.distribution for _ in range(40) for each in from_samples(times(4), times(4), times(4))]
    for share, least, most in ((0.5, 0.42, 0.58), (0.9, 0.04, 0.13), (0.99, 0, 0.015)):
        assert least <= fmean(time > each.quantile(share) for each in believed for time in times(50)) <= most


def test_a_margin_above_the_default_stretches_the_whole_distribution():
    (usual,), (wide,) = from_samples(TWO_MODES), from_samples(TWO_MODES, margin=0.53)
    assert wide.distribution.mean == pytest.approx(1.5 * usual.distribution.mean)


def test_a_level_that_was_only_ever_killed_may_take_far_longer_but_no_less():
    app = application(levels=(1, 2, 3, 4))
    finished = [observed(app, 1, 20, 0), observed(app, 2, 45, 0)]
    untried = timings_of(app, finished)[3]
    killed = timings_of(app, [*finished, observed(app, 4, 1.2 * untried.average, 0, finished=False)])[3]
    assert killed.distribution.quantile(0.99) > untried.distribution.quantile(0.99)
    assert killed.distribution.quantile(0.01) > untried.average
