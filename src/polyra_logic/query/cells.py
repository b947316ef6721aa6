"""The solid part of a tree as cells that do not overlap, in exact arithmetic."""

from polyra_geom.polytope.cells import Dissection, Formula, Gate
from polyra_logic.rewrite.normal_forms import expand_hulls
from polyra_logic.rewrite.simplify import simplify
from polyra_logic.tree.build import polyhedron_of
from polyra_logic.tree.nodes import FALSE, And, Or, fold_tree, leaves, partition
from polyra_logic.tree.region import Region


def dissection_of(region: Region) -> Dissection:
    """For a tree of convex leaves."""
    simple = simplify(expand_hulls(region))
    halfspaces = list(dict.fromkeys(partition(leaves(simple))[0]))
    formula = _formula(simple, {node: place for place, node in enumerate(halfspaces)})
    return Dissection(polyhedron_of(halfspaces, region.variables), formula)


def _formula(simple: Region, places: dict[Region, int]) -> Formula:
    formula: Formula = []

    def add(node: Region, below: list[int]) -> int:
        if node in places:
            return -1
        own = [places[child] for child in node.children if child in places]
        is_and = not (isinstance(node, Or) or node is FALSE)
        formula.append(Gate(is_and, own, [gate for gate in below if gate >= 0]))
        return len(formula) - 1

    fold_tree(And(simple) if simple in places else simple, add)
    return formula
