"""The backend that proves its answers."""

from polyra_geom.core.arrays import Bools
from polyra_geom.core.polyhedron import Polyhedron
from polyra_geom.core.results import Verdict
from polyra_geom.polytope.redundancy import needed_halfspaces
from polyra_geom.solve.feasibility import Conflict, find_interior
from polyra_geom.solve.witness import confirm, snapped_anywhere


class LPBackend:
    """Answers by linear programming: exactly in a small system, and with HiGHS in a large one.

    >>> LPBackend().is_empty(Polyhedron([[1], [-1]], [0, 0], strict=[True, False]))
    Verdict(holds=True, witness=None, proven=True)
    """

    def is_empty(self, polyhedron: Polyhedron) -> Verdict:
        """Whether no point meets every row."""
        verdict = decide_emptiness(polyhedron)
        if verdict.witness is None:
            return verdict
        return Verdict(False, snapped_anywhere(polyhedron, verdict.witness, polyhedron.contains))

    def needed_rows(self, polyhedron: Polyhedron) -> Bools:
        """A mask of rows that give the same set, none of them redundant."""
        return needed_halfspaces(polyhedron)


def decide_emptiness(polyhedron: Polyhedron) -> Verdict:
    """`LPBackend.is_empty`, with a witness that may miss a flat set by a rounding."""
    found = find_interior(polyhedron)
    if isinstance(found, Conflict):
        return Verdict(True, conflict=found.halfspaces)
    confirm(polyhedron, found.point)
    return Verdict(False, found.point)
