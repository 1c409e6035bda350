"""The paper's policies, against its own figures and formulas."""

from random import Random

import pytest
from controller_support import app, chain, levels, paper_experiment, play, workload


@pytest.mark.parametrize(
    ("policy", "expected"), [("safe", [4, 1, 1]), ("simple", [3, 2, 1]), ("mixed", [2, 2, 2])]
)
def test_worked_example(policy, expected):
    trace = play(workload(chain([([1, 2, 3, 4], [1, 5, 6, 7])] * 3), 9, policy))
    assert list(levels(trace).values()) == expected


@pytest.mark.parametrize(
    ("actual", "policy", "expected", "elapsed"),
    [
        ("average", "safe", [4, 5, 5, 2, 2, 1, 2], 960),
        ("average", "simple", [3, 3, 3, 3, 3, 3, 2], 970),
        ("average", "mixed", [2, 3, 3, 3, 3, 3, 3], 970),
        ("worst", "safe", [4, 5, 1, 1, 1, 1, 1], 1000),
        ("worst", "simple", [3, 2, 2, 2, 2, 1, 1], 970),
        ("worst", "mixed", [2, 2, 2, 2, 2, 2, 1], 990),
    ],
)
def test_experiment(actual, policy, expected, elapsed):
    trace = play(workload(paper_experiment(), 1000, policy), actual)
    assert (list(levels(trace).values()), trace.elapsed) == (expected, elapsed)


def by_formula(policy, times, actual, deadline):
    def at(kind, k, q):
        return times[k][kind][min(q, len(times[k][kind])) - 1]

    def safe(i, q):
        return at(1, i, q) + sum(at(1, k, 1) for k in range(i + 1, len(times))) if i < len(times) else 0

    def estimate(i, q):
        ends = {"safe": [i], "simple": [i, len(times)], "mixed": range(i, len(times) + 1)}[policy]
        return max(sum(at(0, k, q) for k in range(i, j)) + safe(j, q) for j in ends)

    now, chosen = 0, []
    for i, (average, _) in enumerate(times):
        chosen.append(
            max((q for q in range(1, len(average) + 1) if now + estimate(i, q) <= deadline), default=1)
        )
        now += actual[i][chosen[-1] - 1]
    return chosen


@pytest.mark.parametrize("policy", ["safe", "simple", "mixed"])
def test_random_chains_follow_the_formulas_even_through_overruns_and_dips(policy):
    for seed in range(300):
        random = Random(seed)
        averages = [
            [random.randint(0, 20) for _ in range(random.randint(1, 5))] for _ in range(random.randint(1, 6))
        ]
        averages = averages if seed % 3 == 0 else [sorted(each) for each in averages]
        times = [(each, [seconds + random.randint(0, 8) for seconds in each]) for each in averages]
        actual = [[random.randint(0, seconds + 3) for seconds in worst] for _, worst in times]
        deadline = random.randint(1, 20 * len(times))
        load = workload(chain(times), deadline, policy, slots=random.randint(1, 3))
        trace = play(load, {f"a{i}": each for i, each in enumerate(actual)})
        assert list(levels(trace).values()) == by_formula(policy, times, actual, deadline), seed


@pytest.mark.parametrize("deadline", [None, 1, 100])
def test_fixed_is_clamped_to_the_levels_and_the_floor(deadline):
    applications = [
        app("few", [1]),
        app("many", [1, 2, 3]),
        app("floor", [1, 2, 3], min_level=3, optional=True),
    ]
    assert levels(play(workload(applications, deadline, "fixed:2"))) == {"few": 1, "many": 2, "floor": 3}


def test_with_no_deadline_top_levels_run_side_by_side_longest_path_first():
    applications = [
        app("short", [1, 2]),
        app("other", [1, 2]),
        app("head", [1]),
        app("tail", [5], after=["head"]),
    ]
    trace = play(workload(applications))
    assert levels(trace) == {"short": 2, "other": 2, "head": 1, "tail": 1}
    assert (trace.spans[0].application, trace.elapsed) == ("head", 6)
