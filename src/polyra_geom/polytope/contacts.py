"""Which of many convex pieces may touch."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from polyra_geom.core.arrays import Floats
from polyra_geom.core.tolerance import ACCURACY
from polyra_geom.solve.convex import Convex

_FEW_PER_COLUMN = 4  # with fewer pieces, trying every pair takes less than finding their boxes


def near_pairs(pieces: Sequence[Convex]) -> Iterator[tuple[int, int]]:
    """All pairs that touch, the earlier first, and some that do not."""
    if len(pieces) <= _FEW_PER_COLUMN * pieces[0].polyhedron.dimension:
        return combinations(range(len(pieces)), 2)
    return touching_boxes(np.array([piece.bounds() for piece in pieces]))


def touching_boxes(ends: Floats) -> Iterator[tuple[int, int]]:
    """The pairs of boxes that touch or nearly so, from their ends by box, side and column."""
    low, high = (ends + ACCURACY * np.abs(ends) * [[-1], [1]]).transpose(1, 2, 0).copy()
    for k in range(len(ends)):
        near = ((low[:, :k] <= high[:, k, None]) & (high[:, :k] >= low[:, k, None])).all(axis=0)
        yield from ((j, k) for j in np.flatnonzero(near).tolist())
