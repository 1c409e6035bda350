import pytest

from paceline.controller.distribution import Distribution

TWO_MODES = Distribution((9, 11, 38, 42), (0, 0.6, 0.6, 1))


def test_chances_quantiles_and_the_mean_keep_both_modes():
    assert [TWO_MODES.chance_within(seconds) for seconds in (8, 10, 25, 42)] == [0, 0.3, 0.6, 1]
    assert [TWO_MODES.quantile(share) for share in (0, 0.6, 0.8, 1)] == pytest.approx([9, 11, 40, 42])
    assert (TWO_MODES.mean, TWO_MODES.scaled(2, 1).mean) == pytest.approx((22, 45))


def test_a_point_mass_is_reached_on_the_dot():
    point = Distribution.exactly(5)
    assert (point.chance_within(4.9), point.chance_within(5), point.quantile(0.5), point.mean) == (0, 1, 5, 5)


def test_what_has_outlasted_one_mode_is_in_the_other():
    assert TWO_MODES.beyond(3) == TWO_MODES
    assert TWO_MODES.beyond(12).mean == pytest.approx(40)
    assert TWO_MODES.beyond(42) is None


def test_evidence_shifts_the_weight_between_modes():
    assert TWO_MODES.given(lambda seconds: 6 if seconds > 20 else 1).chance_within(20) == pytest.approx(0.2)
    assert TWO_MODES.given(lambda seconds: seconds > 41, widest=1).mean == pytest.approx(41.5)
    assert TWO_MODES.given(lambda seconds: 0) is None
