"""Some of a table's rows, without a copy of the table."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from polyra_geom.core.arrays import Floats, Ints
from polyra_logic.data.partitions import InMemory, Partitions, Result

_MAX_LOADED_CELLS = 1 << 19  # 4 MiB; more rows are better read in blocks, on threads


class _Loaded:
    """Rows that are kept as columns, so that each visit only costs a copy."""

    def __init__(self, points: Floats) -> None:
        self._points, self.n_rows = points, points.shape[1]

    def reduce(
        self, visit: Callable[[Floats, int], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        return visit(self._points.copy(), 0)


class Selection:
    """Runs of rows, numbered afresh from 0. It can be visited as `Partitions` are.

    `edges` is sorted, and has the first row of each run and then the first row after it.
    """

    def __init__(
        self, parts: "Partitions | Selection | _Loaded", edges: Ints | None = None
    ) -> None:
        self._parts, self._edges = parts, edges
        self.n_rows: int = parts.n_rows if edges is None else int((edges[1::2] - edges[::2]).sum())

    @property
    def in_memory(self) -> bool:
        """Whether all the rows are in this process."""
        parts = self._parts
        if isinstance(parts, Selection):
            return parts.in_memory
        return isinstance(parts, InMemory | _Loaded)

    def loaded(self, width: int) -> "Selection":
        """The same rows, read once if they are few. Their columns can then not be reordered."""
        if not self.in_memory or self.n_rows * width > _MAX_LOADED_CELLS:
            return self
        first, *rest = self.reduce(lambda points, start: [points], operator.add)
        return Selection(_Loaded(np.hstack([first, *rest]) if rest else first))

    def split(self, edges: Ints) -> tuple["Selection", "Selection"]:
        """The rows in these runs, and the others."""
        return Selection(self, edges), Selection(self, np.concatenate([[0], edges, [self.n_rows]]))

    def reduce(
        self, visit: Callable[[Floats, int], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        """See `Partitions`."""
        if self._edges is None:
            return self._parts.reduce(visit, combine)
        before = np.concatenate([[0], np.cumsum(self._edges[1::2] - self._edges[::2])])
        visit_runs = partial(_visit_runs, self._edges, before, visit)
        combined: Result = self._parts.reduce(visit_runs, partial(_combine_found, combine))
        return combined


def edges_of(rows: Ints) -> Ints:
    """The runs that some sorted row numbers form."""
    return np.setxor1d(rows, rows + 1, assume_unique=True)


def _visit_runs(
    edges: Ints, before: Ints, visit: Callable[[Floats, int], Any], points: Floats, start: int
) -> Any:
    stop = start + points.shape[1]
    first, last = np.searchsorted(edges, [start, stop], side="right")
    lengths = np.diff(np.concatenate([[start], edges[first:last], [stop]]))
    chosen = np.repeat(np.arange(first, last + 1) % 2 == 1, lengths)
    if not chosen.any():
        return None
    place = before[first // 2] + (start - edges[first - 1] if first % 2 else 0)
    return visit(points.compress(chosen, axis=1), int(place))


def _combine_found(combine: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    return b if a is None else a if b is None else combine(a, b)
