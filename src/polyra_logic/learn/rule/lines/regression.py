"""Which columns predict which. A column's residual on its predictors is a thin direction."""

import numpy as np

from polyra_geom.core.arrays import Floats, Ints
from polyra_geom.core.parallel import blocks

_EXPLAINED = 1e-9  # a variance that is left by rounding alone
_TARGETS_PER_BLOCK = 128  # with 2,000 columns, their factors then take about 20 MB
_LEAST_COMPLETE_SHARE = 0.5  # filled cells blur an identity, but few complete rows mislead more


def correlations(rows: Floats) -> Floats:
    """From the complete rows, or, if those are few, with empty cells at their column's mean."""
    known = ~np.isnan(rows)
    complete = known.all(axis=1)
    if complete.mean() >= _LEAST_COMPLETE_SHARE and not complete.all():
        rows, known = rows[complete], known[complete]
    mean = rows.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
    centred = np.where(known, rows - mean, 0)
    products = centred.T @ centred
    size = np.sqrt(np.diag(products))
    size = np.where(size > _EXPLAINED * np.abs(mean) * len(rows) ** 0.5, size, np.inf)
    return np.asarray(products / size / size[:, None])


def forward_selection(correlation: Floats, steps: int) -> tuple[Ints, Floats]:
    """For each column, its best predictors in turn, and the share of its variance left by each."""
    d = len(correlation)
    chosen, left = np.zeros((d, steps), np.intp), np.ones((d, steps))
    for block in blocks(d, _TARGETS_PER_BLOCK):
        targets = np.arange(d)[block]
        place, covariance = np.arange(len(targets)), correlation[block].copy()
        variance = np.tile(np.diag(correlation), (len(targets), 1))
        variance[place, targets], remaining = 0, np.ones(len(targets))
        factors: list[Floats] = []
        for step in range(steps):
            gain = covariance**2 / np.where(variance > _EXPLAINED, variance, np.inf)
            best = gain.argmax(axis=1)
            factor = correlation[best] - sum(f * f[place, best, None] for f in factors)
            factor /= np.sqrt(np.where(gain[place, best] > 0, variance[place, best], np.inf))[
                :, None
            ]
            covariance -= factor * factor[place, targets, None]
            variance -= factor**2
            remaining = np.maximum(remaining - gain[place, best], 0)
            factors.append(factor)
            chosen[block, step], left[block, step] = best, remaining
    return chosen, left


def residual_triples(correlation: Floats, per_column: int) -> Floats:
    """For each column, its residuals on its best few pairs of predictors, as normals."""
    d = len(correlation)
    j, k = np.triu_indices(d, 1)
    first, second, between = correlation[:, j], correlation[:, k], correlation[j, k]
    determinant = np.maximum(1 - between**2, _EXPLAINED)
    a, b = (first - between * second) / determinant, (second - between * first) / determinant
    # What the pair explains beyond the better of the two, as a share of what that one leaves.
    alone = np.maximum(first**2, second**2)
    explained = a * first + b * second
    useful = (explained - alone > 0.02 * (1 - alone) + _EXPLAINED) & (1 - between**2 > _EXPLAINED)
    pair = np.argsort(-explained * useful, axis=1, kind="stable")[:, :per_column].ravel()
    target = np.repeat(np.arange(d), len(pair) // d)
    target, pair = target[useful[target, pair]], pair[useful[target, pair]]
    normals, line = np.zeros((len(pair), d)), np.arange(len(pair))
    normals[line, target] = 1
    normals[line, j[pair]], normals[line, k[pair]] = -a[target, pair], -b[target, pair]
    return normals
