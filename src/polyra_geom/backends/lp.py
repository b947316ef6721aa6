"""The backend that proves its answers."""

from polyra_geom.arrays import Bools
from polyra_geom.feasibility import Conflict, find_interior
from polyra_geom.polyhedron import Polyhedron
from polyra_geom.redundancy import needed_rows
from polyra_geom.results import Verdict
from polyra_geom.witness import ANYWHERE, land


class LPBackend:
    """Answers by linear programming, with HiGHS.

    >>> LPBackend().is_empty(Polyhedron([[1], [-1]], [0, 0], strict=[True, False]))
    Verdict(holds=True, witness=None, proven=True)
    """

    def is_empty(self, polyhedron: Polyhedron) -> Verdict:
        """Whether no point meets every row."""
        found = find_interior(polyhedron)
        if isinstance(found, Conflict):
            return Verdict(True, conflict=found.rows)
        if not found.flat.any():
            return Verdict(False, found.point)
        equalities = polyhedron.take(found.flat)
        return Verdict(False, land(equalities, found.point[None], polyhedron.contains, ANYWHERE)[0])

    def needed_rows(self, polyhedron: Polyhedron) -> Bools:
        """A mask of rows that give the same set, none of them redundant."""
        return needed_rows(polyhedron)
