"""Extremes and counts of the points inside a few halfspaces, by scanning shared projections.

Points come as columns, and are taken a tile at a time. `reach[t, k]` is the negated least and the
greatest value of direction `k` on tile `t`, which rules out most tiles unseen. `values[t, k]` are
the values themselves for the first tiles; the later ones take turns in its last place.

A member's halfspaces are `sign * directions[index] @ x <= bound`.
"""

import numpy as np

from polyra_geom.core.arrays import Floats, Ints
from polyra_geom.core.jit import helper, kernel, larger
from polyra_geom.core.primitives import TILE, aligned, project, span


@kernel
def project_tiles(
    points: Floats, directions: Floats, values: Floats, reach: Floats, done: int
) -> None:
    """Fill in `reach`, and the `values` of the tiles after the first `done`."""
    for t in range(len(reach)):
        count, tile = min(TILE, points.shape[1] - t * TILE), values[min(t, len(values) - 1)]
        for k in range(len(directions)):
            if t >= done:
                project(points, t * TILE, count, directions[k], tile[k])
            reach[t, k, 0], reach[t, k, 1] = span(tile[k], count)


@helper
def _misses(reach: Floats, t: int, index: Ints, sign: Floats, bound: Floats, member: int) -> bool:
    """Whether a tile lies wholly outside one of a member's halfspaces."""
    outside = False
    for k in range(bound.shape[1]):
        outside |= -reach[t, index[member, k], int(sign[member, k] < 0)] > bound[member, k]
    return outside


@helper
def _prepare(
    points: Floats,
    directions: Floats,
    values: Floats,
    held: Ints,
    t: int,
    index: Ints,
    sign: Floats,
    bound: Floats,
    penalty: Floats,
) -> None:
    """Have a tile's values along `index`, and a `penalty`: 0 where the bounds hold, else infinite.

    `held` tells, for each direction, which tile has the last place of `values`.
    """
    count, tile = min(TILE, points.shape[1] - t * TILE), values[min(t, len(values) - 1)]
    for k in index[: len(index) * (t >= len(values) - 1)]:
        if held[k] != t:
            project(points, t * TILE, count, directions[k], tile[k])
            held[k] = t
    for i in range(TILE):
        penalty[i] = 0.0 if i < count else np.inf
    for k in range(len(bound)):
        along, factor, limit = tile[index[k]], sign[k], bound[k]
        for i in range(TILE):
            penalty[i] += 0.0 if factor * along[i] <= limit else np.inf


@kernel
def extremes(
    points: Floats,
    directions: Floats,
    values: Floats,
    reach: Floats,
    index: Ints,
    sign: Floats,
    bound: Floats,
    runner_up: bool,
    top: Floats,
    best_row: Ints,
) -> None:
    """For each member and probe `p`, the greatest of `-value` at `2p`, and of `value` after it.

    The probes follow the halfspaces in `index`. The second greatest and the row are right only
    with `runner_up`.
    """
    penalty, held = aligned(1, TILE)[0], np.full(len(directions), -1)
    cuts, rank = bound.shape[1], int(runner_up)
    for t in range(len(reach)):
        for member in range(len(bound)):
            promising = False
            for side in range(best_row.shape[1]):
                most = reach[t, index[member, cuts + (side >> 1)], side & 1]
                promising |= most > top[member, side, rank]
            if not promising or _misses(reach, t, index, sign, bound, member):
                continue
            _prepare(
                points, directions, values, held, t, index[member], sign[member], bound[member],
                penalty,
            )  # fmt: skip
            for side in range(best_row.shape[1]):
                k, factor = index[member, cuts + (side >> 1)], 2.0 * (side & 1) - 1
                if reach[t, k, side & 1] <= top[member, side, rank]:
                    continue
                along, first, best = (
                    values[min(t, len(values) - 1), k],
                    top[member, side, 0],
                    -np.inf,
                )
                for i in range(TILE):
                    best = larger(best, factor * along[i] - penalty[i])
                second = min(first, best)
                if runner_up and best > first:
                    place = 0
                    for i in range(TILE):
                        place = max(place, i if factor * along[i] - penalty[i] == best else 0)
                    penalty[place] = np.inf
                    for i in range(TILE):
                        second = larger(second, factor * along[i] - penalty[i])
                    penalty[place], best_row[member, side] = 0.0, t * TILE + place
                top[member, side, 0] = larger(first, best)
                top[member, side, 1] = larger(top[member, side, 1], second)


@kernel
def count_rungs(
    points: Floats,
    directions: Floats,
    values: Floats,
    reach: Floats,
    index: Ints,
    sign: Floats,
    bound: Floats,
    ladders: Floats,
    enough: int,
    counts: Ints,
) -> None:
    """Count the points under each rung of the next halfspace, until a lower rung has `enough`."""
    penalty, held, last = aligned(1, TILE)[0], np.full(len(directions), -1), bound.shape[1]
    short = np.full(len(bound), ladders.shape[1])  # how many rungs are short of enough
    for t in range(len(reach)):
        for member in range(len(bound)):
            k, factor = index[member, last], sign[member, last]
            least = -reach[t, k, int(factor < 0)]
            if not short[member] or least > ladders[member, short[member] - 1]:
                continue
            if _misses(reach, t, index, sign, bound, member):
                continue
            _prepare(
                points, directions, values, held, t, index[member], sign[member], bound[member],
                penalty,
            )  # fmt: skip
            along = values[min(t, len(values) - 1), k]
            for rung in range(short[member]):
                limit, under = ladders[member, rung], 0
                for i in range(TILE * (least <= limit)):
                    under += factor * along[i] + penalty[i] <= limit
                counts[member, rung] += under
                if counts[member, rung] >= enough:
                    short[member] = rung
                    break
