"""The form of a rule, before its bounds are set."""

from typing import NamedTuple

import numpy as np

from polyra_geom.core.arrays import Bools, Floats


class Part(NamedTuple):
    """One piece: the rows with `low < x <= high`, and the normals of its own lines."""

    low: Floats
    high: Floats
    normals: Floats

    @property
    def cut_columns(self) -> Bools:
        """The columns that set it apart from other pieces."""
        return np.isfinite(self.low) | np.isfinite(self.high)

    def owns(self, rows: Floats) -> Bools:
        """Which rows fall to this piece. One with an empty cell at a cut falls to none."""
        cut = self.cut_columns
        return np.asarray(
            ((rows[:, cut] > self.low[cut]) & (rows[:, cut] <= self.high[cut])).all(1)
        )


class Sketch(NamedTuple):
    """Lines that hold for all rows, and pieces that share the rows out. Lines have two ends.

    The first `n_identities` of the shared lines are near identities, which always stay.
    """

    shared: Floats
    n_identities: int
    parts: list[Part]
