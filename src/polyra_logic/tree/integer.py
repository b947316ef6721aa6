"""Whole numbers, as a leaf."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike

from polyra_geom.core.arrays import Floats, frozen
from polyra_logic.data.names import Names, as_names
from polyra_logic.tree.region import Region


class Integer(Region):
    """The points at which `a @ x + constant` is a whole number. `integer` makes one.

    Only `substitute` gives it more than a single variable.
    """

    a: Floats
    constant: float

    def __init__(self, a: ArrayLike, constant: float, names: Names) -> None:
        self._freeze(names, names, a=frozen(a), constant=float(constant) + 0.0)

    def _content(self) -> tuple[object, ...]:
        return self.a.tobytes(), self.constant

    def __reduce__(self) -> tuple[Any, ...]:
        return Integer, (self.a, self.constant, self.variables)


def integer(name: str) -> Region:
    """The points at which a variable is a whole number."""
    return Integer([1.0], 0.0, as_names([name]))
