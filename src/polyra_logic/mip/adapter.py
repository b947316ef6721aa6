"""What differs between libraries: adding variables and constraints, and reading back."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from itertools import count
from numbers import Real
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from polyra_geom.core.arrays import Floats
from polyra_logic.mip.builder import Constraint, Expression, Program
from polyra_logic.mip.limits import Limits
from polyra_logic.mip.ranges import without_far_ends


class Term(NamedTuple):
    """A multiple of one of the model's variables, which `key` tells from the others.

    A semi-continuous variable may also be 0, outside its bounds.
    """

    key: Hashable
    variable: Any
    factor: float
    low: float | None
    high: float | None
    integer: bool = False
    semi: bool = False


Terms: TypeAlias = tuple[float, Iterable[Term]]
"""A linear expression's constant, and its terms."""

_serial = count(1)


class Adapter(ABC):
    """Writes constraints into one model. `columns` starts with the model's own variables."""

    library: ClassVar[str]

    def __init__(self, model: Any, name: str) -> None:
        self.model, self.lib = model, importlib.import_module(self.library)
        # Some libraries refuse a name twice, and others silently mix the two up.
        self.name = f"{name}_{next(_serial)}"
        self.columns: list[Any] = []
        self.constraints: list[Any] = []
        self._given: list[tuple[str, Any]] = []

    def elements(self, x: Any) -> list[Any]:
        """A sequence, or the library's own vector, as single expressions."""
        return list(x)

    def labels(self, x: Any) -> list[Any]:
        """What a collection calls its elements, if anything."""
        return list(x.keys() if hasattr(x, "keys") else getattr(x, "_fields", ()))

    def limits(self, branching: bool) -> Limits:
        """What the library's own solver can be trusted with, in a model with binaries or none."""
        return Limits()

    def is_variable(self, column: Any) -> bool:
        """False for one of `columns` that is a whole expression, which could not be taken apart."""
        return True

    def is_mutable(self, expression: Any) -> bool:
        """Whether an expression holds a parameter, which may change between solves."""
        return False

    def read(self, given: Iterable[tuple[str, Any]]) -> tuple[list[Expression], Floats]:
        """The user's expressions over `columns`, and their bounds. Each comes with its label."""
        self._given, places, expressions = list(given), {}, []
        found = self._all_terms()
        for constant, terms in found:
            for term in terms:
                if term.key not in places:
                    places[term.key] = len(self.columns)
                    self.columns.append(term.variable)
            columns = np.array([places[term.key] for term in terms], dtype=np.intp)
            factors = np.array([term.factor for term in terms], dtype=float)
            integer = all(term.integer for term in terms) and not np.any(factors % 1)
            expressions.append(Expression(columns, factors, constant, integer and not constant % 1))
        return expressions, bounds_of(found)

    def column(self, place: int) -> Any:
        """One column of the program, as `values` takes it."""
        return self.columns[place]

    def variable(self, place: int) -> Any:
        """One column of the program, as the user's expressions take it."""
        return self.column(place)

    def bounds(self) -> Floats:
        """The bounds that the expressions have now, from those of their variables."""
        return bounds_of(self._all_terms())

    def _all_terms(self) -> list[tuple[float, list[Term]]]:
        found = []
        for label, expression in self._given:
            is_number = isinstance(expression, Real | np.bool_)
            if (linear := (expression, ()) if is_number else self.terms(expression)) is None:
                raise TypeError(
                    f"x must have a number, or a variable or linear expression of this model, for "
                    f"{label}; it has a {type(expression).__name__} that is none of these"
                )
            constant, terms = float(linear[0]), [term for term in linear[1] if term.factor]
            if not np.isfinite([constant, *(term.factor for term in terms)]).all():
                raise ValueError(f"the expression for {label} holds NaN or infinity")
            found.append((constant, terms))
        return found

    @abstractmethod
    def add(self, program: Program, constraints: Sequence[Constraint]) -> None:
        """Add the program's new columns, and these constraints."""

    @abstractmethod
    def terms(self, expression: Any) -> Terms | None:
        """None unless it is one linear expression over this model's variables."""

    @abstractmethod
    def values(self, variables: list[Any], result: Any) -> list[Any] | None:
        """The values at the last solution; None if there is none. `result` is what solving gave."""


def too_old(library: str, needed: str, found: str) -> ImportError:
    """The error for a release that lacks something."""
    return ImportError(f"add_region_constr needs {library} {needed} or later, but this is {found}")


def bounds_of(expressions: list[tuple[float, list[Term]]]) -> Floats:
    """The least and the greatest value of each constant plus its terms."""
    bounds = np.empty((2, len(expressions)))
    for column, (constant, terms) in enumerate(expressions):
        ends = np.array([[t.low for t in terms], [t.high for t in terms]], dtype=float)
        ends, semi = without_far_ends(ends), np.array([t.semi for t in terms], dtype=bool)
        ends[:, semi] = np.minimum(ends[0, semi], 0), np.maximum(ends[1, semi], 0)
        # Crossed bounds make the model infeasible by themselves.
        ends = np.sort(ends * [term.factor for term in terms], axis=0)
        bounds[:, column] = constant + ends[0].sum(), constant + ends[1].sum()
    return bounds
