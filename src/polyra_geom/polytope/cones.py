"""Whether cones with one apex make a corner together.

They do unless their union looks the same after some shift. Such a shift runs along every facet of
the union, and within the flat of every part that sticks out from the parts of higher dimension.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TypeAlias

from polyra_geom.polytope.dissection import Formula, Gate, complement, dissect
from polyra_geom.polytope.double_description import Cell
from polyra_geom.polytope.planes import (
    Echelon,
    Vector,
    extended,
    leading,
    negated,
    plane_of,
    reduced,
)

Cone: TypeAlias = frozenset[Vector]
"""Halfspaces whose offsets are zero."""

_REMEMBERED = 1 << 10  # all along an edge, and among boxes, pieces meet in the same few ways


def is_corner(cones: frozenset[Cone], dimension: int, tolerant: bool) -> bool:
    """Whether the apex is a corner of the union."""
    widest = [cone for cone in cones if not any(other < cone for other in cones)]
    shared = frozenset.intersection(*widest)
    own = frozenset(cone - shared for cone in widest)
    span = _span(own, tolerant)
    if len(extended(span, _planes([shared]), tolerant)) < dimension:
        return False
    # Planes that bound every cone, and are independent of all others, just make a product.
    if len(span) + len(_planes([shared])) == dimension:
        return _shows_all(own, len(span), tolerant)
    return len(widest) == 1 or _shows_all(frozenset(widest), dimension, tolerant)


def _planes(cones: Iterable[Cone]) -> list[Vector]:
    return sorted(
        {
            halfspace if leading(halfspace) > 0 else negated(halfspace)
            for cone in cones
            for halfspace in cone
        }
    )


@lru_cache(maxsize=_REMEMBERED)
def _span(cones: frozenset[Cone], tolerant: bool) -> Echelon:
    return extended((), _planes(cones), tolerant)


@lru_cache(maxsize=_REMEMBERED)
def _shows_all(cones: frozenset[Cone], rank: int, tolerant: bool) -> bool:
    """Whether the union has no shifts but those along all of its planes, which have this rank."""
    # Independent planes, none of which two cones share, all show in the union.
    if sum(len(_planes([cone])) for cone in cones) == rank:
        return True
    planes, widest = _planes(cones), sorted(map(sorted, cones))
    literals = {halfspace: k for k, halfspace in enumerate(planes)}
    literals |= {negated(halfspace): ~k for k, halfspace in enumerate(planes)}
    terms = [[literals[halfspace] for halfspace in cone] for cone in widest]
    space = Cell.everything(len(planes[0]) - 1, tolerant)
    parts = [_sure(space.within(cone)) for cone in widest]
    span: Echelon = ()
    for flat in _flats(space, parts):
        formula = _sticking_out(flat, parts, terms, planes)
        if next(dissect(flat, formula, planes), None) is None:
            continue
        span = extended(span, (halfspace for _, halfspace in flat.flat), tolerant)
        for plane in {plane_of(k) for gate in formula for k in gate.literals}:
            new = any(reduced(planes[plane], span, tolerant))
            if new and _is_facet(flat, planes[plane], formula, planes):
                span = extended(span, [planes[plane]], tolerant)
        if len(span) == rank:
            return True
    return False


def _flats(space: Cell, parts: Iterable[Cell]) -> Iterator[Cell]:
    """The distinct flats that the parts span."""
    found: list[Cell] = []
    for part in parts:
        halfspaces = [halfspace for _, halfspace in part.flat]
        alike = (flat for flat in found if flat.dimension == part.dimension)
        if not any(all(flat.side(halfspace) == 0 for halfspace in halfspaces) for flat in alike):
            found.append(_sure(space.on(halfspaces)))
            yield found[-1]


def _sticking_out(
    flat: Cell, parts: list[Cell], terms: list[list[int]], planes: list[Vector]
) -> Formula:
    """Within a flat: the parts of its dimension, less the parts of a higher one."""
    crossing = {k for k, plane in enumerate(planes) if flat.side(plane) != 0}
    own, higher = [], []
    for part, term in zip(parts, terms, strict=True):
        literals = [k for k in term if plane_of(k) in crossing]
        if part.dimension == flat.dimension:
            own.append(Gate(True, literals, []))
        elif part.dimension > flat.dimension:
            higher.append(Gate(False, [~k for k in literals], []))
    union = Gate(False, [], list(range(len(own))))
    return [*own, union, *higher, Gate(True, [], [len(own) + k for k in range(len(higher) + 1)])]


def _is_facet(flat: Cell, plane: Vector, formula: Formula, planes: list[Vector]) -> bool:
    """Whether, somewhere along a plane, the formula holds on just one side of it."""
    section, (below, above) = _sure(flat.on([plane])), flat.halves(plane)
    for inner, outer in ((below, above), (above, below)):
        for cell in dissect(section, formula, planes, beside=inner):
            if next(dissect(cell, complement(formula), planes, beside=outer), None) is not None:
                return True
    return False


def _sure(cone: Cell | None) -> Cell:
    assert cone is not None, "a cone holds its apex"
    return cone
