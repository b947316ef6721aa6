"""The range of each variable, from which every big-M is derived."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from polyra_geom import BudgetError, EmptyError, Polyhedron
from polyra_geom.arrays import Floats
from polyra_geom.convex import Convex
from polyra_logic.query.branching import Brancher
from polyra_logic.query.circuit import remembered
from polyra_logic.query.extent import bounds as exact_bounds
from polyra_logic.tree.build import box
from polyra_logic.tree.names import Names, chosen_names
from polyra_logic.tree.nodes import And
from polyra_logic.tree.region import Region

BoundsLike: TypeAlias = Mapping[str, tuple[float | None, float | None]] | tuple[Any, Any] | None
"""`lo, hi` by name, or for all variables at once. None stands for no bound."""

_STEPS_PER_VARIABLE = 400


def read_bounds(bounds: BoundsLike, names: Names) -> Floats:
    """The lower bounds in the first row, and the upper bounds in the second."""
    ends = np.full((2, len(names)), np.nan)
    if isinstance(bounds, Mapping):
        chosen_names(list(bounds), names)
        given = [bounds.get(name, (None, None)) for name in names]
        bounds = [low for low, _ in given], [high for _, high in given]
    if bounds is not None:
        try:
            ends[0], ends[1] = (np.array(end, dtype=float) for end in bounds)
        except ValueError:
            raise ValueError("bounds must be (lo, hi), or map names to (lo, hi)") from None
    return np.where(np.isnan(ends), [[-np.inf], [np.inf]], ends)


def ranges(region: Region, known: Floats) -> tuple[Floats, Floats] | None:
    """Bounds that hold wherever the region and the known ones do, and a width for each variable.

    None if there is no such point.
    """
    names = region.variables
    limited = And._of([region, box(known[0], known[1], names)], names, names)
    brancher = remembered(limited, Brancher)
    start = brancher.start()
    convex = Convex.of(
        Polyhedron(brancher.in_region_order(start.rows.A), start.rows.b, start.rows.strict)
    )
    if convex is None:
        return None
    if not start.clauses:  # nothing needs a big-M
        return known, convex.scale
    ends = np.array(convex.bounds())
    if not (brancher.swarms or brancher.hulls) or not np.isfinite(ends).all():
        try:
            with suppress(BudgetError):
                ends = np.array(exact_bounds(limited, _STEPS_PER_VARIABLE * len(names)))
        except EmptyError:
            return None
    width = ends[1] - ends[0]
    return ends, np.where((width > 0) & (width < np.inf), width, convex.scale)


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
