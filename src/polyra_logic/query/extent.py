"""How far a region reaches, and its middle."""

import math

import numpy as np

from polyra_geom import Ball, EmptyError, Polyhedron, UnboundedError
from polyra_geom.arrays import Floats
from polyra_geom.convex import Convex
from polyra_geom.rounding import Rounded
from polyra_logic.query.branching import Brancher
from polyra_logic.query.circuit import remembered
from polyra_logic.query.decide import Budget, is_empty
from polyra_logic.query.independence import factors
from polyra_logic.query.optimise import descend, finish, linear
from polyra_logic.query.pieces import as_polyhedron
from polyra_logic.rewrite.simplify import simplify
from polyra_logic.tree.names import listed, positions
from polyra_logic.tree.nodes import And, Halfspace, Junction, Not, fold_tree
from polyra_logic.tree.region import Region
from polyra_logic.tree.swarm import Slabs, Swarm

_STEPS_PER_OUTER_BOUND = 12


def bounds(region: Region, max_steps: int) -> tuple[Floats, Floats]:
    """The least and the greatest value of each variable."""
    ends, budget = np.empty((2, len(region.variables))), Budget(max_steps)
    if is_empty(region, max_steps=max_steps):
        raise EmptyError("the region is empty, so it has no bounds")
    if (rows := as_polyhedron(region)) is not None and (convex := Convex.of(rows)):
        return convex.bounds()
    for part in remembered(region, factors):
        brancher = remembered(part, Brancher)
        columns = positions(brancher.names, region.variables)
        for column, axis in zip(columns, np.eye(len(columns)), strict=True):
            for side, sign in enumerate((1, -1)):
                found = finish(descend(brancher, linear(brancher, sign * axis)), budget)
                assert found is not None
                ends[side, column] = sign * found.value + 0.0
    return ends[0], ends[1]


def envelope(region: Region) -> Convex | None:
    """A bounded polyhedron, in summing order, around a region; None if the region is empty."""
    brancher, budget = remembered(region, Brancher), Budget()
    rows = brancher.start().rows
    convex = Convex.of(rows)
    if convex is None or convex.is_bounded:
        return convex
    axes = np.vstack([np.eye(rows.dimension), -np.eye(rows.dimension)])
    least = []
    for axis in axes:
        bound = -math.inf
        for step, (_, bound) in enumerate(descend(brancher, linear(brancher, axis))):
            budget.spend()
            if step > _STEPS_PER_OUTER_BOUND and bound > -math.inf:
                break
        if bound == math.inf:
            return None
        if bound == -math.inf:
            name = listed([brancher.names[int(np.argmax(axis != 0))]])
            raise UnboundedError(f"the region is unbounded in {name}; add a limit for it")
        least.append(bound)
    return Convex.of(rows.intersect(Polyhedron(-axes, -np.array(least))))


def center(region: Region, max_steps: int) -> Ball:
    """The largest ball that lies within one convex piece."""
    witness = is_empty(region, max_steps=max_steps).witness
    if witness is None:
        raise EmptyError("the region is empty, so it has no centre")
    radius_name = max(region.variables, key=len, default="") + "'"
    names = (*region.variables, radius_name)
    not_negative = Halfspace([-1], 0, names=[radius_name])
    lifted = And._of([_shrunk(region, radius_name), not_negative], names, names)
    brancher = Brancher(lifted)
    cost = -np.eye(len(names))[-1]  # the longest name comes last in summing order too
    found = finish(descend(brancher, linear(brancher, cost)), Budget(max_steps))
    if found is None:
        return Ball(witness, 0.0)
    if found.value == -math.inf:
        raise UnboundedError("the region holds balls of any size, so it has no centre")
    point, radius = brancher.in_region_order(found.point)[:-1], -found.value + 0.0
    if (rows := as_polyhedron(region)) is not None:  # the middle of all centres, as in a rectangle
        inner = rows.b - radius * np.linalg.norm(rows.A, axis=1)
        centres = Convex.of(Polyhedron(rows.A, inner))
        if centres is not None and centres.is_bounded:
            point = centres.landed(Rounded(centres).origin[None])[0]
    return Ball(point, radius)


def _shrunk(region: Region, radius: str) -> Region:
    """The centres and radii of the balls that meet each Or through a single operand."""

    def lift(node: Region, below: list[Region]) -> Region:
        if isinstance(node, Junction):
            return type(node)(*below)
        if isinstance(node, Not):
            assert isinstance(node.child, Swarm)
            return Not(_offset_swarm(node.child, radius, -1))
        if isinstance(node, Halfspace):
            a, names = np.append(node.a, np.linalg.norm(node.a)), (*node.variables, radius)
            return Halfspace(a, node.b, strict=node.strict, names=names)
        return _offset_swarm(node, radius, 1) if isinstance(node, Swarm) else node

    return fold_tree(simplify(region), lift)


def _offset_swarm(swarm: Swarm, radius: str, sign: int) -> Swarm:
    """Conditions grown and consequents shrunk by `sign` times the radius."""
    length = sign * np.linalg.norm(swarm.directions, axis=1, keepdims=True)
    table = np.block([[swarm.directions, length], [swarm.directions, -length]])

    def one_sided(slabs: Slabs, lower_half: int) -> Slabs:
        index, lower, upper = slabs
        halves = [index + len(length) * half for half in (lower_half, 1 - lower_half)]
        endless = np.full(lower.shape, np.inf)
        return Slabs(np.hstack(halves), np.hstack([lower, -endless]), np.hstack([endless, upper]))

    conditions, consequents = one_sided(swarm.conditions, 0), one_sided(swarm.consequents, 1)
    return Swarm(table, conditions, consequents, names=(*swarm.variables, radius))
