"""The built-ins and the parts of the standard library that a function may use in the JVM.

Each maps to the expression that stands for it there. A name is here only if it has no effect outside the
function, and the tests compare it with CPython's.
"""

import builtins
import importlib
import sys
from functools import cache
from typing import Any

_PLAIN_BUILTINS = """all any bin bool dict filter hex iter len list map max
min oct ord range reversed sum tuple zip ArithmeticError AssertionError AttributeError Exception
IndexError KeyError LookupError NotImplementedError OverflowError RuntimeError TypeError ValueError
ZeroDivisionError"""
_LIBM = "acos asin atan atan2 cos cosh exp expm1 log10 log1p log2 sin sinh tan tanh"
_PLAIN = {
    "base64": "b64encode b64decode",
    "bisect": "bisect_left bisect_right",
    "collections": "Counter deque",
    "datetime": "date datetime timedelta",
    "functools": "reduce",
    "hashlib": "md5 sha1 sha256",
    "heapq": "heappop heappush nlargest nsmallest",
    "itertools": "accumulate chain combinations groupby permutations product zip_longest",
    "math": "ceil comb copysign fabs factorial floor isqrt sqrt trunc",
    "operator": "add itemgetter mul sub",
    "re": "escape findall finditer fullmatch match search split sub subn",
}
_STAND_INS = {
    "builtins.abs": "absolute",
    "builtins.divmod": "quotient_and_rest",
    "builtins.enumerate": "numbered",
    "itertools.islice": "sliced",
    "math.gcd": "common_divisor",
    **{f"math.{name}": f"of_real({name!r})" for name in ("isfinite", "isinf", "isnan")},
    "builtins.format": "to_format",
    "builtins.repr": "to_repr",
    "builtins.round": "rounded",
    "json.dumps": "dump_json",
    "builtins.chr": "to_character",
    "builtins.float": "to_float",
    "builtins.int": "to_int",
    "builtins.isinstance": "is_instance",
    "builtins.next": "next_of",
    "builtins.pow": "power",
    "builtins.set": "to_set",
    "builtins.sorted": "in_order",
    "builtins.str": "to_text",
    "collections.defaultdict": "default_dict",
    "json.loads": "load_json",
    "math.degrees": "degrees",
    "math.log": "logarithm",
    "math.pow": "float_power",
    "math.radians": "radians",
    "re.compile": "Pattern",
    **({"builtins.sum": "compensated_sum"} if sys.version_info >= (3, 12) else {}),
}
# PySpark's own functions use these in ways that are known to be safe.
_FOR_PYSPARK = {
    "builtins.StopIteration": "StopIteration",
    "builtins.bytes": "bytes",
    "builtins.next": "next",
    "copy.deepcopy": "copied",
}
# Their constants are the same in every process.
MODULES = frozenset({*_PLAIN, "copy", "json", "string"})


def expression_for(value: object, *, in_pyspark: bool) -> str | None:
    found = (in_pyspark and _by_identity(True).get(id(value))) or _by_identity(False).get(id(value))
    return found[0] if found else None


@cache
def _by_identity(for_pyspark: bool) -> dict[int, tuple[str, Any]]:
    plain = {
        **{f"builtins.{name}": name for name in _PLAIN_BUILTINS.split()},
        **{f"math.{name}": f"library('libm', {name!r})" for name in _LIBM.split()},
        **{
            f"{module}.{name}": f"library({module!r}, {name!r})"
            for module, names in _PLAIN.items()
            for name in names.split()
        },
    }
    found = {}
    for path, expression in (_FOR_PYSPARK if for_pyspark else plain | _STAND_INS).items():
        module, _, name = path.partition(".")
        value = getattr(builtins if module == "builtins" else importlib.import_module(module), name)
        found[id(value)] = expression, value  # kept, so that nothing else gets its id
    return found
