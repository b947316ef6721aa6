"""A region as the sparse matrices of a mixed-integer program."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from polyra_geom.core.arrays import Bools, Floats
from polyra_logic.data.names import Names, widen
from polyra_logic.mip.formulation import Formulation, Style
from polyra_logic.mip.limits import LEAST_FOR_ALL, Limits, check_variable
from polyra_logic.mip.model_files import WRITERS, safe_names
from polyra_logic.mip.portable import Table
from polyra_logic.mip.ranges import BoundsLike, read_bounds
from polyra_logic.mip.rows import Expression
from polyra_logic.mip.scales import Scales
from polyra_logic.storage.files import PathLike, replacing
from polyra_logic.tree.linear import Linear
from polyra_logic.tree.objective import read_objective
from polyra_logic.tree.region import Region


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
    _scales: Scales = field(repr=False)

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
        given = read_objective(objective, self.variables)
        costs = widen(given.coefficients, given.variables, self.variables)
        return np.pad(costs, (0, len(self.lower) - len(costs)))

    def write(
        self, path: PathLike, minimize: Linear | Mapping[str, float] | ArrayLike | None = None
    ) -> dict[str, str]:
        """Write an `.lp` or `.mps` file, and return the name that each variable has in it."""
        if (writer := WRITERS.get(Path(path).suffix)) is None:
            raise ValueError(f"the file's name must end in .lp or .mps, not {Path(path).name!r}")
        objective = read_objective({} if minimize is None else minimize, self.variables)
        _check_variables(self.variables, self._scales, Limits(units=(LEAST_FOR_ALL, np.inf)))
        names = safe_names(self.variables)
        table = Table(
            names + [f"aux{k}" for k in range(len(self.lower) - len(names))],
            self.cost(objective),
            self.lower,
            self.upper,
            self.integrality,
            self.A,
            self.row_lower == self.row_upper,
            self.row_upper,
        ).portable(self._scales, objective.constant)
        with replacing(path) as draft, draft.open("w", encoding="ascii", newline="\n") as file:
            file.writelines(f"{line}\n" for line in writer(table))
        return dict(zip(self.variables, names, strict=True))


def to_milp(region: Region, bounds: BoundsLike, style: Style) -> Milp:
    """The whole formulation as sparse matrices."""
    names = region.variables
    known = read_bounds(bounds, names)
    formulation = Formulation(region, known, style, _themselves(names))
    _check_variables(names, formulation.scales, Limits())
    program = formulation.program
    upper = np.array([row.bound for row in program.rows])
    return Milp(
        names,
        program.matrix(program.rows),
        np.where([row.equal for row in program.rows], upper, -np.inf),
        upper,
        np.append(known[0], np.zeros(len(program.upper))),
        np.append(known[1], program.upper),
        np.array([False] * len(names) + program.binary, dtype=bool),
        formulation.scales,
    )


def _themselves(names: Names) -> list[Expression]:
    return [Expression(np.array([column]), np.ones(1)) for column in range(len(names))]


def _check_variables(names: Names, scales: Scales, limits: Limits) -> None:
    for column, (name, itself) in enumerate(zip(names, _themselves(names), strict=True)):
        check_variable(name, column, itself, scales, limits)
