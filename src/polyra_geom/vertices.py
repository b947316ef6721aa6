"""The corners of a polyhedron."""

import math

import numpy as np

from polyra_geom.arrays import Floats
from polyra_geom.double_description import corners_of
from polyra_geom.errors import SolverError
from polyra_geom.parallel import blocks
from polyra_geom.qhull import qhull
from polyra_geom.rounding import Rounded

_ALWAYS_QHULL = 7
_QHULL_CORNERS = 1_000_000
_ON_PLANE = 1e-9


def most_corners(rows: int, dimension: int) -> int:
    """McMullen's upper bound on the corners of a polytope with so many facets."""
    down, up = dimension // 2, (dimension + 1) // 2
    if rows <= dimension:
        return 1
    return math.comb(rows - up, down) + math.comb(rows - down - 1, up - 1)


def rounded_vertices(rounded: Rounded) -> Floats:
    """The corners in the rounded coordinates, one to a row."""
    A, d = rounded.A, rounded.dimension
    if not d:
        return np.zeros((1, 0))
    if len(A) < d or np.linalg.matrix_rank(A) < d:
        return np.empty((0, d))  # it holds a whole line
    if d == 1:
        steepest = np.array([A.min(initial=0), A.max(initial=0)])
        return np.asarray(1 / steepest[steepest != 0, None])
    if d > _ALWAYS_QHULL and most_corners(len(A), d) > _QHULL_CORNERS:
        return corners_of(A)
    # Each corner is a facet of the polar. Facets through the origin are corners at infinity.
    size = np.linalg.svd(A, full_matrices=False)
    stretch = size.Vh.T / size.S
    try:
        facets = qhull(np.vstack([size.U, np.zeros(d)])).equations
    except SolverError:  # too degenerate for it
        return corners_of(A)
    facets = np.unique(facets[facets[:, -1] < -1e-13], axis=0)
    corners = (facets[:, :-1] / -facets[:, -1:]) @ stretch.T
    touching = [
        np.packbits(corners[b] @ A.T > 1 - _ON_PLANE, axis=1) for b in blocks(len(corners), 4096)
    ]
    return np.asarray(corners[np.unique(np.concatenate(touching), axis=0, return_index=True)[1]])


def vertices(rounded: Rounded) -> Floats:
    """The corners of the closure, one to a row."""
    convex, corners = rounded.convex, rounded_vertices(rounded)
    exact = rounded.lift(corners)
    for block in blocks(len(corners), 1024):
        active = np.tile(convex.flat, (len(corners[block]), 1))
        active[:, rounded.rows] = corners[block] @ rounded.A.T > 1 - _ON_PLANE
        exact[block] = convex.corrected(exact[block], active, np.abs(rounded.basis).sum(axis=1))
    return exact
