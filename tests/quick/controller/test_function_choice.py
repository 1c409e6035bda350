"""When "auto" moves an application's functions to the JVM."""

import pytest

from paceline.controller.function_choice import choose, functions_mark
from paceline.controller.timing import Conditions, Observation
from paceline.dsl.pipeline import Application

AUTO = Application("a", "a.py", ".", functions="auto")


def took(seconds, where="cpython", *, code="v1", size=100, setting="1", finished=True):
    return Observation(
        "a", code, 1, setting, seconds, 0.0, "run", 2, size, finished=finished, functions=where
    )


@pytest.mark.parametrize(
    ("history", "warm", "in_jvm"),
    [
        ([], True, False),
        ([took(500, "")], True, False),
        ([took(5)], True, False),
        ([took(30)], True, True),
        ([took(30)], False, False),
        ([took(90)], False, True),
        ([took(90, finished=False)], False, False),
        ([took(90), took(40, "cold jvm")], False, True),
        ([took(90), took(95, "cold jvm")], False, False),
        ([took(90), took(95, "cold jvm")], True, True),
        ([took(30), took(45, "warm jvm")], True, True),
        ([took(30), took(45, "warm jvm"), took(29.5, "warm jvm")], True, False),
        ([took(30), took(45, "warm jvm"), took(9, "warm jvm")], True, True),
        ([took(90, code="v0"), took(9, "cold jvm", code="v0")], False, False),
        ([took(90, size=10), took(9, "cold jvm", size=10)], False, False),
        ([took(90, setting="9"), took(9, "cold jvm")], False, False),
    ],
)
def test_the_history_decides(history, warm, in_jvm):
    assert choose(AUTO, history, Conditions({"a": "v1"}, {"a": 100}, warm=warm)).in_jvm is in_jvm


@pytest.mark.parametrize(("in_jvm_takes", "nights_there"), [(20, 9), (200, 1)])
def test_ten_nights_settle_on_the_quicker(in_jvm_takes, nights_there):
    history, conditions = [], Conditions({"a": "v1"})
    for _ in range(10):
        in_jvm = choose(AUTO, history, conditions).in_jvm
        mark = functions_mark(has_movable=True, in_jvm=in_jvm, warm=False)
        history.append(took(in_jvm_takes if in_jvm else 100, mark))
    assert sum(each.functions != "cpython" for each in history) == nights_there
