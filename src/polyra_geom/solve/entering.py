"""From a point on the boundary of a polyhedron to a member right beside it."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from polyra_geom.core.arrays import Bools, Floats, rounding_error
from polyra_geom.core.polyhedron import Polyhedron
from polyra_geom.core.tolerance import TINY, TOLERANCE, noise
from polyra_geom.solve.findings import Interior
from polyra_geom.solve.scaling import power_of_two
from polyra_geom.solve.witness import NEARBY, snap

_NUDGES = 2.0 ** np.arange(-54, -40)  # of a halfspace's terms; at most about 5e-13

Shortest: TypeAlias = Callable[[Polyhedron], Floats | None]
"""Gives the point of a polyhedron that is nearest to 0, if there is one."""


def entered(
    polyhedron: Polyhedron, interior: Interior, point: Floats, shortest: Shortest
) -> Floats:
    """A member that differs from the point only in its last digits; failing that, the point."""
    loose, reach = polyhedron.take(~interior.flat), _reach(polyhedron, point)
    # Passing a strict halfspace by a lucky rounding is not being inside.
    A, b = loose.A[loose.strict], loose.b[loose.strict]
    b, moved = b - rounding_error(A, np.abs(point)), point
    for candidates in _candidates(polyhedron, interior, point, reach, shortest):
        if (good := loose.contains(candidates) & (candidates @ A.T < b).all(axis=1)).any():
            moved = candidates[good.argmax()]
            break

    def inside(points: Floats) -> Bools:
        beside = (np.abs(points - moved) <= _NUDGES[-1] * reach).all(axis=1)
        return np.asarray(beside & polyhedron.contains(points))

    if interior.flat.any():
        moved = snap(polyhedron.take(interior.flat), moved[None], inside, NEARBY)[0]
    return moved + 0.0


def _reach(polyhedron: Polyhedron, point: Floats) -> Floats:
    """How far each variable can go before it changes some halfspace by the size of its terms."""
    terms = noise(polyhedron.A, polyhedron.b, point)[:, None]
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        reach = (terms / np.abs(polyhedron.A) / TOLERANCE).min(0, where=terms > 0, initial=np.inf)
    return power_of_two(np.minimum(reach, np.maximum(np.abs(point), 1)))


def _candidates(
    polyhedron: Polyhedron, interior: Interior, point: Floats, reach: Floats, shortest: Shortest
) -> Iterator[Floats]:
    yield point[None]
    inward = interior.point - point
    yield point + _NUDGES[:, None] * (inward / (np.abs(inward / reach).max(initial=0) + TINY))
    # The inner point may lie at a glancing angle, so find a way to leave each plane by its terms.
    A, b = polyhedron.A, polyhedron.b
    zero = noise(A, b, np.maximum(np.abs(point), reach))
    touching = interior.flat | (b - A @ point <= zero)
    plain = (np.count_nonzero(A, axis=1) == 1) & (np.abs(A).sum(axis=1) == 1) & ~polyhedron.strict
    depth = np.where(interior.flat | plain, 0, power_of_two(zero / TOLERANCE))
    if (way := shortest(Polyhedron(A[touching] * reach, -depth[touching]))) is not None:
        yield point + _NUDGES[:, None] * (way * reach)
