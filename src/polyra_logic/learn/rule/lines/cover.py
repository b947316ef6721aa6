"""Choosing lines: as many false rows rejected as possible, less a price for the rule's length."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polyra_geom.core.arrays import Floats, Ints
from polyra_geom.core.tolerance import CLEAR
from polyra_logic.learn.rule.lines.kernels import Words, overlaps

_PASSES = 3  # a choice has nearly always settled by then
_PROHIBITIVE = 1000  # terms; so one term too many costs more than most rules reject


@dataclass(frozen=True)
class Price:
    """The price of a rule's length, in false rows.

    Attributes:
        first: What a term costs in a short rule.
        doubling: After so many terms it costs twice that.
        most: No rule can afford more terms.
        chance: The share of admitted rows, false and fresh alike, that a term rejects even where
            the columns are unrelated. That is no gain.
    """

    first: float
    doubling: float
    most: float
    chance: float

    def loss(self, admitted: Ints | int, terms: Floats | float) -> Floats:
        """The false rows that a rule admits, plus its price."""
        length = terms * (1 + terms / self.doubling / 2) + _PROHIBITIVE * np.maximum(
            terms - self.most, 0
        )
        return np.asarray(admitted * (1 + self.chance * terms) + self.first * length)


class Offers(NamedTuple):
    """Lines to choose from.

    Attributes:
        normals: One to a row.
        categories: For a list of the piece's own values, its category; else -1.
        owners: The piece that each line is for.
        terms: Each line's length.
        rejected: The false rows that each line rejects, as bits.
    """

    normals: Floats
    categories: Ints
    owners: Ints
    terms: Floats
    rejected: Words

    def take(self, which: Ints | list[int]) -> Offers:
        """Some of the lines."""
        return Offers(*(array[which] for array in self))  # type: ignore[arg-type]

    def joined(self, *others: Offers) -> Offers:
        """These lines, and then the others."""
        return Offers(*map(np.concatenate, zip(self, *others, strict=True)))

    def gains(self, open_rows: Words) -> Ints:
        """How many of some false rows each line rejects."""
        counts = np.empty(len(self.terms), np.int64)
        overlaps(self.rejected, open_rows, counts)
        return counts


class Cover:
    """A choice of lines, beside the cuts between pieces, which reject `fixed` for `fixed_terms`."""

    def __init__(self, chosen: Offers, fixed: Words, fixed_terms: float, price: Price) -> None:
        self.chosen, self._fixed, self._fixed_terms, self._price = chosen, fixed, fixed_terms, price

    @property
    def loss(self) -> float:
        """See `Price.loss`."""
        terms = self._fixed_terms + self.chosen.terms.sum()
        return float(self._price.loss(_count(self.open_rows()), terms))

    @property
    def term_price(self) -> float:
        """What a term costs at least."""
        return self._price.first + self._price.chance * _count(self.open_rows())

    def open_rows(self, without: int | None = None) -> Words:
        """The false rows that no line rejects, or none but one."""
        others = self.chosen.rejected
        others = others if without is None else np.delete(others, without, axis=0)
        return np.asarray(~(np.bitwise_or.reduce(others, axis=0) | self._fixed))

    def improve(self, offers: Offers) -> None:
        """Add lines, best value first, and then swap or drop each, until nothing changes."""
        for _ in range(_PASSES):
            self._add(offers)
            if not any([self.swap(line, offers) for line in range(len(self.chosen.terms))[::-1]]):  # noqa: C419
                return

    def swap(self, line: int, offers: Offers, margin: float = 0.0) -> bool:
        """Put the best offer in a line's place, or drop the line. Returns whether that paid."""
        open_rows, others = self.open_rows(line), np.delete(np.arange(len(self.chosen.terms)), line)
        terms = self._fixed_terms + self.chosen.terms[others].sum()
        present, offered = (
            self._savings(some, open_rows, terms) for some in (self.chosen.take([line]), offers)
        )
        best = offered.max(initial=-np.inf)
        if best > max(present[0] + margin, 0) + CLEAR:
            for array, new in zip(self.chosen, offers.take([int(offered.argmax())]), strict=True):
                array[line] = new[0]
            return True
        if present[0] <= 0:
            self.chosen = self.chosen.take(others)
        return bool(present[0] <= 0)

    def _add(self, offers: Offers) -> None:
        while len(offers.terms):
            terms = self._fixed_terms + self.chosen.terms.sum()
            savings = self._savings(offers, self.open_rows(), terms)
            if savings.max() <= 0:
                return
            best = int((savings / np.sqrt(offers.terms)).argmax())
            self.chosen = self.chosen.joined(offers.take([best]))

    def _savings(self, offers: Offers, open_rows: Words, terms: float) -> Floats:
        """By how much each offer would lower the loss of a rule."""
        admitted, loss = _count(open_rows), self._price.loss
        return loss(admitted, terms) - loss(
            admitted - offers.gains(open_rows), terms + offers.terms
        )


def _count(rows: Words) -> int:
    return int(np.bitwise_count(rows).sum())
