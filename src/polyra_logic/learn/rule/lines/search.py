"""The search for a rule's lines and pieces."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from polyra_geom.core.arrays import Bools, Floats, Singles
from polyra_logic.learn.rule.lines import candidates, kernels
from polyra_logic.learn.rule.lines.coefficients import distinct, terms_of
from polyra_logic.learn.rule.lines.cover import Cover, Offers, Price
from polyra_logic.learn.rule.lines.cuts import Cut, promising_cuts
from polyra_logic.learn.rule.lines.kernels import LANES, Words
from polyra_logic.learn.rule.sketch import Part, Sketch
from polyra_logic.learn.rule.tails import TAIL_ROWS, tail_scale

_SHARED = -1
_CUTS_TRIED = 4
_TURNING_ROUNDS = 5
_TURNING_MARGIN = 0.2  # of a term's price; a smaller gain is noise, and would unsettle the lines
_ACROSS_GROUPS = 2.0  # a line across two groups mostly says again that they lie apart
_GROUP_TERMS = 3.0  # two groups are worth more than a line to a reader, who would point them out
_MAX_TRIMMED = 4


@dataclass(frozen=True)
class Allowance:
    """What a rule may spend.

    Attributes:
        price: Of its terms.
        misses: The share of fresh rows that one end of a line may leave out.
        strays: The share of these rows that one end of a line may leave out.
        max_pieces: The most pieces.
    """

    price: Price
    misses: float
    strays: float
    max_pieces: int


def find_sketch(
    rows: Floats, false: Floats, allowance: Allowance, advance: Callable[[], None]
) -> Sketch:
    """The lines and pieces that reject most false rows for their price. Cells may be NaN."""
    return _Search(rows, false, allowance).run(advance)


class _Group:
    """The true and the false rows of one piece, or of the whole table.

    Attributes:
        trimmed: The rows that an end of a line may leave out.
        reach: The tail scales from the last row of a tail to where calibration will put the end.
    """

    def __init__(self, search: _Search, number: int, part: Part) -> None:
        self.number, self.part = number, part
        self.rows = search.rows[part.owns(search.rows)]
        self.points = search.standardised(self.rows)
        self.false_rows = _packed(part.owns(search.false))
        allowance = search.allowance
        self.trimmed = min(int(allowance.strays * len(self.rows) + 0.5), _MAX_TRIMMED)
        misses = min(allowance.misses * max(len(self.rows), 1), 1 + self.trimmed)
        self.reach = math.log(TAIL_ROWS / misses)
        self.cuts: list[Cut] | None = None


class _Search:
    """Greedy: choose lines, then cut a piece and choose again, for as long as that pays."""

    def __init__(self, rows: Floats, false: Floats, allowance: Allowance) -> None:
        self.rows, self.false, self.allowance = rows, false, allowance
        self._middle, self._scale = np.nanmean(rows, axis=0), candidates.deviations(rows)
        self._false_points = self.standardised(false)
        endless = np.full(rows.shape[1], np.inf)
        self._whole = _Group(self, _SHARED, Part(-endless, endless, rows[:0]))
        self._groups, self._made = {_SHARED: self._whole}, 0
        self._pieces, self._shared_factor = [self._whole], 1.0

    def standardised(self, rows: Floats) -> Singles:
        """Rows as columns without units, filled up to whole lanes with NaN."""
        points = np.full((rows.shape[1], -(-len(rows) // LANES) * LANES), np.nan, np.float32)
        points[:, : len(rows)] = ((rows - self._middle) / self._scale).T
        return points

    def run(self, advance: Callable[[], None]) -> Sketch:
        normals = np.vstack([candidates.short_lines(self.rows), candidates.wide_lines(self.rows)])
        offers = self._offers(self._whole, normals[np.count_nonzero(normals, axis=1) > 1])
        self._identities = offers.take([])
        cover = self._cover(offers.take([]), self._pieces)
        offers = self._polish(cover, offers)
        # A sum that adds up is what a reader looks for first, so no piece may take it apart.
        exact = np.array([candidates.is_identity(a, self.rows) for a in cover.chosen.normals], bool)
        self._identities = cover.chosen.take(np.flatnonzero(exact))
        cover = self._cover(cover.chosen.take(np.flatnonzero(~exact)), self._pieces)
        while len(self._pieces) < self.allowance.max_pieces:
            advance()
            best, least = None, cover.loss
            for piece, cut in self._best_cuts(cover):
                trial = self._with_cut(cover, offers, piece, cut)
                toll = cut.terms * self.allowance.price.first or -_GROUP_TERMS * cover.term_price
                if (loss := trial[0].loss + toll) < least:
                    best, least, in_valley = trial, loss, not cut.terms
            if best is None:
                break
            if in_valley and len(self._pieces) == 1:
                self._shared_factor = _ACROSS_GROUPS
            cover, offers, self._pieces = best
            offers = self._polish(cover, offers)
        normals, owners = cover.chosen.normals, cover.chosen.owners
        parts = [p.part._replace(normals=normals[owners == p.number]) for p in self._pieces]
        shared = np.vstack([self._identities.normals, normals[owners == _SHARED]])
        return Sketch(shared, len(self._identities.terms), parts if len(parts) > 1 else [])

    def _offers(self, group: _Group, normals: Floats, least: float | None = None) -> Offers:
        """The lines around a group's rows, less those that could never pay for themselves."""
        weights = normals * self._scale
        weights = (weights / np.abs(weights).max(axis=1, keepdims=True)).astype(np.float32)
        lanes = np.full((len(normals), 2, LANES), -np.inf, np.float32)
        kernels.lane_extremes(group.points, weights, lanes, kernels.scratch())
        lanes.sort()
        top = lanes[..., : -TAIL_ROWS - 2 : -1]
        top = np.minimum(top, top[..., group.trimmed, None])
        with np.errstate(invalid="ignore"):  # too few rows give NaN, which rejects nothing
            ends = np.maximum(top[..., -1] + group.reach * tail_scale(top), top[..., 0]) + 1e-5
        marks = np.empty((len(normals), self._false_points.shape[1]), bool)
        kernels.beyond(
            self._false_points, weights, ends.astype(np.float32), marks, kernels.scratch()
        )
        owners = np.full(len(normals), group.number)
        terms = terms_of(normals) * (self._shared_factor if group is self._whole else 1)
        offers = Offers(normals, owners, terms, _packed(marks) & group.false_rows)
        price = self.allowance.price.first * offers.terms if least is None else least
        return offers.take(np.flatnonzero(offers.gains(group.false_rows) >= price))

    def _cover(self, chosen: Offers, pieces: list[_Group]) -> Cover:
        """A choice of lines, beside the identities and each piece's ranges in its cut columns."""
        axes, cut = np.eye(self.rows.shape[1]), np.array([p.part.cut_columns for p in pieces])
        ranges = [self._offers(piece, axes[own], 0) for piece, own in zip(pieces, cut, strict=True)]
        fixed = np.bitwise_or.reduce(self._identities.joined(*ranges).rejected, axis=0)
        terms = cut.sum() - cut.all(axis=0).sum() + len(pieces) - 1
        return Cover(chosen, fixed, terms + self._identities.terms.sum(), self.allowance.price)

    def _polish(self, cover: Cover, offers: Offers) -> Offers:
        """Improve the choice, and turn each line. Returns the offers, with the turned lines."""
        cover.improve(offers)
        margin = _TURNING_MARGIN * self.allowance.price.first
        for line in range(len(cover.chosen.terms))[::-1]:
            for _ in range(_TURNING_ROUNDS):
                group, count = self._groups[cover.chosen.owners[line]], len(cover.chosen.terms)
                near = self._offers(
                    group, candidates.turned(cover.chosen.normals[line], group.rows)
                )
                if not cover.swap(line, near, margin) or len(cover.chosen.terms) < count:
                    break
        offers = offers.joined(cover.chosen)
        cover.improve(offers)
        return offers

    def _best_cuts(self, cover: Cover) -> list[tuple[_Group, Cut]]:
        for piece in self._pieces:
            if piece.cuts is None:
                admitted = np.unpackbits((cover.open_rows() & piece.false_rows).view(np.uint8))
                lines = cover.chosen.normals[np.isin(cover.chosen.owners, (_SHARED, piece.number))]
                piece.cuts = promising_cuts(
                    piece.rows,
                    self.false[admitted.view(bool)],
                    lines[np.count_nonzero(lines, axis=1) > 1],
                    self.allowance.price.first,
                )
        found = [(piece, cut) for piece in self._pieces for cut in piece.cuts or []]
        return sorted(found, key=lambda pair: -pair[1].promise)[:_CUTS_TRIED]

    def _with_cut(
        self, cover: Cover, offers: Offers, piece: _Group, cut: Cut
    ) -> tuple[Cover, Offers, list[_Group]]:
        """The best choice found once a piece is cut in two."""
        pieces = [other for other in self._pieces if other is not piece]
        chosen, inherited = cover.chosen, np.isin(cover.chosen.owners, (_SHARED, piece.number))
        if piece is self._whole:
            factor = 1.0 if cut.terms else _ACROSS_GROUPS
            offers, chosen = (o._replace(terms=o.terms * factor) for o in (offers, chosen))
        else:
            offers = offers.take(np.flatnonzero(offers.owners != piece.number))
            chosen = chosen.take(np.flatnonzero(chosen.owners != piece.number))
        for side in ("high", "low"):
            bound = getattr(piece.part, side).copy()
            bound[cut.column] = cut.threshold
            half = self._groups[self._made] = _Group(
                self, self._made, piece.part._replace(**{side: bound})
            )
            self._made += 1
            pieces.append(half)
            normals = np.vstack(
                [candidates.short_lines(half.rows), cover.chosen.normals[inherited]]
            )
            offers = offers.joined(self._offers(half, distinct(normals)))
        # Shared lines may stand in for the halves' own ranges, so also start without them.
        trials = [self._cover(start, pieces) for start in (chosen.joined(), chosen.take([]))]
        for trial in trials:
            trial.improve(offers)
        return min(trials, key=lambda trial: trial.loss), offers, pieces


def _packed(marks: Bools) -> Words:
    return np.packbits(marks, axis=-1).view(np.uint64)
