"""The shadow of a polyhedron on some of its variables, by Fourier and Motzkin's elimination."""

from collections.abc import Sequence

import numpy as np

from polyra_geom.errors import BudgetError
from polyra_geom.polyhedron import Polyhedron
from polyra_geom.redundancy import needed_rows
from polyra_geom.scaling import power_of_two
from polyra_geom.tolerance import TOLERANCE

MAX_ROWS = 50_000


def project(polyhedron: Polyhedron, kept: Sequence[int]) -> Polyhedron:
    """The values of the kept columns, in that order, over a polyhedron that is not empty."""
    doomed = [column for column in range(polyhedron.dimension) if column not in kept]
    polyhedron = polyhedron.take(needed_rows(polyhedron))
    while doomed:
        A = polyhedron.A[:, doomed]
        column = doomed.pop(int(np.argmin((A > 0).sum(axis=0) * (A < 0).sum(axis=0))))
        polyhedron = _eliminate(polyhedron, column)
        polyhedron = polyhedron.take(needed_rows(polyhedron))
    return Polyhedron(polyhedron.A[:, list(kept)], polyhedron.b, polyhedron.strict)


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
