"""The two ways to draft a rule for some rows, and the choice between them.

Rows that fill a shape up to its edges get their *outline*: the polytopes of least volume, which the
paper's loop carves and puzzles together. Around rows that thin out, volume would always pay for one
more dense plane. Those get *lines*, each of which must pay for its terms in rejected false rows.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from polyra_geom import Polyhedron
from polyra_geom.core.arrays import Bools, Floats, Ints
from polyra_logic.learn.rule.draft import Draft, Piece, Sides, values_along
from polyra_logic.learn.rule.false_rows import false_rows
from polyra_logic.learn.rule.lines.bounds import draft_of
from polyra_logic.learn.rule.lines.candidates import MAX_LINE_COLUMNS, is_readable, related_columns
from polyra_logic.learn.rule.lines.cover import Price
from polyra_logic.learn.rule.lines.search import Allowance, find_sketch
from polyra_logic.learn.rule.outline.carve import split_at_gaps
from polyra_logic.learn.rule.outline.evenness import evenness
from polyra_logic.learn.rule.outline.fitted import FittedRule
from polyra_logic.learn.rule.outline.standardised import StandardisedRows
from polyra_logic.learn.rule.prune import needed_by
from polyra_logic.learn.rule.settings import USUAL_GROWTH
from polyra_logic.learn.rule.sides import Columns
from polyra_logic.learn.rule.sketch import Sketch
from polyra_logic.learn.rule.strays import beyond_the_fence, isolated
from polyra_logic.learn.rule.values import codes_in, lists_of, value_counts
from polyra_logic.learn.swarm.fit import fit_swarm
from polyra_logic.tree.swarm import Swarm

SEARCHED_ROWS = 10_000
"""Lines are sought among this many rows. Their bounds are then set by all."""

# These were chosen on the tables of `benchmarks/tables.py`.
_TERM_PRICE = 0.0007  # the share of false rows that a term must reject, at the usual `max_growth`
_CHANCE_ROWS = 2.0  # the best of many lines through unrelated columns rejects so many a term
_DOUBLING_TERMS = 25
_CHANCE_PER_STRAY = 0.03  # and more, as it may leave strays out
_ENDS_THAT_MISS = 16  # a usual rule's misses fall beyond about this many ends of lines
_ENDS_WITH_STRAYS = 8

_MOST_TERMS = 56  # half a page, at the usual `max_growth`
_LEAST_FALSE_ROWS = 4  # fewer are noise, however many true rows there are
_USUAL_PIECES, _MOST_PIECES = 6, 24
_FINE_GROWTH, _FINENESS = 0.02, 3  # below this `max_growth`, so many times the false rows

_MAX_OUTLINED_COLUMNS = 16
_OUTLINED_ROWS_PER_COLUMN = 30
_GLANCED_ROWS = 2000
_LEAST_LEVELS = 12
_LONG_TAIL = 6.0  # standard deviations; no convex shape that rows fill evenly reaches as far
_COMPLETE = 0.8  # of the rows; an outline is fitted to those with no empty cell
_READABLE = 0.75  # of an outline's wide facets; the test of a sharp end can fail by chance
_HOPEFUL, _EVEN = 0.3, 0.55  # see `evenness`
_USUAL_WIDENING = {"lines": 0.5, "outline": 1.5}  # an outline's facets are laid against its rows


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
    """Rows in random order, and their drafts. Each draft comes with the rows that it holds."""

    def __init__(self, rows: Floats, task: Task, guide: Swarm | None = None) -> None:
        self.rows, self._task, self._guide = rows, task, guide
        self._max_strays = int(task.stray_share * len(rows))
        self._width = rows.shape[1] - task.n_categories
        self._numbers = rows[:, : self._width]
        self._kept = ~beyond_the_fence(self._numbers.T, self._max_strays, len(rows))
        self._max_strays -= int(np.count_nonzero(~self._kept))
        self._searched = rows[:SEARCHED_ROWS][self._kept[:SEARCHED_ROWS]]
        self._sketches: dict[int, Sketch] = {}

    def part(self, rows: Floats) -> Sample:
        """A sample of other rows. If they begin with the searched ones, the search is reused."""
        sample = Sample(rows, self._task)
        if np.array_equal(rows[:SEARCHED_ROWS], self.rows[:SEARCHED_ROWS], equal_nan=True):
            sample._sketches = self._sketches
            vars(sample).update(_columns=self._columns, _false=self._false)
        return sample

    @cached_property
    def suits_outline(self) -> bool:
        """Whether the outline makes the better rule."""
        if self._task.by is not None or not self._may_be_even():
            return False
        draft = self.outline(None)
        assert draft is not None
        if self._task.max_growth and self._width > MAX_LINE_COLUMNS:
            wide = []
            for piece in draft[0].pieces:
                own, A = self._searched[piece.needs(self._searched) == 0], piece.sides.A
                A = A[np.count_nonzero(A, axis=1) > MAX_LINE_COLUMNS]
                wide += [is_readable(normal, own, fitted=True) for normal in A]
            if sum(wide) < _READABLE * len(wide):
                return False
        named = self._task.n_categories and not all(
            p.lists.all() for p in self.lines(None)[0].pieces
        )
        if self._fitted[0].evenness > _EVEN and not named:
            return True
        return self._loss(draft[0], "outline") < self._loss(self.lines(None)[0], "lines")

    def lines(self, max_halfspaces: int | None) -> tuple[Draft, Bools]:
        """Short lines. The budget must pay for the ranges."""
        width, columns = self._width, self._with_codes
        pieces = _MOST_PIECES if self._task.max_growth < _FINE_GROWTH else _USUAL_PIECES
        if max_halfspaces is not None:
            pieces = max(min(pieces, max_halfspaces // (2 * width + 2)), 1)
        if pieces not in self._sketches:
            self._sketches[pieces] = self._sketch(pieces)
        rows = (
            self.rows
            if len(columns) == len(self.rows.T)
            else np.asfortranarray(self.rows[:, columns])
        )
        sketch = self._sketches[pieces]
        budget = (
            None
            if max_halfspaces is None
            else max_halfspaces - 2 * width * max(len(sketch.parts), 1)
        )
        shared, own, kept = draft_of(
            sketch, rows, self._kept, self._false, self._price, self._max_strays, budget
        )
        own = [piece._replace(sides=self._over_all_columns(piece.sides)) for piece in own]
        own = [] if any(piece.is_everything for piece in own) else own
        own = needed_by(own, [piece.needs(self.rows)[kept] == 0 for piece in own]) if own else own
        return Draft(
            self._ranges(Columns(self._numbers, kept)), self._over_all_columns(shared), own
        ), kept

    def outline(self, max_halfspaces: int | None) -> tuple[Draft, Bools] | None:
        """The polytopes of least volume; None if the budget is too small for any."""
        fitted, kept, complete = self._fitted
        found = fitted.pieces() if max_halfspaces is None else fitted.within(max_halfspaces)
        if found is None:
            return None
        columns = Columns(self._numbers, kept)
        pieces = [self._piece_of(piece, columns, complete) for piece in found]
        draft = Draft(self._ranges(columns), Sides.none(self._width), pieces)
        return draft.holding(self.rows[kept & ~complete]), kept

    @property
    def fewest_halfspaces(self) -> int:
        """The size of the shortest outline."""
        return self._fitted[0].fewest_halfspaces

    @cached_property
    def _columns(self) -> Ints:
        """The numeric columns among which lines are sought; at least one."""
        numbers = self._searched[:, : self._width]
        varying = np.flatnonzero(np.fmax.reduce(numbers) > np.fmin.reduce(numbers))
        return varying[related_columns(numbers[:, varying])] if len(varying) else np.arange(1)

    @property
    def _with_codes(self) -> Ints:
        return np.append(self._columns, np.arange(self._width, self.rows.shape[1]))

    def _ranges(self, columns: Columns) -> Piece:
        every = np.ones(self._task.n_categories, bool)
        return Piece(columns.ranges(), lists_of(self.rows, every, columns.kept))

    @cached_property
    def _false(self) -> Floats:
        fineness = _FINENESS if self._task.max_growth < _FINE_GROWTH else 1
        return false_rows(self._searched[:, self._with_codes], self._task.n_categories, fineness)

    @property
    def _price(self) -> Price:
        detail = self._task.max_growth / USUAL_GROWTH
        share = _TERM_PRICE * detail
        first = max(share * len(self._false), _LEAST_FALSE_ROWS)
        independent = min(len(self._searched), self._task.independent_rows)
        chance = _CHANCE_ROWS / independent + _CHANCE_PER_STRAY * self._task.stray_share
        if not detail:
            return Price(first, math.inf, math.inf, chance)
        most = max(_MOST_TERMS - self.rows.shape[1], _MOST_TERMS // 2)  # the ranges take the others
        asked = (
            1
            if self._task.by is None
            else max(
                value_counts(self.rows, self._task.n_categories)[self._task.by].astype(bool).sum()
                / _USUAL_PIECES,
                1,
            )
        )
        return Price(first, asked * _DOUBLING_TERMS / detail, asked * most / detail, chance)

    def _sketch(self, max_pieces: int) -> Sketch:
        task, rows = self._task, self._searched[:, self._with_codes]
        misses, strays = (1 - task.coverage) / _ENDS_THAT_MISS, task.stray_share / _ENDS_WITH_STRAYS
        allowance = Allowance(self._price, misses, strays, max_pieces, task.n_categories, task.by)
        if task.by is not None:  # even the rarest value gets its piece
            codes = codes_in(self.rows, task.n_categories)[task.by]
            values, first = np.unique(codes, return_index=True)
            unseen = ~np.isin(values, codes_in(rows, task.n_categories)[task.by]) & ~np.isnan(
                values
            )
            rows = np.vstack([rows, self.rows[first[unseen]][:, self._with_codes]])
        sketch = find_sketch(rows, self._false, allowance, task.advance)
        if len(self.rows) > SEARCHED_ROWS and not task.stray_share:
            # Again, with the rows that would push these lines farthest out.
            normals = np.zeros((len(sketch.shared), self.rows.shape[1]))
            normals[:, self._columns] = sketch.shared
            along = (values_along(a, self.rows) for a in normals)
            ends = [end(values) for values in along for end in (np.nanargmin, np.nanargmax)]
            if far := [row for row in ends if row >= SEARCHED_ROWS]:
                rows = np.vstack([rows, self.rows[far][:, self._with_codes]])
                sketch = find_sketch(rows, self._false, allowance, task.advance)
        return sketch

    def _over_all_columns(self, sides: Sides) -> Sides:
        A = np.zeros((len(sides.A), self._width))
        A[:, self._columns] = sides.A
        return sides._replace(A=A)

    def _may_be_even(self) -> bool:
        """A quick look at whether carving could pay."""
        task, rows = self._task, self._searched[:_GLANCED_ROWS, : self._width]
        complete = ~np.isnan(rows).any(axis=1)
        if complete.mean() < _COMPLETE or len(self._columns) > _MAX_OUTLINED_COLUMNS:
            return False
        rows = rows[complete][:, self._columns]
        levels = 1 + np.count_nonzero(np.diff(np.sort(rows, axis=0), axis=0), axis=0)
        if len(rows) < _OUTLINED_ROWS_PER_COLUMN * len(rows.T) or levels.min() < _LEAST_LEVELS:
            return False
        rows = rows[~isolated(rows, int(2 * task.stray_share * len(rows)), task.rng)]
        if (np.abs(rows - rows.mean(axis=0)) > _LONG_TAIL * rows.std(axis=0)).any():
            return False
        if (
            len(rows.T) <= MAX_LINE_COLUMNS
        ):  # every facet is short, and a curved cloud needs carving
            return True
        data = StandardisedRows(rows, max(task.max_growth, _FINE_GROWTH), task.rng, task.advance)
        pieces = [data.enclose(group) for group in split_at_gaps(data.points, data)]
        return evenness(data, pieces) > _HOPEFUL

    @cached_property
    def _fitted(self) -> tuple[FittedRule, Bools, Bools]:
        """The outline, the rows that it is for, and the rows that have no empty cell."""
        task, kept = self._task, self._kept.copy()
        complete = np.asarray(~np.isnan(self._numbers).any(axis=1))
        rows = self._numbers if (kept & complete).all() else self._numbers[kept & complete]
        if not len(rows):
            raise ValueError("a rule this short needs rows with no empty cell, but there is none")
        if (strays := isolated(rows, self._max_strays, task.rng)).any():
            kept[np.flatnonzero(kept & complete)[strays]], rows = False, rows[~strays]
        guide = self._guide
        if guide is None or not kept.all():
            guide = fit_swarm(rows, random_state=task.rng)
        return FittedRule(rows, guide, task.max_growth, task.rng, task.advance), kept, complete

    def _piece_of(self, piece: Polyhedron, columns: Columns, complete: Bools) -> Piece:
        inside = complete.copy()
        for a, b in zip(piece.A, piece.b, strict=True):
            inside &= values_along(a, self.rows) <= b
        sides = columns.sides(piece.A, inside)
        b = np.where(sides.whole, np.floor(piece.b), piece.b)
        counts = value_counts(self.rows, self._task.n_categories, inside)
        lists = lists_of(self.rows, ~(counts == 1).any(axis=1), inside)
        return Piece(sides._replace(least=b, base=b, room=sides.step / 2), lists)

    def _loss(self, draft: Draft, kind: str) -> float:
        """See `Price.loss`."""
        false = np.full((len(self._false), self.rows.shape[1]), np.nan, order="F")
        false[:, self._with_codes] = self._false
        shared, *own = (
            np.unique(np.abs(sides.A), axis=0)
            for sides in (draft.shared, *(piece.sides for piece in draft.pieces))
        )
        terms = sum(int(np.count_nonzero(lines)) for lines in (shared, *own))
        if own:  # a range that every piece has replaces the shared one
            ranged = [lines[np.count_nonzero(lines, axis=1) == 1].any(axis=0) for lines in own]
            terms -= int(np.all(ranged, axis=0).sum())
        admitted = int(np.count_nonzero(draft.needs(false) <= _USUAL_WIDENING[kind]))
        curved = self._fitted[0].evenness > _HOPEFUL  # no short rule follows a winding band
        price = replace(self._price, most=math.inf) if curved else self._price
        return float(price.loss(admitted, terms))
