"""Extremes and counts of the points inside a few halfspaces, by scanning shared projections.

`values[t, k, i]` is direction `k` at point `i` of tile `t`; `count` points fill the tiles.
A member's halfspaces are `sign * values[:, index] <= bound`. Results build up over calls.
"""

import numpy as np

from polyra_geom.arrays import Floats, Ints
from polyra_geom.kernels.jit import helper, kernel, larger
from polyra_geom.kernels.primitives import project

TILE = 256


@kernel
def project_tiles(points: Floats, start: int, stop: int, directions: Floats) -> Floats:
    """The projections of a run of points, which come as columns."""
    values = np.empty(((stop - start + TILE - 1) // TILE, len(directions), TILE))
    for tile in range(len(values)):
        first = start + tile * TILE
        count = min(TILE, stop - first)
        for k in range(len(directions)):
            project(points, first, count, directions[k], values[tile, k])
            for i in range(count, TILE):
                values[tile, k, i] = 0.0
    return values


@helper
def _penalise(
    tile: Floats, left: int, index: Ints, sign: Floats, bound: Floats, out: Floats
) -> None:
    """0 for those of the `left` points that meet every bound, and infinity for the others."""
    for i in range(TILE):
        out[i] = 0.0 if i < left else np.inf
    for k in range(len(bound)):
        along, factor, limit = tile[index[k]], sign[k], bound[k]
        for i in range(TILE):
            out[i] += 0.0 if factor * along[i] <= limit else np.inf


@helper
def _enter(value: float, top: Floats, side: int) -> bool:
    """Enter a value among the two greatest, and say whether it is the greatest."""
    first = top[side, 0]
    top[side, 0], top[side, 1] = larger(first, value), larger(top[side, 1], min(first, value))
    return bool(value > first)


@kernel
def extremes(
    values: Floats,
    first_row: int,
    count: int,
    index: Ints,
    sign: Floats,
    bound: Floats,
    probes: Ints,
    runner_up: bool,
    top: Floats,
    best_row: Ints,
) -> None:
    """For each member and probe `p`, the greatest of `-value` at `2p`, and of `value` after it.

    The second greatest and the row are right only with `runner_up`.
    """
    penalty, best_tile = np.empty(TILE), np.empty(best_row.shape, np.int64)
    for t in range(len(values)):
        tile = values[t]
        for member in range(len(bound)):
            _penalise(tile, count - t * TILE, index[member], sign[member], bound[member], penalty)
            for p in range(probes.shape[1]):
                along, low, high = tile[probes[member, p]], -np.inf, -np.inf
                for i in range(TILE):
                    low = larger(low, -along[i] - penalty[i])
                    high = larger(high, along[i] - penalty[i])
                for side, value in ((2 * p, low), (2 * p + 1, high)):
                    known = best_tile[member, side] if t else -1
                    best_tile[member, side] = t if _enter(value, top[member], side) else known
    # The runner-up is another tile's greatest, or else it shares a tile with the winner.
    for member in range(len(bound) * runner_up):
        for side in range(best_row.shape[1]):
            t = best_tile[member, side]
            if t < 0:
                continue
            tile = values[t]
            _penalise(tile, count - t * TILE, index[member], sign[member], bound[member], penalty)
            along, factor = tile[probes[member, side // 2]], 2.0 * (side % 2) - 1
            place, second = 0, top[member, side, 1]
            while factor * along[place] - penalty[place] < top[member, side, 0]:
                place += 1
            penalty[place] = np.inf
            for i in range(TILE):
                second = larger(second, factor * along[i] - penalty[i])
            top[member, side, 1], best_row[member, side] = second, first_row + t * TILE + place


@kernel
def count_rungs(
    values: Floats,
    count: int,
    index: Ints,
    sign: Floats,
    bound: Floats,
    ladders: Floats,
    enough: int,
    counts: Ints,
) -> None:
    """Count the points under each rung of the next halfspace, until a lower rung has `enough`."""
    penalty, last = np.empty(TILE), bound.shape[1]
    for t in range(len(values)):
        tile = values[t]
        for member in range(len(bound)):
            if counts[member, 0] >= enough:
                continue
            _penalise(tile, count - t * TILE, index[member], sign[member], bound[member], penalty)
            along, factor = tile[index[member, last]], sign[member, last]
            for rung in range(ladders.shape[1]):
                limit, under = ladders[member, rung], 0
                for i in range(TILE):
                    under += factor * along[i] + penalty[i] <= limit
                counts[member, rung] += under
                if counts[member, rung] >= enough:
                    break
