"""What differs between modelling libraries: making variables, adding rows, and reading back."""

import importlib
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any, ClassVar, TypeAlias

from polyra_logic.export.mip.program import Program, Row

Terms: TypeAlias = tuple[float, Iterable[tuple[Any, ...]]]
"""An expression's constant, and each term's coefficient and its variable's bounds."""

_INFINITE = 1e20
_serial = count(1)


class Adapter(ABC):
    """Writes rows into one model. `columns` starts with the user's expressions."""

    library: ClassVar[str]

    def __init__(self, model: Any, name: str) -> None:
        self.model, self.lib = model, importlib.import_module(self.library)
        # Some libraries refuse a name twice, and others silently mix the two up.
        self.name = f"{name}_{next(_serial)}"
        self.columns: list[Any] = []
        self.constraints: list[Any] = []

    def elements(self, x: Any) -> list[Any]:
        """A sequence, or the library's own vector, as single expressions."""
        return list(x)

    def labels(self, x: Any) -> tuple[Any, ...]:
        """What the library's own vector calls its elements, where it has no `keys`."""
        return ()

    @abstractmethod
    def add(self, program: Program, rows: Sequence[Row]) -> None:
        """Add the program's new columns, and these rows."""

    def range_of(self, expression: Any) -> tuple[float, float]:
        """The bounds that an expression has from those of its variables."""
        constant, terms = self.terms(expression)
        low = high = float(constant)
        for factor, *bounds in terms:
            ends = [
                factor
                * (float(end) if end is not None and abs(end) < _INFINITE else side * math.inf)
                for side, end in zip((-1, 1), bounds, strict=True)
            ]
            low, high = (low + min(ends), high + max(ends)) if factor else (low, high)
        return low, high

    @abstractmethod
    def terms(self, expression: Any) -> Terms:
        """See `Terms`."""

    @abstractmethod
    def values(self, expressions: list[Any], result: Any) -> list[Any] | None:
        """The values at the last solution; None if there is none. `result` is what solving gave."""
