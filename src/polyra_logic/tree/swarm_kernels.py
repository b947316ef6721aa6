"""Which points lie in a swarm. Points come as columns: `points[j, i]` is coordinate `j` of `i`.

Every sum runs left to right, as in `ordered_dot`. Rounding is monotonic, so the sum at a box's
corner bounds the sum at each point in the box exactly, and all paths agree on every point.
"""

import numpy as np

from polyra_geom.core.arrays import Bools, Floats, Ints
from polyra_geom.core.jit import helper, kernel, larger
from polyra_geom.core.primitives import aligned, bound_box, partition, project, span, unsigned
from polyra_geom.core.tolerance import TINY

# Rows at a time; each has a value for every direction, and all should stay in the cache.
_TILE = 128
_SPARE = 8  # places after a tile, of which two are used; eight keep its rows aligned
_LEAF = 48  # rows; smaller boxes rule out more members, and there are more of them to test
_MAX_DEPTH = 48  # this bounds the stack where skewed values keep splitting unevenly


@helper
def _project_tile(points: Floats, start: int, directions: Floats, values: Floats) -> int:
    """Project the tile of points from `start` on every direction, and return its size.

    Each direction's row ends with its negated least value and its greatest. The rows after those
    take a copy of the tile, which is read far faster than the points are.
    """
    count, tile = min(_TILE, points.shape[1] - start), values[len(directions) :]
    for j in range(len(points)):
        for i in range(count):
            tile[j, i] = points[j, unsigned(start + i)]
    if count == 1:  # loops that are built for vectors take longer to enter than one point takes
        for direction in range(len(directions)):
            total = 0.0
            for j in range(len(points)):
                total += directions[direction, j] * tile[j, 0]
            values[direction, 0] = values[direction, -1] = total
            values[direction, -2] = -total
        return 1
    for direction in range(len(directions)):
        project(tile, 0, count, directions[direction], values[direction])
        values[direction, -2], values[direction, -1] = span(values[direction], count)
    return int(count)


@helper
def _most_excess(
    values: Floats, direction: Ints, lower: Floats, upper: Floats, member: int
) -> float:
    """The farthest that any point of the tile lies outside one of the member's slabs."""
    most, end = -np.inf, values.shape[1] - 1
    for slab in range(direction.shape[1]):
        at = unsigned(direction[member, slab])
        most = larger(most, lower[member, slab] + values[at, unsigned(end - 1)])
        most = larger(most, values[at, unsigned(end)] - upper[member, slab])
    return most


@helper
def _exclude(
    values: Floats,
    count: int,
    direction: Ints,
    lower: Floats,
    upper: Floats,
    member: int,
    flags: Ints,
) -> None:
    """Clear the flag of each point that lies outside one of the member's slabs."""
    for slab in range(direction.shape[1]):
        along, low, high = values[direction[member, slab]], lower[member, slab], upper[member, slab]
        if -along[-2] >= low and along[-1] <= high:  # the whole tile lies inside
            continue
        for i in range(count):
            flags[i] &= (along[i] >= low) & (along[i] <= high)


@kernel
def by_projecting(
    points: Floats,
    directions: Floats,
    if_direction: Ints,
    if_lower: Floats,
    if_upper: Floats,
    then_direction: Ints,
    then_lower: Floats,
    then_upper: Floats,
) -> Bools:
    """Project a tile of points on each direction once, and run the members over the projections."""
    n = points.shape[1]
    inside = np.empty(n, np.bool_)
    values = aligned(len(directions) + len(points), min(n, _TILE) + _SPARE)
    flags = aligned(3, _TILE // 8).view(np.int8)
    alive, met, kept = flags[0], flags[1], flags[2]
    for start in range(0, n, _TILE):
        count = _project_tile(points, start, directions, values)
        for i in range(count):
            alive[i] = 1
        for member in range(len(if_direction)):
            if _most_excess(values, then_direction, then_lower, then_upper, member) <= 0:
                continue
            for i in range(count):
                met[i] = kept[i] = 1
            _exclude(values, count, if_direction, if_lower, if_upper, member, met)
            _exclude(values, count, then_direction, then_lower, then_upper, member, kept)
            survivors = 0
            for i in range(count):
                alive[i] &= kept[i] | (met[i] ^ 1)
                survivors |= alive[i]
            if not survivors:
                break
        for i in range(count):
            inside[start + i] = alive[i]
    return inside


_NOWHERE, _PARTLY, _EVERYWHERE = 0, 1, 2  # where in a box a slab holds


@helper
def _where_slabs_hold(
    box: Floats, directions: Floats, direction: Ints, lower: Floats, upper: Floats, member: int
) -> int:
    extent = _EVERYWHERE
    for slab in range(direction.shape[1]):
        row = unsigned(direction[member, slab])
        least = most = 0.0
        for j in range(directions.shape[1]):
            at_low, at_high = directions[row, j] * box[0, j], directions[row, j] * box[1, j]
            least += min(at_low, at_high)
            most += max(at_low, at_high)
        low, high = lower[member, slab], upper[member, slab]
        meets, within = (most >= low) & (least <= high), (least >= low) & (most <= high)
        extent = min(extent, meets + within)
    return extent


@helper
def _exclude_in_leaf(
    points: Floats,
    start: int,
    count: int,
    directions: Floats,
    direction: Ints,
    lower: Floats,
    upper: Floats,
    member: int,
    along: Floats,
    flags: Ints,
) -> None:
    for i in range(count):
        flags[i] = 1
    for slab in range(direction.shape[1]):
        project(points, start, count, directions[direction[member, slab]], along)
        low, high = lower[member, slab], upper[member, slab]
        for i in range(count):
            flags[i] &= (along[i] >= low) & (along[i] <= high)


@kernel
def by_splitting(
    points: Floats,
    directions: Floats,
    if_direction: Ints,
    if_lower: Floats,
    if_upper: Floats,
    then_direction: Ints,
    then_lower: Floats,
    then_upper: Floats,
) -> Bools:
    """Halve the points again and again, keeping only members that may exclude some of a half.

    This reorders `points`.
    """
    d, n = points.shape
    inside = np.empty(n, np.bool_)
    order = np.empty(n, np.int64)
    for i in range(n):
        order[i] = i
    # A half's members are moved to the front of its parent's, so one list serves every depth.
    members = np.empty(len(if_direction), np.int64)
    for member in range(len(members)):
        members[member] = member
    box, along, flags = np.empty((2, d)), np.empty(_LEAF), np.empty((3, _LEAF), np.int64)
    alive, met, kept = flags[0], flags[1], flags[2]
    weight = np.empty(d)
    for j in range(d):
        weight[j] = 0.0
        for direction in range(len(directions)):
            weight[j] += abs(directions[direction, j])
    stack = np.empty((_MAX_DEPTH + 66, 4), np.int64)
    stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = 0, n, len(members), 0
    top = 1
    while top:
        top -= 1
        start, stop, candidates, depth = stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3]
        bound_box(points, start, stop, box)
        active, excluded = 0, False
        for place in range(candidates):
            member = members[place]
            then = _where_slabs_hold(
                box, directions, then_direction, then_lower, then_upper, member
            )
            if then == _EVERYWHERE:
                continue
            condition = _where_slabs_hold(box, directions, if_direction, if_lower, if_upper, member)
            if condition == _EVERYWHERE and then == _NOWHERE:
                excluded = True
                break
            if condition != _NOWHERE:
                members[place], members[active] = members[active], member
                active += 1
        count = stop - start
        if excluded or not active:
            for i in range(start, stop):
                inside[order[i]] = not excluded
        elif count <= _LEAF:
            for i in range(count):
                alive[i] = 1
            for place in range(active):
                member = members[place]
                _exclude_in_leaf(
                    points, start, count, directions,
                    if_direction, if_lower, if_upper, member, along, met,
                )  # fmt: skip
                _exclude_in_leaf(
                    points, start, count, directions,
                    then_direction, then_lower, then_upper, member, along, kept,
                )  # fmt: skip
                for i in range(count):
                    alive[i] &= kept[i] | (met[i] ^ 1)
            for i in range(count):
                inside[order[start + i]] = alive[i]
        else:
            axis = 0
            for j in range(d):
                if weight[j] * (box[1, j] - box[0, j]) > weight[axis] * (
                    box[1, axis] - box[0, axis]
                ):
                    axis = j
            middle = partition(
                points, order, start, stop, axis, box[0, axis] / 2 + box[1, axis] / 2
            )
            if depth >= _MAX_DEPTH or middle in (start, stop):
                middle = (start + stop) // 2
            for low, high in ((start, middle), (middle, stop)):
                stack[top, 0], stack[top, 1] = low, high
                stack[top, 2], stack[top, 3] = active, depth + 1
                top += 1
    return inside


@helper
def _excess(
    values: Floats,
    count: int,
    direction: Ints,
    lower: Floats,
    upper: Floats,
    member: int,
    out: Floats,
) -> None:
    """How far each point lies outside the member's slabs; at most 0 inside them all."""
    for i in range(count):
        out[i] = -np.inf
    for slab in range(direction.shape[1]):
        along, low, high = values[direction[member, slab]], lower[member, slab], upper[member, slab]
        for i in range(count):
            out[i] = larger(out[i], larger(low - along[i], along[i] - high))


@kernel
def worst_members(
    points: Floats,
    skip: Bools,
    directions: Floats,
    if_direction: Ints,
    if_lower: Floats,
    if_upper: Floats,
    then_direction: Ints,
    then_lower: Floats,
    then_upper: Floats,
) -> tuple[Floats, Ints]:
    """For each point, how deep it lies in what a member excludes, and the member.

    The depth is positive for exactly the points that a member which is not skipped excludes.
    """
    n = points.shape[1]
    depth, worst = np.empty(n), np.empty(n, np.int64)
    values, work = aligned(len(directions) + len(points), min(n, _TILE) + _SPARE), aligned(2, _TILE)
    within, beyond = work[0], work[1]
    for start in range(0, n, _TILE):
        count = _project_tile(points, start, directions, values)
        deepest, culprit = depth[start:], worst[start:]
        for i in range(count):
            deepest[i], culprit[i] = -np.inf, -1
        least = -np.inf
        for member in range(len(skip)):
            most = _most_excess(values, then_direction, then_lower, then_upper, member)
            if skip[member] or most <= least:
                continue
            _excess(values, count, if_direction, if_lower, if_upper, member, within)
            _excess(values, count, then_direction, then_lower, then_upper, member, beyond)
            for i in range(count):
                here = min(TINY - within[i], beyond[i])  # the edge of a condition meets it
                culprit[i] += (member - culprit[i]) * (here > deepest[i])
                deepest[i] = larger(deepest[i], here)
            least = -span(deepest, count)[0]
    return depth, worst


@kernel
def count_members(
    points: Floats,
    directions: Floats,
    if_direction: Ints,
    if_lower: Floats,
    if_upper: Floats,
    then_direction: Ints,
    then_lower: Floats,
    then_upper: Floats,
) -> Ints:
    """For each point, how many members' conditions it meets, and how many of those it breaks."""
    n = points.shape[1]
    counts = np.zeros((2, n), np.int64)
    values, work = aligned(len(directions) + len(points), min(n, _TILE) + _SPARE), aligned(2, _TILE)
    within, beyond = work[0], work[1]
    for start in range(0, n, _TILE):
        count = _project_tile(points, start, directions, values)
        met, broken = counts[0, start:], counts[1, start:]
        for member in range(len(if_direction)):
            _excess(values, count, if_direction, if_lower, if_upper, member, within)
            _excess(values, count, then_direction, then_lower, then_upper, member, beyond)
            for i in range(count):
                met[i] += within[i] <= 0
                broken[i] += (within[i] <= 0) & (beyond[i] > 0)
    return counts
