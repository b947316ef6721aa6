"""Answers that say how far they can be trusted."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from polyra_geom.core.arrays import Floats, Ints

Status = Literal["optimal", "unattained", "unbounded", "infeasible", "time_limit"]


@dataclass(frozen=True, eq=False)
class Verdict:
    """A yes or no, usable in an `if`.

    Attributes:
        holds: The answer.
        witness: With a no, a point that shows it: a vector, or with categories a mapping.
        proven: False if the answer only means that sampling found no witness.
        conflict: Halfspaces of an empty polyhedron that are empty by themselves, if the backend
            knows them. They speed up searches.
    """

    holds: bool
    witness: Any = None
    proven: bool = True
    conflict: Ints | None = field(default=None, repr=False)

    def __bool__(self) -> bool:
        return self.holds


@dataclass(frozen=True)
class Estimate:
    """A number and its standard error, which is 0 when the number is exact."""

    value: float
    error: float = 0.0

    def __float__(self) -> float:
        return self.value

    def __add__(self, other: "Estimate") -> "Estimate":
        """The sum of two independent estimates."""
        return Estimate(self.value + other.value, math.hypot(self.error, other.error))

    def __mul__(self, other: "Estimate") -> "Estimate":
        """The product of two independent estimates. Nothing times infinity is nothing."""
        value = self.value * other.value if self.value and other.value else 0.0
        if not 0 < value < math.inf:
            return Estimate(value)
        return Estimate(
            value, value * math.hypot(self.error / self.value, other.error / other.value)
        )


@dataclass(frozen=True, eq=False)
class Optimum:
    """The end of a search for a best point.

    Attributes:
        value: The optimum; infinite for an empty or unbounded problem. At a time limit, the best
            value found.
        point: A point inside with that value, or next to it if the status is "unattained".
            It is a vector, or with categories a mapping.
        status: "unattained" means that a strict inequality keeps every point off the optimum.
        bound: No point does better than this. It equals `value` unless time ran out.
    """

    value: float
    point: Any
    status: Status
    bound: float

    @property
    def attained(self) -> bool:
        """Whether `point` is proven to be optimal."""
        return self.status == "optimal"


class Ball(NamedTuple):
    """A centre and a radius."""

    point: Floats
    radius: float
