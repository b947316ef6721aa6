"""Putting numbers or linear expressions in the place of variables."""

import math
from collections.abc import Mapping

import numpy as np

from polyra_geom.arrays import ordered_dot
from polyra_logic.rewrite.simplify import simplify
from polyra_logic.tree.hull import Hull
from polyra_logic.tree.linear import Linear, LinearLike, as_linear
from polyra_logic.tree.names import Names, align, chosen_names, positions, summing_order, widen
from polyra_logic.tree.nodes import FALSE, TRUE, Halfspace, map_leaves
from polyra_logic.tree.region import Region
from polyra_logic.tree.swarm import Slabs, Swarm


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

    def replace(leaf: Region) -> Region:
        own, order = positions(leaf.variables, region.variables), summing_order(leaf.variables)
        if isinstance(leaf, Halfspace):
            b = leaf.b - float(ordered_dot(leaf.a[order], shift[own][order]))
            return Halfspace._of(leaf.a @ matrix[own], b, leaf.strict, names, names)
        if isinstance(leaf, Hull):
            image = np.vstack([matrix[own].T, shift[own]])
            if leaf.image is not None:
                image = np.column_stack([image, np.eye(len(image))[-1]]) @ leaf.image
            hull = Hull(leaf.points, names, image)
            return hull if names else TRUE if hull.depths(np.empty((1, 0)))[0] <= 0 else FALSE
        if not isinstance(leaf, Swarm):
            return leaf
        offset = ordered_dot(leaf.directions[:, order], shift[own][order])
        conditions, consequents = (
            Slabs(index, lower - offset[index], upper - offset[index])
            for index, lower, upper in (leaf.conditions, leaf.consequents)
        )
        moved = Swarm(leaf.directions @ matrix[own], conditions, consequents, names=names)
        return moved if names else TRUE if _holds_zero(moved) else FALSE

    return simplify(map_leaves(region, replace))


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
