"""Cutting a Boolean combination of halfspaces into convex cells that do not overlap.

This is a binary space partition. Each cell carries only the part of the formula that is still open
there, so the work is close to linear in the number of small shapes. Flat parts are left out.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from decimal import Context, Decimal
from random import Random
from typing import Any, NamedTuple, Protocol, Self, TypeAlias, TypeVar

from polyra_geom.core.errors import BudgetError
from polyra_geom.polytope.planes import Vector, leading, plane_of

DECIMALS = Context(40)
"""Lengths and volumes are decimals: they cannot overflow, and they round only far down."""
_CUT_WORK = 10  # a cut costs about as much as this many comparisons
_FEW_OPTIONS = 2  # for each corner of a cell; with more, cuts separate them faster
_ENOUGH_OPEN = 8  # planes of one gate that cut a cell; asking about all would take cubic time


class Gate(NamedTuple):
    """An And or an Or of sides of planes, and of the gates at some earlier places."""

    is_and: bool
    literals: list[int]
    gates: list[int]


Formula: TypeAlias = list[Gate]
"""The last gate is the root."""


class Divisible(Protocol):
    """A convex set that planes can cut."""

    @property
    def size(self) -> int:
        """About the work of comparing it with a plane."""

    def side(self, plane: Any, /) -> int | None:
        """-1 or 1 if it lies below or above the plane, 0 if on it, and None if it is cut."""

    def halves(self, plane: Any, /) -> tuple[Self, Self]:
        """The parts below and above a plane that cuts it."""


Part = TypeVar("Part", bound=Divisible)
Limit: TypeAlias = tuple[int, Decimal]
"""An upright plane: a column and a value."""


class Brick(NamedTuple):
    """An upright box, which is far cheaper to cut than a general cell."""

    low: tuple[Decimal, ...]
    high: tuple[Decimal, ...]

    @staticmethod
    def everything(dimension: int) -> Brick:
        """The whole space."""
        return Brick((Decimal("-inf"),) * dimension, (Decimal("inf"),) * dimension)

    @property
    def size(self) -> int:
        """The work of comparing it with a plane."""
        return 1

    def side(self, plane: Limit) -> int | None:
        """-1 or 1 if it lies below or above the plane, and None if it is cut."""
        column, value = plane
        return -1 if self.high[column] <= value else 1 if self.low[column] >= value else None

    def halves(self, plane: Limit) -> tuple[Brick, Brick]:
        """The parts below and above a plane that cuts it."""
        (low, high), (k, value) = self, plane
        return (
            Brick(low, (*high[:k], value, *high[k + 1 :])),
            Brick((*low[:k], value, *low[k + 1 :]), high),
        )


def as_limits(planes: Sequence[Vector]) -> list[Limit] | None:
    """The planes, if each bounds one variable."""
    if any(halfspace[:-1].count(0) != len(halfspace) - 2 for halfspace in planes):
        return None
    return [
        (halfspace.index(leading(halfspace)), DECIMALS.divide(-halfspace[-1], leading(halfspace)))
        for halfspace in planes
    ]


def union_formula(pieces: Sequence[Sequence[int]]) -> Formula:
    """An Or of Ands of literals."""
    terms = [Gate(True, list(literals), []) for literals in pieces]
    return [*terms, Gate(False, [], list(range(len(terms))))]


def complement(formula: Formula) -> Formula:
    """The negation."""
    return [Gate(not is_and, [~k for k in literals], gates) for is_and, literals, gates in formula]


def shuffled(formula: Formula) -> Formula:
    """The same formula. Cutting shapes off a sorted line one by one would take quadratic time."""
    rng = Random(0)
    return [
        Gate(is_and, rng.sample(literals, len(literals)), rng.sample(gates, len(gates)))
        for is_and, literals, gates in formula
    ]


def dissect(
    start: Part,
    formula: Formula,
    planes: Sequence[Any],
    *,
    budget: float = math.inf,
    beside: Part | None = None,
) -> Iterator[Part]:
    """The cells of `start`, of its own dimension, in which the formula holds.

    Args:
        start: The set to cut.
        formula: Its literal `k` is the side below `planes[k]`, and `~k` the side above.
        planes: In the form that `start` takes.
        budget: The most comparisons of a corner with a plane.
        beside: If a plane holds all of a flat `start`, it counts as lying on this set's side.
    """
    stack = [(start, formula)]
    while stack:
        cell, formula = stack.pop()
        sides = _Sides(cell, planes, beside or start)
        rest = _residue(formula, sides)
        if (budget := budget - cell.size * (len(sides) + _CUT_WORK)) < 0:
            raise BudgetError("cutting the region into cells passes its budget")
        if rest is True:
            yield cell
        elif rest is False:
            continue
        elif (
            not (rest[-1].is_and or rest[-1].literals)
            and len(rest[-1].gates) <= cell.size * _FEW_OPTIONS
        ):
            stack.extend((cell, option) for option in _exclusive_options(rest))
        else:
            root = gate = rest[-1]
            while not gate.literals:
                gate = rest[gate.gates[0]]
            literal = gate.literals[0]
            below, above = cell.halves(planes[plane_of(literal)])
            meets, breaks = (below, above) if literal >= 0 else (above, below)
            if not (gate is root and root.is_and):
                stack.append((breaks, rest))
            stack.append((meets, rest))


def _exclusive_options(formula: Formula) -> Iterator[Formula]:
    """Each operand of an Or, less the earlier ones. The space between them then needs no cuts."""
    *lower, root = formula
    count = len(lower)
    negations = [g._replace(gates=[k + count for k in g.gates]) for g in complement(lower)]
    for place, gate in enumerate(root.gates):
        own = lower[gate] if lower[gate].is_and else Gate(True, [], [gate])
        top = own._replace(gates=own.gates + [k + count for k in root.gates[:place]])
        yield _below([*lower, *negations, top], 2 * count)


class _Sides(dict[int, int | None]):
    """On which side of each plane a cell lies, worked out when first asked."""

    def __init__(self, cell: Divisible, planes: Sequence[Any], beside: Divisible) -> None:
        self._side, self._planes, self._beside = cell.side, planes, beside

    def __missing__(self, plane: int) -> int | None:
        side = self._side(self._planes[plane])
        self[plane] = side = self._beside.side(self._planes[plane]) if side == 0 else side
        return side


def _residue(formula: Formula, sides: _Sides) -> Formula | bool:
    """What is left of a formula once the sides are known: its value, or the gates that matter."""
    kept: Formula = []
    places: list[int | bool] = []  # for each gate, its value or its place among the kept
    dropped = False
    for is_and, literals, gates in formula:
        decided, open_literals, open_gates = False, [], []
        for asked, literal in enumerate(literals, 1):
            side = sides[literal if literal >= 0 else ~literal]
            if side is None:
                open_literals.append(literal)
                if len(open_literals) == _ENOUGH_OPEN:
                    open_literals += literals[asked:]
                    break
            elif decided := ((side < 0) == (literal >= 0)) != is_and:
                break
        for gate in gates if not decided else ():
            if not isinstance(place := places[gate], bool):
                open_gates.append(place)
            elif decided := place != is_and:
                break
        if decided or not (open_literals or open_gates):
            places.append(decided != is_and)
            dropped = dropped or (decided and bool(gates))
        elif not open_literals and len(open_gates) == 1:
            places.append(open_gates[0])
        else:
            places.append(len(kept))
            kept.append(Gate(is_and, open_literals, open_gates))
    if isinstance(root := places[-1], bool):
        return root
    return _below(kept, root) if dropped else kept


def _below(formula: Formula, root: int) -> Formula:
    """The gates on which one depends."""
    used = {root}
    for place in range(root, -1, -1):
        if place in used:
            used.update(formula[place].gates)
    places = {old: new for new, old in enumerate(sorted(used))}
    gates = (formula[old] for old in places)
    return [Gate(is_and, literals, [places[k] for k in below]) for is_and, literals, below in gates]
