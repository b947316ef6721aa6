"""ABSTRACT for any region: what was learned is approximated, and limits are conjoined exactly."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from polyra_geom import BudgetError, EmptyError, Polyhedron, UnboundedError
from polyra_geom.arrays import Floats, Seed, generator
from polyra_geom.backends import BackendLike, resolve_backend
from polyra_geom.parallel import one_blas_thread, progress
from polyra_logic.learn.rule.prune import Pruner, needed_by
from polyra_logic.learn.rule.strays import without_strays
from polyra_logic.learn.swarm.fit import fit_swarm
from polyra_logic.query.independence import narrowed, used_names
from polyra_logic.query.measure import sample
from polyra_logic.query.membership import held_training_rows, holds
from polyra_logic.query.pieces import polytopes
from polyra_logic.query.shape import vertices
from polyra_logic.rewrite.simplify import simplify
from polyra_logic.tree.build import union_of
from polyra_logic.tree.hull import Hull
from polyra_logic.tree.names import Names, in_summing_order, positions, widen
from polyra_logic.tree.nodes import And, Halfspace, Not, Or, join, operands, over_same_names
from polyra_logic.tree.options import check_count, check_share
from polyra_logic.tree.region import Region
from polyra_logic.tree.swarm import Swarm, swarms_in
from polyra_logic.tree.tables import Table, rows_for

if TYPE_CHECKING:
    from polyra_logic.learn.rule.outline.fitted import FittedRule

_DRAWN_ROWS = 10_000
_MAX_EXACT_PIECES = 96
_MAX_CORNER_COLUMNS = 6


@dataclass(frozen=True)
class Wishes:
    """See `Region.abstract`."""

    max_growth: float
    max_halfspaces: int | None
    max_outside: float

    def __post_init__(self) -> None:
        check_share("max_growth", self.max_growth, below=np.inf)
        check_share("max_outside", self.max_outside)
        if self.max_halfspaces is not None:
            check_count("max_halfspaces", self.max_halfspaces, 1)

    def allow(self, pieces: list[Polyhedron]) -> bool:
        """Whether a rule is within the budget."""
        return self.max_halfspaces is None or _size(pieces) <= self.max_halfspaces


def abstract(
    region: Region, X: Table | None, wishes: Wishes, backend: BackendLike, random_state: Seed
) -> Region:
    """A short rule for nearly the same set."""
    rows = None if X is None else rows_for(region, X)
    pruner, rng = Pruner(resolve_backend(backend)), generator(random_state)
    with one_blas_thread, progress("Abstracting") as advance:
        job = _Job(region.variables, pruner, rng, advance)
        pieces = job.pieces(simplify(region), rows, wishes)
    return over_same_names(union_of(pieces, region.variables), region)


@dataclass(frozen=True)
class _Job:
    """Rows and pieces are over `names`."""

    names: Names
    pruner: Pruner
    rng: np.random.Generator
    advance: Callable[[], None]

    def pieces(self, region: Region, rows: Floats | None, wishes: Wishes) -> list[Polyhedron]:
        if not swarms_in(region):
            return self._of_written(region, rows, wishes)
        if isinstance(region, Or):
            return self._of_union(region, rows, wishes)
        conjuncts = operands(region, And)
        if rows is None and any(isinstance(part, Not) for part in conjuncts):
            # What lies outside a swarm has no rows, so the swarm itself is what gets shortened.
            parts = (self._outside(p.child, wishes) if isinstance(p, Not) else p for p in conjuncts)
            return self.pieces(simplify(And(*parts)), None, wishes)
        learned = [part for part in conjuncts if swarms_in(part)]
        limits = [part for part in conjuncts if not swarms_in(part)]
        return self._of_learned(functools.reduce(operator.and_, learned), limits, rows, wishes)

    def _outside(self, swarm: Region, wishes: Wishes) -> Region:
        return Not(
            union_of(self.pieces(swarm, None, replace(wishes, max_halfspaces=None)), self.names)
        )

    def _of_union(self, region: Or, rows: Floats | None, wishes: Wishes) -> list[Polyhedron]:
        """What was written by hand stays; the learned operands share what is left of the budget."""
        learned = [part for part in region.children if swarms_in(part)]
        found = self._exact(join(Or, (part for part in region.children if not swarms_in(part))))
        for done, part in enumerate(learned):
            share = wishes.max_halfspaces
            if share is not None:
                share = max((share - _size(found)) // (len(learned) - done), 1)
            found += self.pieces(part, rows, replace(wishes, max_halfspaces=share))
        return self.pruner.puzzle(found)

    def _of_learned(
        self, learned: Region, limits: list[Region], rows: Floats | None, wishes: Wishes
    ) -> list[Polyhedron]:
        names = in_summing_order(used_names(learned))
        near = [limit for limit in limits if used_names(limit) <= set(names)]
        limited = narrowed(And(learned, *near), names)
        if rows is None:
            known = held_training_rows(learned, names)
        else:
            known = self._columns(rows, names)
            known = known[holds(narrowed(learned, names), known)]
        is_swarm = isinstance(learned, Swarm)
        if not len(known) or (rows is None and not is_swarm):
            try:
                known = np.concatenate([known, sample(limited, _DRAWN_ROWS, self.rng)])
            except EmptyError:
                return []
        guide = _reordered(learned, names) if isinstance(learned, Swarm) else None
        if wishes.max_outside:
            known, guide = without_strays(known, wishes.max_outside, self.rng), None
        rule = self._fit(known, names, guide, wishes)
        clauses = [self._exact(And(*(p for p in limits if isinstance(p, Halfspace))))]
        clauses += [self._exact(part) for part in limits if not isinstance(part, Halfspace)]
        pieces = self._limited(rule.pieces(), names, clauses)
        if wishes.allow(pieces):
            return pieces
        inside = holds(limited, known)
        if inside.any() and not inside.all():  # a short rule cannot afford rows that are cut off
            rule = self._fit(known[inside], names, None, wishes)
        return self._within_budget(rule, names, clauses, wishes)

    def _of_written(self, region: Region, rows: Floats | None, wishes: Wishes) -> list[Polyhedron]:
        """The exact form, unless a rule that is fitted to points of the region is shorter."""
        exact = None
        with suppress(BudgetError):
            exact = self._exact(region, _MAX_EXACT_PIECES)
        names = in_summing_order(used_names(region))
        if rows is not None and names:
            rows = rows[holds(narrowed(region, self.names), rows)]
            rows = without_strays(rows, wishes.max_outside, self.rng) if len(rows) else None
        if exact is not None and rows is not None and len(exact) > 1:
            held = [holds(narrowed(union_of([p], self.names), self.names), rows) for p in exact]
            exact = needed_by(exact, held)
        fits = exact is not None and wishes.allow(exact)
        if exact is not None and fits and (len(exact) < 2 or not wishes.max_growth):
            return exact
        try:
            known = self._spanning(region, names) if rows is None else self._columns(rows, names)
        except UnboundedError:
            if exact is not None and fits:
                return exact
            raise UnboundedError(
                "an unbounded region cannot be shortened further; give X, or add limits"
            ) from None
        except EmptyError:
            return []
        columns = positions(names, self.names)
        guide = exact and [Polyhedron(piece.A[:, columns], piece.b) for piece in exact]
        rule = self._fit(known, names, guide or None, wishes)
        limits = [part for part in operands(region, And) if isinstance(part, Halfspace)]
        clauses = [self._exact(And(*limits))]
        pieces = self._limited(rule.pieces(), names, clauses)
        if exact is not None and fits and _size(exact) <= _size(pieces):
            return exact
        if wishes.allow(pieces):
            return pieces
        with suppress(BudgetError):
            return self._within_budget(rule, names, clauses, wishes)
        return self._within_budget(rule, names, [], wishes)  # the limits are what is too long

    def _exact(self, region: Region, max_pieces: int = 10_000) -> list[Polyhedron]:
        pieces = polytopes(narrowed(region, self.names), max_pieces)
        return self.pruner.puzzle([self.pruner.irredundant(piece) for piece in pieces])

    def _spanning(self, region: Region, names: Names) -> Floats:
        """Points drawn from a region, and its corners if they are cheap to find."""
        if isinstance(region, Hull) and region.image is None:
            return region.points[:, positions(names, region.variables)]
        space = narrowed(region, names)
        points = sample(space, _DRAWN_ROWS, self.rng)
        if len(names) <= _MAX_CORNER_COLUMNS:
            with suppress(BudgetError):
                return np.concatenate([points, vertices(space, 4 * _MAX_EXACT_PIECES)])
        return points

    def _fit(
        self, rows: Floats, names: Names, guide: Swarm | list[Polyhedron] | None, wishes: Wishes
    ) -> FittedRule:
        from polyra_logic.learn.rule.outline.fitted import FittedRule  # imports numba

        if guide is None:
            guide = fit_swarm(dict(zip(names, rows.T, strict=True)), random_state=self.rng)
        return FittedRule(rows, guide, wishes.max_growth, self.rng, self.advance)

    def _limited(
        self, pieces: list[Polyhedron], names: Names, clauses: list[list[Polyhedron]]
    ) -> list[Polyhedron]:
        pieces = [_in_reading_order(widen(piece.A, names, self.names), piece.b) for piece in pieces]
        for terms in clauses:
            pieces = self.pruner.conjoin(pieces, terms)
        return self.pruner.puzzle(pieces) if len(clauses) > 1 else pieces

    def _within_budget(
        self, rule: FittedRule, names: Names, clauses: list[list[Polyhedron]], wishes: Wishes
    ) -> list[Polyhedron]:
        assert wishes.max_halfspaces is not None
        # Limits can replace a piece's halfspaces as well as add to them.
        spare = _size(clauses[0]) if clauses else 0
        for budget in range(wishes.max_halfspaces + spare, rule.fewest_halfspaces - 1, -1):
            shorter = rule.within(budget)
            if shorter is not None and wishes.allow(
                pieces := self._limited(shorter, names, clauses)
            ):
                return pieces
        raise BudgetError(
            f"max_halfspaces={wishes.max_halfspaces} is too few: a bounded rule for these rows "
            f"needs {rule.fewest_halfspaces}" + (", and the limits need more" if spare else "")
        )

    def _columns(self, rows: Floats, names: Names) -> Floats:
        return rows[:, positions(names, self.names)]


def _reordered(swarm: Swarm, names: Names) -> Swarm:
    directions = widen(swarm.directions, swarm.variables, names)
    return Swarm(directions, swarm.conditions, swarm.consequents, names=names)


def _in_reading_order(A: Floats, b: Floats) -> Polyhedron:
    """Single variables come first, and the two ends of a chain stand together."""
    first = (A != 0).argmax(axis=1)
    leading = A[np.arange(len(A)), first]
    keys = (leading > 0, *(A / leading[:, None]).T[::-1], first, np.count_nonzero(A, axis=1))
    return Polyhedron(A, b).take(np.lexsort(keys))


def _size(pieces: list[Polyhedron]) -> int:
    return sum(map(len, pieces))
