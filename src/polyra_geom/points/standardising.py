"""Columns without their units, and the one rule for a column that does not vary."""

import numpy as np

from polyra_geom.core.arrays import Bools, Floats
from polyra_geom.core.tolerance import TOLERANCE


def varies(low: Floats, high: Floats) -> Bools:
    """Which columns have ends that lie farther apart than rounding explains."""
    return np.asarray(high - low > TOLERANCE * np.maximum(-low, high))


def scale_of_constants(values: Floats) -> Floats:
    """A constant column's own size is its scale, which follows a change of units; 1 for zeros."""
    return np.where(values, np.abs(values), 1.0)


class Standardiser:
    """Maps rows to standard deviations from the mean. Cells that are not finite are left out.

    >>> standardise = Standardiser(np.array([[1.0, 50], [3, 50], [np.nan, 50]]))
    >>> standardise(np.array([[4.0, 55]]))
    array([[2. , 0.1]])
    """

    def __init__(self, rows: Floats) -> None:
        cells = np.array(rows.T, dtype=float, order="C")
        unknown = ~np.isfinite(cells)
        cells[unknown] = np.nan
        low, high = (end.reduce(cells, axis=1, initial=np.nan) for end in (np.fmin, np.fmax))
        self.varying = varies(low, high)
        low, width = np.where(np.isnan(low), 0, low), np.where(self.varying, high - low, 0)
        count = np.maximum(len(rows) - unknown.sum(axis=1), 1)
        # As shares of the width, far values keep their digits, and no square overflows.
        cells -= low[:, None]
        cells /= np.where(self.varying, width, np.inf)[:, None]
        cells[unknown] = 0
        mean = cells.sum(axis=1) / count
        cells -= mean[:, None]
        cells[unknown] = 0
        deviation = np.sqrt(np.einsum("ji,ji->j", cells, cells) / count) * width
        self.middle: Floats = low + mean * width
        self.scale: Floats = np.where(self.varying, deviation, scale_of_constants(low))

    def __call__(self, rows: Floats) -> Floats:
        return np.asarray((rows - self.middle) / self.scale)


def standardised(rows: Floats) -> Floats:
    """The rows, in their own standard deviations from their mean."""
    return Standardiser(rows)(rows)


def robustly_standardised(rows: Floats) -> Floats:
    """The rows, scaled by the distance between their outer deciles, which outliers do not move."""
    least, low, high, most = np.quantile(rows, [0, 0.1, 0.9, 1], axis=0)
    scale = np.where(varies(least, most), most - least, scale_of_constants(low))
    return np.asarray((rows - low) / np.where(varies(low, high), high - low, scale))
