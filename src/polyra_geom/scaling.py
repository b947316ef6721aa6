"""Scales that free a system of inequalities from the units of its rows and columns."""

import numpy as np

from polyra_geom.arrays import Floats

_PASSES = 6
_WELL_SCALED = 1e3


def balance(A: Floats) -> tuple[Floats, Floats]:
    """Powers of two, `rows` and `columns`, that bring `rows[:, None] * A * columns` near 1.

    Powers of two change no digit, so the scaled system is exactly the same set.
    """
    size = np.abs(A)
    used = size > 0
    columns = np.ones(A.shape[1])
    if size.max(initial=0) > _WELL_SCALED * size.min(where=used, initial=np.inf):
        logs = np.log2(size, where=used, out=np.zeros_like(size))
        per_row, per_column = np.maximum(used.sum(axis=1), 1), np.maximum(used.sum(axis=0), 1)
        shift = np.zeros(A.shape[1])
        for _ in range(_PASSES):
            row_shift = -((logs + shift) * used).sum(axis=1) / per_row
            shift = -((logs + row_shift[:, None]) * used).sum(axis=0) / per_column
        columns = np.exp2(np.round(shift))
    return 1 / power_of_two((size * columns).max(axis=1, initial=0)), columns


def power_of_two(size: Floats | float) -> Floats:
    """The power of two at or just below each size; 1/2 for a size of zero."""
    return np.asarray(np.ldexp(0.5, np.frexp(size)[1]))
