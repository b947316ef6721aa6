"""From a calibrated draft to convex pieces with round bounds."""

import numpy as np

from polyra_geom import Polyhedron
from polyra_geom.core.arrays import Floats, Ints
from polyra_geom.core.decimals import round_up
from polyra_geom.solve.convex import Convex
from polyra_logic.learn.rule.draft import Draft, Sides

_INWARD = 0.3  # of its room, a bound may also move in; it then moves out by little on average
_TIP = 0.05
"""Of a column's range. Rows stop short of a sharp corner, which may stick out by this much."""


def with_ranges(draft: Draft, widening: float) -> list[Polyhedron]:
    """The pieces, each with the shared lines and all the ranges."""
    ranges, shared = _rounded(draft.ranges.sides, widening), _rounded(draft.shared, widening)
    pieces = []
    for own in without_ranges(draft, widening) or [shared.take(slice(0))]:
        pieces.append(ranges.intersect(shared, own).without_parallels())
    return pieces


def within_ranges(draft: Draft, widening: float) -> list[Polyhedron]:
    """The pieces, each with those ranges that it would otherwise leave."""
    ranges, pieces = _rounded(draft.ranges.sides, widening), []
    width = np.repeat(ranges.b[::2] + ranges.b[1::2], 2)
    allowed = np.minimum(
        np.maximum(draft.ranges.sides.least + _TIP * width, ranges.b), draft.ranges.sides.most
    )
    for piece in without_ranges(draft, widening):
        convex = Convex.of(piece)
        assert convex is not None
        low, high = convex.bounds()
        passed = np.column_stack([-low, high]).ravel() > allowed
        upright = np.count_nonzero(piece.A, axis=1) == 1
        replaced = upright & passed[_range_of(piece.A)]
        pieces.append(piece.take(~replaced).intersect(ranges.take(passed)))
    return pieces


def without_ranges(draft: Draft, widening: float) -> list[Polyhedron]:
    """The pieces as they are."""
    return [_rounded(piece.sides, widening) for piece in draft.pieces]


def _rounded(sides: Sides, widening: float) -> Polyhedron:
    bounds = sides.bounds(widening)
    bounds = np.where(sides.whole | (bounds == sides.most), bounds, bounds - _INWARD * sides.room)
    start = np.maximum(np.where(sides.whole, np.floor(bounds), bounds), sides.least)
    room = np.clip(sides.most - start, 0, sides.room)
    b = np.array(
        [round_up(float(value), float(free)) for value, free in zip(start, room, strict=True)]
    )
    return Polyhedron(sides.A, b)


def _range_of(A: Floats) -> Ints:
    """For halfspaces in one column, their places among the ranges."""
    return np.asarray(2 * np.abs(A).argmax(axis=1) + (A.sum(axis=1) > 0))
