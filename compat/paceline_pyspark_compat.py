"""Lets PySpark 3.5 work with the oldest NumPy and pandas that Python 3.13 and pyarrow allow.

The .pth file beside this module runs it as each interpreter starts, so it reaches scripts and executors.
For that reason it imports almost nothing, and changes nothing until the part of PySpark in need is imported.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.abc import Loader
    from importlib.machinery import ModuleSpec
    from types import ModuleType

_REMOVED_IN_NUMPY_2 = {"NaN": "nan", "float_": "float64", "string_": "bytes_", "unicode_": "str_"}
_UNITS_BEFORE_PANDAS_2_2 = {"YE-DEC": "A-DEC", "ME": "M", "h": "H", "min": "T", "s": "S"}


def _restore_numpy_aliases() -> None:
    import numpy

    for alias, current in _REMOVED_IN_NUMPY_2.items():
        vars(numpy).setdefault(alias, getattr(numpy, current))


class _Offset:
    """What pyspark.pandas.resample reads from a pandas offset, with the unit under its old name."""

    def __init__(self, rule: str) -> None:
        import pandas

        offset = pandas.tseries.frequencies.to_offset(rule)
        self.n, self.freqstr = offset.n, offset.freqstr
        self.rule_code = _UNITS_BEFORE_PANDAS_2_2.get(offset.rule_code, offset.rule_code)


class _ResampleLoader:
    def __init__(self, loader: "Loader") -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: "ModuleType") -> None:
        self._loader.exec_module(module)
        vars(module)["to_offset"] = _Offset


class _Finder:
    @staticmethod
    def find_spec(name: str, path: "Sequence[str] | None", target: object = None) -> "ModuleSpec | None":
        if name in ("pyspark.ml", "pyspark.pandas"):
            _restore_numpy_aliases()
        if name != "pyspark.pandas.resample":
            return None
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name, path)
        if spec and spec.loader:
            spec.loader = _ResampleLoader(spec.loader)  # type: ignore[assignment]
        return spec


def install() -> None:
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
