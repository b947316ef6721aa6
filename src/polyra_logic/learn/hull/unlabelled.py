"""With no negatives to exclude: the smallest bounded polytope found within a budget."""

import numpy as np

from polyra_geom import BudgetError, Polyhedron
from polyra_geom.arrays import Floats
from polyra_geom.convex import Convex
from polyra_geom.enclosure import Encloser, Enclosure, Prices
from polyra_geom.span import Span, supporting
from polyra_logic.learn.rule.outline.fitted import MAX_SLANTED_COLUMNS

_WORKING_ROWS = 20_000
_PRICES = Prices(facet=1e-4, coefficient=0.0, negligible=0.0)


def fewest_halfspaces(rows: Floats) -> int:
    """A simplex; and one more if the rows lie in a flat, which then needs a simplex of its own."""
    span = Span(rows)
    return len(rows.T) + bool(span.along.size) + bool(len(span.across))


def tightest_polytope(rows: Floats, budget: int, rng: np.random.Generator) -> Polyhedron:
    """A polytope around the rows."""
    if budget < (least := fewest_halfspaces(rows)):
        raise BudgetError(
            f"a bounded polytope around these rows of {rows.shape[1]} columns needs at least "
            f"{least} halfspaces, but max_halfspaces allows {budget}"
        )
    span = Span(rows)
    across, rank = span.across, span.along.shape[1]
    if 2 * len(across) + bool(rank) * (rank + 1) <= budget:
        across = np.vstack([across, -across])
    else:
        across = np.vstack([across, -across.sum(axis=0)])
    # Where no column follows from others, keep the axes: data often has upright edges.
    varying = span.along.any(axis=1)
    along = span.along
    if varying.sum() == rank:
        along = np.eye(rows.shape[1])[:, varying] / rows[:, varying].std(axis=0)
    points = ((rows - span.middle) @ along).T
    normals = _normals(points, budget - len(across), rng) @ along.T if rank else across[:0]
    A = np.vstack([across, normals])
    return supporting(A / np.linalg.norm(A, axis=1, keepdims=True), rows)


def _normals(points: Floats, budget: int, rng: np.random.Generator) -> Floats:
    d, n = points.shape
    # A box whose upper facets are merged in groups is bounded with any budget from d + 1.
    groups = np.arange(d) % min(budget - d, d)
    start = np.vstack([-np.eye(d), np.eye(groups.max() + 1)[groups].T / np.ptp(points, axis=1)])
    if d > MAX_SLANTED_COLUMNS:
        axes = np.linalg.eigh(points @ points.T)[1].T  # the thinnest directions first
        return np.vstack([start, np.stack([axes, -axes], axis=1).reshape(-1, d)])[:budget]
    working = rng.permutation(n)[:_WORKING_ROWS]
    encloser = _encloser(points[:, working], rng)
    found = [encloser.around(start)]
    for normals in (
        start,
        encloser.first_guess(),
    ):  # grow from a plain start, shrink from a rich one
        shape = encloser.within(encloser.best(normals, add=False), budget)
        while len(shape.b) < budget and (more := encloser.with_more_facets(shape)):
            shape = more
        found.append(encloser.measured(shape.A, shape.b))
    best = _smallest(found, budget)
    if n > _WORKING_ROWS:  # settle again, now with the rows that stick out
        outside = np.flatnonzero((best.A @ points > best.b[:, None]).any(axis=0))
        encloser = _encloser(points[:, np.union1d(working, outside)], rng)
        best = encloser.around(best.A)
        best = _smallest([best, encloser.settle(best)], budget)
    return best.A


def _encloser(points: Floats, rng: np.random.Generator) -> Encloser:
    return Encloser(points, 1e-9 * np.ptp(points, axis=1), _PRICES, rng)


def _smallest(shapes: list[Enclosure], budget: int) -> Enclosure:
    """The first is known to be bounded and within the budget."""

    def allowed(shape: Enclosure) -> bool:
        convex = Convex.of(Polyhedron(shape.A, shape.b))
        return len(shape.b) <= budget and convex is not None and convex.is_bounded

    return min([shapes[0], *filter(allowed, shapes[1:])], key=lambda shape: shape.volume)
