"""Columns that are not float64: narrower floats, and whole numbers that a float must round."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np

from polyra_geom import Polyhedron
from polyra_geom.core.arrays import Bools, Floats, Ints
from polyra_logic.data.cells import Cells, is_huge
from polyra_logic.data.tables import Selection

FULL_WIDTH = 8  # the bytes of a float64


def float_widths(columns: Sequence[Cells] | Cells) -> Ints | None:
    """The bytes of each column's floats, or None if no column is narrower than float64."""
    if isinstance(columns, np.ndarray) and _width(columns) == FULL_WIDTH:
        return None
    widths = list(map(_width, columns))
    return np.array(widths) if min(widths, default=FULL_WIDTH) < FULL_WIDTH else None


def limits_at(planes: Polyhedron, widths: Ints) -> Floats:
    """Limits that compare each sum in the precision of its columns, as numpy and polars do.

    A sum that rounds to the same float32 as its limit lies on the edge. So the limit of `<=` moves
    out to the end of those sums and that of `<` moves in, and complements stay exact.
    """
    limits = planes.b.copy()
    widest = np.where(planes.A != 0, widths, 0).max(axis=1, initial=0)
    for kind in (np.float16, np.float32):
        size, info = np.abs(planes.b), np.finfo(kind)
        rows = (widest == info.bits // 8) & (size >= info.tiny) & (size < info.max / 2)
        edge = planes.b[rows].astype(kind)
        beyond = np.nextafter(edge, np.where(planes.strict[rows], -np.inf, np.inf).astype(kind))
        limits[rows] = (edge.astype(float) + beyond) / 2
    return limits


def rounded_cells(selection: Selection) -> Bools | None:
    """Which cells are whole numbers that changed on becoming floats; None if none did."""
    rows, columns = selection
    if isinstance(columns, np.ndarray) and columns.dtype.kind == "f":
        return None
    rounded = None
    for place, cells in enumerate(columns):
        if cells.dtype.kind in "iuO" and (huge := is_huge(rows[:, place])).any():
            rounded = np.zeros(rows.shape, dtype=bool) if rounded is None else rounded
            rounded[huge, place] = _is_rounded(np.broadcast_to(cells, len(rows))[huge])
    return rounded if rounded is not None and rounded.any() else None


def _is_rounded(cells: Cells) -> Bools:
    if cells.dtype.kind == "O":
        return np.array([isinstance(c, Integral) and int(c) != float(c) for c in cells])
    with np.errstate(invalid="ignore"):  # the largest round to a float beyond their type
        floats = cells.astype(float)
        return np.asarray(
            (floats.astype(cells.dtype) != cells) | (floats >= np.iinfo(cells.dtype).max)
        )


def _width(cells: Cells) -> int:
    return min(cells.dtype.itemsize, FULL_WIDTH) if cells.dtype.kind == "f" else FULL_WIDTH
