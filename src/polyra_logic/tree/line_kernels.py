"""The Rangefinder (Appendix K) for a swarm, along many parallel lines.

A slab's direction is divided by its slope along the lines, so that its ends on a line are its
bounds less the line's offset.
"""

import numpy as np

from polyra_geom.core.arrays import Floats, Ints
from polyra_geom.core.jit import helper, kernel, larger
from polyra_geom.core.primitives import project

# Lines at a time; each has a value for every direction, and all should stay in the cache.
_TILE = 64
_SWEEPS = 4  # each is cheap, and leaves the caller fewer gaps to merge


@helper
def _where_all_hold(
    offsets: Floats,
    slopes: Floats,
    direction: Ints,
    lower: Floats,
    upper: Floats,
    member: int,
    start: Floats,
    stop: Floats,
) -> None:
    """On each line, the part within all of a member's slabs. `stop` is negated."""
    for i in range(len(start)):
        start[i] = stop[i] = -np.inf
    for slab in range(direction.shape[1]):
        k = direction[member, slab]
        offset, low, high = offsets[k], lower[member, slab], upper[member, slab]
        if slopes[k] == 0:
            for i in range(len(start)):
                start[i] = larger(start[i], -np.inf if low <= offset[i] <= high else np.inf)
            continue
        low, high = low / slopes[k], high / slopes[k]
        low, high = min(low, high), max(low, high)
        for i in range(len(start) * (low > -np.inf)):
            start[i] = larger(start[i], low - offset[i])
        for i in range(len(stop) * (high < np.inf)):
            stop[i] = larger(stop[i], offset[i] - high)


@helper
def _splits(begin: float, end: float, first: Floats, last: Floats, line: int) -> bool:
    """Whether a gap lies between the ends of a line. If it covers one, that end moves."""
    if begin >= end or end <= first[line] or begin >= last[line]:
        return False
    if begin < first[line] or begin == -np.inf:
        first[line] = end
    elif end > last[line] or end == np.inf:
        last[line] = begin
    else:
        return True
    return False


@kernel
def gaps_along(
    given: Floats,
    directions: Floats,
    if_direction: Ints,
    if_lower: Floats,
    if_upper: Floats,
    then_direction: Ints,
    then_lower: Floats,
    then_upper: Floats,
) -> list[tuple[int, float, float]]:
    """The open intervals of the last variable that are excluded, at each column of the others.

    Each line has one that starts at minus infinity and one that ends at infinity, if only empty.
    """
    found, n = [(0, 0.0, 0.0)][:0], given.shape[1]
    offsets, slopes = np.empty((len(directions), min(n, _TILE))), directions[:, -1].copy()
    for tile in range(0, n, _TILE):
        count = min(_TILE, n - tile)
        work = np.empty((7, count))
        start, stop, low, high, first, last, inner = (
            work[0], work[1], work[2], work[3], work[4], work[5], work[6]
        )  # fmt: skip
        for k in range(len(directions)):
            project(given, tile, count, directions[k, :-1], offsets[k])
            for i in range(count * (slopes[k] != 0)):
                offsets[k, i] /= slopes[k]
        for i in range(count):
            first[i], last[i] = -np.inf, np.inf
        gaps = found[:0]
        for member in range(len(if_direction)):
            _where_all_hold(offsets, slopes, if_direction, if_lower, if_upper, member, start, stop)
            met = False
            for i in range(count):
                met |= start[i] <= -stop[i]
            if not met:
                continue
            _where_all_hold(
                offsets, slopes, then_direction, then_lower, then_upper, member, low, high
            )
            # Most members do nothing or trim an end, and what they leave makes most gaps idle.
            cuts = 0
            for i in range(count):
                begin, end = larger(start[i], first[i]), -larger(stop[i], -last[i])
                inner[i] = (begin <= end) & ((low[i] > begin) | (-high[i] < end))
                cuts |= inner[i] > 0
            for i in range(count * cuts):
                for side in range(2 * (inner[i] > 0)):
                    begin = max(start[i], -high[i]) if side else start[i]
                    end = -stop[i] if side else min(-stop[i], low[i])
                    if _splits(begin, end, first, last, i):
                        gaps.append((i, begin, end))
        for _ in range(_SWEEPS):  # the ends may have caught up with a gap since
            left = found[:0]
            for i, begin, end in gaps:
                if _splits(begin, end, first, last, i):
                    left.append((i, begin, end))
            gaps = left
        for i, begin, end in gaps:
            found.append((tile + i, begin, end))
        for i in range(count):
            found.append((tile + i, -np.inf, first[i]))
            found.append((tile + i, last[i], np.inf))
    return found
