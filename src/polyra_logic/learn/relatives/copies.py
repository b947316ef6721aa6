"""Rows that repeat an earlier row, exactly or with a little noise, and not by chance."""

import math

import numpy as np
from numpy.typing import NDArray

from polyra_geom.core.arrays import Bools, Floats, Ints, thinned
from polyra_geom.core.parallel import blocks
from polyra_logic.learn.relatives.lookalikes import are_lookalikes

_CELLS_PER_BLOCK = 1 << 16  # stays in the cache
_BY_CHANCE = 0.05
"""A row recurs by chance if independent columns would produce it this often in such a table."""
_PROBES, _OUTER_ROWS = (128, 48), 512
"""Near copies are sought among the outermost rows, where chance neighbours are far apart."""
_RADII = np.geomspace(1e-6, 0.1, 64)
"""The distances at which near copies are sought, in standard deviations per column."""
_GAP, _GROWTH, _STANDARD_ERRORS = 3.0, 2.0, 4.5
"""By chance, `_GAP` times the distance takes in at least `_GAP` times the pairs, not `_GROWTH`."""
_LEAST_ROWS = 20
_TREE_COLUMNS = 8
_SCALING_ROWS = 1024


def originals_of(rows: Floats) -> Ints | None:
    """For each row, the first row that it repeats, or itself; None if no row repeats another."""
    if len(rows) < 2 or not rows.shape[1]:
        return None
    if _all_differ(rows):
        return _near_originals(rows)
    original, heads = _exact_originals(rows)
    # Rows that recur by chance lie close by chance too.
    if (near := _near_originals(rows[heads])) is not None:
        merged = np.arange(len(rows))
        merged[heads] = heads[near]
        original = merged[original]
    return None if (original == np.arange(len(rows))).all() else original


def fingerprints(rows: Floats) -> NDArray[np.uint64]:
    """A 64-bit hash of each row."""
    factors = np.random.default_rng(0).integers(2**63, size=rows.shape[1], dtype=np.uint64) * 2 + 1
    keys = np.empty(len(rows), dtype=np.uint64)
    for block in _row_blocks(rows):
        cells = rows[block] + 0.0
        cells[np.isnan(cells)] = np.nan
        bits = cells.view(np.uint64)
        bits ^= bits >> 32
        bits *= np.uint64(0x9E3779B97F4A7C15)
        bits ^= bits >> 29
        keys[block] = np.einsum("ij,j->i", bits, factors)
    return keys


def _all_differ(rows: Floats) -> bool:
    last = np.sort(rows[:, -1])
    if (last[1:] > last[:-1]).all():  # measured values mostly do, and this is cheaper
        return True
    keys = fingerprints(rows)
    keys.sort()
    return bool((keys[1:] != keys[:-1]).all())


def _row_blocks(rows: Floats) -> list[slice]:
    return list(blocks(len(rows), max(1, _CELLS_PER_BLOCK // rows.shape[1])))


def _exact_originals(rows: Floats) -> tuple[Ints, Ints]:
    """Each row's original; and the originals that do not recur by chance."""
    keys = fingerprints(rows)
    order = np.argsort(keys)
    keys = keys[order]
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    counts, first = np.diff(starts, append=len(rows)), np.minimum.reduceat(order, starts)
    repeats = int(np.gcd.reduce(counts))  # a whole table may be repeated, whatever its values
    if repeats > 1 and _is_complete_grid(rows[first]):
        repeats = 1
    by_chance = counts > repeats
    by_chance[by_chance] = _recur_by_chance(rows, first[by_chance], counts[by_chance], repeats)
    original = np.empty_like(order)
    original[order] = np.where(np.repeat(by_chance, counts), order, np.repeat(first, counts))
    if repeats > 1:
        for start, count in zip(starts[by_chance], counts[by_chance], strict=True):
            equal = np.sort(order[start : start + count])
            original[equal] = np.tile(equal[: count // repeats], repeats)
    return original, np.sort(first[~by_chance])


def _is_complete_grid(distinct: Floats) -> bool:
    """Whether every mix of the columns' values is there, so that no fresh row can be new."""
    levels = [count for column in distinct.T if (count := len(np.unique(column))) > 1]
    return len(levels) != 1 and math.prod(levels) == len(distinct)


def _recur_by_chance(rows: Floats, recurring: Ints, counts: Ints, repeats: int) -> Bools:
    """Which of the recurring rows fresh ones will repeat too."""
    total = len(rows) // repeats
    # A very common row, such as an idle machine's zeros, is a state and no accident of copying.
    common = counts // repeats > max(math.sqrt(total), 2)
    expected = np.full(len(recurring), float(total))
    for column in rows.T:
        if expected.max(initial=0, where=~common) < _BY_CHANCE:
            break
        levels, seen = np.unique(column, return_counts=True)
        if len(levels) > 1:
            level = np.searchsorted(levels, column[recurring])
            others = np.maximum(seen[level] - counts, _seen_next_door(levels, seen)[level])
            expected *= others / (len(rows) - counts)
    return np.asarray(common | (expected >= _BY_CHANCE))


def _seen_next_door(levels: Floats, seen: Ints) -> Floats:
    """How often to expect each rounded value, from the values beside it and the finest step."""
    with np.errstate(all="ignore"):
        gaps = np.diff(levels)
        nearness = np.nan_to_num(np.fmin.reduce(gaps) / gaps)
    above, below = np.append(seen[1:] * nearness, 0), np.append(0, seen[:-1] * nearness)
    return np.asarray(np.maximum(above, below))


def _near_originals(rows: Floats, radii: Floats = _RADII) -> Ints | None:
    if len(rows) < _LEAST_ROWS:
        return None
    standardise = _Standardiser(rows)
    outer = _outermost(rows, standardise, _OUTER_ROWS)
    for probes in (outer[:, :count] for count in _PROBES):
        if not (radius := _gap_after_copies(probes, radii)):
            continue
        # The probes in one corner of the data lie apart too, but more rows lie just inside them.
        squares, count = _squared_distances(probes, outer), probes.shape[1]
        near = np.count_nonzero(squares[:, :count] <= radius**2) - count
        if np.count_nonzero(squares <= (_GAP * radius) ** 2) - count > _GROWTH * near:
            continue
        radius *= math.sqrt(_GAP)  # the middle of the gap
        sizes = (squares <= radius**2).sum(axis=1)
        # A crowd is a cluster of the data, which fresh rows will join.
        if np.median(sizes) <= math.sqrt(len(rows)):
            first = _first_within(rows, standardise, radius, int(sizes.max()))
            if are_lookalikes(rows, first):  # true copies may lie closer still
                return _near_originals(rows, radii[radii < radius / _GAP])
            return first
    return None


class _Standardiser:
    """Rows as columns, scaled so that a distance is in standard deviations per column."""

    def __init__(self, rows: Floats) -> None:
        sample = np.ascontiguousarray(thinned(rows, _SCALING_ROWS).T)
        known = np.isfinite(sample)
        low = np.min(sample, axis=1, where=known, initial=np.inf)
        width = np.max(sample, axis=1, where=known, initial=-np.inf) - low
        varies = width > 0
        low, width = np.where(varies, low, 0)[:, None], np.where(varies, width, np.inf)[:, None]
        shares = (np.where(known, sample, low) - low) / width
        count = np.maximum(known.sum(axis=1, keepdims=True), 1)
        mean = shares.sum(axis=1, keepdims=True) / count
        variance = (known * (shares - mean) ** 2).sum(axis=1, keepdims=True) / count
        self._middle = low + mean * np.where(varies[:, None], width, 0)
        self._factor = 1 / width / np.sqrt(np.where(variance, variance * varies.sum(), 1))

    def __call__(self, rows: Floats) -> Floats:
        points = np.subtract(rows.T, self._middle, order="C")
        points[~np.isfinite(points)] = 0
        points *= self._factor
        return np.asarray(points)


def _outermost(rows: Floats, standardise: _Standardiser, count: int) -> Floats:
    """The points that lie farthest out, the farthest first."""
    found, radii = np.empty((rows.shape[1], 0)), np.empty(0)
    for block in _row_blocks(rows):
        points = standardise(rows[block])
        own = np.einsum("ji,ji->i", points, points)
        least = radii[-1] if len(radii) == count else np.sort(own)[-count:][0]
        if len(far := np.flatnonzero(own >= least)):
            radii = np.append(radii, own[far])
            kept = np.argsort(-radii, kind="stable")[:count]
            found, radii = np.hstack([found, points[:, far]])[:, kept], radii[kept]
    return found


def _squared_distances(a: Floats, b: Floats) -> Floats:
    squares = (-2 * a.T) @ b
    squares += np.einsum("ji,ji->i", b, b)
    squares += np.einsum("ji,ji->i", a, a)[:, None]
    return squares


def _gap_after_copies(probes: Floats, radii: Floats) -> float | None:
    """A distance that takes in near copies, beyond which few more pairs lie."""
    squares = _squared_distances(probes, probes)
    close = np.triu(squares < (_GAP * _RADII[-1]) ** 2, 1)
    pairs = np.sqrt(np.maximum(np.sort(squares[close]), 0))
    near, beyond = np.searchsorted(pairs, [radii, _GAP * radii])
    by_chance = (beyond + _STANDARD_ERRORS * np.sqrt(beyond * (_GAP - 1))) / _GAP
    gaps = np.flatnonzero((near > by_chance) & (beyond <= _GROWTH * near))
    if not len(gaps):
        return None
    best = gaps[np.argmin(beyond[gaps] / near[gaps])]
    return float(radii[best])


def _first_within(rows: Floats, standardise: _Standardiser, radius: float, most: int) -> Ints:
    """For each row the first within `radius`, unless it lies in a crowd of far more than `most`."""
    from scipy.spatial import KDTree

    width = rows.shape[1]
    lens = np.eye(width) if width <= _TREE_COLUMNS else _random_lens(width)
    points = np.concatenate([standardise(rows[block]).T @ lens for block in _row_blocks(rows)])
    tree, first = KDTree(points, balanced_tree=False), np.arange(len(rows))
    for block in blocks(len(rows), _CELLS_PER_BLOCK):
        asked = tree.indices[block]  # in the tree's own order, which is kind to the cache
        found = tree.query(points[asked], 2 * most + 2, distance_upper_bound=radius)[1]
        first[asked] = np.where(found[:, -1] < len(rows), asked, found.min(axis=1))
    # Where chance neighbours form a chain, it is cut after one link.
    return np.where(first[first] == first, first, np.arange(len(rows)))


def _random_lens(width: int) -> Floats:
    """A map to few columns that keeps distances, or shortens them a little."""
    spread = 0.5 / math.sqrt(_TREE_COLUMNS)
    return np.random.default_rng(0).normal(0, spread, (width, _TREE_COLUMNS))
