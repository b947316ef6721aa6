"""What it takes to forget the columns' units, gathered part by part."""

import operator
from functools import partial

import numpy as np

from polyra_geom.arrays import Floats
from polyra_logic.tree.names import in_summing_order
from polyra_logic.tree.partitions import Partitions

_CONSTANT_SCALE = 1e-9  # of its value: a column that never varied may hardly vary
_FLAT_VARIANCE = 1e-8
_COVARIANCE_ROWS = 1 << 15
_ROWS_PER_COLUMN_TO_WHITEN = 40
_MAX_SLANTED_BOX = 64
_SCALES = 1e-140, 1e140


class Columns:
    """Statistics of the variables, in summing order, so that a table's own order is of no account.

    Attributes:
        middle: The means.
        magnitude: The largest absolute values.
        scale: The standard deviations.
        whitening: Maps centred rows to uncorrelated coordinates.
    """

    def __init__(self, parts: Partitions) -> None:
        count, width = parts.n_rows, len(parts.names)
        low, high, total = parts.reduce(_ends_and_sum, _combine_ends_and_sums)
        self.magnitude = np.maximum(-low, high)
        for name, size in zip(in_summing_order(parts.names), self.magnitude, strict=True):
            if size and not _SCALES[0] < size < _SCALES[1]:
                raise ValueError(f"column {name!r} has values of size {size:g}; rescale it")
        self.middle = np.clip(total / count, low, high)
        whiten = count >= _ROWS_PER_COLUMN_TO_WHITEN * width
        step = max(1, count // max(_COVARIANCE_ROWS, _ROWS_PER_COLUMN_TO_WHITEN * width))
        moments: Floats = parts.reduce(
            partial(_moments, self.middle, step if whiten else 0), operator.add
        )
        constant = _CONSTANT_SCALE * np.where(self.magnitude > 0, self.magnitude, 1)
        self.scale = np.where(high > low, np.sqrt(moments[0] / count), constant)
        self.whitening = np.diag(1 / self.scale)
        if whiten:
            many, few = moments[1 : width + 1], moments[width + 1 :]
            # Directions that lean on every row would make the rows look more central than fresh
            # ones are, and so bias the calibration. Hence most weight goes to a tenth of the rows.
            covariance = 0.9 * few / -(-count // (10 * step)) + 0.1 * many / -(-count // step)
            self.whitening = (
                _inverse_root(covariance / self.scale / self.scale[:, None]) / self.scale
            )

    def box_directions(self) -> Floats:
        """The axes and, if columns are correlated, also the axes after whitening."""
        upright = np.diag(1 / self.scale)
        if len(upright) <= _MAX_SLANTED_BOX and np.linalg.cond(self.whitening * self.scale) > 2:
            return np.vstack([upright, self.whitening])
        return upright


def _ends_and_sum(points: Floats, start: int) -> Floats:
    return np.array([points.min(axis=1), points.max(axis=1), points.sum(axis=1)])


def _combine_ends_and_sums(a: Floats, b: Floats) -> Floats:
    return np.array([np.minimum(a[0], b[0]), np.maximum(a[1], b[1]), a[2] + b[2]])


def _moments(middle: Floats, step: int, points: Floats, start: int) -> Floats:
    """Sums of squares; sums of products over every `step`-th row; and over a tenth of those."""
    points -= middle[:, None]
    samples = [points[:, -start % every :: every].copy() for every in (step, 10 * step) if step]
    return np.vstack([np.einsum("ji,ji->j", points, points), *(part @ part.T for part in samples)])


def _inverse_root(correlation: Floats) -> Floats:
    unseen = np.flatnonzero(np.diag(correlation) < 0.01)
    correlation[unseen, unseen] = 1
    variance, axes = np.linalg.eigh(correlation)
    return np.asarray(axes / np.sqrt(np.maximum(variance, _FLAT_VARIANCE)) @ axes.T)
