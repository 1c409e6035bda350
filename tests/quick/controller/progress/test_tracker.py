from random import Random

import pytest
from progress_kit import even, follow, length, reports_of, stage

from paceline.controller.progress.earlier import tells_early
from paceline.controller.progress.tracker import Reading, Tracker

ONE_STAGE = [3, even("a", 95), 2]
ITERATING = [3, even("r", 5, 10), *[even("i", 1.5, 4), 0.3] * 50, even("w", 2, 4)]
SKEWED = [stage("a", *[0.5] * 60, 35), stage("b", 20, *[0.25] * 60)]


def slower(job, factor):
    return [
        (each[0], [factor * task for task in each[1]]) if isinstance(each, tuple) else each for each in job
    ]


def soonest_ends(reports):
    return [at + left.least for at, left in reports if left]


@pytest.mark.parametrize("job", [ONE_STAGE, ITERATING, SKEWED], ids=["one stage", "many jobs", "skewed"])
def test_a_job_like_the_last_is_foretold_in_a_few_reports(job):
    reports = reports_of(job, job)
    assert 5 <= len(reports) <= 10
    assert [at + left.likely for at, left in reports] == pytest.approx([length(job)] * len(reports), rel=0.03)


@pytest.mark.parametrize(
    "job",
    [ONE_STAGE, ITERATING, [even(place, 5, 10) for place in "abcdefghijklmnopqrst"]],
    ids=["one stage", "many jobs", "many places"],
)
def test_tasks_three_times_slower_are_noticed_before_half_the_usual_time(job):
    slow = slower(job, 3)
    at, left = [report for report in reports_of(slow, job) if report[0] < length(job) / 2][-1]
    assert at + left.least > 1.6 * length(job)
    assert at + left.likely == pytest.approx(length(slow), rel=0.05)


@pytest.mark.parametrize(
    ("job", "earlier"),
    [
        pytest.param([even("b", 60)], [[even("a", 40), even("b", 10)]], id="a stage is skipped"),
        pytest.param(
            [even("x", 25), even("a", 5), even("b", 50)], [[even("a", 5), even("b", 50)]], id="one is added"
        ),
        pytest.param([30, even("a", 95)], [[3, even("a", 95)]], id="the driver starts slowly"),
        pytest.param([even("a", 30), 70], [[even("a", 10), 70]], id="most of it is in the driver"),
        pytest.param(
            [even("a", 45), even("b", 85)], [[even("a", 15), even("b", 85)]], id="only the read is slow"
        ),
        pytest.param([stage("a", *[1] * 10, 25, *[1] * 89)], [[even("a", 100)]], id="one task straggles"),
        pytest.param([stage("a", *[3] * 4, *[1] * 96)], [[even("a", 100)]], id="the first tasks are cold"),
        pytest.param([even("a", 100, 400)], [[even("a", 100, 10)]], id="there are more partitions"),
        pytest.param([even("a", 100, 400)], [[stage("a", *[24, 1] * 4)]], id="there were few before"),
        pytest.param(
            [*[even("i", 1, 4)] * 30, even("w", 40)],
            [[*[even("i", 1, 4)] * 80, even("w", 40)]],
            id="it converges",
        ),
        pytest.param(
            [even("i", 2, 4)] * 30,
            [[even("i", 1, 4)] * count for count in (100, 30, 60)],
            id="iterations vary",
        ),
    ],
)
def test_what_might_mislead_never_shows_a_job_as_later_than_it_is_or_usually_was(job, earlier):
    usual = sum(map(length, earlier)) / len(earlier)
    assert max(soonest_ends(reports_of(job, *earlier)), default=0) <= 1.05 * max(length(job), usual)


def test_a_neighbour_in_the_session_may_end():
    shared = [stage("a", *[2] * 25, *[1] * 75)]
    assert max(soonest_ends(reports_of(shared, [even("a", 100)], sharing=2))) <= length(shared)
    assert max(soonest_ends(reports_of(shared, [even("a", 100)]))) > length(shared)


def test_a_first_run_says_nothing_and_leaves_a_small_shape():
    shape, reports = follow(ITERATING * 5, usual=10)
    assert not reports and len(shape.marks) <= 66 and shape.end.seconds == length(ITERATING * 5)


def test_a_job_that_goes_beyond_the_earlier_stages_takes_its_report_back():
    reports = reports_of([even("i", 1, 4)] * 80, [even("i", 1, 4)] * 40)
    assert [left is None for _, left in reports] == [False] * (len(reports) - 1) + [True]


def test_a_job_that_hangs_looks_ever_later_in_ever_fewer_reports():
    reports = reports_of([stage("a", *[1] * 90, 3000)], [even("a", 100)])
    at, left = reports[-1]
    assert len(reports) < 50 and left.most > at and left.least < 10


def test_uneven_tasks_seldom_put_the_end_outside_the_range():
    random = Random(0)

    def job():
        return [2, stage("a", *(random.lognormvariate(0, 0.4) for _ in range(100)))]

    runs = [(job(), job()) for _ in range(30)]
    ranges = [(length(now) - at, left) for now, then in runs for at, left in reports_of(now, then)]
    assert sum(left.least > truth + 2 for truth, left in ranges) <= 0.02 * len(ranges)


def told(fractions, earlier=(), usual=100.0):
    """One fraction for each second."""
    tracker, reports = Tracker(earlier, usual), []
    for second, fraction in enumerate(fractions):
        tracker.note(second, [Reading(fraction, second)])
        reports += [(second, left) for left in tracker.news()]
    return tracker.shape(len(fractions)), reports


@pytest.mark.parametrize("usual", [100.0, 0.0])
def test_a_script_is_taken_at_its_word_on_its_first_run(usual):
    at, left = told([step / 300 for step in range(300)], usual=usual)[1][0]
    assert at <= 50 and at + left.likely == pytest.approx(300)


def test_later_runs_know_how_its_fractions_relate_to_time():
    uneven = [(step / 100) ** 2 for step in range(100)]
    shape, first = told(uneven)
    assert max(at + left.likely for at, left in first) > 200
    assert all(at + left.likely == pytest.approx(100, abs=4) for at, left in told(uneven, [shape])[1])


def test_fractions_that_start_again_are_not_believed():
    shape, reports = told([step / 50 for step in range(50)] * 2)
    assert shape is None and reports[-1][1] is None


@pytest.mark.parametrize(
    ("jobs", "expected"),
    [
        ([ONE_STAGE], True),
        ([ITERATING, ITERATING], True),
        ([], False),
        ([[60, even("a", 40)]], False),
        ([[even("a", 100, 5)]], False),
        ([[even("a", 4)]], False),
        ([[even("i", 1, 4)] * count for count in (50, 80)], False),
    ],
)
def test_a_plan_counts_on_progress_only_where_it_comes_early(jobs, expected):
    assert tells_early([follow(job)[0] for job in jobs]) == expected
