"""The settings of a pipeline file that a caller may override."""

import os
from collections.abc import Mapping
from datetime import datetime, time, timedelta
from typing import TypedDict

from paceline.dsl.build.settings import override
from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import Pipeline

When = float | str | timedelta | time | datetime
Folder = str | os.PathLike[str]


class Overrides(TypedDict, total=False):
    """None keeps the file's setting."""

    deadline: When | None
    timezone: str | None
    policy: str | None
    slots: int | None
    risk: float | str | None
    margin: float | None
    improve: bool | None
    on_miss: str | None
    budget: float | None
    price_per_hour: float | None
    price_per_executor_hour: float | None


def overridden(pipeline: Pipeline, settings: Mapping[str, object]) -> Pipeline:
    if unknown := [name for name in settings if name not in Overrides.__annotations__]:
        raise TypeError(f"got an unexpected keyword argument {unknown[0]!r}")
    if not isinstance(pipeline, Pipeline):
        raise PipelineError(f"expected what paceline.load() returns, not a {type(pipeline).__name__}")
    return override(pipeline, **settings)
