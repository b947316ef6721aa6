"""Extremes and counts of the points inside a few halfspaces, by branch and bound on a k-d tree.

The points are reordered so that every aligned run of `2**k` of them is compact. A leaf is a run of
`FAN` points, and a node has `FAN` children, which vector instructions test together.
`boxes[node, side, j, child]` bounds a child. Level 0 is the leaves; the nodes of level `l` start
at `boxes[first_node[l]]`, and the last level is the root.

The length of `axes` is part of its type, so loops over the dimension are unrolled.
"""

import numpy as np

from polyra_geom.core.arrays import Floats, Ints
from polyra_geom.core.jit import helper, kernel, larger
from polyra_geom.core.primitives import bound_box, partition, unsigned

FAN_BITS = 5  # 32 children fill whole vectors, and a million points take four levels
FAN = 1 << FAN_BITS  # a power of two, so that shifts find a node's parent


@kernel
def arrange(points: Floats, order: Ints, first: int, last: int, size: int, final: int) -> None:
    """Halve each run of `size` points at the median of its widest axis, down to runs of `final`."""
    box, state = np.empty((2, len(points))), 12345
    while size > final:
        for run in range(first, last - size // 2, size):
            start, middle, stop = run, run + size // 2, min(run + size, last)
            bound_box(points, start, stop, box)
            axis = 0
            for j in range(len(points)):
                if box[1, j] - box[0, j] > box[1, axis] - box[0, axis]:
                    axis = j
            pivot = box[0, axis] / 2 + box[1, axis] / 2
            while stop - start > 1:
                cut = partition(points, order, start, stop, axis, pivot)
                if cut == start:  # the pivot is the least value: step over its ties
                    cut = partition(points, order, start, stop, axis, np.nextafter(pivot, np.inf))
                    cut = min(cut, middle)
                if cut == middle:
                    break
                start, stop = (cut, stop) if cut < middle else (start, cut)
                state = (state * 48271) % 2147483647
                pivot = points[axis, start + state % (stop - start)]
        size //= 2


@helper
def _child_values(
    directions: Floats, k: int, boxes: Floats, node: int, d: int, out: Floats
) -> None:
    """The greatest value of `directions[k]` on each child's box."""
    at = unsigned(node)
    for i in range(len(out)):
        total = 0.0
        for j in range(d):
            factor = directions[k, j]
            total += larger(factor * boxes[at, 0, j, i], factor * boxes[at, 1, j, i])
        out[i] = total


@helper
def _strike_children(
    normals: Floats, bounds: Floats, boxes: Floats, node: int, d: int, scores: Floats
) -> None:
    """Set the score of each child that lies outside a halfspace to minus infinity."""
    at = unsigned(node)
    for k in range(len(bounds)):
        for i in range(len(scores)):
            least = 0.0
            for j in range(d):
                low, high = normals[k, j] * boxes[at, 0, j, i], normals[k, j] * boxes[at, 1, j, i]
                least += min(low, high)
            scores[i] -= np.inf if least > bounds[k] else 0.0


@helper
def _value(directions: Floats, k: int, points: Floats, at: int, d: int) -> float:
    total = 0.0
    for j in range(d):
        total += directions[k, j] * points[j, at]
    return total


@helper
def _strike_points(
    normals: Floats, bounds: Floats, points: Floats, start: int, d: int, scores: Floats
) -> None:
    for k in range(len(bounds)):
        for i in range(len(scores)):
            outside = _value(normals, k, points, unsigned(start) + unsigned(i), d) > bounds[k]
            scores[i] -= np.inf if outside else 0.0


@helper
def _greatest(scores: Floats) -> float:
    greatest = -np.inf
    for i in range(len(scores)):
        greatest = larger(greatest, scores[i])
    return greatest


@helper
def _take(scores: Floats, score: float) -> int:
    """The place of a score, which is struck out."""
    place = 0
    for i in range(len(scores)):
        place = max(place, i if scores[i] == score else 0)
    scores[unsigned(place)] = -np.inf
    return place


@helper
def _children(node: int, level: int, n: int) -> int:
    """How many children, or points, a node has."""
    return min(FAN, ((n - 1) >> (FAN_BITS * level)) + 1 - node * FAN)


@kernel
def extremes(
    axes: tuple[int, ...],
    points: Floats,
    order: Ints,
    boxes: Floats,
    first_node: Ints,
    normals: Floats,
    bounds: Floats,
    probes: Floats,
    runner_up: bool,
    top: Floats,
    best_row: Ints,
) -> None:
    """For each member and probe, the greatest value among the points that meet its bounds.

    The second greatest is right only with `runner_up`.
    """
    d, n, root = len(axes), points.shape[1], len(first_node) - 1
    untried = np.empty((root + 1, boxes.shape[3]))
    for member in range(len(bounds)):
        planes, limits, probe = normals[member], bounds[member], probes[member]
        for p in range(len(probe)):
            first = second = to_beat = -np.inf
            level, node, best, fresh = root, 0, 0, True
            while level <= root:
                scores = untried[level]
                if fresh and level:
                    _child_values(probe, p, boxes, first_node[level] + node, d, scores)
                    _strike_children(planes, limits, boxes, first_node[level] + node, d, scores)
                elif fresh:
                    scores = scores[: _children(node, 0, n)]
                    for i in range(len(scores)):
                        scores[i] = _value(probe, p, points, unsigned(node * FAN + i), d)
                    _strike_points(planes, limits, points, node * FAN, d, scores)
                for i in range(_children(node, level, n) if fresh else FAN, len(scores)):
                    scores[i] = -np.inf
                score = _greatest(scores)
                fresh = score > to_beat and level > 0
                if fresh:
                    level, node = level - 1, node * FAN + _take(scores, score)
                    continue
                if score > first and runner_up:
                    best = node * FAN + _take(scores, score)
                    first, second = score, larger(first, _greatest(scores))
                elif score > to_beat:
                    first, second = larger(first, score), score
                to_beat = second if runner_up else first
                level, node = level + 1, node >> FAN_BITS
            top[member, p, 0], top[member, p, 1], best_row[member, p] = first, second, order[best]


@helper
def _count(
    d: int,
    points: Floats,
    boxes: Floats,
    first_node: Ints,
    normals: Floats,
    bounds: Floats,
    enough: int,
    untried: Floats,
) -> int:
    """The number of points that meet the bounds, or any number from `enough` if it is as many."""
    n, root = points.shape[1], len(first_node) - 1
    level, node, fresh, count, most = root, 0, True, 0, untried[root + 1]
    while level <= root and count < enough:
        scores = untried[level]
        if fresh:
            children = _children(node, level, n)
            for i in range(len(scores)):
                scores[i] = 0.0 if i < children else -np.inf
        if fresh and level:
            # A child's score becomes minus its depth beyond the planes; 0 is wholly inside.
            _strike_children(normals, bounds, boxes, first_node[level] + node, d, scores)
            for k in range(len(bounds)):
                _child_values(normals, k, boxes, first_node[level] + node, d, most)
                for i in range(len(scores)):
                    scores[i] = min(scores[i], bounds[k] - most[i])
        elif fresh:
            _strike_points(normals, bounds, points, node * FAN, d, scores[:children])
        if fresh:
            size = 1 << (FAN_BITS * level)
            for i in range(len(scores)):
                whole = scores[i] == 0
                count += whole * min(size, n - (node * FAN + i) * size)
                scores[i] -= np.inf if whole else 0.0
        score = _greatest(scores)
        fresh = score > -np.inf
        if fresh:
            level, node = level - 1, node * FAN + _take(scores, score)
        else:
            level, node = level + 1, node >> FAN_BITS
    return count


@kernel
def count_rungs(
    axes: tuple[int, ...],
    points: Floats,
    boxes: Floats,
    first_node: Ints,
    normals: Floats,
    bounds: Floats,
    ladders: Floats,
    enough: int,
    counts: Ints,
) -> None:
    """Count the points with a member's last bound at each rung, until a rung has `enough`."""
    untried = np.empty((len(first_node) + 1, boxes.shape[3]))
    for member in range(len(bounds)):
        planes, limits = normals[member], bounds[member]
        for rung in range(ladders.shape[1]):
            limits[-1] = ladders[member, rung]
            found = _count(len(axes), points, boxes, first_node, planes, limits, enough, untried)
            if found >= enough:
                break
            counts[member, rung] = found
