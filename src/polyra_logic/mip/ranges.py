"""The range of each variable, from which every big-M is derived."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from polyra_geom import BudgetError, EmptyError, Polyhedron
from polyra_geom.core.arrays import Floats
from polyra_geom.core.tolerance import MIP_INFINITY
from polyra_geom.solve.convex import Convex
from polyra_logic.data.names import Names, chosen_names
from polyra_logic.query.branching import Brancher
from polyra_logic.query.circuit import remembered
from polyra_logic.query.extent import bounds as exact_bounds
from polyra_logic.query.independence import narrowed
from polyra_logic.rewrite.simplify import simplify
from polyra_logic.tree.build import box, halfspaces_of
from polyra_logic.tree.hull import Hull
from polyra_logic.tree.nodes import FALSE, TRUE, And, Not, Or, fold_tree
from polyra_logic.tree.region import Region
from polyra_logic.tree.swarm import Swarm

BoundsLike: TypeAlias = Mapping[str, tuple[float | None, float | None]] | tuple[Any, Any] | None
"""`lo, hi` by name, or for all variables at once. None stands for no bound."""

_STEPS_PER_VARIABLE = 400
_BAD_BOUNDS = "bounds must be (lo, hi), or map names to (lo, hi)"


def read_bounds(bounds: Any, names: Names) -> Floats:
    """The lower bounds in the first row, and the upper bounds in the second."""
    ends = np.full((2, len(names)), np.nan)
    try:
        if hasattr(bounds, "items"):
            pairs = {name: (low, high) for name, (low, high) in bounds.items()}
            bounds = tuple({name: pair[side] for name, pair in pairs.items()} for side in (0, 1))
        low, high = (None, None) if bounds is None else bounds
    except (TypeError, ValueError):
        raise ValueError(_BAD_BOUNDS) from None
    ends[0], ends[1] = _one_side(low, names), _one_side(high, names)
    ends = without_far_ends(ends)
    for name, (low, high) in zip(names, ends.T, strict=True):
        if not (low <= high and low < np.inf and high > -np.inf):
            raise ValueError(f"{name!r} cannot run from {low} to {high}")
    return ends


def _one_side(given: Any, names: Names) -> Floats:
    labels = list(given.keys()) if hasattr(given, "keys") else []
    if isinstance(given, Mapping) or any(isinstance(label, str) for label in labels):
        chosen_names(labels, names)
        given = [given.get(name) for name in names]
    try:
        return np.broadcast_to(np.array(given, dtype=float), len(names))
    except (TypeError, ValueError):
        raise ValueError(_BAD_BOUNDS) from None


def without_far_ends(ends: Floats) -> Floats:
    """Bounds with infinity for NaN, and for those that solvers read as no bound."""
    outward = np.array([[-1], [1]])
    return np.where(ends * outward < MIP_INFINITY, ends, outward * np.inf)


def within(region: Region, ends: Floats) -> Region:
    """The part of a region between bounds."""
    names = region.variables
    return And._of([region, box(ends[0], ends[1], names)], names, names) if names else region


def outline(region: Region) -> Convex | None:
    """A polyhedron around a region that takes no search; None if that is empty already."""
    brancher = remembered(region, Brancher)
    rows = brancher.start().rows
    return Convex.of(Polyhedron(brancher.in_region_order(rows.A), rows.b, rows.strict))


def ranges(region: Region) -> Floats | None:
    """Bounds that hold all over a region; None if it was found to be empty."""
    if (convex := outline(region)) is None:
        return None
    brancher = remembered(region, Brancher)
    if not brancher.start().clauses:
        return _written_bounds(convex.polyhedron)
    ends, steps = np.array(convex.bounds()), _STEPS_PER_VARIABLE * len(region.variables)
    try:
        with suppress(BudgetError):
            if any(kind is Or for kind, _ in brancher.junctions.values()):
                ends = np.array(exact_bounds(_with_outlines(region), steps))
            if brancher.leaves and not np.isfinite(ends).all():
                ends = np.array(exact_bounds(region, steps))
    except EmptyError:
        return None
    return np.sort(ends, axis=0)


def _with_outlines(region: Region) -> Region:
    """A larger region with no swarm or hull, whose exact bounds would take a long search."""

    def loosened(node: Region, below: list[Region]) -> Region:
        if isinstance(node, Swarm | Hull):
            around = outline(node)
            return (
                FALSE if around is None else And(*halfspaces_of(around.polyhedron, node.variables))
            )
        if isinstance(node, Not):
            return TRUE
        return type(node)(*below) if isinstance(node, And | Or) else node

    return narrowed(fold_tree(simplify(region), loosened), region.variables)


def reach(a: Floats, ends: Floats, names: Names) -> float:
    """The greatest value of `a @ x` within the bounds. Raises if one that it needs is missing."""
    used = np.flatnonzero(a)
    farthest = np.where(a > 0, ends[1], ends[0])[used]
    if np.isinf(farthest).any():
        column = used[np.isinf(farthest).argmax()]
        raise ValueError(
            f"{names[column]!r} has no {'upper' if a[column] > 0 else 'lower'} bound, which a "
            f"region that is not convex needs; bound the variable, or pass "
            f"bounds={{{names[column]!r}: (lo, hi)}}"
        )
    return float(a[used] @ farthest)


def _written_bounds(rows: Polyhedron) -> Floats:
    """What the rows on single variables say. A convex region has no big-M to repay more work."""
    single = rows.take(np.count_nonzero(rows.A, axis=1) == 1)
    row, column = np.nonzero(single.A)
    slope, ends = single.A[row, column], np.full((2, rows.dimension), np.inf)
    np.minimum.at(ends, ((slope > 0).astype(int), column), single.b[row] / np.abs(slope))
    return np.sort(ends * [[-1], [1]], axis=0)
