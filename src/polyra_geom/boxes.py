"""Upright boxes, whose questions need no solver."""

from typing import NamedTuple

import numpy as np

from polyra_geom.arrays import Bools, Floats
from polyra_geom.polyhedron import Polyhedron
from polyra_geom.tolerance import TOLERANCE


class Box(NamedTuple):
    """The ends of each variable, the rows that set them, and a point between them."""

    low: Floats
    high: Floats
    needed: Bools
    flat: Bools
    point: Floats


def as_box(polyhedron: Polyhedron) -> Box | None:
    """None unless each row bounds one variable, and the result is clearly not empty."""
    A, d = polyhedron.A, polyhedron.dimension
    if np.count_nonzero(A) != len(A) or not A.any(axis=1).all():
        return None
    rows, columns = np.nonzero(A)
    slope = A[rows, columns]
    with np.errstate(over="ignore"):
        reach = polyhedron.b / np.abs(slope)
    if not (np.abs(reach) < 1e300).all():
        return None
    side = 2 * columns + (slope > 0)
    order = np.lexsort((~polyhedron.strict, reach, side))
    tightest = order[np.unique(side[order], return_index=True)[1]]
    ends, needed = np.full(2 * d, np.inf), np.zeros(len(A), dtype=bool)
    ends[side[tightest]], needed[tightest] = reach[tightest], True
    low, high = -ends[::2] + 0.0, ends[1::2] + 0.0
    top = np.where(high < np.inf, high, 2)
    start = np.where(low > -np.inf, low, top - 2 - np.abs(top))
    stop = np.where(high < np.inf, high, start + 2 + np.abs(start))
    flat = (low == high)[columns] & (reach == ends[side])
    wide = stop - start > 4 * TOLERANCE * (np.abs(start) + np.abs(stop))
    if not (wide | (low == high)).all() or polyhedron.strict[flat].any():
        return None
    return Box(low, high, needed, flat, start / 2 + stop / 2)
