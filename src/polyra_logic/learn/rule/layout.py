"""Convex pieces as a tree that reads well: what they share stands once, and ranges come first."""

from collections import Counter
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from polyra_geom import Polyhedron
from polyra_geom.core.arrays import Ints
from polyra_logic.data.names import Names
from polyra_logic.tree.build import halfspaces_of, union_of
from polyra_logic.tree.nodes import And, Or, join
from polyra_logic.tree.region import Region

_Line: TypeAlias = tuple[bytes, tuple[tuple[bool, float, bool], ...]]
"""A sum, and for each of its ends the side, the bound and whether it is strict."""


def factored(
    pieces: list[Polyhedron], names: Names, within: Callable[[Polyhedron, Polyhedron], bool]
) -> Region:
    """The union of the pieces. A line that several have, and all obey, stands once before them."""
    pieces = sorted(map(in_reading_order, pieces), key=_lowest_corner)
    if len(pieces) < 2:
        return union_of(pieces, names)
    lines = [_lines_of(piece) for piece in pieces]
    shared: dict[_Line, Polyhedron] = {}
    for line, count in Counter(line for own in lines for line in own).items():
        rows = next(p.take(own[line]) for p, own in zip(pieces, lines, strict=True) if line in own)
        others = [p for p, own in zip(pieces, lines, strict=True) if line not in own]
        # A range costs no term more in front, even if only one piece has all of it.
        wanted = count > 1 or (np.count_nonzero(rows.A) == len(rows) == 2)
        if wanted and all(_plainly_within(p, rows) or within(p, rows) for p in others):
            shared[line] = rows
    if not shared:
        return union_of(pieces, names)
    common = in_reading_order(Polyhedron.intersect(*shared.values()))
    said = set(halfspaces_of(common, names))
    rest = [[h for h in halfspaces_of(piece, names) if h not in said] for piece in pieces]
    choice = [join(Or, (join(And, own) for own in rest))] if all(rest) else []
    return And(*halfspaces_of(common, names), *choice)


def count_facets(pieces: list[Polyhedron]) -> int:
    """What `max_halfspaces` limits."""
    return sum(map(len, pieces))


def in_reading_order(piece: Polyhedron) -> Polyhedron:
    """Single variables come first, and the two ends of a chain stand together."""
    keys = []
    for a in piece.A:
        used = np.flatnonzero(a)
        sign = np.sign(a[used[:1]])
        keys.append((len(used), used.tolist(), (a[used] * sign).tolist(), sign.tolist()))
    return piece.take(np.array(sorted(range(len(keys)), key=keys.__getitem__), dtype=np.intp))


def _lines_of(piece: Polyhedron) -> dict[_Line, Ints]:
    """Each line, with the places of its ends among the piece's halfspaces."""
    upper = piece.A[np.arange(len(piece)), (piece.A != 0).argmax(axis=1)] > 0
    places: dict[bytes, list[int]] = {}
    for k, a in enumerate(piece.A):
        places.setdefault(((a if upper[k] else -a) + 0.0).tobytes(), []).append(k)
    return {
        (total, tuple((upper[k], piece.b[k], piece.strict[k]) for k in ends)): np.array(ends)
        for total, ends in places.items()
    }


def _plainly_within(piece: Polyhedron, line: Polyhedron) -> bool:
    """Whether the piece bounds the same sum at least as tightly."""
    return piece.intersect(line).without_parallels() == piece


def _lowest_corner(piece: Polyhedron) -> list[float]:
    """The lower end of each column that has one, by which pieces are put in order."""
    lower = (np.count_nonzero(piece.A, axis=1) == 1) & (piece.A.sum(axis=1) < 0)
    corner = np.full(piece.dimension, -np.inf)
    corner[piece.A[lower].argmin(axis=1)] = piece.b[lower] / piece.A[lower].sum(axis=1)
    return [float(value) for value in corner]
