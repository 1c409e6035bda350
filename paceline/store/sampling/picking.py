"""Picks rows, so that those of a smaller share are among those of a larger."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


class RowPicker:
    """For one file, whose rows come in blocks that do not depend on the share.

    Each block gives its share to within a row. The file gives at least one, so that no partition is lost.
    """

    def __init__(self, share: float, seed: int) -> None:
        self._share = share
        self._random = np.random.RandomState(seed)  # NumPy keeps this stream the same in every release
        self.seen = self.kept = 0

    def pick(self, count: int, needed: Sequence[int] = ()) -> NDArray[np.intp]:
        """The places of the rows to keep among the next `count`, in order. They include those `needed`."""
        ranks, rounding = self._random.random_sample(count), self._random.random_sample()
        ranks[list(needed)] = -1.0
        wanted = max(math.floor(self._share * count + rounding), len(needed), 0 if self.seen else 1)
        picked = np.sort(np.argsort(ranks, kind="stable")[:wanted])
        self.seen += count
        self.kept += len(picked)
        return picked

    def count_as_kept(self, count: int) -> None:
        self.seen += count
        self.kept += count
