"""Rows that look like the table's but are not from it. A rule is worth what it rejects of them."""

import numpy as np

from polyra_geom.core.arrays import Bools, Floats

_USUAL_COUNT = 6144  # a line is then worth a dozen of them a term, which is above their noise
_SHARES = {"swapped": 0.17, "anywhere": 0.04, "between": 0.12}
"""The rest are shuffled. Chosen on the tables of `benchmarks/tables.py`."""
_COMMON = 0.1  # of a column's cells


def false_rows(rows: Floats, n_categories: int, fineness: int) -> Floats:
    """False rows of four kinds, `fineness` times as many as usual.

    Most have each column shuffled by itself, which breaks every relation. Others are true rows
    with one cell swapped, or set anywhere in its range; these still tell lines apart once the first
    kind is all rejected. The last lie between two true rows, and so in the gaps between groups.

    They are a yardstick and not a part of the fit, so they are the same for every seed.
    """
    rng, (n, d), count = np.random.default_rng(0), rows.shape, _USUAL_COUNT * fineness
    shuffled = np.empty((count, d))
    for j, column in enumerate(rows.T):
        shuffled[:, j] = rng.permutation(np.resize(column[~np.isnan(column)], count))
    sizes = [int(share * count) for share in _SHARES.values()]
    swapped, anywhere, between = (rows[rng.integers(n, size=size)] for size in sizes)

    place = np.arange(len(swapped))
    # A wrong value is the usual mistake in a category, so these get half of the swaps.
    turns = np.append(
        np.arange(d),
        np.resize(
            np.arange(d - n_categories, d), max(d - 2 * n_categories, 0) * bool(n_categories)
        ),
    )
    changed = turns[place % len(turns)]
    swapped[place, changed] = shuffled[place, changed]
    place, low, high = np.arange(len(anywhere)), shuffled.min(axis=0), shuffled.max(axis=0)
    anywhere[place, place % d] = rng.uniform(low[place % d], high[place % d])
    others = rows[rng.integers(n, size=len(between))]
    # Between two common values, such as a fee and none, lies no gap worth a piece.
    common = np.column_stack(
        [_is_common(*cells) for cells in zip(shuffled.T, between.T, others.T, strict=True)]
    )
    common[:, d - n_categories :] = True
    between += np.where(common, 0, rng.random((len(between), 1)) * (others - between))
    whole = (shuffled == np.rint(shuffled)).all(axis=0)
    made = np.concatenate([swapped, anywhere, between])
    shuffled[-len(made) :] = np.where(whole, np.rint(made), made)
    return rng.permutation(shuffled)


def _is_common(column: Floats, first: Floats, second: Floats) -> Bools:
    """Which pairs of cells hold a value that much of the column has."""
    values, counts = np.unique(column, return_counts=True)
    common = values[counts > _COMMON * len(column)]
    return np.isin(first, common) | np.isin(second, common)
