from datetime import UTC, datetime, timedelta

import pytest
from pipeline_files import one, only_fault

from paceline import PipelineError, load
from paceline.dsl.build.settings import override
from paceline.dsl.deadline import seconds_left

HOUR = 3600


@pytest.mark.parametrize(
    ("deadline", "now", "seconds"),
    [
        (None, "2026-01-31T04:00Z", None),
        (600, "2026-01-31T04:00Z", 600),
        ("0.5", "2026-01-31T04:00Z", 0.5),
        ("1h30m", "2026-01-31T04:00Z", 1.5 * HOUR),
        ("10 min", "2026-01-31T04:00Z", 600),
        (timedelta(minutes=2), "2026-01-31T04:00Z", 120),
        ("6:00", "2026-01-31T04:00Z", HOUR),
        ("06:00", "2026-01-31T05:00Z", 24 * HOUR),
        ("06:00Z", "2026-01-31T05:00Z", HOUR),
        ("06:00", "2026-03-28T21:00Z", 7 * HOUR),  # The clocks go forward that night.
        ("02:30", "2026-10-25T00:45Z", 0.75 * HOUR),  # 02:30 comes twice that night.
        ("2026-01-31 06:00", "2026-01-31T04:00Z", HOUR),
        ("2026-01-31T03:00:00Z", "2026-01-31T04:00Z", -HOUR),
        (datetime(2026, 1, 31, 6, tzinfo=UTC), "2026-01-31T04:00Z", 2 * HOUR),
    ],
)
def test_seconds_left_in_paris(deadline, now, seconds):
    pipeline = override(load(one(top={"timezone": "Europe/Paris"})), deadline=deadline)
    assert seconds_left(pipeline.settings, datetime.fromisoformat(now)) == seconds


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *(("deadline", each) for each in (0, -5, True, "soon", "1h30", "10ms", "25:00", "2026-01-31", "inf")),
        *(("policy", each) for each in ("fastest", "fixed:0", "fixed")),
        *(("timezone", each) for each in ("Europe/Pariss", "../x", "Europe")),
        ("slots", 0),
        ("slots", 1.5),
        ("margin", -0.1),
        *(("risk", each) for each in (-0.1, 1, 5, "100%", "low", "nan", True)),
        ("on-miss", "panic"),
        ("budget", 5),
        ("price-per-hour", 0),
    ],
)
def test_a_flag_is_checked_as_the_file_is(key, value):
    with pytest.raises(PipelineError) as caught:
        override(load(one()), **{key.replace("-", "_"): value})
    assert str(caught.value) == only_fault(one(top={key: value}))
    assert str(caught.value).startswith(f"{key}: ")


@pytest.mark.parametrize(("given", "risk"), [(None, 0.01), (0, 0), (0.2, 0.2), ("0.2", 0.2), ("0.5%", 0.005)])
def test_risk_is_a_fraction_or_a_percentage(given, risk):
    assert override(load(one()), risk=given).settings.risk == risk


def test_none_keeps_a_setting_and_zero_does_not():
    pipeline = load(one(top={"policy": "fixed:2", "margin": 0.3, "price-per-hour": 4}))
    settings = override(pipeline, policy=None, margin=0, budget=2, on_miss="stop").settings
    assert (settings.policy, settings.margin, settings.budget, settings.on_miss) == ("fixed:2", 0, 2, "stop")
