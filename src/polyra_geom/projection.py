"""The shadow of a polyhedron on some of its variables, by Fourier and Motzkin's elimination.

Its rows can multiply for many steps before they fall again. A shadow on a few variables is then
built up from its corners instead.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from polyra_geom.arrays import Floats
from polyra_geom.convex import Convex
from polyra_geom.errors import BudgetError
from polyra_geom.point_hull import PointHull
from polyra_geom.polyhedron import Polyhedron
from polyra_geom.qhull import qhull
from polyra_geom.redundancy import needed_rows
from polyra_geom.rounding import Rounded
from polyra_geom.scaling import power_of_two
from polyra_geom.tolerance import TOLERANCE

MAX_ROWS = 50_000
_FEW_PAIRS = 300
_MAX_CORNER_COLUMNS = 4
_NEW = 1e-10  # of the shadow's size: how far beyond a facet a point must lie to count


def project(polyhedron: Polyhedron, kept: Sequence[int]) -> Polyhedron:
    """The values of the kept columns, in that order, over a polyhedron that is not empty."""
    doomed = [column for column in range(polyhedron.dimension) if column not in kept]
    start = polyhedron = polyhedron.take(needed_rows(polyhedron))
    while doomed:
        A = polyhedron.A[:, doomed]
        pairs = (A > 0).sum(axis=0) * (A < 0).sum(axis=0)
        if pairs.min() > _FEW_PAIRS and (shadow := _from_corners(start, kept)) is not None:
            return shadow
        column = doomed.pop(int(np.argmin(pairs)))
        polyhedron = _eliminate(polyhedron, column)
        polyhedron = polyhedron.take(needed_rows(polyhedron))
    return Polyhedron(polyhedron.A[:, list(kept)], polyhedron.b, polyhedron.strict)


def _from_corners(polyhedron: Polyhedron, kept: Sequence[int]) -> Polyhedron | None:
    """The hull of corners, each found beyond a facet of the earlier ones' hull; if that applies."""
    if len(kept) > _MAX_CORNER_COLUMNS or polyhedron.strict.any():
        return None
    convex = Convex.of(polyhedron)
    if convex is None or convex.flat.any() or not convex.is_bounded:
        return None
    axes = np.eye(polyhedron.dimension)[list(kept)]

    def farthest(normals: Floats) -> Floats:
        return np.array([convex.lowest(-normal @ axes) for normal in normals])[:, kept]

    # In coordinates that make the shadow round, one tolerance suits all directions.
    rounded = Rounded(convex)
    basis, middle = rounded.basis[list(kept)], rounded.origin[list(kept)]
    size = np.abs(basis).max(axis=1)
    spread = np.linalg.svd(basis / size[:, None], full_matrices=False)
    rounding = (spread.U / spread.S).T / size
    normals = np.vstack([rounding, -rounding])
    if len(kept) == 1:
        return PointHull(farthest(normals)).facets
    corners = farthest(
        np.vstack([normals, np.array([*product((1, -1), repeat=len(kept))]) @ rounding])
    )
    confirmed: set[bytes] = set()
    while True:
        hull = qhull((corners - middle) @ rounding.T)
        keys = [np.sort(simplex).tobytes() for simplex in hull.simplices]
        new = [k for k, key in enumerate(keys) if key not in confirmed]
        if not new:
            break
        planes = hull.equations[new]
        found = farthest(planes[:, :-1] @ rounding)
        beyond = np.vecdot((found - middle) @ rounding.T, planes[:, :-1]) + planes[:, -1] > _NEW
        confirmed.update(keys[k] for k in np.array(new)[~beyond])
        corners = np.vstack([corners, found[beyond]])
    return PointHull(corners).facets


def _eliminate(polyhedron: Polyhedron, column: int) -> Polyhedron:
    """Add each upper bound on the variable to each lower bound, so that it cancels."""
    system = np.column_stack([polyhedron.A, polyhedron.b])
    slope = system[:, column]
    uppers, lowers = np.flatnonzero(slope > 0), np.flatnonzero(slope < 0)
    if len(uppers) * len(lowers) > MAX_ROWS:
        raise BudgetError(f"projecting passes its budget of {MAX_ROWS:,} halfspaces in one step")
    upper, lower = (index.ravel() for index in np.meshgrid(uppers, lowers))
    first, second = system[upper] * -slope[lower, None], system[lower] * slope[upper, None]
    added = first + second
    added[np.abs(added) <= TOLERANCE * (np.abs(first) + np.abs(second))] = 0
    useful = added[:, :-1].any(axis=1)
    added = added[useful] / power_of_two(np.abs(added[useful, :-1]).max(axis=1, keepdims=True))
    strict = (polyhedron.strict[upper] | polyhedron.strict[lower])[useful]
    return polyhedron.take(slope == 0).intersect(Polyhedron(added[:, :-1], added[:, -1], strict))
