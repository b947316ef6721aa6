"""Loops that several kernels share. Points come as columns.

numba checks only a kernel's own file for changes. After editing this file, or a helper or constant
that a kernel imports, delete the cached kernels everywhere: `find src -name '*.nb[ic]' -delete`.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from polyra_geom.core.arrays import Floats, Ints
from polyra_geom.core.jit import helper, kernel, larger

Reals: TypeAlias = NDArray[np.floating[Any]]

TILE = 256
"""Points that a kernel takes at a time: 2 KiB for each coordinate, which stays in the L1 cache."""

unsigned: Any = np.uint64
"""An unsigned index spares the check for a negative one, which would stop vectorisation."""


@kernel
def aligned(rows: int, columns: int) -> Floats:
    """An unfilled matrix that starts on a cache line, as then do rows of 8, 16, ... columns.

    Vectors that straddle two lines halve the speed of a loop.
    """
    store = np.empty(rows * columns + 8)
    skip = -np.int64(store.ctypes.data) % 64 // 8
    return store[skip : skip + rows * columns].reshape(rows, columns)


@helper
def project(points: Reals, start: int, count: int, direction: Reals, out: Reals) -> None:
    """`direction @ points[:, start : start + count]`, added left to right."""
    d, first = len(direction), unsigned(start)
    for i in range(count):
        out[i] = 0.0
    for j in range(0, d - 3, 4):
        a0, a1, a2, a3 = direction[j], direction[j + 1], direction[j + 2], direction[j + 3]
        x0, x1, x2, x3 = points[j], points[j + 1], points[j + 2], points[j + 3]
        for i in range(count):
            at = first + unsigned(i)
            out[i] = out[i] + a0 * x0[at] + a1 * x1[at] + a2 * x2[at] + a3 * x3[at]
    for j in range(d - d % 4, d):
        a0, x0 = direction[j], points[j]
        for i in range(count):
            out[i] += a0 * x0[first + unsigned(i)]


@helper
def span(values: Floats, count: int) -> tuple[float, float]:
    """The negated least and the greatest of the first values."""
    least = most = -np.inf
    for i in range(count):
        least, most = larger(least, -values[i]), larger(most, values[i])
    return least, most


@helper
def bound_box(points: Floats, start: int, stop: int, box: Floats) -> None:
    """Put the least coordinates of a run of points in `box[0]`, and the greatest in `box[1]`."""
    for j in range(len(points)):
        least, most = span(points[j, start:], stop - start)
        box[0, j], box[1, j] = -least, most


@helper
def partition(points: Floats, order: Ints, start: int, stop: int, axis: int, pivot: float) -> int:
    """Move the points below `pivot` to the front of a run, and return where they end."""
    # Swapping always, needed or not, leaves no branch to mispredict.
    key = points[axis]
    for j in range(len(points)):
        if j != axis:
            coordinate, front = points[j], unsigned(start)
            for i in range(unsigned(start), unsigned(stop)):
                coordinate[i], coordinate[front] = coordinate[front], coordinate[i]
                front += unsigned(key[i] < pivot)
    front = unsigned(start)
    for i in range(unsigned(start), unsigned(stop)):
        value = key[i]
        key[i], key[front] = key[front], value
        order[i], order[front] = order[front], order[i]
        front += unsigned(value < pivot)
    return np.int64(front)  # type: ignore[return-value]


@helper
def chance(key: int, row: int) -> float:
    """A number in [0, 1) that looks random, by the SplitMix64 mixing function."""
    z = unsigned(key) + unsigned(row) * unsigned(0x9E3779B97F4A7C15)
    z = (z ^ (z >> unsigned(30))) * unsigned(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> unsigned(27))) * unsigned(0x94D049BB133111EB)
    return float(np.int64(z >> unsigned(11))) / 2.0**53
