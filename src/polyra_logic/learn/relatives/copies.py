"""Rows that repeat an earlier row, exactly or with a little noise, and not by chance."""

import math

import numpy as np
from numpy.typing import NDArray

from polyra_geom.core.arrays import Bools, Floats, Ints, thinned
from polyra_geom.core.parallel import CACHED_CELLS, blocks
from polyra_geom.points.neighbours import first_within, squared_distances
from polyra_geom.points.standardising import Standardiser
from polyra_logic.learn.relatives.false_matches import are_false_matches

_BY_CHANCE = 0.05
"""A row recurs by chance if independent columns would produce it this often in such a table."""
_PROBES, _OUTER_ROWS = (128, 48), 512
"""Near copies are sought among the outermost rows, where chance neighbours are far apart."""
_RADII = np.geomspace(1e-6, 0.1, 64)
"""The distances at which near copies are sought, in standard deviations per column."""
_GAP, _GROWTH, _STANDARD_ERRORS = 3.0, 2.0, 4.5
"""By chance, `_GAP` times the distance takes in at least `_GAP` times the pairs, not `_GROWTH`."""
_LEAST_ROWS = 20  # fewer have too few pairs to tell a gap from chance
_TREE_COLUMNS = 8  # a k-d tree slows down in more, so wider rows are projected to so many
_SCALING_ROWS = 1024  # they give a normal column's deviation to about 2%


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
    # Work on a block holds two copies of it.
    return blocks(len(rows), max(1, CACHED_CELLS // (2 * rows.shape[1])))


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
    standardise = _Coordinates(rows)
    outer = _outermost(rows, standardise, _OUTER_ROWS)
    for probes in (outer[:, :count] for count in _PROBES):
        if not (radius := _gap_after_copies(probes, radii)):
            continue
        # The probes in one corner of the data lie apart too, but more rows lie just inside them.
        squares, count = squared_distances(probes, outer), probes.shape[1]
        near = np.count_nonzero(squares[:, :count] <= radius**2) - count
        if np.count_nonzero(squares <= (_GAP * radius) ** 2) - count > _GROWTH * near:
            continue
        radius *= math.sqrt(_GAP)  # the middle of the gap
        sizes = (squares <= radius**2).sum(axis=1)
        # A crowd is a cluster of the data, which fresh rows will join.
        if np.median(sizes) <= math.sqrt(len(rows)):
            first = _linked(rows, standardise, radius, int(sizes.max()))
            if are_false_matches(rows, first):  # true copies may lie closer still
                return _near_originals(rows, radii[radii < radius / _GAP])
            return first
    return None


class _Coordinates:
    """Rows as columns, scaled so that a distance is in standard deviations per column."""

    def __init__(self, rows: Floats) -> None:
        sample = Standardiser(thinned(rows, _SCALING_ROWS))
        factor = sample.varying / sample.scale / math.sqrt(max(sample.varying.sum(), 1))
        self._middle, self._factor = sample.middle[:, None], factor[:, None]

    def __call__(self, rows: Floats) -> Floats:
        points = np.subtract(rows.T, self._middle, order="C")
        if not (known := np.isfinite(points)).all():
            points[~known] = 0
        points *= self._factor
        return np.asarray(points)


def _outermost(rows: Floats, standardise: _Coordinates, count: int) -> Floats:
    """The points that lie farthest out, the farthest first."""
    found, radii = np.empty((rows.shape[1], 0)), np.empty(0)
    for block in _row_blocks(rows):
        points = standardise(rows[block])
        own = np.einsum("ji,ji->i", points, points)
        rank = max(len(own) - count, 0)
        least = radii[-1] if len(radii) == count else np.partition(own, rank)[rank]
        if len(far := np.flatnonzero(own >= least)):
            radii = np.append(radii, own[far])
            kept = np.argsort(-radii, kind="stable")[:count]
            found, radii = np.hstack([found, points[:, far]])[:, kept], radii[kept]
    return found


def _gap_after_copies(probes: Floats, radii: Floats) -> float | None:
    """A distance that takes in near copies, beyond which few more pairs lie."""
    squares = squared_distances(probes, probes)
    close = np.flatnonzero(squares < (_GAP * _RADII[-1]) ** 2)
    close = close[close // len(squares) < close % len(squares)]  # each pair once
    pairs = np.sqrt(np.maximum(np.sort(squares.take(close)), 0))
    near, beyond = np.searchsorted(pairs, [radii, _GAP * radii])
    by_chance = (beyond + _STANDARD_ERRORS * np.sqrt(beyond * (_GAP - 1))) / _GAP
    gaps = np.flatnonzero((near > by_chance) & (beyond <= _GROWTH * near))
    if not len(gaps):
        return None
    best = gaps[np.argmin(beyond[gaps] / near[gaps])]
    return float(radii[best])


def _linked(rows: Floats, standardise: _Coordinates, radius: float, most: int) -> Ints:
    """For each row the first within `radius`, unless it lies in a crowd of far more than `most`."""
    width = rows.shape[1]
    projection = np.eye(width) if width <= _TREE_COLUMNS else _random_projection(width)
    points = np.concatenate([standardise(rows[part]).T @ projection for part in _row_blocks(rows)])
    first = first_within(points, radius, 2 * most + 2)
    # Where chance neighbours form a chain, it is cut after one link.
    return np.where(first[first] == first, first, np.arange(len(rows)))


def _random_projection(width: int) -> Floats:
    """A map to few columns that keeps distances, or shortens them a little."""
    spread = 0.5 / math.sqrt(_TREE_COLUMNS)
    return np.random.default_rng(0).normal(0, spread, (width, _TREE_COLUMNS))
