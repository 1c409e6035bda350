"""The conditions of a time, as the model sees them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

SMALL_INPUT = 2.0**20
"""Bytes, under which size is not expected to matter."""


class Point(NamedTuple):
    """`upstream` runs from 0, all producers at their lowest level, to 1, all at their top.

    `runs_ago` and `edits_ago` are 0 for the coming run and the present script.
    """

    work: float
    cores: float = 1.0
    size: float = 0.0
    concurrency: float = 1.0
    upstream: float = 0.0
    runs_ago: float = 0.0
    edits_ago: float = 0.0


class Points(NamedTuple):
    """The fields of many a `Point`: first the `seen` ones that were timed, then those asked about."""

    seen: int
    work: Array
    cores: Array
    size: Array
    concurrency: Array
    upstream: Array
    runs_ago: Array
    edits_ago: Array
