"""Eq. 26 for a swarm: conjoin one clause at a time, best first, and distribute it."""

from collections import deque

import numpy as np

from polyra_geom.core.arrays import Bools, Floats, Ints
from polyra_geom.core.tolerance import ACCURACY
from polyra_geom.points.rays import Rays
from polyra_logic.data.names import Names
from polyra_logic.learn.rule.outline.cloud import Cloud, Piece
from polyra_logic.learn.rule.outline.gaps import widest_gap
from polyra_logic.learn.swarm.fit import fit_swarm
from polyra_logic.query.membership import holds
from polyra_logic.query.swarms import with_members
from polyra_logic.tree.swarm import Slabs, Swarm

MAX_PIECES = 96
_MAX_CLAUSES = 4096
_LOCAL_MEMBERS = 1000
_MAX_LOCAL_DIMENSION = 3
_MIN_LOCAL_ROWS = 200
_CLAUSES_TRIED = 8
_JUDGES = 160  # points outside the swarm, on which clauses are compared
_EMPTIED_ROWS = 12  # a cut counts if evenly spread rows would put this many into it
_MISSING_ROWS = 8  # and rows as dense as those beside it this many; in a thin tail, gaps are chance


def split_at_gaps(points: Floats, cloud: Cloud) -> list[Ints]:
    """Groups of the points, split for as long as a clear gap runs through one."""
    waiting = deque([np.arange(points.shape[1])])
    done: list[Ints] = []
    most = max(8, MAX_PIECES // 2 // (1 + len(points) // 6))  # wide pieces are long to read
    while waiting:
        rows = waiting.popleft()
        room = len(waiting) + len(done) + 1 < most
        side = widest_gap(points[:, rows], cloud.cell, cloud.rng) if room else None
        if side is None:
            done.append(rows)
        else:
            waiting.extend([rows[side], rows[~side]])
    return done


def carve(cloud: Cloud, swarm: Swarm) -> list[Piece]:
    """Pieces that hold the rows, and from which no clause of the swarm cuts much."""
    # Members are drawn independently, so a few thousand show all that a short rule can.
    clauses = with_members(swarm, slice(None, None, len(swarm) // _MAX_CLAUSES + 1))
    groups = split_at_gaps(cloud.points, cloud)
    whole = [cloud.enclose(rows) for rows in groups]
    waiting = deque(whole)
    done: list[Piece] = []
    while waiting:
        piece = waiting.popleft()
        room = len(waiting) + len(done) < MAX_PIECES
        detail = cloud.least_detail([piece], [piece, *waiting, *done])
        parts = _cut(cloud, clauses, piece, detail) if room else []
        local = cloud.dimension <= _MAX_LOCAL_DIMENSION and len(piece.rows) >= _MIN_LOCAL_ROWS
        if room and local and not parts and piece not in whole:
            parts = _cut(cloud, _local_swarm(cloud, piece, swarm.variables), piece, detail)
        if parts:
            waiting.extend(parts)
        else:
            done.append(piece)
    return done


def _local_swarm(cloud: Cloud, piece: Piece, names: Names) -> Swarm:
    """Members fitted to one piece. They see deeper into a gap that the swarm has opened."""
    rows = cloud.in_units(cloud.points[:, piece.rows])
    return fit_swarm(
        dict(zip(names, rows.T, strict=True)),
        n_members=_LOCAL_MEMBERS,
        n_conditions=3,
        coverage=1 - _EMPTIED_ROWS / 2 / len(rows),
        random_state=cloud.rng,
        n_jobs=1,
    )


def _cut(cloud: Cloud, swarm: Swarm, piece: Piece, detail: float) -> list[Piece]:
    """The piece under the clause that cuts deepest into the hull of its rows, if that is enough."""
    own_rows = cloud.in_units(cloud.points[:, piece.rows])
    points, volumes = piece.shape.cast.filling
    points = cloud.on_levels(points)
    rows = cloud.in_units(points)
    outside = np.flatnonzero(~holds(swarm, rows, 1) & (cloud.depth(piece.shape, points) <= 0))
    enough = max(cloud.max_growth / 5, cloud.prices(len(own_rows)).facet, detail)
    enough += _EMPTIED_ROWS / len(own_rows)
    share = volumes[outside].sum() / volumes.sum()
    if share < enough:
        return []
    running = np.cumsum(volumes[outside])
    judges = outside[np.searchsorted(running, (np.arange(_JUDGES) + 0.5) / _JUDGES * running[-1])]
    # Corners beyond the hull are for facets to cut, not for new pieces.
    judges = judges[cloud.encloser(piece.rows).surround(points[:, judges])]
    values = swarm.directions @ rows[judges].T
    cuts = _within(swarm.conditions, values) & ~_within(swarm.consequents, values)
    taken = share * cuts.sum(axis=1) / _JUDGES
    best = np.argsort(-taken)[:_CLAUSES_TRIED]
    # A winding gap is cut by several clauses, each of which takes little.
    if share * cuts[best].any(axis=0).sum() / _JUDGES < enough:
        return []
    best = best[taken[best] > enough / _CLAUSES_TRIED]
    if not len(best):
        return []
    cut = cuts[best].any(axis=0)
    density = _density_beside(
        points[:, judges[cut]], cloud.points[:, piece.rows], piece.shape.cast.rays
    )
    missing = cuts[best][:, cut] @ density * (running[-1] / _JUDGES)
    for member in best[missing > _MISSING_ROWS].tolist():
        if parts := _distribute(cloud, swarm, member, piece):
            return parts
    return []


def _density_beside(places: Floats, rows: Floats, rays: Rays) -> Floats:
    """The rows in a unit of volume, around the row that is nearest to each place."""
    whitening = np.linalg.inv(rays.frame)
    rows, places = (whitening @ (points - rays.origin[:, None]) for points in (rows, places))
    lengths = (rows * rows).sum(axis=0)
    nearest = (lengths - 2 * places.T @ rows).argmin(axis=1)
    nearest, owner = np.unique(nearest, return_inverse=True)
    squares = lengths - 2 * rows[:, nearest].T @ rows + lengths[nearest, None]
    rank = min(_EMPTIED_ROWS, len(lengths) - 1)
    reach = (
        np.maximum(np.partition(squares, rank)[:, rank], ACCURACY) * 1.0001
    )  # ties count in full
    volume = rays.ball_volume * reach ** (len(rows) / 2)
    return np.asarray(((squares <= reach[:, None]).sum(axis=1) / volume)[owner])


def _within(slabs: Slabs, values: Floats) -> Bools:
    along = values[slabs.direction]
    return np.asarray(
        ((along >= slabs.lower[..., None]) & (along <= slabs.upper[..., None])).all(1)
    )


def _distribute(cloud: Cloud, swarm: Swarm, member: int, piece: Piece) -> list[Piece]:
    """The piece under one clause: outside the first condition, outside the next, ..., in all."""
    condition, consequent = swarm.member_polyhedra(member)
    rows = cloud.in_units(cloud.points[:, piece.rows])
    broken = np.vstack([condition.b[:, None] < condition.A @ rows.T, np.ones(len(rows), bool)])
    term = broken.argmax(axis=0)
    if term.min() == term.max():
        return []
    cuts = np.concatenate([condition.A, -condition.A, consequent.A])[:, cloud.varying] * cloud.scale
    normals = np.concatenate([piece.shape.A, cuts])
    return [cloud.enclose(piece.rows[term == t], normals, add=False) for t in np.unique(term)]
