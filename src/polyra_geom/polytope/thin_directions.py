"""Whole combinations of some directions along which a polyhedron is thin.

Widths that run from flat to endless span more digits than a float has, so this works in decimals.
"""

from decimal import Context, Decimal, localcontext
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from polyra_geom.core.arrays import Floats
from polyra_geom.core.polyhedron import Polyhedron
from polyra_geom.solve.convex import Convex

Decimals: TypeAlias = NDArray[Any]

_FLAT, _ENDLESS = Decimal("1e-9"), Decimal("1e9")  # widths, in steps between whole numbers
_DIGITS = Context(120)  # their ratio is squared twice, which takes 72
_LOVASZ = Decimal("0.75")  # the customary factor
_MAX_WEIGHT = 10**7  # larger weights leave a float too few digits to tell whether a sum is whole


def thin_combinations(directions: Floats, polyhedron: Polyhedron) -> Floats:
    """Whole weights for the directions that form a basis, the thinnest sum first."""
    with localcontext(_DIGITS):
        gram = _gram(directions, polyhedron)
        weights = _reduced(gram, len(gram))
        return weights[np.argsort((weights @ gram * weights).sum(axis=1))].astype(float)


def thinned_last(directions: Floats, polyhedron: Polyhedron) -> Floats:
    """Whole weights for the directions that make a thin sum, with 1 for the last."""
    with localcontext(_DIGITS):
        return np.array(_reduced(_gram(directions, polyhedron), len(directions) - 1)[-1], float)


def _gram(directions: Floats, polyhedron: Polyhedron) -> Decimals:
    """Inner products under which a sum's length is about the polyhedron's width along it."""
    step = np.abs(directions).max(axis=0)
    step[step == 0] = 1
    # The slabs that hold the polyhedron make an ellipsoid.
    ellipsoid = np.diag((_decimals(step) / _ENDLESS) ** 2)
    convex, planes = Convex.of(polyhedron), polyhedron.without_parallels()
    for a, b in zip(planes.A, planes.b, strict=True):
        if a.any() and convex is not None and (lowest := convex.lowest(a)) is not None:
            width = max(Decimal(b - a @ lowest), _FLAT * Decimal(np.abs(a / step).max()))
            ellipsoid += np.outer(slab := _decimals(a) / width, slab)
    lower, pivots = _factored(ellipsoid)
    solved = _decimals(directions).T
    for row in range(1, len(solved)):
        solved[row] -= lower[row, :row] @ solved[:row]
    # The second term keeps dependent directions apart.
    return np.asarray(solved.T / pivots @ solved + np.diag([_FLAT**2] * len(directions)))


def _decimals(values: Floats) -> Decimals:
    return np.array([Decimal(repr(v)) for v in values.ravel().tolist()]).reshape(values.shape)


def _factored(matrix: Decimals) -> tuple[Decimals, Decimals]:
    """`L, d` with `matrix = L @ diag(d) @ L.T`, where `L` is lower triangular."""
    rest, lower = matrix.copy(), np.zeros_like(matrix)
    for k in range(len(rest)):
        lower[k:, k] = rest[k:, k] / rest[k, k]
        rest[k + 1 :, k + 1 :] -= np.outer(lower[k + 1 :, k], rest[k, k + 1 :])
    return lower, rest.diagonal().copy()


def _reduced(gram: Decimals, movable: int) -> Decimals:
    """The weights that make a basis short, after Lenstra, Lenstra and Lovász.

    Only the first `movable` vectors change places.
    """
    (mu, squares), plain = _factored(gram), np.eye(len(gram), dtype=object)
    weights, k = plain.copy(), 1
    while k < len(weights):
        for j in reversed(range(k)):
            if times := round(mu[k, j]):
                weights[k] -= times * weights[j]
                mu[k] -= times * mu[j]
        old = mu[k, k - 1]
        swapped = squares[k] + old**2 * squares[k - 1]
        if k >= movable or swapped >= _LOVASZ * squares[k - 1]:
            k += 1
            continue
        mu[k, k - 1] = new = old * squares[k - 1] / swapped
        squares[k - 1], squares[k] = swapped, squares[k - 1] * squares[k] / swapped
        weights[[k - 1, k]] = weights[[k, k - 1]]
        mu[[k - 1, k], : k - 1] = mu[[k, k - 1], : k - 1]
        later = mu[k + 1 :, k].copy()
        mu[k + 1 :, k] = mu[k + 1 :, k - 1] - old * later
        mu[k + 1 :, k - 1] = later + new * mu[k + 1 :, k]
        k = max(k - 1, 1)
    return weights if np.abs(weights).max() <= _MAX_WEIGHT else plain
