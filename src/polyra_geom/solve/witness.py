"""Floating-point points on flat sets, where being off by one rounding is being outside."""

from collections.abc import Callable, Sequence

import numpy as np

from polyra_geom.core.arrays import EPSILON, Bools, Floats
from polyra_geom.core.errors import SolverError
from polyra_geom.core.polyhedron import Polyhedron
from polyra_geom.core.tolerance import noise
from polyra_geom.solve.certificates import excess_share
from polyra_geom.solve.scaling import balance, power_of_two

NEARBY = (52, 48, 44)
"""Bits kept of each coordinate when a point must hardly move."""
# Likewise, when it may move far; the fewest come first, as they add up exactly.
_ANYWHERE = (4, 8, 16, 28, 40, 52)
_TRIES_PER_POINT = 24  # four for each number of bits in `_ANYWHERE`
_CANDIDATES = 1024  # tested in one call of `inside`, to spread that call's fixed cost


def confirm(polyhedron: Polyhedron, point: Floats) -> None:
    """Raise unless the point meets each halfspace to within the tolerance, at its own scale."""
    # Where rounded halfspaces meet in a corner, one of them bears the rounding of all.
    if not excess_share(polyhedron, point) <= polyhedron.dimension + 1:
        raise SolverError(
            "could not find a point that meets every halfspace; rescale the variables"
        )


def snapped_anywhere(
    polyhedron: Polyhedron, point: Floats, inside: Callable[[Floats], Bools]
) -> Floats:
    """A witness, moved along the planes that it lies on until `inside` accepts it, if it will."""
    lies_on = polyhedron.b - polyhedron.A @ point <= noise(polyhedron.A, polyhedron.b, point)
    return np.asarray(snap(polyhedron.take(lies_on), point[None], inside, _ANYWHERE)[0])


def snap(
    equalities: Polyhedron, points: Floats, inside: Callable[[Floats], Bools], bits: Sequence[int]
) -> Floats:
    """Each point, or one near it on the equalities that `inside` accepts, if one is found.

    Some flat sets, such as `49 * x = 1`, hold no floating-point number at all.
    """
    points = points.copy()
    missing = np.flatnonzero(~inside(points))
    if not len(missing) or not equalities.A.any():
        return points
    from scipy.linalg import qr

    A, b = equalities.A, equalities.b
    factors, columns = balance(A, b)
    scaled = factors[:, None] * A * columns
    pivots = qr(scaled, mode="r", pivoting=True)[1][: np.linalg.matrix_rank(scaled)]
    solve = np.linalg.pinv(scaled[:, pivots]) * columns[pivots, None] * factors
    rng = np.random.default_rng(0)
    for attempt in range(_TRIES_PER_POINT):
        copies = max(1, _CANDIDATES // len(missing))
        near = np.repeat(points[missing], copies, axis=0)
        # Coordinates with few bits multiply and add without rounding.
        grid = power_of_two(near) * (near != 0) * 2.0 ** -bits[attempt % len(bits)]
        steps = np.round(near / np.where(grid, grid, 1)) + rng.integers(-3, 4, near.shape)
        near = steps * grid
        for _ in range(2):
            near[:, pivots] += (b - near @ A.T) @ solve.T
        if attempt % 2:  # a solved coordinate that is all rounding may have to be 0
            roundoff = 4 * EPSILON * (np.abs(b) + np.abs(near) @ np.abs(A).T) @ np.abs(solve).T
            near[:, pivots] *= np.abs(near[:, pivots]) >= roundoff
        if attempt >= len(bits):
            near += rng.integers(-1, 2, near.shape) * np.spacing(near) * (near != 0)
        accepted = inside(near).reshape(len(missing), copies)
        found = accepted.any(axis=1)
        points[missing[found]] = near[
            (np.arange(len(missing)) * copies + accepted.argmax(1))[found]
        ]
        missing = missing[~found]
        if not len(missing):
            break
    return points
