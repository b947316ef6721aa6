"""Where to cut a piece by the values of a category."""

import numpy as np

from polyra_geom.core.arrays import Bools, Floats, Ints
from polyra_logic.learn.rule.lines.cuts import MIN_PIECE_ROWS, Cut, Gauge
from polyra_logic.learn.rule.values import codes_in, no_lists, unlisted, value_counts

_VALUE_TERMS = 2.0  # such a piece has a name, so it need earn little beyond its lines
_MAX_WAYS = 5  # with more values, a piece for each would be too long to read
_SINGLED_OUT = 6  # the most common values, each of which is tried against the rest
_TELLING = 0.1  # of the rows; a column that fewer have a value in is constant by chance


def promising_value_cuts(rows: Floats, false: Floats, n_categories: int, gauge: Gauge) -> list[Cut]:
    """The best cut of each category. The rows are those that `gauge` was made from."""
    rows, false, cuts = rows[: gauge.n_rows], false[: gauge.n_false], []
    width = rows.shape[1] - n_categories
    for category, counts in enumerate(value_counts(rows, n_categories)):
        options = []
        for groups in _groupings(codes_in(rows, n_categories)[category], counts, rows[:, :width]):
            lists = np.tile(no_lists(n_categories), (len(groups), 1, 1))
            lists[:, category] = groups
            members = [
                [~unlisted(own, table, empty=True) for table in (rows, false)] for own in lists
            ]
            promise = sum(
                _promise(rows[a], false[b], n_categories, gauge, a, b) for a, b in members
            )
            terms = _VALUE_TERMS * (len(groups) - 1)
            exact = any(_fixes_a_column(rows[:, :width], own) for own, _ in members)
            options.append(
                Cut(promise - gauge.price * terms, category, np.nan, terms, groups, exact)
            )
        cuts += sorted(options, key=lambda cut: (not cut.exact, -cut.promise))[:1]
    return cuts


def each_value(counts: Ints) -> Bools:
    """A group for each value that occurs."""
    return np.eye(len(counts), dtype=bool)[counts > 0]


def _groupings(codes: Floats, counts: Ints, numbers: Floats) -> list[Bools]:
    """Ways to share out the values: each by itself, one against the rest, or low against high."""
    common = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= MIN_PIECE_ROWS)]
    seen, singles = counts > 0, np.eye(len(counts), dtype=bool)
    halves = [singles[value] for value in common[: 1 if seen.sum() == 2 else _SINGLED_OUT]]
    if seen.sum() > 3:
        halves += _by_mean(codes, counts, numbers)
    found = [np.array([half, seen & ~half]) for half in halves]
    if 2 < seen.sum() <= _MAX_WAYS:
        found.append(each_value(counts))
    return [groups for groups in found if (groups @ counts).min() >= MIN_PIECE_ROWS]


def _by_mean(codes: Floats, counts: Ints, numbers: Floats) -> list[Bools]:
    """The values with the lower means, in the column whose means differ most."""
    member = (codes == np.arange(len(counts))[:, None]).astype(float)
    known = ~np.isnan(numbers)
    centred = np.where(known, numbers, 0)
    centred = known * (centred - centred.sum(axis=0) / np.maximum(known.sum(axis=0), 1))
    means = member @ centred / np.maximum(member @ known, 1)
    spread = (centred**2).sum(axis=0)
    best = np.argmax(counts @ means**2 / np.where(spread > 0, spread, np.inf))
    return [(counts > 0) & (means[:, best] < 0)]


def _promise(
    rows: Floats, false: Floats, n_categories: int, gauge: Gauge, own: Bools, own_false: Bools
) -> float:
    """What a group's own ranges, or its own lists of the other categories, would reject."""
    counts = value_counts(rows, n_categories)
    unseen = (value_counts(false, n_categories) * (counts == 0)).sum(axis=1)
    ends = np.fmax.reduce(gauge.true_values[:, own], axis=1)
    return gauge.promise(ends, gauge.false_values[:, own_false], len(rows), unseen)


def _fixes_a_column(numbers: Floats, own: Bools) -> bool:
    """Whether a large group has one value in a column where most other rows have another."""
    inside, outside = numbers[own], numbers[~own]
    value = np.fmin.reduce(inside)
    known = np.count_nonzero(~np.isnan(inside), axis=0) >= max(
        _TELLING * len(numbers), MIN_PIECE_ROWS
    )
    differs = np.count_nonzero(np.abs(outside - value) > 0, axis=0) > len(outside) / 2
    # Where the others are constant too, the column only repeats the category.
    varies = np.fmax.reduce(outside) > np.fmin.reduce(outside)
    return bool((known & (np.fmax.reduce(inside) == value) & differs & varies).any())
