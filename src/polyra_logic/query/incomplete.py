"""Swarms and hulls on rows with empty cells, where an answer may be unknown."""

import numpy as np

from polyra_geom.core.arrays import Bools, Floats
from polyra_geom.points.point_hull import PointHull
from polyra_logic.query.swarms import swarm_holds
from polyra_logic.tree.hull import Hull
from polyra_logic.tree.swarm import Slabs, Swarm


def leaf_holds(leaf: Swarm | Hull, rows: Floats, unknown: bool, n_jobs: int | None) -> Bools:
    """Which rows lie inside, with `unknown` as the answer where their NaNs leave it open."""
    empty = np.isnan(rows)
    inside = np.empty(len(rows), dtype=bool)
    _, pattern = np.unique(np.packbits(empty, axis=1), axis=0, return_inverse=True)
    order = np.argsort(pattern.ravel(), kind="stable")
    for alike in np.split(order, np.cumsum(np.bincount(pattern.ravel()))[:-1]):
        columns, filled = empty[alike[0]], np.nan_to_num(rows[alike])
        if isinstance(leaf, Swarm):
            inside[alike] = swarm_holds(assuming(leaf, columns, unknown), filled, n_jobs)
        else:
            inside[alike] = _hull_holds(leaf, filled, columns, unknown)
    return inside


def assuming(swarm: Swarm, empty: Bools, unknown: bool) -> Swarm:
    """The swarm whose members all give the answer `unknown` where they need an empty column."""
    needs_empty = np.count_nonzero(swarm.directions[:, empty], axis=1) > 0

    def settled(slabs: Slabs, holds: bool) -> Slabs:
        open_ = needs_empty[slabs.direction] & (np.isfinite(slabs.lower) | np.isfinite(slabs.upper))
        lower, upper = (-np.inf, np.inf) if holds else (1.0, -1.0)
        return Slabs(
            slabs.direction,
            np.where(open_, lower, slabs.lower),
            np.where(open_, upper, slabs.upper),
        )

    conditions = settled(swarm.conditions, not unknown)
    consequents = settled(swarm.consequents, unknown)
    return Swarm(swarm.directions, conditions, consequents, names=swarm.variables)


def _hull_holds(hull: Hull, rows: Floats, empty: Bools, unknown: bool) -> Bools:
    """A row is surely outside if the cells that it has lie outside the hull's shadow on them."""
    known = ~empty if hull.image is None else ~hull.image[:-1][empty].any(axis=0)
    if known.all():
        return hull.depths(rows) <= 0
    if not (unknown and known.any()):
        return np.full(len(rows), unknown)
    return PointHull(hull.points[:, known]).depths(hull._mapped(rows)[:, known]) <= 0
