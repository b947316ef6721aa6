"""Which false rows each end of each line is responsible for."""

import numpy as np

from polyra_geom.core.arrays import Bools, Floats
from polyra_logic.learn.rule.draft import values_along

MARGIN = 0.7
"""The tail scales beyond the outermost row at which calibration usually puts a bound."""


class Ends:
    """The ends of all lines, and the false rows that break each.

    Attributes:
        owner: For each end, 0 if its line is shared, and else its piece, counted from 1.
    """

    def __init__(self, normals: list[Floats], false: Floats) -> None:
        self.A = np.concatenate(
            [np.stack([-A, A], axis=1).reshape(-1, A.shape[1]) for A in normals]
        )
        self.owner = np.repeat(np.arange(len(normals)), [2 * len(A) for A in normals])
        self.false_values = np.array([values_along(a, false) for a in self.A]).reshape(
            -1, len(false)
        )
        self._broken = np.zeros(self.false_values.shape, bool)
        self._counts = np.zeros((len(normals), len(false)), np.int16)

    def exclude(self, owner: int, false_rows: Bools) -> None:
        """Note the false rows that a piece rejects by its lists of values."""
        self._counts[owner] += false_rows

    def move(self, end: int, bound: float) -> None:
        """Set an end's bound. Infinity drops it."""
        self._counts[self.owner[end]] -= self._broken[end]
        self._broken[end] = self.false_values[end] > bound
        self._counts[self.owner[end]] += self._broken[end]

    def decided_by(self, end: int) -> Bools:
        """The false rows that are admitted if, and only if, they meet this end."""
        owner, met = self.owner[end], self._counts == 0
        met[owner] = self._counts[owner] == self._broken[end]
        if owner == 0:
            return _admitted(met)
        return np.asarray(met[0] & met[owner] & (met[1:].sum(axis=0) == 1))

    @property
    def n_admitted(self) -> int:
        """The false rows that the rule admits."""
        return int(np.count_nonzero(_admitted(self._counts == 0)))

    def worth(self, end: int) -> int:
        """The false rows that only this end rejects."""
        return int(np.count_nonzero(self.decided_by(end) & self._broken[end]))


def _admitted(met: Bools) -> Bools:
    """The rows that meet the shared lines, `met[0]`, and one of the pieces, if there are any."""
    return np.asarray(met[0] & (met[1:].any(axis=0) if len(met) > 1 else True))
