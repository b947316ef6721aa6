"""The largest ball inside a region.

In a convex set that is one linear program. Otherwise the ball is grown from several starts: a plane
shuts out each convex part of the complement, and the ball moves to the centre of what they leave.
"""

import numpy as np

from polyra_geom import Ball, BudgetError, EmptyError, Polyhedron, UnboundedError
from polyra_geom.core.arrays import Floats
from polyra_geom.polytope.ball import Obstacles, largest_ball
from polyra_logic.data.names import positions, widen
from polyra_logic.query.decide import is_empty
from polyra_logic.query.independence import narrowed
from polyra_logic.query.lattice import refuse_whole_numbers, whole_leaves
from polyra_logic.query.measure import sample
from polyra_logic.query.pieces import as_polyhedron, polytopes
from polyra_logic.query.shape import connected_groups
from polyra_logic.rewrite.normal_forms import expand_hulls
from polyra_logic.rewrite.simplify import simplify
from polyra_logic.tree.leaf import Leaf
from polyra_logic.tree.nodes import And, Not, is_linear, operands
from polyra_logic.tree.region import Region

_CANDIDATES = 200  # points drawn as possible starts, which are cheap to rank
_STARTS = 6  # the best of them; growing a ball from each takes many programs
_MAX_OBSTACLES = 400  # with more, the largest ball within one piece has to do


def center(region: Region) -> Ball:
    """A ball inside, which is the largest if each connected part is one convex piece."""
    if whole_leaves(region):
        refuse_whole_numbers(region, "center")
    witness = is_empty(region).witness
    if witness is None:
        raise EmptyError("the region is empty, so it has no centre")
    region = expand_hulls(region)
    if (polyhedron := as_polyhedron(region)) is not None:
        return largest_ball(polyhedron)
    pieces = polytopes(region) if is_linear(region) else []
    balls = [largest_ball(piece) for piece in pieces]
    if pieces and len(connected_groups(pieces)) == len(pieces):
        return max(balls, key=lambda ball: ball.radius)
    try:
        obstacles = Obstacles(_complement(region, witness), len(region.variables))
    except BudgetError:
        if not balls:
            raise
        return max(balls, key=lambda ball: ball.radius)
    starts = np.vstack([witness, *(ball.point for ball in balls)])
    try:
        starts = np.vstack([starts, sample(region, _CANDIDATES, 0)])
    except UnboundedError:
        if not balls:
            starts = np.vstack(
                [starts, *(largest_ball(piece).point for piece in polytopes(region))]
            )
    best = np.argsort([-obstacles.least_distances(start).min(initial=np.inf) for start in starts])
    grown = map(obstacles.grown_ball, starts[best[:_STARTS]])
    return max([*balls, *grown], key=lambda ball: ball.radius)


def _complement(region: Region, inside: Floats) -> list[Polyhedron]:
    names, parts = region.variables, []
    for conjunct in operands(simplify(region), And):
        if not (isinstance(conjunct, Leaf) and len(conjunct.clauses_met_by_outer()) > 1):
            parts += polytopes(narrowed(Not(conjunct), names), _MAX_OBSTACLES)
            continue
        point = inside[positions(conjunct.variables, names)]
        for wedge, _ in conjunct.split_outside(point, _anywhere):
            parts.append(Polyhedron(widen(wedge.A, conjunct.variables, names), wedge.b))
    return parts


def _anywhere(directions: Floats) -> tuple[Floats, Floats]:
    return np.full(len(directions), -np.inf), np.full(len(directions), np.inf)
