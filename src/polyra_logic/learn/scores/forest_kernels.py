"""Members that share their conditions, as the leaves of random trees.

A tree splits a sample of points along a few of `WIDTH` directions. Each leaf is one member: if in
my cell, then within my points' extremes along every direction. A node is three numbers:
a direction, the first of two children, and nothing; or at a leaf, three of its points, negated.
"""

import numpy as np

from polyra_geom.core.arrays import Floats, Ints, Singles
from polyra_geom.core.jit import kernel, larger
from polyra_geom.core.primitives import TILE, project, unsigned
from polyra_geom.core.tolerance import FAR_IN_SINGLES

WIDTH = 32  # directions in a group; more grade more smoothly, and every leaf stores a slab for each
_CANDIDATES = 3  # the widest of so many random directions splits; more would make the trees alike
_FLOOR = 0.02  # deviations below this share of the spread all count as none
_OFF_CENTRE = 0.3  # the weight of the distance from a slab's middle, which grades the inside too


@kernel
def project_rows(points: Floats, directions: Floats) -> Singles:
    """Points come as columns, and leave as rows. A point's values never depend on the others."""
    n = points.shape[1]
    values, along = np.empty((n, len(directions)), np.float32), np.empty(TILE)
    for start in range(0, n, TILE):
        count = min(TILE, n - start)
        for k in range(len(directions)):
            project(points, start, count, directions[k], along)
            for i in range(count):
                values[start + i, k] = min(max(along[i], -FAR_IN_SINGLES), FAR_IN_SINGLES)
    return values


@kernel
def grow(
    values: Singles, rows: Ints, splitting: int, leaf: int, state: int
) -> tuple[Ints, Singles]:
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
def measure(targets: Singles, values: Singles, nodes: Ints, cuts: Singles, out: Singles) -> None:
    """How far each target lies beyond the slabs of its leaf."""
    work = np.empty((5, TILE), np.uint32)
    place, moving, first, second, third = work[0], work[1], work[2], work[3], work[4]
    for start in range(0, len(targets), TILE):
        tile = targets[start : start + TILE]
        for i in range(len(tile)):
            place[i], moving[i] = 0, i
        count = len(tile) * (nodes[0, 0] >= 0)
        while count:  # many descents at once hide the wait for each node
            left = 0
            for i in moving[:count]:
                node = place[i]
                place[i] = nodes[node, 1] + (tile[i, np.uint32(nodes[node, 0])] > cuts[node])
                moving[unsigned(left)] = i
                left += nodes[place[i], 0] >= 0
            count = left
        for i in range(len(tile)):
            node = place[i]
            first[i], second[i], third[i] = ~nodes[node, 0], ~nodes[node, 1], ~nodes[node, 2]
        for i in range(len(tile)):
            beyond, off = np.float32(0), np.int32(0)
            for k in range(tile.shape[1]):
                a, b, c = values[first[i], k], values[second[i], k], values[third[i], k]
                low, high = -larger(larger(-a, -b), -c), larger(larger(a, b), c)
                under, over = low - tile[i, k], tile[i, k] - high
                beyond = larger(beyond, larger(under, over))
                # Whole numbers add up to the same in any order, so this sum may be vectorised.
                gap = np.int32(larger(-abs(under - over), np.float32(-63)) * np.float32(128))
                off = np.int32(off + gap * gap)
            out[start + i] = _FLOOR + beyond + _OFF_CENTRE / 256 * np.sqrt(np.float32(off / WIDTH))
