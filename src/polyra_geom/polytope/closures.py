"""The closure of a polyhedron as equalities and inequalities that agree in exact arithmetic."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from polyra_geom.core.arrays import Bools, Floats
from polyra_geom.core.errors import SolverError
from polyra_geom.core.parallel import CACHED_CELLS, blocks
from polyra_geom.core.polyhedron import Polyhedron
from polyra_geom.core.rational import dot
from polyra_geom.core.tolerance import TINY, TOLERANCE, noise
from polyra_geom.polytope.double_description import Cell
from polyra_geom.polytope.planes import Echelon, Planes, Vector, extended, reduced
from polyra_geom.solve.feasibility import Conflict, find_interior

# Where computed halfspaces meet in a corner, one bears the rounding of several.
_SHARED_ROUNDING = 4


class Closure(NamedTuple):
    """A closed polyhedron that holds a point.

    Attributes:
        flat: Independent equalities.
        pinned: For each of them, the literal that it comes from.
        tight: All the literals that hold with equality.
        limits: The other halfspaces, over the variables that are left free; each with its literal.
    """

    flat: Echelon
    pinned: list[int]
    tight: set[int]
    limits: dict[Vector, int]

    def cell(self, dimension: int) -> Cell:
        """The same set with its corners."""
        cell = Cell.everything(dimension).on(halfspace for _, halfspace in self.flat)
        assert cell is not None, "independent equalities meet"
        for halfspace in self.limits:
            cell = cell.within([halfspace]) or _nearest_face(cell, halfspace)
        return cell


def _nearest_face(cell: Cell, halfspace: Vector) -> Cell:
    """The face that comes closest to a halfspace, which the cell misses only by rounding."""
    points = (ray for ray in cell.rays if ray[-1])
    nearest = min(points, key=lambda point: Fraction(dot(halfspace, point), point[-1]))
    moved = (*(entry * nearest[-1] for entry in halfspace[:-1]), -dot(halfspace[:-1], nearest))
    return cell.within([moved]) or cell


def without_constant_halfspaces(polyhedron: Polyhedron) -> Polyhedron:
    """A polyhedron that holds a point, less its halfspaces without a normal."""
    used = np.asarray(polyhedron.A.any(axis=1))
    return polyhedron if used.all() else polyhedron.take(used)


@np.errstate(over="ignore")
def nearly_contains(polyhedron: Polyhedron, points: Floats) -> Bools:
    """Which points meet every halfspace to within the tolerance, each at its own scale."""
    A, b, inside = polyhedron.A, polyhedron.b[:, None], np.empty(len(points), dtype=bool)
    for block in blocks(len(points), max(1, CACHED_CELLS // max(len(b), 1))):
        excess = A @ points[block].T - b
        inside[block] = met = (excess <= 0).all(axis=0)
        if not met.all():
            terms = np.abs(b) + np.abs(A) @ np.abs(points[block]).T
            inside[block] = (excess <= _SHARED_ROUNDING * TOLERANCE * terms).all(axis=0)
    return inside


def closure_of(polyhedron: Polyhedron, planes: Planes, literals: Sequence[int]) -> Closure | None:
    """From the literal of each halfspace. None if computed halfspaces turn out to hold no point.

    Computed equalities that depend on each other contradict each other in their last digits, so
    the least precise are left out.
    """
    present, tolerant = set(literals), planes.any_computed(literals)
    equalities = [literal for literal in literals if literal >= 0 and ~literal in present]
    if tolerant:
        interior = find_interior(polyhedron.closure())
        if isinstance(interior, Conflict):
            return None
        halfspaces = np.flatnonzero(interior.flat)
        A, b = polyhedron.A[halfspaces], polyhedron.b[halfspaces]
        with np.errstate(divide="ignore", over="ignore"):
            doubt = np.log(noise(A, b, interior.point) + TINY)[:, None] - np.log(np.abs(A))
        least = np.nan_to_num(doubt.min(axis=0, initial=np.inf), posinf=0)
        excess = (doubt - least).max(axis=1, where=A != 0, initial=0).round()
        order = np.lexsort([np.count_nonzero(A, axis=1), excess])
        equalities = [literals[halfspace] for halfspace in halfspaces[order]]
    flat: Echelon = ()
    pinned, settled = [], set()
    for literal in equalities:
        if literal not in settled:
            settled |= {literal, ~literal}
            if len(longer := extended(flat, [planes.halfspace(literal)], tolerant)) > len(flat):
                flat = longer
                pinned.append(literal)
    loose = (literal for literal in literals if literal not in settled)
    limits = {reduced(planes.halfspace(literal), flat, tolerant): literal for literal in loose}
    return Closure(
        flat,
        pinned,
        settled,
        {halfspace: k for halfspace, k in limits.items() if any(halfspace[:-1])},
    )


def own_closure(polyhedron: Polyhedron) -> tuple[Closure, Planes]:
    """The closure of one polyhedron that holds a point, and the planes of its halfspaces."""
    polyhedron = without_constant_halfspaces(polyhedron)
    planes = Planes(polyhedron.A, polyhedron.b)
    if (closure := closure_of(polyhedron, planes, planes.literals)) is None:
        raise SolverError("could not confirm that a polyhedron holds a point; rescale it")
    return closure, planes
