"""Rows that repeat an earlier row, exactly or with a little noise, and not by chance."""

import math

import numpy as np
from numpy.typing import NDArray

from polyra_geom.arrays import Bools, Floats, Ints, thinned
from polyra_geom.parallel import blocks

_CELLS_PER_BLOCK = 1 << 16  # stays in the cache
_BY_CHANCE = 0.05
"""A row recurs by chance if independent columns would produce it this often in such a table."""
_PROBES = (256, 48)
"""Near copies are sought among this many outermost rows, where chance neighbours are far apart."""
_NEAREST, _FARTHEST = 1e-6, 0.1
"""The distances at which near copies are sought, in standard deviations per column."""
_GAP, _GROWTH = 3.0, 1.4
"""By chance, `_GAP` times the distance takes in at least `_GAP` times the pairs, not `_GROWTH`."""
_LEAST_PAIRS = 10
_TREE_COLUMNS = 8
_SCALING_ROWS = 4096


def originals_of(rows: Floats) -> Ints | None:
    """For each row, the first row that it repeats, or itself; None if no row repeats another."""
    if len(rows) < 2 or not rows.shape[1]:
        return None
    if _all_differ(rows):
        return _near_originals(rows)
    _, first, kind, counts = np.unique(
        fingerprints(rows), return_index=True, return_inverse=True, return_counts=True
    )
    original = _exact_originals(rows[first], kind, counts)
    # Rows that recur by chance are close by chance too, so only single ones can be near copies.
    heads = np.sort(first[np.bincount(original, minlength=len(rows))[first] == counts])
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
    keys = fingerprints(rows)
    keys.sort()
    return bool((keys[1:] != keys[:-1]).all())


def _row_blocks(rows: Floats) -> list[slice]:
    return list(blocks(len(rows), max(1, _CELLS_PER_BLOCK // rows.shape[1])))


def _exact_originals(distinct: Floats, kind: Ints, counts: Ints) -> Ints:
    """Row `i` equals `distinct[kind[i]]`, of which there are `counts`."""
    repeats = int(np.gcd.reduce(counts))  # a whole table may be repeated, whatever its values
    by_chance, complete = _recur_by_chance(distinct, counts // repeats)
    if complete:
        return np.arange(len(kind))
    order = np.argsort(kind, kind="stable")
    start = np.repeat(np.cumsum(counts) - counts, counts)
    originals = np.repeat(np.where(by_chance, counts // repeats, 1), counts)
    original = np.empty_like(order)
    original[order] = order[start + (np.arange(len(kind)) - start) % originals]
    return original


def _recur_by_chance(distinct: Floats, counts: Ints) -> tuple[Bools, bool]:
    """Which rows fresh ones will repeat too, and whether every mix of the values is present."""
    total = int(counts.sum())
    expected, mixes = np.full(len(distinct), float(total)), 1
    for column in distinct.T:
        levels, level = np.unique(column, return_inverse=True)
        mixes *= len(levels)
        if len(levels) > 1:
            seen = np.bincount(level, counts).astype(float)
            others = np.maximum(seen[level] - counts, _seen_next_door(levels, seen)[level])
            expected *= others / (total - counts)
        if mixes > len(distinct) and expected.max() < _BY_CHANCE:
            break
    # A very common row, such as an idle machine's zeros, is a state and no accident of copying.
    common = counts > max(math.sqrt(total), 2)
    varying = np.count_nonzero((distinct != distinct[0]).any(axis=0))
    return (expected >= _BY_CHANCE) | common, mixes == len(distinct) and varying != 1


def _seen_next_door(levels: Floats, seen: Floats) -> Floats:
    """How often to expect each rounded value, from the values beside it and the finest step."""
    with np.errstate(all="ignore"):
        gaps = np.diff(levels)
        nearness = np.nan_to_num(np.fmin.reduce(gaps) / gaps)
    above, below = np.append(seen[1:] * nearness, 0), np.append(0, seen[:-1] * nearness)
    return np.asarray(np.maximum(above, below))


def _near_originals(rows: Floats) -> Ints | None:
    if len(rows) < 2 * _LEAST_PAIRS:
        return None
    standardise = _Standardiser(rows)
    probes = _outermost(rows, standardise, _PROBES[0])
    for size in _PROBES:
        if found := _gap_after_copies(probes[:, :size]):
            return _first_within(rows, standardise, *found)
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


def _gap_after_copies(probes: Floats) -> tuple[float, int] | None:
    """A distance that parts near copies from other rows, and the most rows that lie within it."""
    squares = probes.T @ (-2 * probes)
    lengths = np.diag(squares) / -2
    squares += lengths
    squares += lengths[:, None]
    row, other = np.divmod(np.flatnonzero(squares < (_GAP * _FARTHEST) ** 2), len(squares))
    pairs = np.sqrt(np.maximum(np.sort(squares[row, other][row < other]), 0))
    radii = np.geomspace(_NEAREST, _FARTHEST, 64)
    near, beyond = np.searchsorted(pairs, [radii, _GAP * radii])
    # A crowd is a cluster of the data, which fresh rows will join.
    few = near <= len(squares) * len(squares) // 16
    gaps = np.flatnonzero((near >= _LEAST_PAIRS) & (beyond <= _GROWTH * near) & few)
    if not len(gaps):
        return None
    best = gaps[np.argmin(beyond[gaps] / near[gaps])]
    radius = float(radii[best]) * math.sqrt(_GAP)
    return radius, int((squares <= radius**2).sum(axis=1).max())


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
