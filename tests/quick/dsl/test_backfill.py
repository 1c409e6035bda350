"""What `--over` reads, and what it refuses."""

from datetime import date

import pytest
from pipeline_files import one

from paceline import PipelineError
from paceline.dsl.backfill.merge import load_backfill
from paceline.dsl.backfill.values import values_of
from paceline.dsl.invocation import planned_args
from paceline.dsl.load import PipelineFiles

TODAY = date(2026, 3, 1)


@pytest.mark.parametrize(
    ("given", "values"),
    [
        ("2026-02-27..2026-03-01", "2026-02-27 2026-02-28 2026-03-01"),
        ("20260228..20260301", "20260228 20260301"),
        ("2026-01-01..2026-01-20/1w", "2026-01-01 2026-01-08 2026-01-15"),
        ("2026-01-01 .. 2026-01-05 / 2", "2026-01-01 2026-01-03 2026-01-05"),
        ("2026-01-31..2026-03-31/1mo", "2026-01-31 2026-02-28 2026-03-31"),
        ("2025-12..2026-02", "2025-12 2026-01 2026-02"),
        ("2026-01-01T22..2026-01-02T00", "2026-01-01T22 2026-01-01T23 2026-01-02T00"),
        ("{today-2d}..{today-1d}", "2026-02-27 2026-02-28"),
        ("08..12/2, 20", "08 10 12 20"),
        ("eu, us", "eu us"),
        ([date(2026, 1, 1), "a,b"], "2026-01-01 a,b"),
    ],
)
def test_ranges_steps_and_lists(given, values):
    assert values_of(given, TODAY) == tuple(values.split())


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("2026-01-31..2026-01-01", "ends before it starts"),
        ("2026-01-01..2026-02-30", '"2026-02-30" is neither'),
        ("2026-01-01...2026-01-03", "is neither"),
        ("2026-01-01..2026-01-09/0d", "the step"),
        ("2026-01-01..2026-01-09/2x", "hours, days or weeks"),
        ("1..999999999999", "at most 3,660"),
        ("a,,b", "a value is empty"),
        ("1..3,2", "2 is there twice"),
    ],
)
def test_what_cannot_be_read(given, message):
    with pytest.raises(PipelineError, match=message):
        values_of(given, TODAY)


def backfill(document, over, **parameters):
    return load_backfill(PipelineFiles([document]), parameters, over, in_order=False)


def test_a_default_that_names_the_day_follows_it(project):
    document = one(
        {"o": ["out/{day}"]}, {"parameters": {"day": None, "before": "{day-1d}"}}, args=["{before}", "{o1}"]
    )
    pipeline = backfill(document, {"day": "2026-01-01..2026-01-02"})
    assert [planned_args(pipeline, each, 1)[0] for each in pipeline.applications] == [
        "2025-12-31",
        "2026-01-01",
    ]


@pytest.mark.parametrize(
    ("top", "over", "parameters", "message"),
    [
        ({}, {"dya": "1"}, {}, '"dya" is not under "parameters"; the file declares day'),
        ({}, {"day": "1"}, {"day": "2"}, "both --set and --over"),
        ({"spark": {"conf": {"spark.day": "{day}"}}}, {"day": "1..2"}, {}, '"spark" changes with day'),
    ],
)
def test_what_cannot_be_backfilled(project, top, over, parameters, message):
    with pytest.raises(PipelineError, match=message):
        backfill(one(top={"parameters": {"day": None}, **top}), over, **parameters)
