"""The table of directions that a swarm's members share."""

from __future__ import annotations

import numpy as np

from polyra_geom.arrays import Floats, Ints
from polyra_geom.parallel import blocks
from polyra_logic.tree.names import Names, in_summing_order, summing_order

BLOCK = 32
"""Members come in groups that use only this many directions, which a scan projects on once."""
MEMBERS_PER_BLOCK = 128
_MAX_BLOCKS = 256

_CONSTANT_SCALE = 1e-9  # of its value: a column that never varied may hardly vary
_FLAT_VARIANCE = 1e-8
_COVARIANCE_ROWS = 1 << 15
_ROWS_PER_COLUMN_TO_WHITEN = 40
_MAX_SLANTED_BOX = 64
_SCALES = 1e-140, 1e140


class Columns:
    """The rows centred and transposed, with what it takes to forget their units.

    Variables come in summing order, so the order of a table's columns makes no difference.

    Attributes:
        centred: One column for each row of the data.
        middle: What was subtracted.
        magnitude: The largest absolute value of each variable.
        scale: Each variable's standard deviation.
        whitening: Maps centred rows to uncorrelated coordinates.
    """

    def __init__(self, rows: Floats, names: Names) -> None:
        self.centred = np.ascontiguousarray(rows.T[summing_order(names)])
        low, high = self.centred.min(axis=1), self.centred.max(axis=1)
        self.magnitude = np.maximum(-low, high)
        for name, size in zip(in_summing_order(names), self.magnitude, strict=True):
            if size and not _SCALES[0] < size < _SCALES[1]:
                raise ValueError(f"column {name!r} has values of size {size:g}; rescale it")
        self.middle = (
            sum(
                (self.centred[:, block] - low[:, None]).sum(axis=1)
                for block in blocks(len(rows), max(1, (1 << 20) // len(names)))
            )
            / len(rows)
            + low
        )
        self.centred -= self.middle[:, None]
        deviation = np.sqrt(np.einsum("ji,ji->j", self.centred, self.centred) / len(rows))
        constant = _CONSTANT_SCALE * np.where(self.magnitude > 0, self.magnitude, 1)
        self.scale = np.where(high > low, deviation, constant)
        self.whitening = self._decorrelation() / self.scale

    def box_directions(self) -> Floats:
        """The axes and, if columns are correlated, also the axes after whitening."""
        upright = np.diag(1 / self.scale)
        slanted = (
            len(upright) <= _MAX_SLANTED_BOX and np.linalg.cond(self.whitening * self.scale) > 2
        )
        return np.vstack([upright, self.whitening]) if slanted else upright

    def _decorrelation(self) -> Floats:
        width, count = self.centred.shape
        if count < _ROWS_PER_COLUMN_TO_WHITEN * width:
            return np.eye(width)
        sample = self.centred[:, :: max(1, count // max(_COVARIANCE_ROWS, 40 * width))]
        sample = sample / self.scale[:, None]
        # Directions that lean on every row would make the rows look more central than fresh ones
        # are, and so bias the calibration. Hence most of the weight goes to a tenth of the rows.
        few = sample[:, ::10].copy()
        correlation = 0.9 * _second_moments(few) + 0.1 * _second_moments(sample)
        unseen = np.flatnonzero(np.diag(correlation) < 0.01)
        correlation[unseen, unseen] = 1
        variance, axes = np.linalg.eigh(correlation)
        return np.asarray(axes / np.sqrt(np.maximum(variance, _FLAT_VARIANCE)) @ axes.T)


def _second_moments(columns: Floats) -> Floats:
    return np.asarray(columns @ columns.T / columns.shape[1])


def draw_directions(columns: Columns, n_members: int, rng: np.random.Generator) -> Floats:
    """Blocks of directions in the data's own units.

    Half are uniform on standardised columns. Most of the rest are uniform after whitening, which
    follows thin, slanted data; a few lie along one column, which follows upright edges.
    """
    width = len(columns.scale)
    count = min(-(-n_members // MEMBERS_PER_BLOCK), _MAX_BLOCKS)
    table = rng.standard_normal((count, BLOCK, width))
    upright, whitened, plain = table[:, :4], table[:, 4:16], table[:, 16:]
    whitened[:] = whitened @ columns.whitening
    plain /= columns.scale
    axes = np.resize(rng.permutation(width), upright.shape[:2])
    upright[:] = (axes[..., None] == np.arange(width)) / columns.scale
    return table.reshape(-1, width)


def block_of(member: int, table_size: int) -> slice:
    """The directions that a member may use."""
    start = member // MEMBERS_PER_BLOCK * BLOCK % table_size
    return slice(start, start + BLOCK)


def draw_indices(n_members: int, count: int, table_size: int, rng: np.random.Generator) -> Ints:
    """For each member, `count` places in its block of the table."""
    starts = np.arange(n_members, dtype=np.int32) // MEMBERS_PER_BLOCK * BLOCK % table_size
    return starts[:, None] + rng.integers(BLOCK, size=(n_members, count), dtype=np.int32)
