"""`best`, against optima found the slow way."""

import importlib
from functools import cache
from pathlib import Path
from random import Random
from statistics import fmean

import pytest
from controller_support import app, chain, levels, paper_experiment, play, statuses, workload

from paceline.controller.policies.chain import ChainSolver, Link
from paceline.controller.timing import Timing
from paceline.controller.workload import Option


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[4] / "scripts/benchmarks/policies")
    return importlib.import_module("comparison")


@pytest.mark.parametrize(("actual", "total"), [("average", 26), ("worst", 23)])
def test_the_papers_experiment(actual, total):
    trace = play(workload(paper_experiment(), 1000), actual)
    assert sum(levels(trace).values()) == total and trace.elapsed <= 1000


def expectimax(links, left):
    least = [min(option.worst for option in link.options) for link in links]

    @cache
    def best(index, left):
        rest = sum(least[index + 1 :])
        safe = [option for option in links[index].options if option.worst + rest <= left]
        if index == len(links) - 1:
            return max(option.value for option in safe)
        return max(
            option.value + fmean([best(index + 1, left - seconds) for seconds in option.spread])
            for option in safe
        )

    return best(0, left)


def random_links(random, count, draw):
    def option(level):
        spread = tuple(draw(1, 12 * level) for _ in range(3))
        return Option(level, random.uniform(level, level + 1), fmean(spread), max(spread) + 1, spread)

    return [Link(tuple(map(option, (1, 2, 3))), None) for _ in range(count)]


@pytest.mark.parametrize(
    ("draw", "count", "error"), [("randint", 7, 1e-9), ("uniform", 4, 1e-9), ("uniform", 6, 2e-3)]
)
def test_the_chain_solver_agrees_with_expectimax(draw, count, error):
    for seed in range(8):
        random = Random(seed)
        links = random_links(random, count, getattr(random, draw))
        left = sum(link.options[0].worst for link in links) + random.randint(0, 10 * count)
        assert ChainSolver(count, left).value(links, left) == pytest.approx(
            expectimax(links, left), rel=error
        )


def test_it_plans_over_the_spread_and_not_the_average():
    # Level 2 of `a` is quick on average, but half the time it leaves no room for level 2 of `b`.
    applications = [app("a", [4, 5], [4, 9]), app("b", [1, 5], after="a", value=(1, 4))]
    timings = {
        "a": [Timing(4, 4, ""), Timing(5, 9, "", spread=(1, 9))],
        "b": [Timing(1, 1, ""), Timing(5, 5, "")],
    }
    assert play(workload(applications, 10)).settled["a"].level == 2
    assert play(workload(applications, 10, timings=timings)).settled["a"].level == 1


def test_a_tie_takes_the_cheaper_level_now():
    applications = chain([([1, 2],)] * 2)
    assert levels(play(workload(applications, 3))) == {"a0": 1, "a1": 2}
    assert levels(play(workload([*applications, app("beside", [3])], 3))) == {"a0": 1, "a1": 2, "beside": 1}
    assert levels(play(workload([app("flat", [1, 2], value=(1, 1))], 9))) == {"flat": 1}


def test_slack_off_the_critical_path_is_spent():
    applications = [app("critical", [10, 20]), app("beside", [1, 5, 10, 11])]
    assert levels(play(workload(applications, 10))) == {"critical": 1, "beside": 3}


def test_time_goes_to_what_runs_side_by_side_rather_than_to_a_bottleneck():
    wide = [app(f"w{i}", [1, 6], after=["neck"]) for i in range(80)]
    trace = play(workload([app("neck", [1, 6], value=(1, 3)), *wide], 61, slots=8))
    assert levels(trace) == {"neck": 1} | {each.id: 2 for each in wide}


def test_a_higher_level_that_is_quicker_is_the_fallback():
    assert levels(play(workload([app("dip", [9, 5, 12])], 6))) == {"dip": 2}


@pytest.mark.parametrize("slots", [1, 2])
def test_optional_work_gives_way_to_levels_worth_more_under_best_alone(slots):
    applications = [app("main", [2, 10], value=(1, 5)), app("extra", [5], after=["main"], optional=True)]
    assert statuses(play(workload(applications, 10, slots=slots)))["extra"] == "skipped"
    assert levels(play(workload(applications, 10, "safe", slots))) == {"main": 1, "extra": 1}


def test_small_graphs_come_close_to_exhaustive_search(bench):
    random, ratios = Random(1), []
    for _ in range(30):
        applications, slots = bench.random_graph(random, 5, 3), random.randint(1, 3)
        load = workload(
            applications, bench.deadline_between(applications, slots, random.random()), slots=slots
        )
        ratios.append(play(load).value(load) / importlib.import_module("small_graphs").exhaustive(load))
    assert fmean(ratios) >= 0.98 and max(ratios) <= 1 + 1e-9


def test_a_large_graph_is_in_time_and_above_mixed(bench):
    random = Random(1)
    applications = bench.random_graph(random, 150, 3)
    deadline, actual = bench.deadline_between(applications, 4, 0.3), bench.varied(applications, random)
    load = workload(applications, deadline, slots=4)
    best, mixed = play(load, actual), play(workload(applications, deadline, "mixed", 4), actual)
    assert best.elapsed <= deadline and best.value(load) > mixed.value(load)
