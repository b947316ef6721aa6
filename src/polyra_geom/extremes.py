"""The two questions that fitting a swarm asks about the points inside a few halfspaces.

A k-d tree answers them in few dimensions, and a scan over shared projections in many.
Points come as columns: `points[j, i]` is coordinate `j` of point `i`.
"""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from polyra_geom.arrays import Floats, Ints, largest_magnitude, rounding_error
from polyra_geom.kernels import kdtree, scan
from polyra_geom.parallel import blocks, run

_POINTS_PER_TASK = 1 << 15
_KEPT_PROJECTIONS = 1 << 16
_POINTS_PER_RUN = 1 << 12


class Cuts(NamedTuple):
    """Halfspaces `sign * directions[index] @ x <= bound`, with one row for each member."""

    direction: Ints
    sign: Floats
    bound: Floats

    def part(self, members: slice, count: int | None = None) -> "Cuts":
        """Some members' first `count` cuts, as views."""
        where = members, slice(count)
        return Cuts(self.direction[where], self.sign[where], self.bound[where])


class Extremes(NamedTuple):
    """By member, probe and side (low, high): the outermost value, the next, and the first's row.

    Values on the low side are negated, so that greater always means farther out. `second` is right
    only if the `runner_up` was asked for.
    """

    first: Floats
    second: Floats
    row: Ints


class PointIndex(Protocol):
    """Answers for many members at once."""

    def extremes(self, cuts: Cuts, probes: Ints, runner_up: bool = False) -> Extremes:
        """The outermost points, along each probe, among those inside a member's cuts."""
        ...

    def first_rungs(self, cuts: Cuts, ladders: Floats, enough: int) -> Floats:
        """For each member's last cut, the first bound on its ladder that leaves enough points."""
        ...


class TreeIndex:
    """A k-d tree over `whitening @ points`, where thin diagonal data fills its boxes.

    Attributes:
        error: For each direction, how far the change of coordinates can move a value.
    """

    def __init__(
        self, points: Floats, directions: Floats, whitening: Floats, n_jobs: int | None
    ) -> None:
        """Takes over `points`, and overwrites them."""
        dimension, count = points.shape
        magnitude = largest_magnitude(points.T)
        self._directions = np.ascontiguousarray(directions @ np.linalg.inv(whitening))
        self.error = np.abs(self._directions @ whitening - directions) @ magnitude
        self.error += 3 * rounding_error(self._directions, np.abs(whitening) @ magnitude)
        for block in blocks(count, 1 << 14):
            points[:, block] = whitening @ points[:, block]
        self._both_ways = np.hstack([-self._directions, self._directions])
        self._axes = tuple(range(dimension))
        self._points, self._order = points, np.arange(count)
        self._arrange(n_jobs)
        self._boxes, self._first_node = _nested_boxes(points)

    def _arrange(self, n_jobs: int | None) -> None:
        def arrange(task: tuple[int, int, int, int]) -> None:
            kdtree.arrange(self._points, self._order, *task)

        count = len(self._order)
        size = 1 << (count - 1).bit_length()
        while size > kdtree.FAN:
            # Long runs are halved one step at a time, so that threads can share the halves.
            final = size // 2 if size > _POINTS_PER_TASK else kdtree.FAN
            tasks = [(part.start, part.stop, size, final) for part in blocks(count, size)]
            run(arrange, tasks, "Indexing rows", n_jobs)
            size = final

    def extremes(self, cuts: Cuts, probes: Ints, runner_up: bool = False) -> Extremes:
        """The outermost points, along each probe, among those inside a member's cuts."""
        top, rows = _no_extremes(probes)
        tree = self._axes, self._points, self._order, self._boxes, self._first_node
        sides = self._both_ways.take(probes, axis=0).reshape(*rows.shape, -1)
        kdtree.extremes(*tree, *self._planes(cuts), sides, runner_up, top, rows)
        return _as_extremes(top, rows)

    def first_rungs(self, cuts: Cuts, ladders: Floats, enough: int) -> Floats:
        """For each member's last cut, the first bound on its ladder that leaves enough points."""
        normals, bounds = self._planes(cuts)
        tree = self._axes, self._points, self._boxes, self._first_node
        kdtree.first_rungs(*tree, normals, bounds, ladders, enough)
        return bounds[:, -1]

    def _planes(self, cuts: Cuts) -> tuple[Floats, Floats]:
        normals = self._directions.take(cuts.direction, axis=0) * cuts.sign[..., None]
        return normals, np.array(cuts.bound)


def _nested_boxes(points: Floats) -> tuple[Floats, Ints]:
    """The boxes of every node's children, and where each level's nodes start among them."""
    low = high = points
    levels: list[Floats] = []
    while not levels or low.shape[1] > kdtree.FAN:
        starts = np.arange(0, low.shape[1], kdtree.FAN)
        low, high = (
            np.minimum.reduceat(low, starts, axis=1),
            np.maximum.reduceat(high, starts, axis=1),
        )
        level = np.zeros((2, len(points), -(-len(starts) // kdtree.FAN) * kdtree.FAN))
        level[..., : len(starts)] = low, high
        levels.append(level.reshape(2, len(points), -1, kdtree.FAN).transpose(2, 0, 1, 3))
    first_node = np.cumsum([0, 0, *map(len, levels[:-1])])
    return np.ascontiguousarray(np.concatenate(levels)), first_node


class ScanIndex:
    """The points' projections on a short run of the directions, for members that use no others."""

    def __init__(self, points: Floats, directions: Floats, used: slice) -> None:
        self._points, self._directions, self._offset = points, directions[used], used.start
        count = points.shape[1]
        later = blocks(count, _POINTS_PER_RUN)[_KEPT_PROJECTIONS // _POINTS_PER_RUN :]
        self._runs = [slice(0, min(count, _KEPT_PROJECTIONS)), *later]
        self._first_run = self._project(self._runs[0])

    def extremes(self, cuts: Cuts, probes: Ints, runner_up: bool = False) -> Extremes:
        """The outermost points, along each probe, among those inside a member's cuts."""
        top, rows = _no_extremes(probes)
        arrays = (*self._local(cuts), np.array(cuts.bound), self._local_index(probes))
        for rows_in, values in self._projections():
            scan.extremes(
                values, rows_in.start, rows_in.stop - rows_in.start, *arrays, runner_up, top, rows
            )
        return _as_extremes(top, rows)

    def first_rungs(self, cuts: Cuts, ladders: Floats, enough: int) -> Floats:
        """For each member's last cut, the first bound on its ladder that leaves enough points."""
        counts = np.zeros(ladders.shape, dtype=np.int64)
        arrays = (*self._local(cuts), np.array(cuts.bound[:, :-1]))
        for rows_in, values in self._projections():
            scan.count_rungs(values, rows_in.stop - rows_in.start, *arrays, ladders, enough, counts)
            if counts[:, 0].min() >= enough:
                break
        counts[:, -1] = enough
        return np.asarray(ladders[np.arange(len(ladders)), np.argmax(counts >= enough, axis=1)])

    def _local(self, cuts: Cuts) -> tuple[Ints, Floats]:
        return self._local_index(cuts.direction), np.array(cuts.sign)

    def _local_index(self, direction: Ints) -> Ints:
        return np.array(direction - self._offset, dtype=np.int64, order="C")

    def _projections(self) -> Iterator[tuple[slice, Floats]]:
        """Only the first run is kept, which bounds the memory."""
        yield self._runs[0], self._first_run
        for later in self._runs[1:]:
            yield later, self._project(later)

    def _project(self, points: slice) -> Floats:
        return scan.project_tiles(self._points, points.start, points.stop, self._directions)


def _no_extremes(probes: Ints) -> tuple[Floats, Ints]:
    shape = len(probes), 2 * probes.shape[1]
    return np.full((*shape, 2), -np.inf), np.zeros(shape, dtype=np.int64)


def _as_extremes(top: Floats, rows: Ints) -> Extremes:
    top = top.reshape(len(top), -1, 2, 2)
    return Extremes(top[..., 0], top[..., 1], rows.reshape(top.shape[:3]))
