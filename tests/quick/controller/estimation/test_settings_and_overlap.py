import random
from itertools import combinations
from types import MappingProxyType

import pytest
from timing_helpers import application

from paceline.controller.estimation.overlap import overlaps
from paceline.controller.estimation.settings import axis_of, setting_of


def test_a_setting_is_json_whatever_the_order_of_its_keys():
    app = application(levels=(5, "x", True, MappingProxyType({"b": 1, "a": 0.5})))
    assert [setting_of(app, level) for level in (1, 2, 3, 4)] == ["5", '"x"', "true", '{"a": 0.5, "b": 1}']
    assert setting_of(application(), 1) == "null"


@pytest.mark.parametrize(
    ("levels", "work", "numeric"),
    [
        ((0, 5, 100), [0, 5, 100], True),
        (("5", "25"), [5, 25], True),
        ((0.5, 0.25), [2, 4], True),
        (({"n": 2, "tol": 1, "by": "x"}, {"n": 4, "tol": 0.5, "by": "x"}), [2, 8], True),
        (({"n": 2, "by": "x"}, {"n": 4, "by": "y"}), [1, 2], False),
        (({"n": 2}, {"m": 4}), [1, 2], False),
        (("low", "high"), [1, 2], False),
        ((False, True), [1, 2], False),
        ((5, 50, 10), [1, 2, 3], False),
        ((10, 0), [1, 2], False),
        ((10, -1), [1, 2], False),
        (("nan", "inf"), [1, 2], False),
    ],
)
def test_the_work_of_each_level(levels, work, numeric):
    app = application(levels=levels)
    settings = [setting_of(app, level) for level in range(1, len(levels) + 1)]
    axis = axis_of(settings, ())
    assert ([axis.work[setting] for setting in settings], axis.numeric) == (work, numeric)


def most(graph, slots, **locks):
    apps = [application(name, after=tuple(graph[name]), locks=tuple(locks.get(name, ""))) for name in graph]
    return [each.most for each in overlaps(apps, slots).values()]


def test_what_can_overlap():
    assert most({"a": "", "b": "a", "c": "b"}, 8) == [1, 1, 1]
    diamond = {"a": "", "b": "a", "c": "a", "d": "bc"}
    assert most(diamond, 8) == [1, 2, 2, 1]
    assert most(diamond, 1) == most(diamond, 8, b="L", c="L") == [1, 1, 1, 1]
    assert most({"a": "", "b": "a", "c": "b", "x": ""}, 8) == [2, 2, 2, 2]
    assert most(dict.fromkeys("abcde", ""), 3) == [3] * 5


@pytest.mark.parametrize("seed", range(40))
def test_no_set_that_can_run_at_once_exceeds_the_bound(seed):
    chance, graph, ancestors = random.Random(seed), {}, {}
    for name in "abcdefg":
        graph[name] = [other for other in graph if chance.random() < 0.3]
        ancestors[name] = set(graph[name]).union(*(ancestors[other] for other in graph[name]))
    locks = {name: chance.sample("LM", chance.choice([0, 0, 1, 2])) for name in graph}
    bound = dict(zip(graph, most(graph, 8, **locks), strict=True))
    for group in (group for size in range(1, 8) for group in combinations(graph, size)):
        if not any(a in ancestors[b] or set(locks[a]) & set(locks[b]) for a, b in combinations(group, 2)):
            assert all(bound[name] >= len(group) for name in group)
