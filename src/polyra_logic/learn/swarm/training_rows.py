"""Which rows shape a swarm. Copies and strays do not, but the swarm is stretched to hold them.

A copy would cover its original when that is left out, and a stray would set the scale of every
direction and draw the conditions out into empty space.
"""

from typing import NamedTuple

import numpy as np

from polyra_geom.core.arrays import Floats, Ints
from polyra_logic.data.options import check_magnitudes
from polyra_logic.data.partitions import InMemory, Partitions
from polyra_logic.learn.relatives import find_relatives
from polyra_logic.learn.swarm.columns import Columns, Ends
from polyra_logic.learn.swarm.selection import Selection, edges_of
from polyra_logic.learn.swarm.settings import Settings

_CELLS_PER_SEARCH = 1 << 22  # small partitions are searched together, up to 32 MiB
_STRAY_ROUNDS = 3  # a far stray hides nearer ones


class TrainingRows:
    """A table, sorted out for a fit.

    Attributes:
        order: For each column of the selections, its place in the table.
        core: The rows that shape the swarm.
        others: The rows that it must hold as well.
        columns: Statistics of the core.
        n_distinct: The number of rows, with copies counted once.
        n_blocks: Into how many nearly independent stretches a log falls; None if it is no log.
    """

    def __init__(self, parts: Partitions, settings: Settings) -> None:
        """This sets the `order` of `parts`."""
        distinct, copies = Selection(parts), None
        ends = Ends.of(distinct)
        magnitude = np.maximum(-ends.low, ends.high)
        check_magnitudes(magnitude, parts.names)
        found = _search(parts)
        if len(found.copies):
            copies, distinct = distinct.split(found.copies)
            ends = Ends.of(distinct)
        self.n_distinct = distinct.n_rows
        self.n_blocks = found.n_blocks if found.n_blocks < self.n_distinct else None
        settings.check_rows(parts.n_rows, self.n_distinct)

        self.order = parts.order = order = ends.order(self.n_distinct)
        self.core = distinct.loaded(len(order))
        self.others = [copies] if copies and not found.exact else []
        self.columns = Columns(self.core, ends.reordered(order))
        self.columns.magnitude = magnitude[order]
        self._set_strays_aside(settings.most_strays(self.n_distinct))

    def columns_of(self, part: Selection) -> Columns:
        """Statistics of some of the rows."""
        return Columns(part, Ends.of(part), self.columns)

    def _set_strays_aside(self, most: int) -> None:
        distinct, strays = self.core, np.empty(0, dtype=np.int64)
        for _ in range(_STRAY_ROUNDS):
            if not (most and len(found := self.columns.strays(self.core, most))):
                break
            # `found` is numbered within the core, which skips the earlier strays.
            found += np.searchsorted(strays - np.arange(len(strays)), found, side="right")
            strays = np.sort(np.concatenate([strays, found]))
            self.core = distinct.split(edges_of(strays))[1].loaded(len(self.order))
            self.columns, most = self.columns_of(self.core), most - len(found)
        if len(strays):
            self.others.append(Selection(distinct, edges_of(strays)).loaded(len(self.order)))


class _Found(NamedTuple):
    """The runs of rows that are copies, whether all are exact, and the independent stretches."""

    copies: Ints
    exact: bool
    n_blocks: int


class _Waiting(NamedTuple):
    """Rows that are too few to be searched by themselves."""

    rows: Floats
    start: int


def _search(parts: Partitions) -> _Found:
    if isinstance(parts, InMemory):
        return _searched(_Waiting(parts.rows, 0))
    found = parts.reduce(_enter, _join)
    copies, exact, counts = zip(*map(_searched, found), strict=True)
    return _Found(np.concatenate(copies), all(exact), sum(counts))


def _enter(points: Floats, start: int) -> list[_Found | _Waiting]:
    return [_searched_if_large(_Waiting(points.T, start))]


def _join(a: list[_Found | _Waiting], b: list[_Found | _Waiting]) -> list[_Found | _Waiting]:
    last, first = a[-1], b[0]
    if isinstance(last, _Waiting) and isinstance(first, _Waiting):
        middle = [_searched_if_large(_Waiting(np.vstack([last.rows, first.rows]), last.start))]
    else:
        middle = [last, first]
    joined = [*a[:-1], *middle, *b[1:]]
    # Only the ends can still grow, so no more rows than theirs are passed on.
    return [*joined[:1], *map(_searched, joined[1:-1]), *joined[1:][-1:]]


def _searched_if_large(part: _Waiting) -> _Found | _Waiting:
    return _searched(part) if part.rows.size >= _CELLS_PER_SEARCH else part


def _searched(part: _Found | _Waiting) -> _Found:
    if isinstance(part, _Found):
        return part
    relatives = find_relatives(part.rows)
    n_blocks = relatives.n_blocks or relatives.n_distinct
    if relatives.original is None:
        return _Found(np.empty(0, dtype=np.int64), True, n_blocks)
    copies = np.flatnonzero(relatives.original != np.arange(relatives.n_rows))
    exact = all(np.array_equal(column, column[relatives.original]) for column in part.rows.T)
    return _Found(part.start + edges_of(copies), exact, n_blocks)
