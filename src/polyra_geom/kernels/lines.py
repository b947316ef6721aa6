"""The Rangefinder (Appendix K) for a swarm, along many parallel lines."""

import numpy as np

from polyra_geom.arrays import Floats, Ints
from polyra_geom.kernels.jit import helper, kernel


@helper
def _where_all_hold(
    offsets: Floats, slopes: Floats, direction: Ints, lower: Floats, upper: Floats, member: int
) -> tuple[float, float]:
    start, stop = -np.inf, np.inf
    for slab in range(direction.shape[1]):
        k = direction[member, slab]
        low, high = lower[member, slab] - offsets[k], upper[member, slab] - offsets[k]
        if slopes[k]:
            low, high = low / slopes[k], high / slopes[k]
            start, stop = max(start, min(low, high)), min(stop, max(low, high))
        elif low > 0 or high < 0:
            return np.inf, -np.inf
    return start, stop


@kernel
def intervals_along(
    given: Floats,
    directions: Floats,
    if_direction: Ints,
    if_lower: Floats,
    if_upper: Floats,
    then_direction: Ints,
    then_lower: Floats,
    then_upper: Floats,
) -> list[tuple[int, float, float]]:
    """For each row of values of all variables but the last, the last one's intervals, in order."""
    found = [(0, 0.0, 0.0)][:0]
    offsets, slopes = np.empty(len(directions)), directions[:, -1].copy()
    gaps = np.empty((2 * len(if_direction), 2))
    for row in range(len(given)):
        for k in range(len(directions)):
            offsets[k] = 0.0
            for j in range(given.shape[1]):
                offsets[k] += directions[k, j] * given[row, j]
        # Most members only trim the two ends, and what they leave makes most gaps irrelevant.
        first, last, count = -np.inf, np.inf, 0
        for member in range(len(if_direction)):
            start, stop = _where_all_hold(offsets, slopes, if_direction, if_lower, if_upper, member)
            if max(start, first) > min(stop, last):
                continue
            low, high = _where_all_hold(
                offsets, slopes, then_direction, then_lower, then_upper, member
            )
            for begin, end in ((start, min(stop, low)), (max(start, high), stop)):
                if begin >= end or end <= first or begin >= last:
                    continue
                if begin < first or begin == -np.inf:
                    first = end
                elif end > last or end == np.inf:
                    last = begin
                else:
                    gaps[count, 0], gaps[count, 1] = begin, end
                    count += 1
        for gap in np.argsort(gaps[:count, 0]):
            if first <= gaps[gap, 0] and first <= last:
                found.append((row, first, min(gaps[gap, 0], last)))
            first = max(first, gaps[gap, 1])
        if first <= last and first < np.inf and last > -np.inf:
            found.append((row, first, last))
    return found
