"""Collecting the rows of a mixed-integer program, scaled so that solvers' tolerances do no harm."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from polyra_geom.core.arrays import Floats, Ints
from polyra_geom.core.tolerance import (
    ACCURACY,
    MIP_COEFFICIENTS,
    MIP_INFINITY,
    MIP_MARGIN,
    NEGLIGIBLE,
    TOLERANCE,
)
from polyra_geom.solve.scaling import power_of_two
from polyra_logic.data.names import Names
from polyra_logic.mip.scales import Scales

_PLAIN_SIZES = (0.1, 1e4)  # a row whose range is between these is left as it was written
_PLAIN_UNITS = (1e-2, 1e4)  # solvers branch soundly on a variable whose unit is between these,
_PLAIN_OFFSET = 1e3  # and which lies within this many units of zero
_SMALL_BOUND = 1e-4  # of a variable's unit; a solver's tolerance would be a hundredth of it
_GREATEST_SUM = 1e8  # the rounding of a larger one reaches a solver's tolerance of 1e-7


@dataclass(frozen=True, eq=False)
class Row:
    """`values @ v[columns] <= bound`, or `==`."""

    columns: Ints
    values: Floats
    bound: float
    equal: bool = False


class Expression(NamedTuple):
    """One of a region's variables, as `constant + factors @ v[columns]` over the model's own."""

    columns: Ints
    factors: Floats
    constant: float = 0.0


class Program:
    """Takes rows over a region's variables and new columns, and keeps them over the model's.

    In the rows that it keeps, the model's `n_given` variables come first, and then the new ones.

    Attributes:
        binary: For each new column, whether it is binary.
        upper: For each new column, its upper bound. The lower bound is 0.
    """

    def __init__(self, names: Names, scales: Scales, given: Sequence[Expression]) -> None:
        self._names, self._scales, self._given = names, scales, list(given)
        self._magnitude = np.maximum(np.abs(scales.ends).max(axis=0), scales.detail)
        self._stand_ins: dict[int, Expression] = {}
        self.n_given = max((int(part.columns.max(initial=-1)) + 1 for part in given), default=0)
        self.binary: list[bool] = []
        self.upper: list[float] = []
        self.rows: list[Row] = []

    def add_columns(self, count: int, upper: ArrayLike = 1.0, *, binary: bool = False) -> Ints:
        """The numbers of new columns, for `add_row`."""
        first = len(self._names) + len(self.binary)
        self.binary += [binary] * count
        self.upper += np.broadcast_to(upper, count).tolist()
        return np.arange(first, first + count)

    def stand_in(self, column: int) -> bool:
        """If a variable is badly scaled, let later rows use a column that counts its units instead.

        Branch and bound goes wrong on badly scaled columns, however the rows are scaled.
        """
        scales = self._scales
        low, width, unit = scales.ends[0, column], scales.width[column], scales.unit[column]
        least = max(_PLAIN_UNITS[0], scales.offset[column] / _PLAIN_OFFSET)
        if not width or scales.far[column] or least < unit < _PLAIN_UNITS[1]:
            return False
        (count,) = self.add_columns(1, width / unit)
        self.add_row([column, count], [1, -unit], low, equal=True)
        kept = count - len(self._names) + self.n_given
        self._stand_ins[column] = Expression(np.array([kept]), np.array([unit]), low)
        return True

    def add_row(
        self,
        columns: ArrayLike,
        values: ArrayLike,
        bound: float,
        *,
        equal: bool = False,
        size: float | None = None,
    ) -> None:
        """Add a row, scaled so that solvers' absolute tolerances are small beside its `size`.

        By default that is what a unit of its variables changes it by.
        """
        columns, values = np.array(columns, dtype=np.intp), np.array(values, dtype=float)
        own, scales = columns < len(self._names), self._scales
        influence = np.abs(values[own]) * scales.unit[columns[own]]
        if not influence.any():  # all are fixed
            influence = np.abs(values[own]) * np.minimum(scales.detail[columns[own]], 1)
        natural = influence.max(initial=0) or np.abs(values).max(initial=0)
        if len(columns) == own.sum() == 1 and 0 < abs(bound) < _SMALL_BOUND * natural:
            natural = max(abs(bound), ACCURACY * natural)  # the only sign of very small units
        size = natural if size is None else max(size, MIP_MARGIN * natural)
        # Roundoff, such as cos(pi / 2), would force the whole row to a huge scale.
        sweep = np.abs(values)
        sweep[own] *= self._magnitude[columns[own]]
        kept = sweep > NEGLIGIBLE * size
        row, total = self._over_the_model(columns[kept], values[kept], bound)
        if not len(row.columns):
            if (abs(row.bound) if equal else -row.bound) > TOLERANCE * (total + abs(bound)):
                self.add_contradiction()
            return
        scale = _scale(np.abs(row.values), size, total, plain=row.columns[0] < self.n_given)
        least, greatest = MIP_COEFFICIENTS
        if np.abs(row.values).max() * scale > greatest or row.bound * scale <= -MIP_INFINITY:
            name = self._names[columns[own][np.argmax(influence)]]
            raise ValueError(
                f"a row with {name!r} has numbers that no scaling brings between {least:g} and "
                f"{greatest:g}, where solvers can read them; change the variables' units"
            )
        if row.bound * scale < MIP_INFINITY:
            self.rows.append(Row(row.columns, row.values * scale, row.bound * scale, equal))

    def add_contradiction(self) -> None:
        """Make the program infeasible. Several libraries refuse a row without variables."""
        self.add_row(self.add_columns(1), [1], -1)

    def matrix(self, rows: Sequence[Row]) -> Any:
        """Rows as a sparse matrix over all the columns."""
        from scipy.sparse import csr_array

        values = np.concatenate([np.empty(0), *(row.values for row in rows)])
        columns = np.concatenate([np.empty(0, np.int32), *(row.columns for row in rows)])
        starts = np.cumsum([0, *(len(row.columns) for row in rows)])
        shape = len(rows), self.n_given + len(self.binary)
        return csr_array((values, columns.astype(np.int32), starts.astype(np.int32)), shape=shape)

    def _over_the_model(self, columns: Ints, values: Floats, bound: float) -> tuple[Row, float]:
        """The row with each expression written out, and how large its terms are at the least."""
        own, total = columns < len(self._names), 0.0
        places, factors = [], []
        for column, value in zip(columns[own].tolist(), values[own].tolist(), strict=True):
            part = self._stand_ins.get(column, self._given[column])
            places.append(part.columns)
            factors.append(value * part.factors)
            bound -= value * part.constant
            low, high = self._scales.ends[:, column]
            total += abs(value) * max(low - part.constant, part.constant - high, 0)
        places.append(columns[~own] - len(self._names) + self.n_given)
        terms = np.concatenate([*factors, values[~own]])
        distinct, place = np.unique(np.concatenate(places), return_inverse=True)
        sums = np.bincount(place, terms, len(distinct))
        left = np.abs(sums) > TOLERANCE * np.bincount(place, np.abs(terms), len(distinct))
        return Row(distinct[left], sums[left].astype(float), float(bound)), total


def _scale(coefficients: Floats, size: float, total: float, plain: bool) -> float:
    """A power of two for a row. A `plain` one, over the model's variables, is changed least."""
    least, greatest = MIP_COEFFICIENTS
    scale = 1 / size if size < _PLAIN_SIZES[0] or not plain else min(_PLAIN_SIZES[1] / size, 1)
    scale = min(scale, greatest / coefficients.max(), _GREATEST_SUM / total if total else np.inf)
    return float(power_of_two(max(scale, 2 * least / coefficients.min())))
