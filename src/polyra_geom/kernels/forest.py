"""Members that share their conditions, as the leaves of random trees.

A tree splits a sample of points along a few of `WIDTH` directions. Each leaf is one member: if in
my cell, then within my points' extremes along every direction. A node is three numbers:
a direction, the first of two children, and nothing; or at a leaf, three of its points, negated.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from polyra_geom.arrays import Floats, Ints
from polyra_geom.kernels.jit import kernel, larger
from polyra_geom.kernels.primitives import project, unsigned

WIDTH = 32
_TILE = 256
_CANDIDATES = 3
_FLOOR = 0.02  # deviations below this share of the spread all count as none
_OFF_CENTRE = 0.3  # the weight of the distance from a slab's middle, which grades the inside too
_FAR = 1e15


@kernel
def project_rows(points: Floats, directions: Floats) -> NDArray[np.float32]:
    """Points come as columns, and leave as rows. A point's values never depend on the others."""
    n = points.shape[1]
    values, along = np.empty((n, len(directions)), np.float32), np.empty(_TILE)
    for start in range(0, n, _TILE):
        count = min(_TILE, n - start)
        for k in range(len(directions)):
            project(points, start, count, directions[k], along)
            for i in range(count):
                values[start + i, k] = min(max(along[i], -_FAR), _FAR)
    return values


@kernel
def grow(
    values: NDArray[np.float32], rows: Ints, splitting: int, leaf: int, state: int
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The nodes and thresholds of a tree over some rows, which it reorders."""
    nodes, cuts = np.empty((2 * len(rows), 3), np.int32), np.empty(2 * len(rows), np.float32)
    nodes[0, 0], nodes[0, 1], count, node = 0, len(rows), 1, 0
    while node < count:
        start, stop, middle = nodes[node, 0], nodes[node, 1], 0
        widest, axis, top = 0.0, 0, 0.0
        # The widest of a few directions; if they are all level, the first of any that is not.
        for attempt in range((_CANDIDATES + WIDTH) * (stop - start >= 2 * leaf)):
            if attempt >= _CANDIDATES and widest > 0:
                break
            state = state * 48271 % 2147483647
            k = state % splitting if attempt < _CANDIDATES else attempt - _CANDIDATES
            low, high = np.inf, -np.inf
            for i in range(start, stop):
                low, high = min(low, values[rows[i], k]), max(high, values[rows[i], k])
            if high - low > widest:
                widest, axis, top = high - low, k, high
        for _ in range(8 * (widest > 0)):
            state = state * 48271 % 2147483647
            pivot, middle = values[rows[start + state % (stop - start)], axis], start
            below, above = -np.inf, np.inf
            for i in range(start, stop):
                value = values[rows[i], axis]
                if value < pivot or (value == pivot and pivot < top):
                    rows[i], rows[middle] = rows[middle], rows[i]
                    middle, below = middle + 1, max(below, value)
                else:
                    above = min(above, value)
            cuts[node] = (below + above) / 2
            cuts[node] = cuts[node] if cuts[node] < above else below
            if min(middle - start, stop - middle) >= leaf:
                break
        if widest > 0:
            nodes[node, 0], nodes[node, 1] = axis, count
            nodes[count, 0], nodes[count, 1] = start, middle
            nodes[count + 1, 0], nodes[count + 1, 1] = middle, stop
            count += 2
        else:
            cuts[node] = 0
            for place in range(3):
                nodes[node, place] = -1 - rows[min(start + place, stop - 1)]
        node += 1
    return nodes[:count].copy(), cuts[:count].copy()


@kernel
def add_scores(
    targets: NDArray[np.float32],
    values: NDArray[np.float32],
    nodes: NDArray[Any],
    cuts: NDArray[Any],
    weights: Floats,
    scores: Floats,
) -> None:
    """Add, by its weight, the log of how far each target lies beyond the slabs of its leaf."""
    place = np.empty(16, np.uint32)
    for start in range(0, len(targets), len(place)):
        count = min(len(place), len(targets) - start)
        place[:] = 0
        moving = True
        while moving:  # several descents at once hide the wait for each node
            moving = False
            for i in range(count):
                node = place[i]
                axis = nodes[node, 0]
                side = targets[unsigned(start + i), unsigned(max(axis, 0))] > cuts[node]
                place[i] = nodes[node, 1] + side if axis >= 0 else node
                moving |= axis >= 0
        for i in range(count):
            target, leaf = targets[start + i], nodes[place[i]]
            a, b, c = values[-1 - leaf[0]], values[-1 - leaf[1]], values[-1 - leaf[2]]
            beyond, off = 0.0, 0
            for k in range(len(target)):
                low, high = min(a[k], b[k], c[k]), max(a[k], b[k], c[k])
                beyond = larger(beyond, np.float64(max(low - target[k], target[k] - high)))
                # Whole numbers add up to the same in any order, so this sum may be vectorised.
                gap = np.int32(
                    min(abs(target[k] + target[k] - low - high), np.float32(63)) * np.float32(512)
                )
                off += np.int32(gap * gap)  # type: ignore[assignment]
            centre = np.sqrt(off / len(target)) / 1024
            scores[start + i] += weights[start + i] * np.log(_FLOOR + beyond + _OFF_CENTRE * centre)
