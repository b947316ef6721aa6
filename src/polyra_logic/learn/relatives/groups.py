"""Copies and logs together, as one label for each row."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polyra_geom.core.arrays import Floats, Ints
from polyra_logic.learn.relatives.copies import originals_of
from polyra_logic.learn.relatives.logs import count_blocks


class Relatives(NamedTuple):
    """How the rows of a table depend on each other.

    Attributes:
        n_rows: The number of rows.
        original: For each row, the first row that it is a copy of; None if there are no copies.
        distinct: The rows that are their own originals; None if all are.
        n_blocks: The number of stretches that a log falls into; None if it is no log.
    """

    n_rows: int
    original: Ints | None = None
    distinct: Ints | None = None
    n_blocks: int | None = None

    @property
    def n_distinct(self) -> int:
        """The number of rows, with copies counted once."""
        return self.n_rows if self.distinct is None else len(self.distinct)

    def once(self, values: NDArray[Any]) -> NDArray[Any]:
        """An array with an entry for each row, less the entries of copies."""
        return values if self.distinct is None else values[self.distinct]

    def groups(self) -> Ints:
        """See `related_groups`."""
        labels = np.arange(self.n_rows)
        if self.distinct is not None:
            labels[self.distinct] = np.arange(self.n_distinct)
            labels = labels[self.original]
        return labels if self.n_blocks is None else labels * self.n_blocks // self.n_distinct


def find_relatives(rows: Floats) -> Relatives:
    """Look for copies, and then for the order of a log among the distinct rows."""
    original = originals_of(rows)
    if original is None:
        return Relatives(len(rows), n_blocks=count_blocks(rows))
    distinct = np.flatnonzero(original == np.arange(len(rows)))
    return Relatives(len(rows), original, distinct, count_blocks(rows[distinct]))


def related_groups(rows: Floats) -> Ints:
    """A label from 0 for each row, shared by the rows that must be left out together.

    Labels rise in order of first appearance. Independent rows get one each, as do rows that recur
    by chance in a table of few values. A log falls into five or more stretches. Cells may be NaN.

    >>> rows = np.random.default_rng(0).normal(size=(4, 3))
    >>> related_groups(np.vstack([rows, rows]))
    array([0, 1, 2, 3, 0, 1, 2, 3])
    """
    return find_relatives(rows).groups()
