"""From a point on the boundary of a polyhedron to a member right beside it."""

from collections.abc import Iterator

import numpy as np

from polyra_geom.arrays import Floats, rounding_error
from polyra_geom.feasibility import find_interior
from polyra_geom.findings import Conflict, Interior
from polyra_geom.polyhedron import Polyhedron
from polyra_geom.scaling import power_of_two
from polyra_geom.tolerance import TINY, TOLERANCE, noise

_NUDGES = np.append(0, 2.0 ** np.arange(-54, -40))  # of a row's terms; at most about 5e-13


def entered(polyhedron: Polyhedron, interior: Interior, point: Floats) -> Floats:
    """The point, moved by as little as makes it pass the rows that are not flat, if little does."""
    loose = polyhedron.take(~interior.flat)
    # Passing a strict row by a lucky rounding is not being inside.
    A, b = loose.A[loose.strict], loose.b[loose.strict]
    b = b - rounding_error(A, np.abs(point))
    for candidates in _candidates(polyhedron, interior, point):
        good = loose.contains(candidates) & (candidates @ A.T < b).all(axis=1)
        if good.any():
            return np.asarray(candidates[good.argmax()] + 0.0)
    return point


def _candidates(polyhedron: Polyhedron, interior: Interior, point: Floats) -> Iterator[Floats]:
    yield point[None]
    A, zero = polyhedron.A, noise(polyhedron.A, polyhedron.b, point)
    # How far each variable can go before it changes some row by the size of that row's terms.
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        reach = (zero[:, None] / TOLERANCE / np.abs(A)).min(
            0, where=zero[:, None] > 0, initial=np.inf
        )
    reach = power_of_two(np.minimum(reach, np.maximum(np.abs(point), 1)))

    def towards(direction: Floats) -> Floats:
        return np.asarray(
            point + _NUDGES[:, None] * (direction / (np.abs(direction / reach).max() + TINY))
        )

    yield towards(interior.point - point)
    # The inner point may lie at a glancing angle, so look for a way in that leaves every row.
    touching = interior.flat | (polyhedron.b - A @ point <= zero)
    rows = A[touching] * reach
    depth = np.where(interior.flat[touching], 0, power_of_two(np.abs(rows).sum(axis=1)))
    if not isinstance(way := find_interior(Polyhedron(rows, -depth)), Conflict):
        yield towards(way.point * reach)
