"""Whether an application's Python functions should run in the JVM, from its times with and without that."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from paceline.controller.timing import Conditions, Observation
from paceline.dsl.pipeline import Application

_IN_CPYTHON = "cpython"
# By whether the session is warm. A shorter application cannot win back GraalPy's start and compilation.
_LEAST_SECONDS = {True: 10.0, False: 60.0}
# In a warm session, the second run finds its code compiled.
_TRIALS = {True: 2, False: 1}
_LEAST_GAIN = 0.05
_LATEST = 3
_SIMILAR_SIZE = 2.0


@dataclass(frozen=True)
class FunctionChoice:
    in_jvm: bool
    reason: str

    def __str__(self) -> str:
        return f"in {'the JVM' if self.in_jvm else 'CPython'}: {self.reason}"


def functions_mark(*, has_movable: bool, in_jvm: bool, warm: bool) -> str:
    """For an `Observation`. It is empty if no function could move, or nobody looked."""
    return "" if not has_movable else _IN_CPYTHON if not in_jvm else "warm jvm" if warm else "cold jvm"


def choose(application: Application, own: Sequence[Observation], conditions: Conditions) -> FunctionChoice:
    """`own` are its observations, oldest first. Only like is compared with like."""
    if application.functions == "jvm":
        return FunctionChoice(True, "the file says so")
    code, size = conditions.code.get(application.id), conditions.input_bytes.get(application.id)
    similar = [each for each in own if each.code == code and _is_similar(each.input_bytes, size)]
    finished = [each for each in similar if each.finished]
    if not finished:
        return FunctionChoice(False, "it has not been timed on an input of this size")
    setting, warm = finished[-1].setting, conditions.warm
    if not finished[-1].functions:
        return FunctionChoice(False, "its last run showed no function that could move")
    mark = functions_mark(has_movable=True, in_jvm=True, warm=warm)
    usual = [each.seconds for each in finished if (each.functions, each.setting) == (_IN_CPYTHON, setting)]
    moved = [each.seconds for each in finished if (each.functions, each.setting) == (mark, setting)]
    if not usual:
        return FunctionChoice(False, "it has not lately been timed there")
    seconds = median(usual[-_LATEST:])
    if moved and (best := min(moved[-_LATEST:])) < seconds * (1 - _LEAST_GAIN):
        return FunctionChoice(True, f"it took {best:.1f} s there, and {seconds:.1f} s in CPython")
    if len(moved) >= _TRIALS[warm]:
        return FunctionChoice(False, f"it took {seconds:.1f} s there, and {best:.1f} s in the JVM")
    if seconds < _LEAST_SECONDS[warm]:
        return FunctionChoice(False, f"it takes {seconds:.1f} s, which is too short to gain")
    return FunctionChoice(True, f"this is a trial, since it takes {seconds:.1f} s in CPython")


def _is_similar(then: int | None, now: int | None) -> bool:
    return then is None or now is None or max(then, now) <= _SIMILAR_SIZE * min(then, now)
