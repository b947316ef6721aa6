"""Exact volumes of bounded cells, and exactly uniform points in them.

A face is the union of the pyramids from one of its corners over its other facets, each of which is
a face again. Faces are measured by their shadows on the variables that their equalities leave free,
which needs no roots and no subtraction.
"""

import math
from collections.abc import Sequence
from decimal import Decimal, localcontext
from itertools import accumulate

import numpy as np

from polyra_geom.core.arrays import Floats
from polyra_geom.core.errors import BudgetError
from polyra_geom.core.rational import dot
from polyra_geom.polytope.dissection import DECIMALS
from polyra_geom.polytope.double_description import Cell
from polyra_geom.polytope.planes import Echelon, Vector, eliminated, float_points, leading, reduced

_Halfspaces = dict[int, Vector]
"""Halfspaces, each under the bits of the corners on its plane."""


class Pyramids:
    """Bounded cells of one dimension that do not overlap.

    Attributes:
        volume: Their total, within their own dimension.
    """

    def __init__(self, cells: Sequence[Cell], max_faces: float = math.inf) -> None:
        self.dimension, self._width = cells[0].dimension, len(cells[0].halfspaces[0]) - 1
        self._max_faces = max_faces
        self._apexes: list[Vector] = []
        self._volumes: list[Decimal] = []
        self._parts: list[list[tuple[int, Decimal]]] = []  # each face's bases, and their pyramids
        with localcontext(DECIMALS):
            tops = [self._cell(cell) for cell in cells]
            self.volume = sum((volume for _, volume in tops), Decimal(0))
        self._parts.append(tops)

    def points(self, n: int, rng: np.random.Generator) -> Floats:
        """`n` independent points."""
        apexes = float_points(self._apexes, self._width) / 2  # or steps could overflow
        bases = np.array([base for parts in self._parts for base, _ in parts])
        ends = np.array(
            [face + end for face, parts in enumerate(self._parts) for end in _shares(parts)]
        )
        lasts = np.cumsum([len(parts) for parts in self._parts]) - 1
        faces, left = np.full(n, len(self._parts) - 1), np.ones((n, 1))
        points, first = np.zeros((n, self._width)), apexes[:0]
        for dimension in range(self.dimension, -1, -1):
            chosen = np.searchsorted(ends, faces + rng.random(n), side="right")
            faces = bases[np.minimum(chosen, lasts[faces])]
            # Steps from a corner leave a coordinate that never varies exactly as it is.
            first = apexes[faces] if dimension == self.dimension else first
            depth = rng.random((n, 1)) ** (1 / dimension) if dimension else 0.0
            points += left * (1 - depth) * (apexes[faces] - first)
            left = left * depth
        return np.asarray(2 * (first + points))

    def _cell(self, cell: Cell) -> tuple[int, Decimal]:
        known: dict[int, int] = {}

        def face(corners: int, dimension: int, halfspaces: _Halfspaces) -> int:
            first = corners & -corners
            apex, parts = cell.rays[first.bit_length() - 1], []
            facets = _facets(corners, halfspaces, dimension)
            for base, halfspace in facets.items():
                if not base & first:
                    pivot = leading(halfspace)
                    if base not in known:
                        column, sides = halfspace.index(pivot), _facets(base, facets, dimension - 1)
                        within = {
                            on: eliminated(side, column, halfspace) for on, side in sides.items()
                        }
                        known[base] = face(base, dimension - 1, within)
                    rise = Decimal(-dot(halfspace, apex)) / (abs(pivot) * apex[-1] * dimension)
                    parts.append((known[base], rise * self._volumes[known[base]]))
            self._apexes.append(apex)
            self._volumes.append(sum((v for _, v in parts), Decimal(0 if dimension else 1)))
            self._parts.append(parts)
            if len(self._parts) > self._max_faces:
                raise BudgetError("an exact volume passes its budget of faces")
            return len(self._parts) - 1

        pairs = zip(cell.rays_on, cell.halfspaces, strict=True)
        halfspaces = {on: reduced(halfspace, cell.flat) for on, halfspace in pairs if on}
        top = face((1 << len(cell.rays)) - 1, cell.dimension, halfspaces)
        return top, self._volumes[top] * _slant(cell.flat)


def _facets(corners: int, halfspaces: _Halfspaces, dimension: int) -> _Halfspaces:
    """The halfspaces that touch a face in a largest set of its corners."""
    if not dimension:
        return {}
    touching = {
        shared: halfspace
        for on, halfspace in halfspaces.items()
        if (shared := on & corners) != corners and shared.bit_count() >= dimension
    }
    if dimension <= 3:  # a lower face has too few corners to be among them
        return touching
    facets: _Halfspaces = {}
    for on in sorted(touching, key=int.bit_count, reverse=True):
        if not any(on & larger == on for larger in facets):
            facets[on] = touching[on]
    return facets


def _shares(parts: list[tuple[int, Decimal]]) -> list[float]:
    with localcontext(DECIMALS):
        totals = list(accumulate(volume for _, volume in parts))
        return [float(total / totals[-1]) for total in totals]


def _slant(flat: Echelon) -> Decimal:
    """How many times larger a set in a flat is than its shadow on the free variables."""
    normals = [halfspace[:-1] for _, halfspace in flat]
    gram, determinant = [[dot(u, v) for v in normals] for u in normals], 1
    while gram:  # Bareiss's elimination
        (pivot, *top), *rest = gram
        gram = [
            [(pivot * x - first * y) // determinant for x, y in zip(halfspace, top, strict=True)]
            for first, *halfspace in rest
        ]
        determinant = pivot
    return Decimal(determinant).sqrt() / abs(
        math.prod(halfspace[column] for column, halfspace in flat)
    )
