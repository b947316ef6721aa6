"""Checks, in the user's own halfspaces, of what a floating-point solver proposes."""

import numpy as np

from polyra_geom.core.arrays import Bools, Floats
from polyra_geom.core.polyhedron import Polyhedron
from polyra_geom.core.tolerance import NEGLIGIBLE, TOLERANCE, noise
from polyra_geom.solve.scaling import power_of_two


@np.errstate(over="ignore")
def excess_share(polyhedron: Polyhedron, point: Floats) -> float:
    """The most by which a point breaks a halfspace, in tolerances of that halfspace; at least 0."""
    A, b = polyhedron.A, polyhedron.b
    excess = A @ point - b
    broken = ~(excess <= 0)
    return float((excess[broken] / noise(A[broken], b[broken], point)).max(initial=0))


def adding_up(
    parts: Floats, wanted: Floats, signed: Bools, size: Floats | float = 0.0
) -> tuple[Floats, Bools]:
    """Weights under which the `parts` add up to `wanted`, and whether they do.

    Each column must add up to within the tolerance of its own terms, so no variable is overlooked
    for its unit. Leading axes hold separate problems.

    Args:
        parts: The normals of some halfspaces.
        wanted: Their sum.
        signed: The halfspaces that are equalities. The others take no negative weight.
        size: The terms that `wanted` was computed from.
    """
    columns = 1 / power_of_two(np.maximum(np.abs(parts).max(axis=-2, initial=0), np.abs(wanted)))
    scaled = parts * columns[..., None, :]
    factors = 1 / power_of_two(np.abs(scaled).max(axis=-1, initial=0))
    inverse = np.linalg.pinv(scaled * factors[..., None]) * columns[..., None]

    def missing(weights: Floats) -> Floats:
        return wanted - _weighted(weights * factors, parts)

    weights = _weighted(wanted, inverse)
    weights += _weighted(missing(weights), inverse)
    roundoff = np.abs(weights) < NEGLIGIBLE * np.abs(weights).max(axis=-1, keepdims=True, initial=0)
    weights[roundoff | ((weights < 0) & ~signed)] = 0
    size = size + _weighted(np.abs(weights * factors), np.abs(parts))
    return weights * factors, np.asarray(
        (np.abs(missing(weights)) <= TOLERANCE * size).all(axis=-1)
    )


def _weighted(weights: Floats, vectors: Floats) -> Floats:
    return np.asarray((weights[..., None, :] @ vectors)[..., 0, :])
