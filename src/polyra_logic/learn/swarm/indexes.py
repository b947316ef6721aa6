"""Where members' questions about the rows are answered: in memory, or partition by partition."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from polyra_geom.core.arrays import Floats, Ints
from polyra_logic.learn.swarm.columns import Columns
from polyra_logic.learn.swarm.directions import BLOCK
from polyra_logic.learn.swarm.extremes import (
    Cuts,
    Extremes,
    PointIndex,
    ScanIndex,
    TreeIndex,
    merge_extremes,
    put_outermost_first,
)
from polyra_logic.learn.swarm.selection import Selection

_LEAST_TREE_ROWS = 1000, 3000, 6000, 60_000, 1_800_000
"""For one column, two, and so on: the rows from which a tree was measured to beat a scan."""
MAX_TREE_COLUMNS = len(_LEAST_TREE_ROWS)  # in more, a tree's boxes rule out too little


def tree_pays(n_rows: int, width: int) -> bool:
    """Whether a k-d tree beats a scan. Both give the same swarm, up to rounding."""
    return width <= MAX_TREE_COLUMNS and n_rows >= _LEAST_TREE_ROWS[width - 1]


def centred_points(parts: Selection, middle: Floats) -> Floats:
    """All the rows of a table in memory, centred, as columns."""
    points = np.empty((len(middle), parts.n_rows))

    def fill(block: Floats, start: int) -> None:
        np.subtract(block, middle[:, None], out=points[:, start : start + block.shape[1]])

    parts.reduce(fill, lambda first, second: None)
    return points


@dataclass(frozen=True)
class PartitionedIndex:
    """Answers with one pass over the partitions. Only extremes and counts leave a worker."""

    parts: Selection
    columns: Columns
    directions: Floats

    def extremes(self, cuts: Cuts, probes: Ints, runner_up: bool = False) -> Extremes:
        """See `PointIndex`."""
        visit = partial(_extremes, self.columns, self.directions, cuts, probes, runner_up)
        return self.parts.reduce(visit, merge_extremes)

    def counts(self, cuts: Cuts, ladders: Floats, enough: int) -> Ints:
        """See `PointIndex`."""
        visit = partial(_counts, self.columns, self.directions, cuts, ladders, enough)
        return self.parts.reduce(visit, np.add)


def index_maker(
    points: Floats, columns: Columns, directions: Floats, n_jobs: int | None
) -> Callable[[slice], PointIndex]:
    """Takes over centred points, and gives an index over them for any block of directions."""
    if tree_pays(*points.shape[::-1]):
        tree = TreeIndex(points, directions, columns.whitening, n_jobs)
        return lambda used: tree
    return partial(
        ScanIndex, points, put_outermost_first(points, columns.whitening, n_jobs), directions
    )


def _local_indexes(
    columns: Columns, directions: Floats, points: Floats, used: Ints
) -> Iterator[tuple[PointIndex, Ints]]:
    """Indexes over one partition, each with the questions that it answers."""
    points -= columns.middle[:, None]
    size = len(directions) if tree_pays(*points.shape[::-1]) else BLOCK
    index_for = index_maker(points, columns, directions, 1)
    for block in np.unique(used // size).tolist():
        yield (
            index_for(slice(block * size, (block + 1) * size)),
            np.flatnonzero(used // size == block),
        )


def _extremes(
    columns: Columns,
    directions: Floats,
    cuts: Cuts,
    probes: Ints,
    runner_up: bool,
    points: Floats,
    start: int,
) -> Extremes:
    shape = (*probes.shape, 2)
    first, second, row = np.empty(shape), np.empty(shape), np.empty(shape, dtype=np.int64)
    for index, asked in _local_indexes(columns, directions, points, probes[:, 0]):
        first[asked], second[asked], row[asked] = index.extremes(
            cuts.part(asked), probes[asked], runner_up
        )
    return Extremes(first, second, row + start)


def _counts(
    columns: Columns,
    directions: Floats,
    cuts: Cuts,
    ladders: Floats,
    enough: int,
    points: Floats,
    start: int,
) -> Ints:
    counts = np.empty(ladders.shape, dtype=np.int64)
    for index, asked in _local_indexes(columns, directions, points, cuts.direction[:, 0]):
        counts[asked] = index.counts(cuts.part(asked), ladders[asked], enough)
    return counts
