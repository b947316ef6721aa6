"""What the solvers find out about one polyhedron."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from polyra_geom.core.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Interior:
    """A point with slack in every halfspace but the `flat` ones, which have none anywhere."""

    point: Floats
    flat: Bools


@dataclass(frozen=True)
class Conflict:
    """Halfspaces that no point meets together."""

    halfspaces: Ints


class Least(NamedTuple):
    """The least value of a function over a closure, and a point that has it.

    Attributes:
        binding: Halfspaces that prove the bound. All points with this value lie on them.
        doubt: How far the tolerance could move the value.
    """

    value: Fraction
    point: Floats
    binding: list[int]
    doubt: float = 0.0


class Ray(NamedTuple):
    """A direction in which a polyhedron goes on for ever while a cost falls."""

    direction: Floats
