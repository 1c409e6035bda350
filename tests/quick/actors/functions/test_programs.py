"""Programs and the guest's code, run by CPython. The cluster tier runs the same on GraalPy."""

import datetime
import math
import sys
import textwrap
from operator import add

import function_corpus as corpus
import pyspark
import pytest
from pyspark.sql.types import DateType, IntegerType, StringType

from paceline.actors.spark.functions.guest.arithmetic import compensated_sum
from paceline.actors.spark.functions.program import ProgramBuilder
from paceline.actors.spark.functions.refusal import Refusal, trusted_characters
from paceline.actors.spark.functions.runtime import guest_source
from paceline.actors.spark.functions.udfs import udf_program

GUEST = {}
exec(guest_source(), GUEST)
GUEST["use_libm"](math)


def moved(function):
    builder = ProgramBuilder()
    return loaded(builder.finish(f"run = {builder.value(function)}"))


def loaded(program):
    exec(program.source, GUEST)
    return GUEST["load_program"](GUEST["build"], *program.data)


def udf_results(chain, *columns):
    """The plain ones, and the others after their rows' numbers."""
    programs = [loaded(udf_program(ProgramBuilder(), function, kind)) for function, kind in chain]
    plain, *tape = GUEST["run_udf"](len(columns[0]), len(chain), *programs, *columns)
    return list(plain), GUEST["read_tape"](tape)


@pytest.fixture
def script(tmp_path, monkeypatch):
    """Runs a script beside a module `helper`, and gives its `f`."""

    def run(source, helper=""):
        (tmp_path / "helper.py").write_text(textwrap.dedent(helper))
        (path := tmp_path / "job.py").write_text(textwrap.dedent(source))
        monkeypatch.syspath_prepend(tmp_path)
        namespace = {"__name__": "__main__"}
        exec(compile(path.read_text(), str(path), "exec"), namespace)
        return namespace["f"]

    yield run
    sys.modules.pop("helper", None)


@pytest.mark.parametrize("name", [name for name in corpus.SHOWN if name != "row"])
def test_a_rewritten_function_gives_the_same(name):
    columns, _, function = corpus.udf_cases()[name]
    rewritten = moved(function)
    for row in (dict(zip(corpus.COLUMNS, corpus.draw(seed), strict=True)) for seed in range(60)):
        values = [row[column] for column in columns]
        assert rewritten(*values) == function(*values)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import numpy as np\nf = lambda x: np.sqrt(x)", "it uses numpy.sqrt"),
        ("from numpy import array\nf = lambda x: array(x)", "it uses array"),
        ("def f(x):\n import numpy\n return numpy.e", "numpy"),
        ("import random\nf = lambda x: random.random()", "it uses random.random"),
        ("import math\nf = lambda x: math.hypot(x, x)", "it uses math.hypot"),
        ("import os\nf = lambda x: os.environ[x]", "it uses os.environ"),
        ("f = lambda x: hash(x)", "it uses hash"),
        ("f = lambda x: print(x)", "it uses print"),
        ("f = lambda x: x.__class__", "it uses .__class__"),
        ("f = lambda x, y: x is y", "it uses `is`"),
        ("n = 0\ndef f(x):\n global n\n n += 1", "it uses `global`"),
        ("class A: pass\nf = lambda x: A()", "it uses A"),
        ("class A: pass\na = [A()]\nf = lambda x: a", "it uses a, where a value is a A"),
        ("def f(x):\n try: return 1 / x\n except Exception as e: return str(e)", "it reads an exception"),
        ("f = eval('lambda x: x')", "the source of <lambda> was not found"),
        ("f = lambda x: missing", "missing is not defined"),
        ("big = list(range(1_100_000))\nf = lambda x: big", "more than a million values"),
        ("f = lambda x: x + '\\x1c'", "U\\+001C"),
    ],
)
def test_what_might_differ_is_refused(script, source, reason):
    with pytest.raises(Refusal, match=reason):
        moved(script(source))


def test_an_accumulator_is_refused():
    total = pyspark.Accumulator(-1, 0, pyspark.accumulators.INT_ACCUMULATOR_PARAM)
    with pytest.raises(Refusal, match="the accumulator total"):
        moved(lambda x: total.add(x))


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("seen = []\nf = lambda x: seen.append(x)", "changes a value from outside"),
        ("def f(x, cache={}):\n cache[x] = 1", "changes a value from outside"),
        ("f = lambda x: list({x, 'b'})", "goes through a set"),
        ("def f(x):\n try: return list(set(x))\n except: return None", "goes through a set"),
        ("def f(x):\n try: return x.is_integer()\n except Exception: return None", "catches a"),
        ("f = lambda x: next(iter(x[:0]))", "past the last"),
        ("f = lambda x: (-8) ** 0.5 if False else float(x + '1d')", "unusual text"),
    ],
)
def test_what_turns_out_to_differ_hands_over(script, source, reason):
    assert reason in GUEST["attempt"](moved(script(source)), "a")


def test_functions_on_one_line_are_told_apart(script):
    functions = script("f = [lambda x: x + 1, lambda x: x + 1.0, (lambda y: lambda x: x + y)(5)]")
    assert [repr(moved(each)(1)) for each in functions] == ["2", "2.0", "6"]


def test_a_file_that_changed_under_the_script_is_not_used(script, tmp_path):
    function = script("f = lambda x: x + 1")
    (tmp_path / "job.py").write_text("f = lambda x: x + 2")
    with pytest.raises(Refusal, match="was not found"):
        moved(function)


@pytest.mark.parametrize(
    ("helper", "change"),
    [
        ("RATE = 2\ndef g(x): return x * RATE", "helper.RATE = 3"),
        ("RATES = [2]\ndef g(x): return x * RATES[-1]", "helper.RATES.append(3)"),
        ("import os\nRATE = os.getpid()\ndef g(x): return x * RATE", ""),
        ("def h(x): return 2\ndef k(x): return 3\ndef g(x): return h(x)", "helper.h = helper.k"),
        ("import time\ndef g(x, at=time.time()): return at", ""),
    ],
)
def test_a_module_that_a_worker_would_import_otherwise_is_refused(script, helper, change):
    with pytest.raises(Refusal, match="a worker's import of helper"):
        moved(script(f"import helper\n{change}\nf = lambda x: helper.g(x)", helper))


def test_a_users_name_may_hide_a_built_in_or_a_guard(script):
    source = "def format(x): return 'own'\npower = data = 3\nlen = abs\n"
    source += "f = lambda x: f'{x**power}{format(x)}{len(data)}'"
    assert moved(script(source))(2) == "8own3"


def test_a_library_function_can_be_the_function():
    assert moved(add)(1, 2) == 3


def test_only_results_of_the_declared_type_skip_sparks_conversion():
    found = udf_results([(lambda x: x, IntegerType())], [7, 2**31, True, None, -(2**31)])
    assert found == ([7, 0, 0, 0, -(2**31)], [1, 2**31, 2, True, 3, None])


def test_a_chained_udf_gets_the_result_unconverted():
    chain = [(lambda day: day, DateType()), (lambda day: str(day), StringType())]
    assert udf_results(chain, [datetime.date(2020, 2, 29)]) == (["2020-02-29"], [])


def test_the_compensated_sum_keeps_what_is_rounded_away():
    assert compensated_sum([1e100, 1.0, -1e100]) == compensated_sum([0.1] * 10) == 1.0


def test_only_agreed_characters_are_trusted():
    bits = int.from_bytes(trusted_characters(), "little")
    assert [bits >> ord(each) & 1 for each in "a\né中😀\x1c\ud800\u0378"] == [1, 1, 1, 1, 1, 0, 0, 0]
