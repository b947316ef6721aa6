"""The rows that a rule is drafted for, and the yardstick by which drafts are compared."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polyra_geom.core.arrays import Floats, Ints
from polyra_logic.learn.rule.draft import Piece
from polyra_logic.learn.rule.false_rows import false_rows
from polyra_logic.learn.rule.lines.candidates import related_columns
from polyra_logic.learn.rule.lines.cover import Price
from polyra_logic.learn.rule.settings import USUAL_GROWTH
from polyra_logic.learn.rule.sides import Columns
from polyra_logic.learn.rule.strays import beyond_the_fence
from polyra_logic.learn.rule.values import lists_of, value_counts

SEARCHED_ROWS = 10_000
"""Lines are sought among this many rows, which show their tails well. All rows set the bounds."""
FINE_GROWTH = 0.02
"""Below this `max_growth`, a term's price would be lost in the noise of the usual false rows."""
USUAL_PIECES = 6
"""More pieces gained little on the tables of `benchmarks/tables.py`, and are hard to read."""

# These four were chosen on the same tables.
_TERM_PRICE = 0.0007  # the share of false rows that a term must reject, at the usual `max_growth`
_DOUBLING_TERMS = 25  # after so many, a term costs twice as much
_CHANCE_ROWS = 2.0  # the best of many lines through unrelated columns rejects so many a term
_CHANCE_PER_STRAY = 0.03  # and more, as it may leave strays out

_MOST_TERMS = 56  # half a page, at the usual `max_growth`
_LEAST_FALSE_ROWS = 4  # fewer are noise, however many true rows there are
_FINENESS = 3  # times the usual false rows, for a fine rule; its time grows with this


@dataclass(frozen=True)
class Task:
    """What is asked of a rule, and the tools for it.

    A log is worth fewer `independent_rows`. The last `n_categories` columns are codes, and `by` is
    the one among them that is to have a piece for each value.
    """

    coverage: float
    stray_share: float
    max_growth: float
    independent_rows: int
    n_categories: int
    by: int | None
    rng: np.random.Generator
    advance: Callable[[], None]


class Sample:
    """Rows in random order.

    Attributes:
        numbers: Their numeric columns, of which there are `width`.
        kept: The rows without a value far beyond its column's tail.
        max_strays: How many more rows a draft may set aside.
        searched: The first of the kept rows.
    """

    def __init__(self, rows: Floats, task: Task) -> None:
        self.rows, self.task, self.width = rows, task, rows.shape[1] - task.n_categories
        self.numbers, most = rows[:, : self.width], int(task.stray_share * len(rows))
        self.kept = ~beyond_the_fence(self.numbers.T, most, len(rows))
        self.max_strays = most - int(np.count_nonzero(~self.kept))
        self.searched = rows[:SEARCHED_ROWS][self.kept[:SEARCHED_ROWS]]

    @cached_property
    def columns(self) -> Ints:
        """The numeric columns among which lines are sought; at least one."""
        numbers = self.searched[:, : self.width]
        varying = np.flatnonzero(np.fmax.reduce(numbers) > np.fmin.reduce(numbers))
        return varying[related_columns(numbers[:, varying])] if len(varying) else np.arange(1)

    @property
    def with_codes(self) -> Ints:
        """Those columns, and then the categories."""
        return np.append(self.columns, np.arange(self.width, self.rows.shape[1]))

    @cached_property
    def false(self) -> Floats:
        """False rows, over `with_codes`."""
        fineness = _FINENESS if self.task.max_growth < FINE_GROWTH else 1
        return false_rows(self.searched[:, self.with_codes], self.task.n_categories, fineness)

    @cached_property
    def price(self) -> Price:
        """The price of a rule's length."""
        task, detail = self.task, self.task.max_growth / USUAL_GROWTH
        first = max(_TERM_PRICE * detail * len(self.false), _LEAST_FALSE_ROWS)
        chance = _CHANCE_ROWS / min(len(self.searched), task.independent_rows)
        chance += _CHANCE_PER_STRAY * task.stray_share
        length = 1 / detail if detail else math.inf
        if task.by is not None:  # pieces that were asked for must not starve each other
            asked = np.count_nonzero(value_counts(self.rows, task.n_categories)[task.by])
            length *= max(int(asked) / USUAL_PIECES, 1)
        most = max(_MOST_TERMS - self.rows.shape[1], _MOST_TERMS // 2)  # the ranges take the others
        return Price(first, length * _DOUBLING_TERMS, length * most, chance)

    def ranges(self, columns: Columns) -> Piece:
        """The range of each column and the list of each category, over the kept rows."""
        every = np.ones(self.task.n_categories, bool)
        return Piece(columns.ranges(), lists_of(self.rows, every, columns.kept))
