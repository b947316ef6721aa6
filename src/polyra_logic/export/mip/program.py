"""Columns and rows of a mixed-integer program, as they are collected and as they are handed on."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from polyra_geom import highs
from polyra_geom.arrays import Bools, Floats, Ints
from polyra_geom.scaling import power_of_two
from polyra_logic.export.files import PathLike, replacing
from polyra_logic.tree.linear import Linear
from polyra_logic.tree.names import Names, chosen_names, listed

_LEAST_COEFFICIENT = 1e-7  # solvers drop those from 1e-9 down
_GREATEST_COEFFICIENT = 1e13
_FINEST_DETAIL = 1e-5  # of a row's range
_NEGLIGIBLE = 1e-11  # of a row's range
_RESERVED = re.compile(
    r"(inf|nan|e[0-9e]|aux[0-9]).*|e|min|max|(minim|maxim)(um|ize|ise)|st|subject|such|to|that"
    r"|bounds?|free|gen|generals?|int|integers?|bin|binary|binaries|semis?|sos[12]?|end|obj"
    r"|name|rows|columns|rhs|ranges|endata|marker|objsense",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class Row:
    """`values @ v[columns] <= bound`, or `==`."""

    columns: Ints
    values: Floats
    bound: float
    equal: bool = False


@dataclass
class Program:
    """The region's variables are the first columns. All later ones lie in [0, 1].

    Attributes:
        widths: For each of the region's variables, the size of its range.
        binary: For each later column, whether it is binary.
    """

    widths: Floats
    binary: list[bool] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    _stand_ins: dict[int, tuple[int, float, float]] = field(default_factory=dict)

    def add_columns(self, count: int, *, binary: bool) -> Ints:
        """The numbers of new columns."""
        first = len(self.widths) + len(self.binary)
        self.binary += [binary] * count
        return np.arange(first, first + count)

    def stand_in(self, column: int, low: float, high: float) -> None:
        """Let later rows use a share of a variable's range instead, if the range is awkward.

        Branch and bound goes wrong on badly scaled columns, however the rows are scaled.
        """
        span = high - low
        if 0 < span < np.inf and not max(1e-2, abs(low) / 1e3) < span < 1e4:
            (share,) = self.add_columns(1, binary=False)
            self.add_row([column, share], [1, -span], low, equal=True)
            self._stand_ins[column] = share, low, span

    def add_row(
        self,
        columns: ArrayLike,
        values: ArrayLike,
        bound: float,
        *,
        equal: bool = False,
        detail: float = 0.0,
    ) -> None:
        """Add a row, scaled so that solvers' absolute tolerances are small beside its range.

        A positive `detail` is a smaller change in the row's value that they must resolve too.
        """
        columns, values = np.array(columns, dtype=np.intp), np.array(values, dtype=float)
        for k in np.flatnonzero(np.isin(columns, list(self._stand_ins))):
            columns[k], low, span = self._stand_ins[columns[k]]
            bound, values[k] = bound - values[k] * low, values[k] * span
        own = columns < len(self.widths)
        influence = np.abs(values)
        influence[own] *= self.widths[columns[own]]
        used = influence > np.where(own, 0, _NEGLIGIBLE * influence.max(initial=0))
        if not used.any():
            if bound < 0 or (equal and bound):
                self.add_contradiction()
            return
        size = np.abs(values[used])
        scale = 1 / influence.max()
        scale = max(1.0 if 1e-3 < scale < 10 else scale, _LEAST_COEFFICIENT / size.min())
        if detail > 0:
            scale = max(scale, 1 / max(detail, _FINEST_DETAIL * influence.max()))
        scale = float(power_of_two(min(scale, _GREATEST_COEFFICIENT / size.max())))
        used[used] = size * scale > _LEAST_COEFFICIENT / 50
        self.rows.append(Row(columns[used], values[used] * scale, float(bound * scale), equal))

    def add_contradiction(self) -> None:
        """Make the program infeasible. Several libraries refuse a row without variables."""
        self.add_row(self.add_columns(1, binary=False), [1], -1)

    def matrix(self, rows: Sequence[Row]) -> Any:
        """Rows as a sparse matrix over all the columns."""
        from scipy.sparse import csr_array

        values = np.concatenate([np.empty(0), *(row.values for row in rows)])
        columns = np.concatenate([np.empty(0, np.int32), *(row.columns for row in rows)])
        starts = np.cumsum([0, *(len(row.columns) for row in rows)])
        shape = len(rows), len(self.widths) + len(self.binary)
        return csr_array((values, columns.astype(np.int32), starts.astype(np.int32)), shape=shape)


@dataclass(frozen=True, eq=False)
class Milp:
    """`row_lower <= A @ v <= row_upper` and `lower <= v <= upper`, with `A` sparse.

    The first columns of `v` are the region's `variables`.

    >>> from scipy.optimize import milp
    >>> from polyra_logic import box
    >>> m = (box([0, 0], [1, 1]) | box([2, 2], [3, 4])).to_milp()
    >>> milp(m.cost([-1, -1]), constraints=m.constraints, integrality=m.integrality,
    ...      bounds=m.bounds).x[:2].round(9)
    array([3., 4.])
    """

    variables: Names
    A: Any
    row_lower: Floats
    row_upper: Floats
    lower: Floats
    upper: Floats
    integrality: Bools

    @property
    def constraints(self) -> Any:
        """The rows, for `scipy.optimize.milp`."""
        from scipy.optimize import LinearConstraint

        return LinearConstraint(self.A, self.row_lower, self.row_upper)

    @property
    def bounds(self) -> Any:
        """The columns' bounds, for `scipy.optimize.milp`."""
        from scipy.optimize import Bounds

        return Bounds(self.lower, self.upper)

    def cost(self, objective: Linear | Mapping[str, float] | ArrayLike) -> Floats:
        """A cost for every column, from one over the region's variables, less any constant."""
        if isinstance(objective, Linear):
            objective = dict(zip(objective.variables, objective.coefficients, strict=True))
        if isinstance(objective, Mapping):
            chosen_names(list(objective), self.variables)
            objective = [objective.get(name, 0) for name in self.variables]
        costs = np.asarray(objective, dtype=float)
        if costs.shape != (len(self.variables),):
            raise ValueError(f"the objective needs one cost for each of {listed(self.variables)}")
        return np.pad(costs, (0, len(self.lower) - len(costs)))

    def write(
        self, path: PathLike, minimize: Linear | Mapping[str, float] | ArrayLike | None = None
    ) -> dict[str, str]:
        """Write an `.lp` or `.mps` file, and return the name that each variable has in it."""
        if Path(path).suffix not in (".lp", ".mps"):
            raise ValueError(f"the file's name must end in .lp or .mps, not {Path(path).name!r}")
        names = safe_names(self.variables)
        extra = [f"aux{k}" for k in range(len(self.lower) - len(names))]
        cost = self.cost({} if minimize is None else minimize)
        rows = self.A, self.row_lower, self.row_upper
        with replacing(path) as draft:
            highs.write(draft, cost, *rows, self.lower, self.upper, self.integrality, names + extra)
        return dict(zip(self.variables, names, strict=True))


def safe_names(names: Names) -> list[str]:
    """Distinct names that LP and MPS readers take for nothing else."""
    taken: dict[str, None] = {}
    for name in names:
        plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        stem = re.sub(r"\W+", "_", plain).strip("_")[:60]
        if not stem[:1].isalpha() or _RESERVED.fullmatch(stem):
            stem = f"v_{stem}"
        choice, count = stem, 1
        while choice in taken or (choice != name and choice in names):
            count += 1
            choice = f"{stem}_{count}"
        taken[choice] = None
    return list(taken)
