"""The rows that would deform a rule's lines, and are better set aside."""

import numpy as np

from polyra_geom.core.arrays import Bools, Floats, Ints
from polyra_logic.learn.rule.draft import values_along
from polyra_logic.learn.rule.lines.cover import Price
from polyra_logic.learn.rule.lines.ends import MARGIN, Ends
from polyra_logic.learn.rule.strays import beyond_the_fence
from polyra_logic.learn.rule.tails import TAIL_ROWS, outermost, tail_scale

_STRAY_WORTH = 3.5
"""Losing a share of the true rows must reject this many times that share of the false ones.

At a sharp edge the ratio is below 1, so clean rows there are never lost."""
_LEAST_GAIN = 0.7  # of a term's price; less is noise in the false rows
_PASSES = 2  # an end can gain from rows that another has lost


class Trimmer:
    """Sets aside up to `most` of the `kept` rows. `members` are the rows of each end's owner."""

    def __init__(
        self, ends: Ends, cuts: Floats, rows: Floats, kept: Bools, members: list[Bools], most: int
    ) -> None:
        self._ends, self._cuts = ends, cuts

        def along(end: int, among: Bools) -> Floats:
            own = among & members[ends.owner[end]]
            return np.where(own, values_along(ends.A[end], rows), np.nan)

        lines = np.flatnonzero(np.count_nonzero(ends.A, axis=1) > 1)[::2].tolist()
        far = beyond_the_fence((along(end, kept) for end in lines), most, len(rows))
        self._kept, self._most = kept & ~far, most - int(far.sum())
        self._tails: list[tuple[Ints, Floats]] = []
        for end in range(len(ends.A)):
            values = along(end, self._kept)
            top = outermost(values, self._most + 2 * TAIL_ROWS)
            near = np.flatnonzero(values >= top.min(initial=np.inf))
            near = near[np.argsort(-values[near], kind="stable")[: len(top)]]
            self._tails.append((near, values[near]))

    def trim(self, price: Price) -> Bools:
        """The rows that remain once each end has lost those that admit many false rows."""
        self._settle()
        for _ in range(_PASSES):
            worth = np.array([self._best(end, price)[0] for end in range(len(self._tails))])
            for end in np.argsort(-worth, kind="stable")[: np.count_nonzero(worth)].tolist():
                strays = self._best(end, price)[1]
                self._kept[strays] = False
                self._most -= len(strays)
                self._settle()
        return self._kept

    def _tail(self, end: int) -> tuple[Ints, Floats]:
        """The outermost rows that are still kept, and their values."""
        rows, values = self._tails[end]
        return rows[self._kept[rows]], values[self._kept[rows]]

    def _settle(self) -> None:
        for end, cut in enumerate(self._cuts):
            if len(top := self._tail(end)[1][: TAIL_ROWS + 1]):
                self._ends.move(end, min(top[0] + MARGIN * tail_scale(top), cut))

    def _best(self, end: int, price: Price) -> tuple[float, Ints]:
        """The outermost rows that it pays most to lose, and the false rows gained for each."""
        rows, top = self._tail(end)
        if len(top) <= TAIL_ROWS or self._cuts[end] < np.inf:
            return 0.0, rows[:0]
        lost = np.arange(min(self._most, len(top) - TAIL_ROWS - 1) + 1)
        tails = np.lib.stride_tricks.sliding_window_view(top, TAIL_ROWS + 1)[lost]
        false = self._ends.false_values[end]
        admitted = np.sort(false[self._ends.decided_by(end)]).searchsorted(
            top[lost] + MARGIN * tail_scale(tails), "right"
        )
        gain = admitted[0] - admitted
        net = gain - lost * _STRAY_WORTH * len(false) / len(self._kept)
        best = int(np.argmax(np.where(gain >= _LEAST_GAIN * price.first, net, 0)))
        return float(gain[best] / max(best, 1)), rows[:best]
