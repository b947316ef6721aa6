"""Different rows that pass for near copies.

A column of few values, such as a year, leaves a gap around the rows that agree in it, as copying
does. And beside its own long tail, most values of another column look alike.
"""

import numpy as np

from polyra_geom.core.arrays import Floats, Ints
from polyra_logic.learn.relatives.steps import typical

_PAIRS = 1024  # they tell a share such as `_SELDOM` to about 0.01
_SELDOM, _EVEN = 0.08, 0.55
"""Noise `_SELDOM` exceeds the step to a random row, or else is of one size: normal noise is
typically 0.68 of its root mean square, and the steps within a long tail are far less."""
_CHANCE_NEIGHBOURS = 0.1  # most chance pairs measure over 0.3, and most copies under 0.02


def are_false_matches(rows: Floats, first: Ints) -> bool:
    """Whether rows share levels with their `first`, and otherwise differ by more than noise."""
    later = np.flatnonzero(first != np.arange(len(rows)))
    later = later[:: 1 + len(later) // _PAIRS]
    others = np.random.default_rng(0).integers(len(rows), size=len(later))
    with np.errstate(all="ignore"):
        steps, random_steps = (np.abs(rows[later] - rows[to]) for to in (first[later], others))
        step = typical(steps)
        if not ((step == 0) & (typical(random_steps) > 0)).any():
            return False
        wide = (steps > random_steps).sum(axis=0) > _SELDOM * len(later)
        root_mean_square = typical((steps / step) ** 4) ** 0.25  # in typical steps
        if (wide & (_EVEN * root_mean_square > 1)).any():
            return True
        return bool(np.median(_chance_neighbours(rows, later, first[later])) > _CHANCE_NEIGHBOURS)


def _chance_neighbours(rows: Floats, later: Ints, earlier: Ints) -> Floats:
    """How many rows would lie as close as each pair does, if the columns were independent."""
    expected = np.full(len(later), float(len(rows)))
    for column in rows.T:
        ordered, own, other = np.sort(column), column[later], column[earlier]
        step = np.abs(own - other)  # empty cells sort last, and so are counted as one value
        as_close = ordered.searchsorted(own + step, "right") - ordered.searchsorted(own - step)
        expected *= np.where(np.isnan(own) == np.isnan(other), (as_close - 1) / len(rows), 1)
    return expected
