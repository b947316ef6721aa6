"""Which rows of a polyhedron follow from the others."""

from collections.abc import Callable

import numpy as np

from polyra_geom.arrays import Bools, Floats
from polyra_geom.boxes import as_box
from polyra_geom.convex import Convex
from polyra_geom.feasibility import Conflict, find_interior
from polyra_geom.parallel import blocks
from polyra_geom.polyhedron import Polyhedron
from polyra_geom.rounding import Rounded

_MIN_ROWS_TO_SCREEN = 16
_CLEAR = 1e-6  # a margin that screening trusts; closer calls go to the exact test
_CELLS_PER_BLOCK = 1 << 20


def needed_rows(polyhedron: Polyhedron) -> Bools:
    """A mask of rows that give the same set, none of them redundant."""
    if (box := as_box(polyhedron)) is not None:
        return box.needed
    kept, doubtful = np.ones((2, len(polyhedron)), dtype=bool)
    if len(polyhedron) >= _MIN_ROWS_TO_SCREEN and (convex := Convex.of(polyhedron)):
        rounded = Rounded(convex)
        if rounded.dimension:
            needed, redundant = _screen(rounded.A)
            kept[rounded.rows[redundant]] = False
            doubtful[rounded.rows[needed | redundant]] = False
    return drop_one_by_one(
        polyhedron, kept, doubtful, lambda rest: isinstance(find_interior(rest), Conflict)
    )


def drop_one_by_one(
    polyhedron: Polyhedron, kept: Bools, doubtful: Bools, is_empty: Callable[[Polyhedron], object]
) -> Bools:
    """`kept`, less each doubtful row that no point breaks alone. Of twins, the first stays."""
    kept = kept.copy()
    for row in np.flatnonzero(doubtful)[::-1]:
        kept[row] = False
        kept[row] = not is_empty(polyhedron.take(kept).intersect(polyhedron.beyond(row)))
    return kept


def _screen(A: Floats) -> tuple[Bools, Bools]:
    """The rows of `A @ z <= 1` that are clearly needed, and those that are clearly redundant.

    A fast solver proposes a proof for each row, which is then checked: a point that breaks the row
    alone, or other rows that add up to it.
    """
    from polyra_geom.kernels.simplex import maximise

    count, d = A.shape
    needed, redundant = np.zeros((2, count), dtype=bool)
    columns = np.ascontiguousarray(A.T)
    for block in blocks(count, max(1, _CELLS_PER_BLOCK // max(count, d * d))):
        rows = np.arange(count)[block]
        points, bases = maximise(columns, A[rows], skips=rows)
        values = points @ columns
        own = values[np.arange(len(rows)), rows]
        values[np.arange(len(rows)), rows] = 0
        needed[block] = own > (1 + _CLEAR) * np.maximum(values.max(axis=1), 1)
        claimed = (own < 1 - _CLEAR) & (bases >= 0).all(axis=1)
        parts, wanted = A[bases[claimed]], A[rows[claimed]]
        weights = np.maximum(wanted[:, None] @ np.linalg.pinv(parts), 0)
        exact = np.abs((weights @ parts)[:, 0] - wanted).max(axis=1) <= 1e-11 * np.abs(wanted).max(
            1
        )
        redundant[rows[claimed]] = exact & (weights.sum(axis=(1, 2)) < 1 - _CLEAR)
    return needed, redundant
