"""The loops of the line search. Points come as columns, in single precision; NaN fails any test."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from polyra_geom.core.arrays import Ints, Singles
from polyra_geom.core.jit import helper, kernel
from polyra_geom.core.primitives import unsigned

Words = NDArray[np.uint64]

LANES = 64  # one word of bits; the ten outermost rows rarely share one of so many
_RUN = 1024  # points at a time, so that their values stay in the first cache


def _count_bits(context: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, values: builder.ctpop(values[0])


_bit_count: Callable[[Any], Any] = intrinsic(_count_bits)


@helper
def _along(points: Singles, start: int, count: int, normal: Singles, out: Singles) -> None:
    """The values of a run of points. A column that the normal does not use may be empty."""
    for i in range(count):
        out[i] = 0.0
    for j in range(len(normal)):
        weight, column = normal[j], points[j]
        if weight != 0:
            for i in range(count):
                out[i] += weight * column[unsigned(start + i)]


@kernel
def lane_extremes(points: Singles, normals: Singles, out: Singles, values: Singles) -> None:
    """Deal the points into lanes, and raise `out[normal, side, lane]` to each lane's extreme.

    The largest few of those are nearly the largest few of all, and take no sorting to find. The
    number of points is a multiple of `LANES`, and side 0 is the negated low end.
    """
    for k in range(len(normals)):
        low, high = out[k, 0], out[k, 1]
        for start in range(0, points.shape[1], len(values)):
            count = min(len(values), points.shape[1] - start)
            _along(points, start, count, normals[k], values)
            for first in range(0, count, len(low)):
                for lane in range(len(low)):
                    value = values[unsigned(first + lane)]
                    high[lane] = value if value > high[lane] else high[lane]
                    low[lane] = -value if -value > low[lane] else low[lane]


@kernel
def beyond(points: Singles, normals: Singles, ends: Singles, out: Any, values: Singles) -> None:
    """Mark the points that lie beyond either end of each normal."""
    for k in range(len(normals)):
        low, high, marks = -ends[k, 0], ends[k, 1], out[k]
        for start in range(0, points.shape[1], len(values)):
            count = min(len(values), points.shape[1] - start)
            _along(points, start, count, normals[k], values)
            for i in range(count):
                marks[unsigned(start + i)] = (values[i] < low) | (values[i] > high)


@kernel
def overlaps(sets: Words, other: Words, out: Ints) -> None:
    """How many bits each set shares with another."""
    for k in range(len(sets)):
        total = unsigned(0)
        for word in range(len(other)):
            total += _bit_count(sets[k, word] & other[word])
        out[k] = total


def scratch() -> Singles:
    """Room for the values of one run of points."""
    return np.empty(_RUN, np.float32)
