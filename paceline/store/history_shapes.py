"""The shapes of progress in the history. They are most of its size, so only those still compared are kept."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from paceline.controller.progress.earlier import SHAPES_COMPARED
from paceline.controller.progress.shape import Mark, Shape
from paceline.controller.timing import Observation
from paceline.store.packing import build_tuple


def shape_from(stored: Any) -> Shape | None:
    """None also for one that makes no sense: the time that it came with is still of use."""
    if stored is None:
        return None
    try:
        marks = tuple(build_tuple(Mark, mark) for mark in stored["marks"])
        shape = Shape(marks, stored["stages"], stored["sharing"])
        is_sound = (
            all(0 <= low <= high < 1e9 for pair in pairwise(marks) for low, high in zip(*pair, strict=True))
            and marks[0].seconds < shape.end.seconds
            and isinstance(shape.stages, bytes | None)
            and 1 <= shape.sharing < 1e6
        )
    except (TypeError, KeyError, IndexError):
        return None
    return shape if is_sound else None


def with_latest_shapes(observations: Sequence[Observation]) -> tuple[Observation, ...]:
    later: Counter[Hashable] = Counter()
    kept = []
    for each in reversed(observations):
        kind = (each.owner, each.application, each.cluster, each.setting)
        later[kind] += each.shape is not None
        kept.append(replace(each, shape=None) if each.shape and later[kind] > SHAPES_COMPARED else each)
    return tuple(reversed(kept))
