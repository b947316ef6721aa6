"""A rule whose bounds still depend on one number, the widening that calibration chooses."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polyra_geom.core.arrays import Bools, Floats, Ints
from polyra_geom.core.parallel import blocks
from polyra_geom.core.tolerance import TINY

_ROWS_PER_BLOCK = 1 << 13
_DRIFT = 0.02  # of a line's width; about the step of a normal tail


def values_along(normal: Floats, rows: Floats) -> Floats:
    """`rows @ normal`, which is NaN only where a column that it uses is empty."""
    first, *others = np.flatnonzero(normal)
    values = normal[first] * rows[:, first]
    for column in others:
        values += normal[column] * rows[:, column]
    return np.asarray(values)


class Sides(NamedTuple):
    """Halfspaces `A @ x <= base + widening * step`, with each bound from `least` to `most`.

    Attributes:
        least: What the training rows need.
        most: What no widening may pass, such as zero for a column that was never negative.
        room: How far the bound may move out to be a round number.
        width: The range of the sum over the rows.
        error: How far another order of adding can move a sum.
        whole: Whether the sum is a whole number in every training row.
    """

    A: Floats
    least: Floats
    base: Floats
    step: Floats
    most: Floats
    room: Floats
    width: Floats
    error: Floats
    whole: Bools

    @classmethod
    def none(cls, width: int) -> Sides:
        """No halfspace at all."""
        empty = np.empty(0)
        return cls(np.empty((0, width)), empty, empty, empty, empty, empty, empty, empty, empty > 0)

    def take(self, which: Bools | Ints) -> Sides:
        """Some of the halfspaces."""
        return Sides(*(array[which] for array in self))  # type: ignore[arg-type]

    def bounds(self, widening: float) -> Floats:
        """The right-hand sides."""
        return np.maximum(np.minimum(self.base + widening * self.step, self.most), self.least)

    def needs(self, rows: Floats) -> Floats:
        """For each row, the least widening that admits it. An empty cell breaks no halfspace."""
        needs = np.zeros(len(rows))
        for k, bound in enumerate(self.bounds(0)):
            values = values_along(self.A[k], rows)
            out = np.flatnonzero(values > bound)
            need = (values[out] - self.base[k]) / self.step[k] if self.step[k] else np.inf
            needs[out] = np.maximum(needs[out], np.where(values[out] > self.most[k], np.inf, need))
        return needs


class Draft(NamedTuple):
    """The rows that meet `ranges`, `shared` and, if there are pieces, one of them."""

    ranges: Sides
    shared: Sides
    pieces: list[Sides]

    def needs(self, rows: Floats) -> Floats:
        """For each row, the least widening that admits it; infinite if none does."""
        needs = np.maximum(self.ranges.needs(rows), self.shared.needs(rows))
        if not self.pieces:
            return needs
        in_a_piece = self.pieces[0].needs(rows)
        for piece in self.pieces[1:]:
            out = np.flatnonzero(in_a_piece)
            in_a_piece[out] = np.minimum(in_a_piece[out], piece.needs(rows[out]))
        return np.maximum(needs, in_a_piece)

    def holding(self, rows: Floats) -> Draft:
        """The draft, moved out to hold some more rows."""
        draft = self
        for block in blocks(len(rows), _ROWS_PER_BLOCK):
            ranges, shared = (
                holding([sides], rows[block])[0] for sides in (draft.ranges, draft.shared)
            )
            draft = Draft(ranges, shared, holding(draft.pieces, rows[block]))
        return draft

    def drifting(self) -> Draft:
        """The draft for a log, whose next stretch may lie well beyond even a crowded edge."""

        def loosened(sides: Sides) -> Sides:
            return sides._replace(
                step=np.maximum(sides.step, _DRIFT * sides.width * (sides.step > 0))
            )

        return Draft(loosened(self.ranges), loosened(self.shared), [*map(loosened, self.pieces)])

    @property
    def n_coefficients(self) -> int:
        """The coefficients of all halfspaces. About as many training rows pin the rule."""
        return sum(
            int(np.count_nonzero(sides.A)) for sides in (self.ranges, self.shared, *self.pieces)
        )


def holding(pieces: list[Sides], rows: Floats) -> list[Sides]:
    """The pieces, each moved out for those of the rows that it comes closest to holding."""
    if not (len(rows) and pieces):
        return pieces
    values = [
        np.array([values_along(a, rows) for a in piece.A]).reshape(len(piece.A), len(rows))
        for piece in pieces
    ]
    excess = [
        np.fmax.reduce((along - p.least[:, None]) / (p.step + p.room + TINY)[:, None], initial=0)
        for along, p in zip(values, pieces, strict=True)
    ]
    owner, moved = np.argmin(excess, axis=0), []
    for k, (along, piece) in enumerate(zip(values, pieces, strict=True)):
        reach = np.fmax.reduce(along[:, owner == k], axis=1, initial=-np.inf)
        moved.append(piece._replace(least=np.maximum(piece.least, reach + piece.error)))
    return moved
