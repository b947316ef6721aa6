"""Putting numbers or linear expressions in the place of variables."""

import math
from collections.abc import Mapping
from decimal import Context, Decimal, localcontext

import numpy as np

from polyra_geom.core.arrays import EPSILON, Floats, ordered_dot
from polyra_geom.core.tolerance import TOLERANCE
from polyra_logic.data.names import Names, align, chosen_names, positions, summing_order, widen
from polyra_logic.rewrite.simplify import simplify
from polyra_logic.tree.hull import Hull
from polyra_logic.tree.linear import Linear, LinearLike, as_linear
from polyra_logic.tree.nodes import FALSE, TRUE, Halfspace, map_leaves
from polyra_logic.tree.region import Region
from polyra_logic.tree.swarm import Slabs, Swarm

_DIGITS = 50  # a product of two floats, as they print, has at most 34


def slice_at(region: Region, values: Mapping[str, float]) -> Region:
    """The region over its other variables, with some of them fixed."""
    for name, value in values.items():
        if isinstance(value, Linear):
            raise TypeError(f"slice() takes a number for {name!r}; substitute() takes expressions")
    return substitute(region, values)


def substitute(region: Region, replacements: Mapping[str, LinearLike]) -> Region:
    """The points at which the expressions' values lie in the region. All are replaced at once."""
    if region.variables:
        chosen_names(list(replacements), region._declared)
    images = [
        as_linear(replacements[name]) if name in replacements else _itself(name)
        for name in region.variables
    ]
    for name, image in zip(region.variables, images, strict=True):
        if not (math.isfinite(image.constant) and np.isfinite(image.coefficients).all()):
            raise ValueError(f"the value for {name!r} holds NaN or infinity")
    names = _new_names(region, images, replacements)
    matrix = np.array([widen(image.coefficients, image.variables, names) for image in images])
    matrix = matrix.reshape(len(images), len(names))
    shift = np.array([image.constant for image in images])

    augmented = np.vstack([np.column_stack([matrix, shift]), -np.eye(len(names) + 1)[-1]])

    def replace(leaf: Region) -> Region:
        own, order = positions(leaf.variables, region.variables), summing_order(leaf.variables)
        if isinstance(leaf, Halfspace):
            if matrix[own][leaf.a != 0].any():
                *a, excess = _decimal_sums(np.append(leaf.a, leaf.b), augmented[np.append(own, -1)])
                return Halfspace._of(np.array(a), -excess, leaf.strict, names, names)
            # With all of its variables fixed, a halfspace must answer as `contains` does.
            value = float(ordered_dot(leaf.a[order], shift[own][order]))
            if math.isnan(value):
                raise ValueError("these values overflow floating point; rescale the variables")
            return TRUE if value < leaf.b or (value == leaf.b and not leaf.strict) else FALSE
        if isinstance(leaf, Hull):
            image = np.vstack([matrix[own].T, shift[own]])
            if leaf.image is not None:
                image = np.column_stack([image, np.eye(len(image))[-1]]) @ leaf.image
            hull = Hull(leaf.points, names, image)
            return hull if names else TRUE if hull.depths(np.empty((1, 0)))[0] <= 0 else FALSE
        if not isinstance(leaf, Swarm):
            return leaf._over((), ())
        offset = ordered_dot(leaf.directions[:, order], shift[own][order])
        conditions, consequents = (
            Slabs(index, lower - offset[index], upper - offset[index])
            for index, lower, upper in (leaf.conditions, leaf.consequents)
        )
        directions = leaf.directions @ matrix[own]
        terms = np.abs(leaf.directions) @ np.abs(matrix[own])
        directions[np.abs(directions) <= TOLERANCE * terms] = 0
        moved = Swarm(directions, conditions, consequents, names=names)
        return moved if names else TRUE if _holds_zero(moved) else FALSE

    return simplify(map_leaves(region, replace))._over(names, names)


def _decimal_sums(factors: Floats, matrix: Floats) -> list[float]:
    """`factors @ matrix` on the numbers as they print, so that `3 * 0.1 - 0.3` is zero.

    A residue that stayed behind as a coefficient would make a plane where there is none.
    """
    sums = [Decimal(0)] * matrix.shape[1]
    rows, columns = np.nonzero(matrix * (factors != 0)[:, None])
    with localcontext(Context(_DIGITS)):
        terms = zip(factors[rows].tolist(), matrix[rows, columns].tolist(), strict=True)
        for column, (factor, entry) in zip(columns.tolist(), terms, strict=True):
            sums[column] += Decimal(repr(factor)) * Decimal(repr(entry))
    values = np.array(sums, dtype=float)
    # An offset that is small beside its terms, as with time stamps, keeps all that they resolve.
    shares = np.append(np.full(len(sums) - 1, TOLERANCE), EPSILON)
    values[np.abs(values) <= np.abs(factors) @ (np.abs(matrix) * shares)] = 0
    return list(values)


def _itself(name: str) -> Linear:
    return Linear(np.ones(1), 0.0, (name,), (name,))


def _new_names(region: Region, images: list[Linear], replaced: Mapping[str, object]) -> Names:
    """Each new variable stands where the first variable that it replaces stood."""
    if set(region.variables) <= set(replaced):
        return align([i.variables for i in images], [i.declared for i in images])[0]
    return tuple(dict.fromkeys(name for image in images for name in image.variables))


def _holds_zero(swarm: Swarm) -> bool:
    met, kept = (
        ((slabs.lower <= 0) & (slabs.upper >= 0)).all(axis=1)
        for slabs in (swarm.conditions, swarm.consequents)
    )
    return bool((kept | ~met).all())
