"""The solid part of a formula of halfspaces as cells that do not overlap, in exact arithmetic."""

import math
from decimal import Decimal, localcontext
from functools import cached_property

import numpy as np

from polyra_geom.core.arrays import Floats
from polyra_geom.core.polyhedron import Polyhedron
from polyra_geom.core.tolerance import ACCURACY, CLEAR
from polyra_geom.polytope.dissection import (
    DECIMALS,
    Brick,
    Formula,
    Gate,
    as_limits,
    dissect,
    shuffled,
)
from polyra_geom.polytope.double_description import Cell
from polyra_geom.polytope.planes import Planes, float_halfspaces, float_points, largest
from polyra_geom.polytope.pyramids import Pyramids
from polyra_geom.solve.convex import Convex

__all__ = ["FEW_COLUMNS", "Dissection", "Formula", "Gate"]

FEW_COLUMNS = 4  # in more, cells have so many corners that estimates usually win
# Budgets count comparisons of a corner with a plane, each of which takes about a microsecond.
_WORK_IN_FEW_COLUMNS = 100_000_000
_WORK = 2_000_000  # about two seconds, after which other methods take over
_FACES = 50_000  # a cap on time, likewise


class Dissection:
    """Cuts up a formula. Each method raises `BudgetError` if that takes too long."""

    def __init__(self, halfspaces: Polyhedron, formula: Formula) -> None:
        """The formula's gates name the halfspaces by their places."""
        self._planes, self._width = Planes(halfspaces.A, halfspaces.b), halfspaces.dimension
        literals = self._planes.literals
        self._formula = shuffled(
            [Gate(is_and, [literals[k] for k in own], below) for is_and, own, below in formula]
        )
        self._few = self._width <= FEW_COLUMNS
        self._budget = _WORK_IN_FEW_COLUMNS if self._few else _WORK
        self._limits = as_limits(self._planes.halfspaces)

    @property
    def is_promising(self) -> bool:
        """Whether its cells are likely to have few corners, or are upright boxes."""
        return self._few or self._limits is not None

    def volume(self) -> float:
        """The volume in as many dimensions as the region has variables."""
        if (limits := self._limits) is None:
            cells = self.solid_cells()
            if not all(map(self.is_bounded, cells)):
                return math.inf
            return float(self.pyramids(cells).volume) if cells else 0.0
        bricks = dissect(Brick.everything(self._width), self._formula, limits, budget=self._budget)
        with localcontext(DECIMALS):
            sides = ((b - a for a, b in zip(*brick, strict=True)) for brick in bricks)
            return float(sum(map(math.prod, sides), Decimal(0)))

    def solid_cells(self) -> list[Cell]:
        """The cells, less slivers that only rounding has opened."""
        space, planes = Cell.everything(self._width), self._planes
        cells = dissect(space, self._formula, planes.halfspaces, budget=self._budget)
        return [cell for cell in cells if not (planes.computed.any() and self._is_sliver(cell))]

    def pyramids(self, cells: list[Cell]) -> Pyramids:
        """Bounded cells, ready to be measured and sampled."""
        return Pyramids(cells, math.inf if self._few else _FACES)

    def is_bounded(self, cell: Cell) -> bool:
        """Whether a cell ends, and not just because rounding makes parallel edges meet."""
        if not (cell.is_bounded and self._planes.computed.any()):
            return cell.is_bounded
        beyond = np.abs(float_points(cell.rays, self._width)) * ACCURACY > self._farthest_crossings
        if not beyond.any():
            return True
        convex = Convex.of(Polyhedron(*float_halfspaces(cell.halfspaces[1:], self._width)))
        return convex is None or convex.is_bounded

    @cached_property
    def _farthest_crossings(self) -> Floats:
        """How far out the planes cross each axis; infinite if they all do so at zero."""
        A, b = float_halfspaces(self._planes.halfspaces, self._width)
        with np.errstate(over="ignore"):
            crossings = np.abs(b[:, None] / np.where(A, A, np.inf)).max(axis=0)
        return np.where(crossings > 0, crossings, np.inf)

    def _is_sliver(self, cell: Cell) -> bool:
        """Whether the planes that the whole cell lies close to leave no room, by the tolerance."""
        A, b = float_halfspaces(cell.halfspaces[1:], self._width)
        vectors = cell.rays + cell.lines
        scaled = [(*vector[:-1], vector[-1] or largest(vector)) for vector in vectors]
        points = float_points(scaled, self._width)
        offsets = np.outer([vector[-1] > 0 for vector in vectors], b)
        terms = np.abs(points) @ np.abs(A).T + np.abs(offsets)
        close = (np.abs(points @ A.T - offsets) <= CLEAR * terms).all(axis=0)
        # The other planes stay out of this: far bounds would make any thin cell look flat.
        return close.any() and Convex.of(Polyhedron(A[close], b[close], strict=True)) is None
