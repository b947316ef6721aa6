"""A category's value, as a leaf."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from polyra_logic.data.names import as_names
from polyra_logic.tree.linear import equal, variables
from polyra_logic.tree.nodes import Or, join
from polyra_logic.tree.region import Region

Value: TypeAlias = str | bool


class OneOf(Region):
    """The rows whose category `name` has one of some values. `one_of` makes one.

    A value that no rule lists is simply another value, so `~OneOf(...)` is never empty.
    """

    name: str
    values: tuple[Value, ...]

    def __init__(self, name: str, values: Iterable[Value]) -> None:
        names = as_names([name])
        self._freeze(names, names, name=names[0], values=tuple(dict.fromkeys(values)))

    def _content(self) -> tuple[object, ...]:
        return (frozenset(self.values),)

    def __reduce__(self) -> tuple[Any, ...]:
        return OneOf, (self.name, self.values)


def one_of(name: str, values: Iterable[Value | float] | Value) -> Region:
    """The rows in which a column has one of some values: texts, Booleans, or else numbers."""
    given = [values] if isinstance(values, str | bool | np.bool_) else list(values)
    plain = [value.item() if isinstance(value, np.generic) else value for value in given]
    if all(isinstance(value, str | bool) for value in plain):
        return OneOf(name, [value if isinstance(value, bool) else str(value) for value in plain])
    if any(isinstance(value, bool) or not isinstance(value, Real) for value in plain):
        raise TypeError(f"the values of {name!r} must be all texts and Booleans, or all numbers")
    (variable,) = variables([name])
    return join(Or, (equal(variable, float(value)) for value in plain))
