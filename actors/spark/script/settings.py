"""Which of a script's own Spark settings can take effect in a context that is already running."""

import os
import sys
from collections.abc import Mapping

from paceline.dsl.check.spark_keys import result_properties, scope_of

_LISTS = frozenset({"spark.jars", "spark.jars.packages", "spark.sql.extensions"})
EXECUTOR_OPTIONS = "spark.executor.extraJavaOptions"
_API_MODE = "spark.api.mode"
_DEFAULTS = {"spark.sql.catalogImplementation": "in-memory", _API_MODE: "classic"}


class SettingCannotTakeEffect(RuntimeError):
    """Going on would read or write data somewhere other than the script asked for."""


def refuse_connect(settings: Mapping[str, str]) -> None:
    if scope_of(_API_MODE) == "context" and settings.get(_API_MODE, "").lower() == "connect":
        raise SettingCannotTakeEffect(
            f"{_API_MODE} asks for Spark Connect, which the shared session lacks. Remove the setting."
        )


class ScriptSettings:
    def __init__(self, shared: Mapping[str, str], defaults: Mapping[str, str], workspace_folder: str) -> None:
        """`defaults` are what any new SparkConf holds, without the script asking for them."""
        self._defaults = defaults
        self._shared = {**_DEFAULTS, **shared}
        self._folder = workspace_folder
        self._noted: set[str] = set()

    def accept(self, asked: Mapping[str, object]) -> dict[str, str]:
        """The settings to apply. Raises for the context's own settings, and notes tuning in the log."""
        wanted = {key: str(value) for key, value in asked.items() if not self._holds(key, str(value))}
        refuse_connect(wanted)
        refused = sorted(key for key in wanted if scope_of(key) == "context")
        if refused:
            raise SettingCannotTakeEffect(
                f"The script sets {', '.join(refused)}, which cannot take effect in the shared session. "
                'Give the same value in the pipeline file, under "spark": {"conf": ...}.'
            )
        if wanted.pop("spark.master", None):
            self._note("spark.master", "is overridden: the application runs on the pipeline's Spark session")
        for key in [key for key in wanted if scope_of(key) == "tuning"]:
            if key == EXECUTOR_OPTIONS and result_properties(wanted[key]):
                continue  # the application's tasks are given these
            del wanted[key]
            self._note(
                key, "has no effect in the shared Spark session; set it in the pipeline's `spark` block"
            )
        return wanted

    def unlike_shared(self, settings: Mapping[str, str]) -> dict[str, str]:
        return {key: value for key, value in settings.items() if self._shared.get(key) != value}

    def _holds(self, key: str, value: str) -> bool:
        if scope_of(key) == "application" and key != "spark.master":
            return False  # the application's own value may differ from the session's
        current = self._shared.get(key)
        if current is None or self._defaults.get(key) == value:
            return self._defaults.get(key) == value
        if key in _LISTS:
            return _items(value) <= _items(current)
        if key == "spark.sql.warehouse.dir":
            return self._place(value) == self._place(current)
        return value == current or (value.lower() == current.lower() in ("true", "false"))

    def _place(self, path: str) -> str:
        local = path.removeprefix("file:")
        return path.rstrip("/") if ":" in local else os.path.realpath(os.path.join(self._folder, local))

    def _note(self, key: str, remark: str) -> None:
        if key not in self._noted:
            self._noted.add(key)
            print(f"paceline: {key} {remark}.", file=sys.stderr)


def _items(text: str) -> set[str]:
    return {item.strip() for item in text.split(",")}
