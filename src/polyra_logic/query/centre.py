"""The largest ball inside a region.

In a convex set that is one linear program. Otherwise the ball is grown from several starts: a plane
shuts out each convex part of the complement, and the ball moves to the centre of what they leave.
"""

import numpy as np

from polyra_geom import Ball, EmptyError, Polyhedron, UnboundedError
from polyra_geom.arrays import Floats
from polyra_geom.ball import Obstacles, largest_ball
from polyra_logic.query.decide import is_empty
from polyra_logic.query.independence import narrowed
from polyra_logic.query.measure import sample
from polyra_logic.query.pieces import as_polyhedron, polytopes
from polyra_logic.rewrite.normal_forms import expand_hulls
from polyra_logic.rewrite.simplify import simplify
from polyra_logic.tree.names import widen
from polyra_logic.tree.nodes import And, Not, operands
from polyra_logic.tree.region import Region
from polyra_logic.tree.swarm import Swarm, swarms_in

_CANDIDATES = 200
_STARTS = 6


def center(region: Region) -> Ball:
    """A ball inside, which is the largest if the region is convex."""
    witness = is_empty(region).witness
    if witness is None:
        raise EmptyError("the region is empty, so it has no centre")
    region = expand_hulls(region)
    if (rows := as_polyhedron(region)) is not None:
        return largest_ball(rows)
    names, parts = region.variables, []
    for conjunct in operands(simplify(region), And):
        if not isinstance(conjunct, Swarm):
            parts += polytopes(narrowed(Not(conjunct), names))
            continue
        for condition, consequent in map(conjunct.member_polyhedra, range(len(conjunct))):
            for row in range(len(consequent)):
                wedge = condition.intersect(consequent.beyond(row))
                parts.append(Polyhedron(widen(wedge.A, conjunct.variables, names), wedge.b))
    obstacles = Obstacles(parts, len(names))
    starts = np.vstack([witness, _starts(region)])
    best = np.argsort([-obstacles.least_distances(start).min(initial=np.inf) for start in starts])
    return max(map(obstacles.grown_ball, starts[best[:_STARTS]]), key=lambda ball: ball.radius)


def _starts(region: Region) -> Floats:
    pieces = [] if swarms_in(region) else polytopes(region)
    centres = np.array([largest_ball(piece).point for piece in pieces])
    try:
        return np.vstack([*centres, sample(region, _CANDIDATES, 0)])
    except UnboundedError:
        return centres.reshape(-1, len(region.variables))
