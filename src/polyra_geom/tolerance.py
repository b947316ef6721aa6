"""The one tolerance of the geometry layer. Membership has none."""

import numpy as np

from polyra_geom.arrays import Floats

TOLERANCE = 1e-14
"""Planes coincide when their gap is below this share of the terms in `a @ x - b`.

That is about fifty roundings: enough that `x >= 0.1, y >= 0.9, x + y <= 1` is a point, as its
author meant, and small enough to resolve milliseconds in a Unix time stamp.
"""


def noise(A: Floats, b: Floats, point: Floats) -> Floats:
    """For each row, the slack at `point` that counts as zero."""
    return np.asarray(TOLERANCE * (np.abs(b) + np.abs(A) @ np.abs(point)))
