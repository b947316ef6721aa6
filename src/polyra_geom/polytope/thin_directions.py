"""Whole combinations of some directions along which a polyhedron is thin."""

import numpy as np

from polyra_geom.core.arrays import Floats, unit_vectors
from polyra_geom.core.polyhedron import Polyhedron
from polyra_geom.solve.convex import Convex

# Widths, in steps between whole numbers, that stand for flat and for endless. Their ratio leaves
# a few digits of a float.
_THINNEST, _WIDEST = 1e-6, 1e7
_LOVASZ = 0.75  # the customary factor
_SWAPS_PER_ENTRY = 100  # exact arithmetic needs fewer at this ratio; rounding might cycle
_MAX_WEIGHT = 1e9  # larger weights leave too few digits to tell whether a sum is whole


def thin_combinations(directions: Floats, polyhedron: Polyhedron) -> Floats:
    """Whole weights for the directions that form a basis, the thinnest sum first."""
    plain, convex = np.eye(len(directions)), Convex.of(polyhedron)
    if convex is None:
        return plain
    step = np.abs(directions).max(axis=0)
    step[step == 0] = 1
    tight, slabs = polyhedron.without_parallels(), [np.eye(len(step)) / _WIDEST]
    for a, b, normal in zip(tight.A, tight.b, unit_vectors(tight.A / step), strict=True):
        if a.any() and (lowest := convex.lowest(a)) is not None:
            width = (b - a @ lowest) / np.abs(a / step).max()
            slabs.append(normal[None] / max(width, _THINNEST))
    # The slabs make an ellipsoid. Where that is a ball, a direction's length is its width.
    _, sizes, axes = np.linalg.svd(np.vstack(slabs), full_matrices=False)
    # The second block keeps dependent directions apart.
    vectors = np.hstack([(directions / step) @ axes.T / sizes, _THINNEST * plain])
    weights = _reduced(vectors)
    if not np.abs(weights).max() <= _MAX_WEIGHT:
        return plain
    return np.asarray(weights[np.argsort(np.linalg.norm(weights @ vectors, axis=1), kind="stable")])


def _reduced(vectors: Floats) -> Floats:
    """The weights that make a basis short, after Lenstra, Lenstra and Lovász."""
    weights, k = np.eye(len(vectors)), 1
    for _ in range(_SWAPS_PER_ENTRY * weights.size):
        if k == len(weights):
            break
        R = np.asarray(np.linalg.qr((weights[: k + 1] @ vectors).T, mode="r"))
        if not R.diagonal().all():
            break
        for j in reversed(range(k)):
            if times := np.round(R[j, k] / R[j, j]):
                weights[k] -= times * weights[j]
                R[:, k] -= times * R[:, j]
        if R[k, k] ** 2 + R[k - 1, k] ** 2 >= _LOVASZ * R[k - 1, k - 1] ** 2:
            k += 1
        else:
            weights[[k - 1, k]] = weights[[k, k - 1]]
            k = max(k - 1, 1)
    return weights
