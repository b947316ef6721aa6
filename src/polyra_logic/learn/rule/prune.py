"""Redundant ANDs, redundant ORs and puzzling (Appendices L and M) where the set must not change.

Each asks only a backend. Sampling can miss a sliver, which would cost a hand-written limit or a
row, so an "empty" that is not proven is confirmed by a linear program.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import TypeVar

import numpy as np

from polyra_geom import Backend, LPBackend, Polyhedron, Verdict
from polyra_geom.core.arrays import Bools
from polyra_geom.polytope.redundancy import drop_one_by_one

Piece = TypeVar("Piece")

_MAX_PIECES_TO_MERGE = 64  # every pair is tried, so the time grows with the square


class Pruner:
    """Shortens a list of convex pieces. It is itself a backend, whose answers are all proven."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._prover = backend, LPBackend()

    def is_empty(self, polyhedron: Polyhedron) -> Verdict:
        """The backend's verdict, confirmed by a linear program if it is not proven."""
        verdict = self._backend.is_empty(polyhedron)
        return verdict if verdict.proven else self._prover.is_empty(polyhedron)

    def conjoin(
        self, pieces: Sequence[Polyhedron], terms: Sequence[Polyhedron]
    ) -> list[Polyhedron]:
        """One step of Eq. 26: each piece with each term of a clause, pruned (L.1)."""
        found = []
        for piece in pieces:
            around = [term for term in terms if len(terms) > 1 and self.within(piece, term)]
            found += [term.intersect(piece) for term in around[:1] or terms]
        return [self.irredundant(piece) for piece in found if not self.is_empty(piece)]

    def needed_rows(self, polyhedron: Polyhedron) -> Bools:
        """The backend's mask. Unless it proves its answers, each halfspace it drops is checked."""
        kept = self._backend.needed_rows(polyhedron)
        if getattr(self._backend, "proves", False):
            return kept
        return drop_one_by_one(polyhedron, np.ones_like(kept), ~kept, self.is_empty)

    def irredundant(self, piece: Polyhedron) -> Polyhedron:
        """The piece without the halfspaces that its others imply."""
        return piece.take(self.needed_rows(piece))

    def within(self, piece: Polyhedron, other: Polyhedron) -> bool:
        """Whether one piece lies in another."""
        return all(self._implies(piece, other, k) for k in range(len(other)))

    def puzzle(self, pieces: Sequence[Polyhedron]) -> list[Polyhedron]:
        """Merge two pieces wherever the halfspaces that hold for both enclose nothing new (L.3)."""
        pieces = list(dict.fromkeys(pieces))
        waiting = list(combinations(pieces, 2)) if len(pieces) <= _MAX_PIECES_TO_MERGE else []
        while waiting:
            first, second = waiting.pop()
            if (
                first in pieces
                and second in pieces
                and (merged := self._merged(first, second)) is not None
            ):
                place = min(pieces.index(first), pieces.index(second))
                pieces = [piece for piece in pieces if piece not in (first, second, merged)]
                waiting += [(piece, merged) for piece in pieces]
                pieces.insert(place, merged)
        return pieces

    def _merged(self, first: Polyhedron, second: Polyhedron) -> Polyhedron | None:
        if self.is_empty(first.closure().intersect(second.closure())):
            return None
        keep_first, keep_second = self._holding(second, first), self._holding(first, second)
        hull = first.take(keep_first).intersect(second.take(keep_second))
        for one in np.flatnonzero(~keep_first).tolist():
            for two in np.flatnonzero(~keep_second).tolist():
                if not self.is_empty(hull.intersect(first.beyond(one), second.beyond(two))):
                    return None
        return self.irredundant(hull)

    def _holding(self, piece: Polyhedron, other: Polyhedron) -> Bools:
        return np.array([self._implies(piece, other, k) for k in range(len(other))], dtype=bool)

    def _implies(self, piece: Polyhedron, other: Polyhedron, k: int) -> bool:
        return bool(self.is_empty(piece.intersect(other.beyond(k))))


def needed_by(pieces: Sequence[Piece], held: Sequence[Bools]) -> list[Piece]:
    """The pieces, less those whose rows the others hold too (L.2)."""
    holders, kept = np.sum(held, axis=0), set(range(len(pieces)))
    for k in sorted(kept, key=lambda k: held[k].sum()):
        if (holders[held[k]] > 1).all():
            holders -= held[k]
            kept.remove(k)
    return [pieces[k] for k in sorted(kept)]
