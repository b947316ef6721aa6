"""A hull's planes with short coefficients, where that changes next to nothing."""

import numpy as np

from polyra_geom import Polyhedron
from polyra_geom.core.arrays import Floats, largest_magnitude, rounding_error
from polyra_geom.core.decimals import around, rounded_normal

# About four, six or eight digits; more would not be worth calling short.
_COARSENESS = (1e-4, 1e-6, 1e-8)
_MAX_TILT = 1e-3  # of the positives' extent along a normal, so the volume barely moves


def with_short_numbers(piece: Polyhedron, positives: Floats, negatives: Floats) -> Polyhedron:
    """The shortest planes that still touch the positives, and admit no more negatives."""
    if not len(piece):
        return piece
    own = positives[piece.contains(positives)]
    width = np.ptp(np.concatenate([own, negatives]), axis=0)
    width[width == 0] = 1
    pivots = (np.abs(piece.A) * width).argmax(axis=1)
    exact = piece.A / np.abs(np.take_along_axis(piece.A, pivots[:, None], axis=1))
    noise = 2 * rounding_error(exact, largest_magnitude(own))
    allowed = _MAX_TILT * np.ptp(exact @ own.T, axis=1) + noise
    admitted = piece.contains(negatives).sum()
    for coarseness in _COARSENESS:
        planes = zip(exact, pivots, strict=True)
        A = np.array([rounded_normal(a, width, coarseness, pivot) for a, pivot in planes])
        tilted = np.ptp((A - exact) @ own.T, axis=1) > allowed
        short = around(np.where(tilted[:, None], exact, A), own, np.zeros(len(A)))
        if short.contains(negatives).sum() <= admitted:
            return short
    return piece
