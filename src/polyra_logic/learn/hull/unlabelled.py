"""With no negatives to exclude: the smallest bounded polytope found within a budget."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from polyra_geom import Polyhedron
from polyra_geom.core.arrays import Bools, Floats, Ints, unit_vectors
from polyra_geom.core.tolerance import ACCURACY, NEGLIGIBLE
from polyra_geom.points.enclosure import Encloser, Enclosure, Prices
from polyra_geom.points.span import Span, supporting
from polyra_geom.points.standardising import Standardiser
from polyra_geom.solve.convex import Convex
from polyra_logic.learn.rule.outline.fitted import MAX_SLANTED_COLUMNS

# They steer the search, whose time grows with them; the bounds hold all rows.
_WORKING_ROWS = 20_000
# The budget limits the facets here, so a price only drops those that cut off nothing.
_PRICES = Prices(facet=1e-4, coefficient=0.0, negligible=0.0)
_ROOM_TO_ROUND = 0.01  # of a width: a range this near is kept, as rounding tilts the other facets
_UNSEEN_CORNER = 0.02  # of a range: 2,500 uniform rows stop about this short of a square's corner
_DEAR = 1.1  # times the volume; a smaller saving does not pay for breaking the budget or a range
_MAX_CLIPPED_COLUMNS = 8  # in more, a slanted shape passes every range, and needs all the sides

WayOut: TypeAlias = Literal["overspend", "stick out", "none"]
"""What gives if the ranges take so many halfspaces that the volume grows by `_DEAR`: the budget, or
the ranges by an `_UNSEEN_CORNER`."""


class Needs(NamedTuple):
    """The fewest halfspaces that bound some rows, and the fewest that keep to their ranges."""

    bounded: int
    in_ranges: int


def halfspaces_needed(rows: Floats) -> Needs:
    """A simplex, or a box. Rows that lie in a flat need another simplex, across it."""
    return _needs(_span(rows))


def tightest_polytope(
    rows: Floats, ranges: Floats, budget: int, way_out: WayOut, rng: np.random.Generator
) -> Polyhedron:
    """A polytope around the rows. It keeps to the `ranges` (low, high) if the budget can pay."""
    span = _span(rows)
    rank, varying = span.along.shape[1], span.along.any(axis=1)
    across, fixed = span.across, np.eye(rows.shape[1])[~varying]
    if in_ranges := budget >= _needs(span).in_ranges:
        across, taken = _relations(span), 2 * rows.shape[1]
    else:
        fixed, taken = fixed[:0], rank + bool(rank)
    opposite = -across if 2 * len(across) + taken <= budget else -across.sum(axis=0)
    A = np.vstack([fixed, -fixed, across, opposite])
    if not rank:
        return supporting(unit_vectors(A), rows)
    # Where no column follows from others, keep the axes: data often has upright edges.
    centred, axes = (rows - span.middle)[:, varying], np.eye(rows.shape[1])[varying]
    spread = Standardiser(centred).scale
    along = axes.T / spread if len(axes) == rank else span.along
    search = _Search((centred @ along[varying]).T, budget - len(A), rng)
    if in_ranges:
        # Each standardised column, as a function on the flat.
        columns = (
            np.eye(rank) if len(axes) == rank else (search.points @ centred / spread / len(rows)).T
        )
        low, high = (ranges - span.middle)[:, varying] / spread
        normals, kept = search.within(
            np.vstack([-columns, columns]), np.concatenate([-low, high]), way_out
        )
        A = np.vstack([A, np.vstack([-axes, axes])[kept]])
    else:
        normals = search.unconfined()
    A = np.vstack([A, normals @ along.T])
    A /= np.linalg.norm(A, axis=1, keepdims=True)
    return supporting(A[np.sort(np.unique(A + 0.0, axis=0, return_index=True)[1])], rows)


def _span(rows: Floats) -> Span:
    """A column that varies only by rounding counts as constant, or it would blur the others."""
    constant = np.ptp(rows, axis=0) <= NEGLIGIBLE * np.abs(rows[0])
    return Span(np.where(constant, rows[0], rows))


def _relations(span: Span) -> Floats:
    """The normals of the flat, but for those of constant columns."""
    return span.across[span.across[:, span.along.any(axis=1)].any(axis=1)]


def _needs(span: Span) -> Needs:
    (d, rank), across, relations = span.along.shape, len(span.across), len(_relations(span))
    return Needs(across + bool(across) + rank + bool(rank), 2 * d + relations + bool(relations))


class _Search:
    """Normals of small polytopes around points of full rank, which come as columns."""

    def __init__(self, points: Floats, budget: int, rng: np.random.Generator) -> None:
        self.points, self._budget, self._rng = points, budget, rng
        self._working = rng.permutation(points.shape[1])[:_WORKING_ROWS]

    def unconfined(self) -> Floats:
        """The best normals, however far the polytope's corners reach."""
        d = len(self.points)
        # A box whose upper facets are merged in groups is bounded with any budget from d + 1.
        groups = np.arange(d) % min(self._budget - d, d)
        merged = np.eye(groups.max() + 1)[groups].T / np.ptp(self.points, axis=1)
        start = np.vstack([-np.eye(d), merged])
        if d > MAX_SLANTED_COLUMNS:
            return np.vstack([start, self._principal_axes()])[: self._budget]
        encloser = self._encloser(self._working)
        found = [encloser.around(start)]
        for normals in (
            start,
            encloser.first_guess(),
        ):  # grow from a plain start, shrink a rich one
            shape = encloser.within(encloser.best(normals, add=False), self._budget)
            shape = _grown(encloser, shape, self._budget)
            found.append(encloser.measured(shape.A, shape.b))
        return self._settled_on_all(_smallest(found, self._budget))

    def within(self, sides: Floats, limits: Floats, way_out: WayOut) -> tuple[Floats, Ints]:
        """The best normals where `sides @ x <= limits` must hold, and the sides that this takes."""
        d, spare, every = len(self.points), self._budget - len(sides), np.arange(len(sides))
        if d > MAX_SLANTED_COLUMNS:
            return self._principal_axes()[:spare], every
        boxed = self._encloser(self._working, unit_vectors(sides))
        box = boxed.around(sides)
        normals = self._settled_on_all(_grown(boxed, box, len(box.b) + spare), boxed.pinned)
        best = normals[~boxed.is_pinned(normals)][:spare], every
        if d > _MAX_CLIPPED_COLUMNS and spare <= d:
            return best
        free = self._encloser(self._working)

        def cost(option: tuple[Floats, Ints]) -> float:
            A = np.vstack([option[0], sides[option[1]]])
            return free.measured(A, self._reach(A)).volume

        # The box with its corners cut is no match for a slanted shape with its corners clipped.
        normals, sharp = self.unconfined(), None
        while True:
            A, b = np.vstack([normals, sides]), np.concatenate([self._reach(normals), limits])
            beyond = free.extensions_without(free.measured(A, b), len(normals) + every)
            kept = every[beyond > -_ROOM_TO_ROUND]
            if len(normals) + len(kept) <= self._budget:
                best = min(best, (normals, kept), key=cost)
                break
            if not sharp and way_out == "overspend":
                sharp = normals, kept
            elif not sharp and way_out == "stick out" and beyond.max() <= _UNSEEN_CORNER:
                sharp = normals, np.argsort(-beyond)[: self._budget - len(normals)]
            fewer = free.within(free.around(normals), self._budget - len(kept))
            if len(fewer.b) >= len(normals):
                break
            normals = self._settled_on_all(fewer)
        return sharp if sharp and _DEAR * cost(sharp) < cost(best) else best

    def _reach(self, normals: Floats) -> Floats:
        return np.array([(normal @ self.points).max() for normal in normals])

    def _principal_axes(self) -> Floats:
        axes = np.linalg.eigh(self.points @ self.points.T)[1].T  # the thinnest directions first
        return np.stack([axes, -axes], axis=1).reshape(-1, len(axes))

    def _encloser(self, chosen: Ints, pinned: Floats | None = None) -> "_PinningEncloser":
        return _PinningEncloser(self.points[:, chosen], pinned, self._rng)

    def _settled_on_all(self, shape: Enclosure, pinned: Floats | None = None) -> Floats:
        """The normals after settling again, now with the rows that stick out."""
        if len(self._working) == self.points.shape[1]:
            return shape.A
        outside = np.flatnonzero((shape.A @ self.points > shape.b[:, None]).any(axis=0))
        encloser = self._encloser(np.union1d(self._working, outside), pinned)
        shape = encloser.around(shape.A)
        return _smallest([shape, encloser.settle(shape)], self._budget).A


class _PinningEncloser(Encloser):
    """Never turns the facets that have the `pinned` unit normals."""

    def __init__(self, points: Floats, pinned: Floats | None, rng: np.random.Generator) -> None:
        super().__init__(points, ACCURACY * np.ptp(points, axis=1), _PRICES, rng)
        self.pinned = np.empty((0, len(points))) if pinned is None else pinned

    def is_pinned(self, normals: Floats) -> Bools:
        return np.asarray((normals @ self.pinned.T > 1 - NEGLIGIBLE).any(axis=1))

    def turned(
        self, shape: Enclosure, places: Ints, normals: Floats, credits: Floats
    ) -> tuple[Enclosure, Ints]:
        credits = np.where(self.is_pinned(shape.A[places]), -np.inf, credits)
        return super().turned(shape, places, normals, credits)


def _grown(encloser: Encloser, shape: Enclosure, budget: int) -> Enclosure:
    while len(shape.b) < budget and (more := encloser.with_more_facets(shape)):
        shape = more
    return shape


def _smallest(shapes: list[Enclosure], budget: int) -> Enclosure:
    """The first is known to be bounded and within the budget."""

    def allowed(shape: Enclosure) -> bool:
        convex = Convex.of(Polyhedron(shape.A, np.ones(len(shape.b))))  # only the normals decide
        return len(shape.b) <= budget and convex is not None and convex.is_bounded

    return min([shapes[0], *filter(allowed, shapes[1:])], key=lambda shape: shape.volume)
