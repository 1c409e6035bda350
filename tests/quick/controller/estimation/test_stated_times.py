import random
from statistics import fmean

import pytest
from timing_helpers import application, observed, timings_of

from paceline.controller.estimation.start_up import estimate_start_up
from paceline.controller.timing import History, StartUp, Timing


def from_samples(*samples, margin=None):
    return timings_of(application(levels=range(1, len(samples) + 1), samples=samples), margin=margin)


def test_average_and_worst_are_taken_as_given_whatever_the_margin_and_history():
    app = application(levels=(1, 2), average=(3.0, 0.0), worst=(5.0, 0.0))
    assert timings_of(app, [observed(app, 1, 99, 0)], margin=0.5, others=[application("b")]) == (
        Timing(3, 5, "given in the file"),
        Timing(0, 0, "given in the file"),
    )


@pytest.mark.parametrize(
    ("given", "said"), [({"average": (10.0,)}, "worst"), ({"worst": (15.0,)}, "average")]
)
def test_the_missing_one_of_average_and_worst_is_derived(given, said):
    (timing,) = timings_of(application(**given))
    assert (timing.average, timing.worst) == (10, 15)
    assert f"{said} taken as" in timing.source


def test_samples_give_their_mean_their_spread_and_a_worst_above_them_all():
    (timing,) = from_samples((12, 10, 11))
    assert (timing.average, timing.spread, timing.source) == (11, (10, 11, 12), "3 samples in the file")
    assert timing.worst > 12


def test_the_margin_is_a_fraction_on_top():
    (bare,), (wide,) = from_samples((10, 11), margin=0), from_samples((10, 11), margin=0.5)
    assert wide.worst == pytest.approx(1.5 * bare.worst)
    assert wide.average == bare.average


def test_thin_or_noisy_samples_widen_the_worst():
    one, few, many = (from_samples(times)[0].worst for times in [(100,), (99, 101), (99, 101) * 10])
    assert one > few > many > 101
    assert from_samples((80, 120) * 10)[0].worst > 1.3 * many


def test_a_noisy_level_makes_a_steady_looking_one_suspect():
    assert from_samples((10, 10), (15, 25))[0].worst > from_samples((10, 10), (20, 20))[0].worst


def test_times_may_be_zero_and_may_fall_with_the_level():
    slow, quick, instant = from_samples((9, 9), (5, 5), (0, 0))
    assert (slow.average, quick.average, instant.average, instant.worst) == (9, 5, 0, 0)


def test_a_level_without_samples_is_estimated_from_the_others():
    app = application(levels=(10, 20, 100), samples=((20, 20.2), (), (110, 111)))
    low, between, high = timings_of(app)
    assert between.average == pytest.approx(30, rel=0.15)
    assert between.worst / between.average > low.worst / low.average
    assert (between.source, high.average) == ("estimated from the samples of other levels", 110.5)


def test_with_no_samples_at_all_the_history_is_used():
    app = application(levels=(1, 2), samples=((), ()))
    assert timings_of(app) is None
    assert timings_of(app, [observed(app, 1, 7, 0)])[0].average == pytest.approx(7, rel=0.02)


@pytest.mark.parametrize("scatter", [0.01, 0.1, 0.3])
@pytest.mark.parametrize("heavy_tailed", [False, True])
def test_the_worst_covers_the_next_run_at_any_scatter(scatter, heavy_tailed):
    chance = random.Random(0)

    def draw():
        widening = (3 / chance.gammavariate(1.5, 2)) ** 0.5 if heavy_tailed else 1
        return 100 * chance.lognormvariate(0, scatter * min(widening, 10))

    timings = [t for _ in range(300) for t in from_samples(*[[draw() for _ in range(4)] for _ in range(3)])]
    assert fmean(draw() <= timing.worst for timing in timings * 20) > (0.94 if heavy_tailed else 0.95)


def test_start_up_is_assumed_until_one_of_its_kind_is_measured():
    cold = estimate_start_up(History(start_ups=(StartUp(1, 0, warm=True),)), warm=False)
    warm = estimate_start_up(History(start_ups=(StartUp(30, 0),)), warm=True)
    assert (cold.average, cold.worst, warm.average, warm.worst) == (25, 40, 4, 10)


def test_recent_start_ups_weigh_more_and_old_ones_are_forgotten():
    times = [500] + [20] * 5 + [30] * 5
    timing = estimate_start_up(History(start_ups=tuple(StartUp(time, 0) for time in times)), warm=False)
    assert 26 < timing.average < 30 < timing.worst < 45
