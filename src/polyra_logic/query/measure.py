"""Volumes and uniform samples."""

import math
from itertools import combinations

import numpy as np

from polyra_geom import BudgetError, EmptyError, Estimate, Polyhedron, UnboundedError
from polyra_geom.arrays import Bools, Floats, Seed, generator
from polyra_geom.convex import Convex
from polyra_geom.parallel import one_blas_thread
from polyra_geom.rounding import Rounded
from polyra_geom.sampling import Sampler
from polyra_geom.tolerance import noise
from polyra_geom.volume import is_exact
from polyra_geom.volume import volume as convex_volume
from polyra_logic.query.branching import Brancher
from polyra_logic.query.circuit import remembered
from polyra_logic.query.decide import is_empty
from polyra_logic.query.extent import envelope, is_endless_in_volume
from polyra_logic.query.independence import factors
from polyra_logic.query.intervals import intervals
from polyra_logic.query.particles import Particles
from polyra_logic.query.pieces import polytopes
from polyra_logic.tree.names import listed, positions
from polyra_logic.tree.options import check_count
from polyra_logic.tree.region import Region
from polyra_logic.tree.swarm import swarms_in

_MAX_PIECES = 300
_MAX_DISJOINT_PIECES = 2000
_MAX_DISJOINT_COLUMNS = 3
_MAX_COMPARED = 24
_OVERLAP_DRAWS = 1 << 15


def volume(region: Region, random_state: Seed) -> Estimate:
    """The volume in as many dimensions as the region has variables."""
    if not region.variables:
        return Estimate(0.0 if is_empty(region) else math.inf)
    rng, total = generator(random_state), Estimate(1.0)
    with one_blas_thread:
        parts = [_factor_volume(part, rng) for part in remembered(region, factors)]
    for part in parts:
        total *= part
    return total


def _factor_volume(region: Region, rng: np.random.Generator) -> Estimate:
    if len(region.variables) == 1:
        return Estimate(float(np.diff(intervals(region)).sum()))
    pieces = _widest_pieces(region, _MAX_PIECES)
    if pieces is None:
        try:
            around = None if is_empty(region) else envelope(region)
        except UnboundedError:
            if is_endless_in_volume(region):
                return Estimate(math.inf)
            raise
        if around is None or Rounded(around).dimension < len(region.variables):
            return Estimate(0.0)
        return Particles(region, around, rng).volume()
    if not pieces or pieces[0].dimension < len(region.variables):
        return Estimate(0.0)
    if not all(piece.convex.is_bounded for piece in pieces):
        return Estimate(math.inf)
    if len(pieces) <= _MAX_COMPARED and not any(
        _overlap(*pair) for pair in combinations(pieces, 2)
    ):
        return sum((convex_volume(piece, rng) for piece in pieces), Estimate(0.0))
    if all(map(is_exact, pieces)):
        cells = _widest_pieces(region, _MAX_DISJOINT_PIECES, disjoint=True)
        if cells is not None:
            return sum((convex_volume(cell, rng) for cell in cells), Estimate(0.0))
    total = convex_volume(pieces[0], rng)
    for k, piece in enumerate(pieces[1:], 1):
        new = float(_outside_all(pieces[:k], Sampler(piece, rng).points(_OVERLAP_DRAWS)).mean())
        error = math.sqrt((new * (1 - new) + 1 / _OVERLAP_DRAWS) / _OVERLAP_DRAWS)
        total += convex_volume(piece, rng) * Estimate(new, error)
    return total


def _overlap(first: Rounded, second: Rounded) -> bool:
    both = first.convex.polyhedron.intersect(second.convex.polyhedron)
    return Convex.of(Polyhedron(both.A, both.b, strict=True)) is not None


def sample(region: Region, n: int, random_state: Seed) -> Floats:
    """`n` uniform points, on the parts of the highest dimension."""
    check_count("n", n, 0)
    rng, points = generator(random_state), np.empty((n, len(region.variables)))
    if not region.variables and not is_empty(region):
        raise UnboundedError("TRUE is unbounded, so it has no uniform samples")
    with one_blas_thread:
        for part in remembered(region, factors):
            points[:, positions(part.variables, region.variables)] = _factor_sample(part, n, rng)
    return points


def _factor_sample(region: Region, n: int, rng: np.random.Generator) -> Floats:
    if len(region.variables) == 1 and (ends := intervals(region)).size:
        lengths = np.diff(ends)[:, 0]
        if 0 < lengths.sum() < math.inf:
            chosen = rng.choice(len(ends), n, p=lengths / lengths.sum())
            return rng.uniform(ends[chosen, :1], ends[chosen, 1:], (n, 1))
    disjoint = len(region.variables) <= _MAX_DISJOINT_COLUMNS
    pieces = _widest_pieces(region, _MAX_PIECES, disjoint=disjoint)
    if pieces:
        return _from_pieces(region, pieces, disjoint, n, rng)
    around = None if pieces == [] or is_empty(region) else envelope(region)
    if around is None:
        raise EmptyError("the region is empty, so it has no samples")
    return remembered(region, Brancher).in_region_order(Particles(region, around, rng).points(n))


def _from_pieces(
    region: Region, pieces: list[Rounded], disjoint: bool, n: int, rng: np.random.Generator
) -> Floats:
    """Draw from each piece by its volume, and keep a point only if no earlier piece holds it."""
    for piece in pieces:
        if not piece.convex.is_bounded:
            endless = np.isinf(piece.convex.bounds()).any(axis=0)
            names = listed([region.variables[column] for column in np.flatnonzero(endless)])
            raise UnboundedError(f"the region is unbounded in {names}; add a limit for it")
    samplers = [Sampler(piece, rng) for piece in pieces]
    weights = np.array([convex_volume(p, rng).value if len(pieces) > 1 else 1.0 for p in pieces])
    found = np.empty((0, len(region.variables)))
    while len(found) < n:
        counts = rng.multinomial(n - len(found), weights / weights.sum())
        drawn = [sampler.points(count) for sampler, count in zip(samplers, counts, strict=True)]
        if not disjoint:
            drawn = [points[_outside_all(pieces[:k], points)] for k, points in enumerate(drawn)]
        found = np.concatenate([found, *drawn])
    return rng.permutation(found) if len(pieces) > 1 else found


def _outside_all(pieces: list[Rounded], points: Floats) -> Bools:
    outside = np.ones(len(points), dtype=bool)
    size = np.abs(points).max(axis=0, initial=0)
    for piece in pieces:
        A, b = piece.convex.polyhedron.A, piece.convex.polyhedron.b
        outside[outside] = (points[outside] @ A.T > b + noise(A, b, size)).any(axis=1)
    return outside


def _widest_pieces(region: Region, most: int, *, disjoint: bool = False) -> list[Rounded] | None:
    """The convex pieces of the highest dimension; None if there are too many to list."""
    if swarms_in(region) and len(region.variables) > 1:
        return None
    try:
        pieces = polytopes(region, most, disjoint=disjoint)
    except BudgetError:
        return None
    rounded = [Rounded(convex) for piece in pieces if (convex := Convex.of(piece))]
    highest = max((piece.dimension for piece in rounded), default=0)
    return [piece for piece in rounded if piece.dimension == highest]
