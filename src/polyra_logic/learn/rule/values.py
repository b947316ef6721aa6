"""Categories, as the learner sees them.

Each is a column of codes after the numeric columns, with NaN for an empty cell. A *list* marks the
codes that are allowed; one for each category makes a matrix, in which a full row sets no limit.
"""

import numpy as np

from polyra_geom.core.arrays import Bools, Floats, Ints
from polyra_logic.data.columns import MAX_CATEGORIES


def no_lists(n_categories: int) -> Bools:
    """Lists that allow everything."""
    return np.ones((n_categories, MAX_CATEGORIES + 1), bool)  # a list of seen values is never full


def codes_in(rows: Floats, n_categories: int) -> Floats:
    """The columns of codes, one to a row."""
    return rows.T[rows.shape[1] - n_categories :]


def value_counts(rows: Floats, n_categories: int, among: Bools | None = None) -> Ints:
    """By category and code, how many of the rows have it."""
    counts = np.zeros(no_lists(n_categories).shape, np.intp)
    for own, codes in zip(counts, codes_in(rows, n_categories), strict=True):
        known = ~np.isnan(codes) if among is None else among & ~np.isnan(codes)
        own += np.bincount(codes[known].astype(np.intp), minlength=len(own))
    return counts


def unlisted(lists: Bools, rows: Floats, *, empty: bool = False) -> Bools:
    """Which rows have a value that is not on its list. `empty` is the answer for an empty cell."""
    found = np.zeros(len(rows), bool)
    for allowed, codes in zip(lists, codes_in(rows, len(lists)), strict=True):
        if not allowed.all():
            found |= np.append(~allowed, empty)[np.nan_to_num(codes, nan=-1).astype(np.intp)]
    return found


def lists_of(rows: Floats, listed: Bools, among: Bools | None = None) -> Bools:
    """For the `listed` categories, the values that some rows have."""
    seen = value_counts(rows, len(listed), among) > 0
    return np.asarray(seen | ~(listed & seen.any(axis=1))[:, None])


def listable(codes: Floats, misses: float) -> Bools:
    """The categories whose lists miss at most a share of fresh rows, the surest first.

    A fresh row has a new value about as often as a row here is the only one with its value.
    """
    counts = (np.unique(own[~np.isnan(own)], return_counts=True)[1] for own in codes.T)
    single = np.array([np.count_nonzero(own == 1) for own in counts])
    order = np.argsort(single, kind="stable")
    return np.asarray((np.cumsum(single[order]) <= misses * len(codes))[np.argsort(order)])
