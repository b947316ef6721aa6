"""The shadow of a polyhedron on some of its variables, by Fourier and Motzkin's elimination.

Its rows can multiply for many steps before they fall again. A shadow on a few variables is then
built up from its corners instead.
"""

from collections.abc import Sequence

import numpy as np

from polyra_geom.arrays import Floats, largest_magnitude, rounding_error
from polyra_geom.convex import Convex
from polyra_geom.errors import BudgetError, SolverError
from polyra_geom.point_hull import PointHull
from polyra_geom.polyhedron import Polyhedron
from polyra_geom.qhull import qhull
from polyra_geom.redundancy import needed_rows
from polyra_geom.scaling import power_of_two
from polyra_geom.span import Span
from polyra_geom.tolerance import TOLERANCE

MAX_ROWS = 50_000
_FEW_PAIRS = 100
_MAX_CORNER_COLUMNS = 4
_NEW = 1e-10  # of the shadow's size: how far beyond a facet a point must lie to count


def project(polyhedron: Polyhedron, kept: Sequence[int]) -> Polyhedron:
    """The values of the kept columns, in that order, over a polyhedron that is not empty."""
    try:
        shadow = _eliminated(polyhedron, kept, _FEW_PAIRS)
    except (BudgetError, SolverError):  # thin slabs, added up, can be too fine for the solver
        if (found := _from_corners(polyhedron, kept)) is not None:
            return found
        shadow = _eliminated(polyhedron, kept, MAX_ROWS)
    system = np.column_stack([shadow.A[:, list(kept)], shadow.b])
    system = np.array([_shortened(row) for row in system]).reshape(system.shape)
    return Polyhedron(system[:, :-1], system[:, -1], shadow.strict)


def _eliminated(polyhedron: Polyhedron, kept: Sequence[int], most_pairs: int) -> Polyhedron:
    doomed = [column for column in range(polyhedron.dimension) if column not in kept]
    polyhedron = polyhedron.take(needed_rows(polyhedron))
    while doomed:
        A = polyhedron.A[:, doomed]
        pairs = (A > 0).sum(axis=0) * (A < 0).sum(axis=0)
        if pairs.min() > most_pairs:
            raise BudgetError(
                f"projecting passes its budget of {most_pairs:,} halfspaces in one step"
            )
        polyhedron = _eliminate(polyhedron, doomed.pop(int(np.argmin(pairs))))
        polyhedron = polyhedron.take(needed_rows(polyhedron))
    return polyhedron


def _shortened(row: Floats) -> Floats:
    """A row of coefficients and a bound; with a leading 1, if they have many digits anyway."""
    if all(float(f"{value:.12g}") == value for value in row[:-1]):
        return row
    return np.array([float(f"{value:.15g}") for value in row / abs(row[np.argmax(row != 0)])])


def _from_corners(polyhedron: Polyhedron, kept: Sequence[int]) -> Polyhedron | None:
    """The hull of corners, each found beyond a facet of the earlier ones' hull; if that applies."""
    if len(kept) > _MAX_CORNER_COLUMNS or polyhedron.strict.any():
        return None
    convex = Convex.of(polyhedron)
    if convex is None or not convex.is_bounded:
        return None
    axes = np.eye(polyhedron.dimension)[list(kept)]

    def farthest(normals: Floats) -> Floats:
        found = [convex.lowest(-normal @ axes) for normal in normals]
        return np.reshape(np.array(found), (-1, polyhedron.dimension))[:, kept]

    corners = farthest(np.vstack([np.eye(len(kept)), -np.eye(len(kept))]))
    for _ in kept:  # until the corners span all that the shadow does
        across = Span(corners).across
        corners = np.vstack([corners, farthest(np.vstack([across, -across]))])
    span = Span(corners)
    confirmed: set[bytes] = set()
    while span.along.shape[1] > 1:
        hull = qhull(span.coordinates(corners))
        keys = [np.sort(simplex).tobytes() for simplex in hull.simplices]
        new = np.flatnonzero([key not in confirmed for key in keys])
        if not len(new):
            break
        normals, offsets = hull.equations[new, :-1], hull.equations[new, -1]
        found = farthest(normals @ span.along.T)
        grain = np.abs(normals) @ rounding_error(span.along.T, largest_magnitude(corners))
        beyond = np.vecdot(span.coordinates(found), normals) + offsets > _NEW + 8 * grain
        confirmed.update(keys[k] for k in new[~beyond])
        corners = np.vstack([corners, found[beyond]])
    return PointHull(corners).facets


def _eliminate(polyhedron: Polyhedron, column: int) -> Polyhedron:
    """Add each upper bound on the variable to each lower bound, so that it cancels."""
    system = np.column_stack([polyhedron.A, polyhedron.b])
    slope = system[:, column]
    uppers, lowers = np.flatnonzero(slope > 0), np.flatnonzero(slope < 0)
    upper, lower = (index.ravel() for index in np.meshgrid(uppers, lowers))
    first, second = system[upper] * -slope[lower, None], system[lower] * slope[upper, None]
    added = first + second
    added[np.abs(added) <= TOLERANCE * (np.abs(first) + np.abs(second))] = 0
    useful = added[:, :-1].any(axis=1)
    added = added[useful] / power_of_two(np.abs(added[useful, :-1]).max(axis=1, keepdims=True))
    strict = (polyhedron.strict[upper] | polyhedron.strict[lower])[useful]
    return polyhedron.take(slope == 0).intersect(Polyhedron(added[:, :-1], added[:, -1], strict))
