"""Eq. 26 for a swarm: conjoin one clause at a time, best first, and distribute it."""

from collections import deque

import numpy as np

from polyra_geom.arrays import Bools, Floats, Ints
from polyra_logic.abstraction.cloud import Cloud, Piece
from polyra_logic.abstraction.gaps import widest_gap
from polyra_logic.query.membership import holds
from polyra_logic.query.swarms import with_members
from polyra_logic.tree.swarm import Slabs, Swarm

MAX_PIECES = 96
_MAX_CLAUSES = 4096
_JUDGES = 160  # points outside the swarm, on which clauses are compared
_EMPTIED_ROWS = 12  # a cut counts if evenly spread rows would put this many into it


def split_at_gaps(points: Floats, cloud: Cloud) -> list[Ints]:
    """Groups of the points, split for as long as a clear gap runs through one."""
    waiting = deque([np.arange(points.shape[1])])
    done: list[Ints] = []
    while waiting:
        rows = waiting.popleft()
        room = len(waiting) + len(done) < MAX_PIECES // 2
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
    waiting = deque(cloud.enclose(rows) for rows in groups)
    done: list[Piece] = []
    while waiting:
        piece = waiting.popleft()
        room = len(waiting) + len(done) < MAX_PIECES
        member = _best_clause(cloud, clauses, piece) if room else None
        parts = [] if member is None else _distribute(cloud, clauses, member, piece)
        if len(parts) > 1:
            waiting.extend(parts)
        else:
            done.append(piece)
    return done


def _best_clause(cloud: Cloud, swarm: Swarm, piece: Piece) -> int | None:
    """The member that cuts most from a piece, if that is enough, and parts its rows."""
    points, volumes = piece.shape.cast.points()
    points = cloud.on_levels(points)
    rows = cloud.in_units(points)
    outside = np.flatnonzero(~holds(swarm, rows, 1) & (cloud.depth(piece.shape, points) <= 0))
    share = volumes[outside].sum() / volumes.sum()
    prices = cloud.prices(len(piece.rows))
    enough = max(cloud.max_growth / 5, prices.facet) + _EMPTIED_ROWS / len(piece.rows)
    if share < enough:
        return None
    running = np.cumsum(volumes[outside])
    judges = outside[np.searchsorted(running, (np.arange(_JUDGES) + 0.5) / _JUDGES * running[-1])]
    values = swarm.directions @ rows[judges].T
    cut = (_within(swarm.conditions, values) & ~_within(swarm.consequents, values)).mean(axis=1)
    own_rows = cloud.in_units(cloud.points[:, piece.rows])
    for member in np.argsort(-cut)[:8]:
        if cut[member] * share < enough:
            break
        if not swarm.member_polyhedra(member)[0].contains(own_rows).all():
            return int(member)
    return None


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
    cuts = np.concatenate([condition.A, -condition.A, consequent.A])[:, cloud.varying] * cloud.scale
    normals = np.concatenate([piece.shape.A, cuts])
    return [cloud.enclose(piece.rows[term == t], normals, add=False) for t in np.unique(term)]
