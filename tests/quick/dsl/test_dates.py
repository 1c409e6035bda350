"""Date templates in defaults and deadlines, and the warnings for near misses."""

from datetime import date, datetime

import pytest
from pipeline_files import one, only_fault

from paceline import PipelineError, load
from paceline.dsl.build.settings import override
from paceline.dsl.deadline import just_passed, seconds_left
from paceline.dsl.templates import expand

HOUR = 3600
TODAY = date(2026, 3, 1)


def loaded(parameters, given=None, **top):
    return load(one(top={"parameters": parameters, **top}), parameters=given, today=TODAY)


@pytest.mark.parametrize(
    ("day", "template", "text"),
    [
        ("2026-03-31", "{day-1mo}", "2026-02-28"),
        ("2024-03-31", "{day-1mo}", "2024-02-29"),
        ("2026-01-31", "{day-1mo}", "2025-12-31"),
        ("2026-11-30", "{day+1mo}", "2026-12-30"),
        ("2026-12-15", "{day+14mo:%Y/%m}", "2028/02"),
        ("2024-02-29", "{day+1y}", "2025-02-28"),
        ("2024-02-01", "{day+1mo-1d}", "2024-02-29"),
        ("20260131", "{day+1mo}", "20260228"),
        ("2026-01", "{day-1mo}", "2025-12"),
        ("2026-02", "{day+1mo-1d}", "2026-02-28"),
        ("2026-01-31T06:00+01:00", "{day+1mo}", "2026-02-28T06:00:00+01:00"),
    ],
)
def test_months(day, template, text):
    assert expand(template, {"day": day}) == text


def test_defaults_follow_the_day_in_any_order():
    declared = {
        "last": "{first+1mo-1d}",
        "first": "{day:%Y-%m-01}",
        "folder": "{region}/d={day}",
        "day": "{today-1d}",
        "region": "eu",
    }
    assert list(loaded(declared).parameters.values()) == [
        "2026-02-28",
        "2026-02-01",
        "eu/d=2026-02-28",
        "2026-02-28",
        "eu",
    ]
    other = loaded(declared, {"day": "2025-12-05", "region": "{today}"})
    assert list(other.parameters.values())[:3] == ["2025-12-31", "2025-12-01", "{today}/d=2025-12-05"]
    assert other.warnings == ()


@pytest.mark.parametrize(
    ("default", "text"),
    [
        ("{day}", "2026-01-31"),
        ("{day}T06:00", "2026-01-31T06:00"),
        ("{day:%Y-%m}", "2026-01"),
        ("d={day+0d}", "d=2026-01-31"),
    ],
)
def test_a_default_may_rest_on_a_required_day(default, text):
    assert loaded({"day": None, "x": default}, {"day": "2026-01-31"}).parameters["x"] == text
    assert "is required" in only_fault(one(top={"parameters": {"day": None, "x": default}}))


def test_a_given_value_stays_as_typed():
    assert loaded({"day": "{today-1d}"}, {"day": "{today}"}).parameters == {"day": "{today}"}


@pytest.mark.parametrize(
    ("default", "warns"),
    [
        *((each, True) for each in ("logs/{day}/*.json", "logs/{day:%Y}", "{name}", "{n-1}", "{x}")),
        *((each, False) for each in ("${today}", "{{today}}", '{"a": {}}', "{other}", "{o1}", r"\d{2}")),
    ],
)
def test_a_default_that_is_no_date_template_is_text(default, warns):
    pipeline = loaded({"day": "2026-01-31", "name": "Ann", "n": 3, "x": default})
    assert (pipeline.parameters["x"], len(pipeline.warnings)) == (default, warns)


def test_a_default_can_be_marked_as_text():
    pipeline = loaded({"x": {"text": "report-{today}"}})
    assert (pipeline.parameters, pipeline.warnings) == ({"x": "report-{today}"}, ())


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"a": "{b-1d}", "b": "{a+1d}"}, "in a circle: a > b > a"),
        ({"a": "{today-1m}"}, "-1mo"),
        ({"a": "{b-1d}", "b": "soon"}, "needs an ISO date"),
        ({"a": "{today+99999y}"}, "out of range"),
    ],
)
def test_a_bad_default_is_one_fault(parameters, cause):
    top = {"parameters": parameters, "deadline": "{a}T06:00"}
    assert cause in only_fault(one({"o": ["out/{a}"]}, top=top))


def test_today_is_that_of_the_files_zone():
    east, west = (
        load(one(top={"timezone": zone, "parameters": {"day": "{today}"}})).parameters["day"]
        for zone in ("Pacific/Kiritimati", "Pacific/Pago_Pago")  # 25 hours apart
    )
    assert east > west


@pytest.mark.parametrize(
    ("day", "deadline", "now", "hours"),
    [
        ("2026-01-30", "{day+1d}T06:00", "2026-01-31T04:00Z", 1),
        ("2026-01-30", "{day+1d}T06:00", "2026-01-31T05:30Z", -0.5),
        ("20260130", "{day+1d}T06:00Z", "2026-01-31T04:00Z", 2),
        ("2026-01-30", "{day+30h}", "2026-01-31T04:00Z", 1),
        ("2026-03-28", "{day+1d}T06:00", "2026-03-28T21:00Z", 7),  # The clocks go forward that night.
        ("2026-03-28", "{day+1d}T02:30", "2026-03-29T00:00Z", 1.5),  # 02:30 never comes, and means 03:30.
        ("2026-10-24", "{day+1d}T06:00", "2026-10-24T20:00Z", 9),
        ("90m", "{day}", "2026-01-31T04:00Z", 1.5),
    ],
)
def test_a_deadline_takes_templates_in_the_file_and_as_a_flag(day, deadline, now, hours):
    in_file = loaded({"day": day}, timezone="Europe/Paris", deadline=deadline)
    as_flag = override(loaded({"day": day}, timezone="Europe/Paris"), deadline=deadline)
    assert as_flag.settings == in_file.settings
    assert seconds_left(in_file.settings, datetime.fromisoformat(now)) == hours * HOUR


@pytest.mark.parametrize(
    ("deadline", "cause"),
    [
        ("{dya+1d}T06:00", 'did you mean "day"?'),
        ("{day+1d}", "no time of day"),
        ("{day:%Y%m%d}", "no time of day"),
        ("{day}T25:00", 'gives "2026-01-30T25:00", and must be'),
    ],
)
def test_a_bad_deadline_template(deadline, cause):
    assert cause in only_fault(one(top={"parameters": {"day": "2026-01-30"}, "deadline": deadline}))
    with pytest.raises(PipelineError, match="deadline"):
        override(loaded({"day": "2026-01-30"}), deadline=deadline)


@pytest.mark.parametrize(
    ("deadline", "now", "said"),
    [
        (
            "06:00",
            "2026-01-31T05:05Z",
            "06:00 passed 5 minutes ago, so the deadline is the next 06:00, in 23h55m",
        ),
        (
            "23:50",
            "2026-01-30T23:10Z",
            "23:50 passed 20 minutes ago, so the deadline is the next 23:50, in 23h40m",
        ),
        ("06:00", "2026-01-31T04:55Z", None),
        ("06:00", "2026-01-31T11:00Z", None),
        ("02:30", "2026-10-25T00:45Z", None),  # It comes again that night.
    ],
)
def test_a_time_of_day_that_has_only_just_passed(deadline, now, said):
    settings = loaded({}, timezone="Europe/Paris", deadline=deadline).settings
    warnings = just_passed(settings, datetime.fromisoformat(now))
    assert [each.partition(". ")[0] for each in warnings] == ([said] if said else [])


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        *(
            (each, "day")
            for each in ("{dya}", "{Day}", "{days}", "{da}", "{dey}", "{dya-1d:%Y}", "{dya:sql}")
        ),
        ("{todya}", "today"),
        ("{run-id}", "run_id"),
        ("{O1}", "o1"),
        *((each, None) for each in ("${DAY}", "{{dya}}", "{x}", "{id}", "{data}", "{print}", '{"dya": 1}')),
    ],
)
def test_a_name_that_is_nearly_a_declared_one(text, meant):
    pipeline = load(one(args=["{o1}", text], top={"parameters": {"day": "2026-01-31", "run_id": 1, "n": 1}}))
    expected = f'spark-applications[a].args[2]: {text.strip("$")} is left as it is; did you mean "{meant}"?'
    assert pipeline.warnings == ((expected,) if meant else ())


def test_near_misses_are_found_wherever_templates_go_and_told_once(project):
    (project / "job.ini").write_text("{dya}")
    top = {
        "parameters": {"day": "{todya}"},
        "on-event": ["echo", "{dya}"],
        "spark": {"conf": {"spark.x": "{dya}"}},
    }
    keys = {"env": {"D": "{dya}"}, "files": {"path": "job.ini", "render": True}, "for_each": [1, 2]}
    assert len(load(one({"o": "out/{item}"}, top=top, **keys)).warnings) == 5
