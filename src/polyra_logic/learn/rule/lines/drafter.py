"""Drafts of short lines for a sample."""

from __future__ import annotations

import numpy as np

from polyra_geom.core.arrays import Bools, Floats
from polyra_logic.learn.rule.draft import Draft, Sides, values_along
from polyra_logic.learn.rule.lines.bounds import draft_of
from polyra_logic.learn.rule.lines.search import Allowance, find_sketch
from polyra_logic.learn.rule.prune import needed_by
from polyra_logic.learn.rule.sample import FINE_GROWTH, SEARCHED_ROWS, USUAL_PIECES, Sample
from polyra_logic.learn.rule.sides import Columns
from polyra_logic.learn.rule.sketch import Sketch
from polyra_logic.learn.rule.values import codes_in

_FINE_PIECES = 24  # for a fine rule; each further piece takes as long again to find
_ENDS_THAT_MISS = 16  # a usual rule's misses fall beyond about this many ends of lines
_ENDS_WITH_STRAYS = 8  # and its strays beyond about half of those


class LineDrafter:
    """Searches once for each number of pieces. If `like` searched the same rows, it has done so."""

    def __init__(self, sample: Sample, like: LineDrafter | None = None) -> None:
        self._sample = self._searched = sample
        self._sketches: dict[int, Sketch] = {}
        if like and np.array_equal(
            sample.rows[:SEARCHED_ROWS], like._sample.rows[:SEARCHED_ROWS], equal_nan=True
        ):
            self._searched, self._sketches = like._sample, like._sketches

    def draft(self, max_halfspaces: int | None) -> tuple[Draft, Bools]:
        """A draft, and the rows that it holds. The budget must pay for the ranges."""
        sample, searched, ranges = self._sample, self._searched, 2 * self._sample.width
        pieces = _FINE_PIECES if sample.task.max_growth < FINE_GROWTH else USUAL_PIECES
        if max_halfspaces is not None:
            pieces = max(min(pieces, max_halfspaces // (ranges + 2)), 1)
        if pieces not in self._sketches:
            self._sketches[pieces] = self._sketch(pieces)
        sketch, rows, budget = self._sketches[pieces], sample.rows, None
        if max_halfspaces is not None:
            budget = max_halfspaces - ranges * max(len(sketch.parts), 1)
        if len(searched.columns) < sample.width:
            rows = np.asfortranarray(rows[:, searched.with_codes])
        shared, own, kept = draft_of(
            sketch, rows, sample.kept, searched.false, searched.price, sample.max_strays, budget
        )
        own = [piece._replace(sides=self._over_all_columns(piece.sides)) for piece in own]
        if any(piece.is_everything for piece in own):
            own = []
        elif own:
            own = needed_by(own, [piece.needs(sample.rows)[kept] == 0 for piece in own])
        columns = Columns(sample.numbers, kept)
        return Draft(sample.ranges(columns), self._over_all_columns(shared), own), kept

    def _sketch(self, max_pieces: int) -> Sketch:
        sample, task = self._searched, self._searched.task
        misses, strays = (1 - task.coverage) / _ENDS_THAT_MISS, task.stray_share / _ENDS_WITH_STRAYS
        allowance = Allowance(sample.price, misses, strays, max_pieces, task.n_categories, task.by)

        def search(more: list[int]) -> Sketch:
            rows = np.vstack([sample.searched, sample.rows[more]])[:, sample.with_codes]
            return find_sketch(rows, sample.false, allowance, task.advance)

        rare = self._rows_of_unsearched_values()
        sketch = search(rare)
        if len(sample.rows) <= SEARCHED_ROWS or task.stray_share:
            return sketch
        # Again, with the rows that would push these lines farthest out.
        along = (values_along(normal, sample.rows) for normal in self._widened(sketch.shared))
        ends = [int(end(values)) for values in along for end in (np.nanargmin, np.nanargmax)]
        far = [row for row in ends if row >= SEARCHED_ROWS]
        return search(rare + far) if far else sketch

    def _rows_of_unsearched_values(self) -> list[int]:
        """One row for each, so that even the rarest value of `by` gets its piece."""
        sample, task = self._searched, self._searched.task
        if task.by is None:
            return []
        every, seen = (
            codes_in(r, task.n_categories)[task.by] for r in (sample.rows, sample.searched)
        )
        values, first = np.unique(every, return_index=True)
        return [int(row) for row in first[~(np.isin(values, seen) | np.isnan(values))]]

    def _over_all_columns(self, sides: Sides) -> Sides:
        return sides._replace(A=self._widened(sides.A))

    def _widened(self, normals: Floats) -> Floats:
        wide = np.zeros((len(normals), self._sample.width))
        wide[:, self._searched.columns] = normals
        return wide
