"""What saves work on a large graph leaves the decisions as they are, or says that it does not."""

from dataclasses import replace
from random import Random

import pytest
from controller_support import app, chain, play, random_applications, warnings, workload

from paceline.controller import forecast
from paceline.controller.decide import path_order


def strands(count, width):
    random = Random(0)
    times = ([seconds, 2 * seconds, 4 * seconds] for seconds in (random.uniform(5, 60) for _ in range(count)))
    return [
        app(f"a{i}", usual, [1.3 * each for each in usual], after=[f"a{i - width}"] * (i >= width))
        for i, usual in enumerate(times)
    ]


def test_with_no_deadline_the_paths_are_measured_once(monkeypatch):
    calls, by_path = [], path_order._by_path
    monkeypatch.setattr(path_order, "_by_path", lambda remaining: calls.append(1) or by_path(remaining))
    assert play(workload(strands(40, 3))).finish.status == "succeeded"
    assert len(calls) == 1


@pytest.mark.parametrize("seed", range(20))
def test_a_kept_order_starts_what_a_new_one_would(monkeypatch, seed):
    random = Random(seed)
    applications = random_applications(random, 12, retries=1, retry_delay=1.0)
    load = workload([replace(each, timeout=random.choice([None, None, 4])) for each in applications], slots=3)
    kept = play(load)
    monkeypatch.setattr(path_order.PathOrder, "_stands", lambda *_: False)
    assert play(load) == kept


@pytest.mark.parametrize("width", [1, 3, 8])
def test_one_plan_foretells_a_large_run_under_a_deadline(monkeypatch, width):
    load = workload(strands(30, width), 30 * 70 / min(width, 4), slots=4)
    played = forecast.at_average_times(load)
    monkeypatch.setattr(forecast, "LARGEST_PACED", 29)
    foretold = forecast.at_average_times(load)
    assert (warnings(played), warnings(foretold)) == ([], ["estimate"])
    assert foretold.elapsed <= load.deadline
    assert foretold.value(load) == pytest.approx(played.value(load), rel=0.1)


@pytest.mark.parametrize(
    "load",
    [
        workload(strands(6, 2)),
        workload(strands(6, 2), 300, "safe"),
        workload(strands(6, 2), 300, stored={"a0": 3, "a1": 3}),
        workload(chain([([10], [12])] * 6, elastic=True), 300),
    ],
)
def test_other_large_runs_are_played(monkeypatch, load):
    played = forecast.at_average_times(load)
    monkeypatch.setattr(forecast, "LARGEST_PACED", 4)
    assert forecast.at_average_times(load) == played
