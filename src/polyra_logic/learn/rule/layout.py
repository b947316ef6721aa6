"""Convex pieces as a tree that reads well: what they share stands once, and ranges come first."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from polyra_geom import Polyhedron
from polyra_geom.core.arrays import Ints
from polyra_logic.data.categories import Value
from polyra_logic.data.names import Names
from polyra_logic.tree.build import halfspaces_of
from polyra_logic.tree.nodes import And, Halfspace, Or, join
from polyra_logic.tree.one_of import one_of
from polyra_logic.tree.region import Region

_Line: TypeAlias = tuple[bytes, tuple[tuple[bool, float, bool], ...]]
"""A sum, and for each of its ends the side, the bound and whether it is strict."""


class Listed(NamedTuple):
    """A category's values, and for each piece the places among them of those that it allows."""

    name: str
    values: Sequence[Value | float]
    allowed: list[list[int]]

    def leaf(self, places: list[int]) -> Region:
        """The condition that the value is one of some."""
        return one_of(self.name, [self.values[place] for place in places])


def factored(
    pieces: list[Polyhedron],
    names: Names,
    within: Callable[[Polyhedron, Polyhedron], bool],
    categories: Sequence[Listed] = (),
) -> Region:
    """The union of the pieces. A line that several have, and all obey, stands once before them."""
    pieces = [in_reading_order(piece) for piece in pieces]
    front: list[Region] = []
    own: list[list[Region]] = [[] for _ in pieces]
    keys: list[list[list[int]]] = [[] for _ in pieces]
    # The categories that tell the pieces apart best come first, and name them.
    for category in sorted(categories, key=lambda c: sum(map(len, c.allowed)) / len(_all_of(c))):
        every = _all_of(category)
        front += [category.leaf(every)] * (every in category.allowed)
        for leaves, key, allowed in zip(own, keys, category.allowed, strict=True):
            leaves += [category.leaf(allowed)] * (allowed != every)
            key.append(allowed)
    place = {category.name: k for k, category in enumerate(categories)}
    front.sort(key=lambda leaf: place[leaf.variables[0]])
    common = halfspaces_of(_shared_lines(pieces, within, len(names)), names)
    said = set(common)
    for leaves, piece in zip(own, pieces, strict=True):
        leaves += [
            h for h in halfspaces_of(piece, names) if h not in said or _pins(h, piece, said, names)
        ]
    order = sorted(range(len(pieces)), key=lambda k: (keys[k], _lowest_corner(pieces[k])))
    choice = [join(Or, (join(And, own[k]) for k in order))] if all(own) else []
    return join(And, [*front, *common, *choice])


def _all_of(category: Listed) -> list[int]:
    return sorted({place for allowed in category.allowed for place in allowed})


def _shared_lines(
    pieces: list[Polyhedron], within: Callable[[Polyhedron, Polyhedron], bool], width: int
) -> Polyhedron:
    if len(pieces) < 2 or not width:
        return pieces[0] if pieces else Polyhedron.everything(width)
    lines = [_lines_of(piece) for piece in pieces]
    shared = []
    for line, count in Counter(line for own in lines for line in own).items():
        ends = next(p.take(own[line]) for p, own in zip(pieces, lines, strict=True) if line in own)
        others = [p for p, own in zip(pieces, lines, strict=True) if line not in own]
        # A range costs no term more in front, even if only one piece has all of it.
        wanted = count > 1 or (np.count_nonzero(ends.A) == len(ends) == 2)
        if wanted and all(_plainly_within(p, ends) or within(p, ends) for p in others):
            shared.append(ends)
    return in_reading_order(Polyhedron.everything(width).intersect(*shared))


def _pins(end: Halfspace, piece: Polyhedron, said: set[Halfspace], names: Names) -> bool:
    """Whether a shared end meets one of the piece's own, so that the two read as `tip = 0`."""
    opposite = np.flatnonzero(piece.b == -end.b)
    opposite = opposite[(piece.A[opposite] == -end.a).all(axis=1)]
    return any(h not in said for h in halfspaces_of(piece.take(opposite), names))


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
    if not lower.any():
        return [-math.inf] * piece.dimension
    corner[piece.A[lower].argmin(axis=1)] = piece.b[lower] / piece.A[lower].sum(axis=1)
    return [float(value) for value in corner]
