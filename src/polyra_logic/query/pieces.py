"""A region as convex pieces: Eq. 26, with empty pieces dropped as soon as they appear."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from polyra_geom import BudgetError, Polyhedron
from polyra_geom.arrays import Floats
from polyra_geom.backends import BackendLike
from polyra_logic.query.branching import Branch, Violation
from polyra_logic.query.circuit import remembered
from polyra_logic.query.decide import Budget, Search
from polyra_logic.query.independence import factors
from polyra_logic.rewrite.normal_forms import expand_hulls
from polyra_logic.rewrite.simplify import simplify
from polyra_logic.tree.build import polyhedron_of
from polyra_logic.tree.nodes import FALSE, And, Halfspace, operands
from polyra_logic.tree.options import check_count
from polyra_logic.tree.region import MAX_TERMS, Region

_STEPS_PER_PIECE = 30


def polytopes(
    region: Region,
    max_terms: int = MAX_TERMS,
    backend: BackendLike = None,
    *,
    disjoint: bool = False,
) -> list[Polyhedron]:
    """Non-empty polyhedra whose union is the region."""
    check_count("max_terms", max_terms, 1)
    parts = remembered(region, factors) if as_polyhedron(region) is None else [region]
    # A product has many pieces long before they could be listed.
    counts = [len(polytopes(part, max_terms, backend)) for part in parts if len(parts) > 1]
    if math.prod(counts) == 0:
        return []
    if math.prod(counts) <= max_terms:
        search = Search(
            remembered(region, expand_hulls),
            backend,
            Budget(max(_STEPS_PER_PIECE * max_terms, 100)),
        )
        cells = list(islice(_cells(search, "never" if disjoint else "freely"), max_terms + 1))
        if len(cells) <= max_terms:
            restore = search.brancher.in_region_order
            return [Polyhedron(restore(cell.A), cell.b, cell.strict) for cell in cells]
    raise BudgetError(
        f"the region has more convex pieces than its budget of max_terms={max_terms:,}; "
        f"raise it, or call abstract() first"
    )


def as_polyhedron(region: Region) -> Polyhedron | None:
    """The region's rows, if it is an And of halfspaces."""
    return remembered(region, _as_polyhedron)


def _as_polyhedron(region: Region) -> Polyhedron | None:
    simple, width = simplify(region), len(region.variables)
    if simple is FALSE:
        return Polyhedron(np.zeros((1, width)), [-1])
    conjuncts = operands(simple, And)
    halfspaces = [part for part in conjuncts if isinstance(part, Halfspace)]
    return (
        polyhedron_of(halfspaces, region.variables) if len(halfspaces) == len(conjuncts) else None
    )


def to_inequalities(region: Region) -> tuple[Floats, Floats]:
    """`A, b` of a region that is convex."""
    convex = _as_convex(region)
    return convex.A.copy(), convex.b.copy()


def _as_convex(region: Region) -> Polyhedron:
    """The rows of any piece that hold for all pieces, if they enclose nothing else."""
    region = remembered(region, expand_hulls)
    if (written := as_polyhedron(region)) is not None:
        return written
    search = Search(region)
    pieces = list(islice(_cells(search, "freely"), 65))
    if not pieces:
        return Polyhedron(np.zeros((1, len(region.variables))), [-1])
    if len(pieces) <= 64:
        rows = pieces[0].intersect(*pieces[1:])
        valid = [
            all(search.is_convex_empty(piece.intersect(rows.beyond(row))) for piece in pieces)
            for row in range(len(rows))
        ]
        hull = rows.take(np.array(valid, dtype=bool))
        brancher = search.brancher
        if search.is_empty(brancher.assume(brancher.start([~brancher.root]), (), hull)):
            hull = hull.take(search.backend.needed_rows(hull))
            return Polyhedron(brancher.in_region_order(hull.A), hull.b, hull.strict)
    raise ValueError(
        "the region is not one convex piece, so no A @ x <= b describes it; "
        "call add_region_constr() or to_milp(), or polytopes() for the A and b of each piece"
    )


def _cells(search: Search, overlap: str) -> Iterator[Polyhedron]:
    brancher = search.brancher
    stack = [iter([brancher.start()])]
    while stack:
        branch = next(stack[-1], None)
        if branch is None:
            stack.pop()
        elif (witness := search.is_convex_empty(branch.rows).witness) is not None:
            broken = brancher.violation(branch, witness)
            if broken is None or (broken.member < 0 and overlap == "freely"):
                branch, broken = _clause_that_cuts(search, branch)
            if broken is None:
                yield branch.rows
            else:
                stack.append(brancher.split(branch, broken, overlap))


def _clause_that_cuts(search: Search, branch: Branch) -> tuple[Branch, Violation | None]:
    """The first clause that fails somewhere in the rows, and the branch less those before it."""
    brancher = search.brancher
    for literal in list(branch.clauses):
        if (swarm := brancher.swarm_to_meet(literal)) is None:
            bare = replace(branch, clauses={}, settled={})
            if not search.is_empty(brancher.assume(bare, [~literal])):
                return branch, Violation(literal)
        else:
            for member, excluded in brancher.possible_cuts(swarm, branch.rows).items():
                if not branch.settled[literal][member]:
                    parts = map(branch.rows.intersect, excluded)
                    if not all(map(search.is_convex_empty, parts)):
                        return branch, Violation(literal, member)
                    branch = brancher.without(branch, Violation(literal, member))
        branch = brancher.without(branch, Violation(literal))
    return branch, None
