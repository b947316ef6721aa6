"""The form of a rule, before its bounds are set."""

from typing import NamedTuple

import numpy as np

from polyra_geom.core.arrays import Bools, Floats
from polyra_logic.learn.rule.values import unlisted


class Part(NamedTuple):
    """One piece: the rows with `low < x <= high` and one of its `values`, and its own lines.

    Attributes:
        listed: The categories of which it lists its own values, beside those that it was cut by.
    """

    low: Floats
    high: Floats
    values: Bools
    normals: Floats
    listed: Bools

    @property
    def cut_columns(self) -> Bools:
        """The numeric columns that set it apart from other pieces."""
        return np.isfinite(self.low) | np.isfinite(self.high)

    @property
    def cut_categories(self) -> Bools:
        """The categories that set it apart from other pieces."""
        return np.asarray(~self.values.all(axis=1))

    def owns(self, rows: Floats) -> Bools:
        """Which rows fall to this piece. One with an empty cell at a cut falls to none."""
        cut = np.flatnonzero(self.cut_columns)
        within = (rows[:, cut] > self.low[cut]) & (rows[:, cut] <= self.high[cut])
        return np.asarray(within.all(axis=1) & ~unlisted(self.values, rows, empty=True))


class Sketch(NamedTuple):
    """Lines that hold for all rows, and pieces that share the rows out. Lines have two ends.

    The first `n_identities` of the shared lines are near identities, which always stay.
    """

    shared: Floats
    n_identities: int
    parts: list[Part]
