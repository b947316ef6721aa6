"""Questions that need a region's convex pieces: components, shadows and corners."""

import numpy as np

from polyra_geom import LPBackend, Polyhedron
from polyra_geom.arrays import Floats
from polyra_geom.convex import Convex
from polyra_geom.projection import project as project_piece
from polyra_geom.rounding import Rounded
from polyra_geom.vertices import vertices as piece_vertices
from polyra_logic.query.membership import holds
from polyra_logic.query.pieces import polytopes
from polyra_logic.tree.build import union_of
from polyra_logic.tree.hull import Hull
from polyra_logic.tree.names import NamesLike, chosen_names, positions
from polyra_logic.tree.region import Region

_SAME_POINT = 1e-9  # of the region's extent
_PROBES = 256
_PROBE_DISTANCE = 1e-4  # of a piece's width


def components(region: Region, max_terms: int) -> list[Region]:
    """The connected parts, in the order of their least corners."""
    if isinstance(region, Hull):
        return [] if region.is_empty() else [region]
    pieces = polytopes(region, max_terms)
    return [union_of(group, region.variables) for group in connected_groups(pieces)]


def connected_groups(pieces: list[Polyhedron]) -> list[list[Polyhedron]]:
    """Non-empty pieces, grouped by whether a path leads from one to the other."""
    import networkx as nx

    backend = LPBackend()
    ends = np.array([_convex(piece).bounds() for piece in pieces])
    groups = nx.utils.UnionFind(range(len(pieces)))
    for k, piece in enumerate(pieces):
        margin = _SAME_POINT * np.nan_to_num(np.abs(ends[k]), posinf=0).max(axis=0)
        near = ((ends[:k, 0] <= ends[k, 1] + margin) & (ends[:k, 1] >= ends[k, 0] - margin)).all(1)
        for j in np.flatnonzero(near).tolist():
            # Two convex sets are connected if one holds a point of the other's closure.
            meetings = (
                a.closure().intersect(b) for a, b in ((piece, pieces[j]), (pieces[j], piece))
            )
            if groups[j] != groups[k] and not all(map(backend.is_empty, meetings)):
                groups.union(j, k)
    found = sorted(map(sorted, groups.to_sets()), key=lambda g: ends[g, 0].min(axis=0).tolist())
    return [[pieces[k] for k in group] for group in found]


def project(region: Region, names: NamesLike, max_terms: int) -> Region:
    """The values of some variables for which the others can be chosen to lie inside."""
    if not region.variables:
        return region
    kept = chosen_names(names, region.variables)
    columns = positions(kept, region.variables).tolist()
    if isinstance(region, Hull) and region.image is None:
        return Hull(region.points[:, columns], kept)
    shadows = (project_piece(piece, columns) for piece in polytopes(region, max_terms))
    return union_of(dict.fromkeys(shadows), kept)


def vertices(region: Region, max_terms: int) -> Floats:
    """The corners of the closure, sorted."""
    if not region.variables:
        return np.empty((0, 0))
    pieces = [Rounded(_convex(piece)) for piece in polytopes(region, max_terms, disjoint=True)]
    corners = [piece_vertices(piece) for piece in pieces]
    found = np.concatenate([np.empty((0, len(region.variables))), *corners])
    if len(pieces) > 1 and len(found):
        found = _true_corners(region, pieces, found)
    return found[np.lexsort(found.T[::-1])] if found.size else found


def _true_corners(region: Region, pieces: list[Rounded], candidates: Floats) -> Floats:
    """The candidates at which the outer faces of the pieces meet in a single point."""
    from scipy.spatial import KDTree

    size = np.ptp(candidates, axis=0) + 1e-6 * np.abs(candidates).max(axis=0)
    size[size == 0] = 1
    twins = KDTree(candidates / size).query_pairs(_SAME_POINT, output_type="ndarray")
    candidates = np.delete(candidates, twins[:, 1], axis=0)
    normals: list[list[Floats]] = [[] for _ in candidates]
    solid = np.zeros(len(candidates), dtype=bool)
    rng = np.random.default_rng(0)

    def excess_in(piece: Rounded) -> Floats:
        A, b = piece.convex.polyhedron.A, piece.convex.polyhedron.b
        return np.asarray((candidates @ A.T - b) / (np.abs(A) @ size + 1e-300))

    alone = sum(1 * (excess_in(piece) <= _SAME_POINT).all(axis=1) for piece in pieces) == 1
    for piece in sorted(pieces, key=lambda piece: -piece.dimension):
        A, excess = piece.convex.polyhedron.A, excess_in(piece)
        for k in np.flatnonzero((excess <= _SAME_POINT).all(axis=1) & ~alone):
            solid[k] |= piece.dimension == len(size)
            if piece.dimension == len(size) or not solid[k] or _sticks_out(pieces, piece):
                touched = np.flatnonzero(excess[k] >= -_SAME_POINT).tolist()
                outer = [
                    row for row in touched if _is_outer(region, piece, row, candidates[k], rng)
                ]
                normals[k].extend(A[outer] * size / (np.abs(A[outer]) @ size)[:, None])
    rank = [np.linalg.matrix_rank(np.array(found), 1e-9) if found else 0 for found in normals]
    return np.asarray(candidates[alone | (np.array(rank) == len(size))])


def _sticks_out(pieces: list[Rounded], flat: Rounded) -> bool:
    """Whether a flat piece is more than a face of a full one."""
    point, full = flat.origin, (p.convex.polyhedron for p in pieces if p.dimension > flat.dimension)
    size = np.abs(point) + flat.convex.scale
    return not any((p.A @ point - p.b <= _SAME_POINT * np.abs(p.A) @ size).all() for p in full)


def _is_outer(
    region: Region, piece: Rounded, row: int, corner: Floats, rng: np.random.Generator
) -> bool:
    """Whether, next to a corner, some points just beyond one face lie outside the region."""
    if row not in piece.rows:
        return bool(piece.convex.flat[row])
    normal = piece.A[np.searchsorted(piece.rows, row)]
    outward = normal / (normal @ normal)
    steps = _PROBE_DISTANCE * rng.standard_normal((_PROBES, piece.dimension))
    steps -= np.outer(steps @ normal, outward)
    on_face = np.linalg.lstsq(piece.basis, corner - piece.origin)[0] + steps
    on_face = on_face[(on_face @ piece.A.T <= 1 + _SAME_POINT).all(axis=1)]
    beyond = piece.lift(on_face + 1e-3 * _PROBE_DISTANCE * outward)
    return not holds(region, beyond).all()


def _convex(piece: Polyhedron) -> Convex:
    convex = Convex.of(piece)
    assert convex is not None, "polytopes() gives no empty piece"
    return convex
