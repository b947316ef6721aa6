"""The backend that proves its answers."""

from polyra_geom.core.arrays import Bools
from polyra_geom.core.polyhedron import Polyhedron
from polyra_geom.core.results import Verdict
from polyra_geom.polytope.redundancy import needed_halfspaces
from polyra_geom.solve.feasibility import Conflict, find_interior
from polyra_geom.solve.witness import confirm, snapped_anywhere


class LPBackend:
    """Answers by linear programming: exactly in a small system, and with HiGHS in a large one.

    Args:
        exact_witnesses: Whether to move a witness onto a flat set that it misses by a rounding.

    >>> LPBackend().is_empty(Polyhedron([[1], [-1]], [0, 0], strict=[True, False]))
    Verdict(holds=True, witness=None, proven=True)
    """

    proves = True

    def __init__(self, *, exact_witnesses: bool = True) -> None:
        self.exact_witnesses = exact_witnesses

    def is_empty(self, polyhedron: Polyhedron) -> Verdict:
        """Whether no point meets every halfspace."""
        found = find_interior(polyhedron)
        if isinstance(found, Conflict):
            return Verdict(True, conflict=found.halfspaces)
        confirm(polyhedron, found.point)
        if not self.exact_witnesses:
            return Verdict(False, found.point)
        return Verdict(False, snapped_anywhere(polyhedron, found.point, polyhedron.contains))

    def needed_rows(self, polyhedron: Polyhedron) -> Bools:
        """A mask of halfspaces that give the same set, none of them redundant."""
        return needed_halfspaces(polyhedron)
