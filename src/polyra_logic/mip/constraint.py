"""One call that puts a region into a user's model."""

import re
from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np

from polyra_geom import BudgetError, SolverError
from polyra_geom.core.arrays import Floats
from polyra_geom.core.tolerance import MIP_MARGIN
from polyra_logic.data.categories import Value
from polyra_logic.data.names import listed, positions
from polyra_logic.mip.adapter import Adapter
from polyra_logic.mip.arguments import read_variables, with_booleans
from polyra_logic.mip.block_adapters import Cvxpy, Linopy
from polyra_logic.mip.formulation import Formulation, Style
from polyra_logic.mip.limits import check_variable
from polyra_logic.mip.pyomo_adapter import Pyomo
from polyra_logic.mip.ranges import BoundsLike, numeric_names, read_bounds, within
from polyra_logic.mip.scalar_adapters import Gurobi, Highs, MathOpt, Pulp, Scip
from polyra_logic.mip.solutions import Check, check_solution
from polyra_logic.query.decide import is_empty
from polyra_logic.tree.build import box
from polyra_logic.tree.region import Region


class RegionConstraint:
    """What `add_region_constr` added to a model.

    Attributes:
        region: The region, with any variables that were given as numbers or values fixed.
        binaries: For each category, the binary of each value: yours, or else new ones.
        margin: A strict inequality is moved inward by at most this share of its range.
    """

    def __init__(
        self, adapter: Adapter, region: Region, x: Mapping[str, Any], stated: Floats, style: Style
    ) -> None:
        self.region, self.margin, self.n_rows = region, style.margin, 0
        self._adapter, self._stated = adapter, stated
        names = numeric_names(region)
        binaries = [(name, value) for name in x if name not in names for value in x[name]]
        given, bounds = adapter.read(
            [(repr(name), x[name]) for name in names]
            + [(f"{name!r} = {value!r}", x[name][value]) for name, value in binaries]
        )
        own = bounds[:, : len(names)]
        self._variables, self._known = list(adapter.columns), _tighter(own, stated)
        self._formulation = Formulation(with_booleans(region, x), self._known, style, given)
        program = self._formulation.program
        columns: dict[str, dict[Value, int]] = {name: {} for name in x if name not in names}
        for column, (name, value) in enumerate(binaries, len(names)):
            columns[name][value] = program.as_binary(column, *bounds[:, column])
        self._formulation.add_region(columns)
        self._check_variables(x, own)
        for side, column in zip(*np.nonzero(self._known != own), strict=True):
            program.add_bound(side, column, stated[side, column])
        self._flush()
        self.binaries: dict[str, dict[Value, Any]] = {
            name: dict(x[name])
            if name in x
            else {value: adapter.variable(program.in_model(k)) for value, k in made.items()}
            for name, made in self._formulation.categories.binaries.items()
        }

    @property
    def n_columns(self) -> int:
        """The variables added, binaries included."""
        return len(self._formulation.program.columns)

    @property
    def n_binaries(self) -> int:
        """The binary variables added."""
        return self._formulation.program.n_binaries

    @property
    def constraints(self) -> list[Any]:
        """The library's own objects for the `n_rows` constraints added."""
        return list(self._adapter.constraints)

    def check(self, result: Any = None) -> Check:
        """Test the solution against the region. MathOpt and PuLP 4 need the solve's `result`."""
        self._check_bounds()
        if (solution := self._solution(result)) is None:
            raise SolverError(
                "the model has no solution: it is unsolved, infeasible or unbounded, or the solver "
                "stopped before it found one"
            )
        return check_solution(self._formulation, *solution)

    def cut(self, result: Any = None) -> bool:
        """With `lazy=True`: add what the model's solution breaks, and say if there was anything."""
        solution = self._solution(result)
        if added := self._formulation.cut(None if solution is None else solution[0]):
            self._flush()
        return added

    def solve(self, solve: Callable[[], Any], *, max_rounds: int = 2000) -> Check:
        """Call `solve`, cut, and call it again, until the solution lies in the region."""
        for _ in range(max_rounds):
            if not self.cut(result := solve()):
                return self.check(result)
        raise BudgetError(f"the solution is still outside after max_rounds={max_rounds:,}")

    def __repr__(self) -> str:
        size = f"{self.n_rows} constraints, {self.n_columns} columns, {self.n_binaries} binary"
        return f"<RegionConstraint: {size}>"

    def _check_variables(self, x: Mapping[str, Any], own: Floats) -> None:
        """Raise if the solver cannot be trusted with one of the user's variables."""
        adapter, formulation, program = self._adapter, self._formulation, self._formulation.program
        discrete = bool(self.region._categories) or any(c.integer for c in program.columns)
        limits = adapter.limits(branching=formulation.relies_on_bounds or discrete)
        farthest = np.abs(own).max(axis=0, where=np.isfinite(own), initial=0)
        for column, (name, given) in enumerate(zip(formulation.names, program.given, strict=False)):
            if all(adapter.is_variable(self._variables[k]) for k in given.columns):
                check_variable(name, column, given, formulation.scales, limits, farthest[column])
            if (
                discrete
                and formulation.relies_on_bounds
                and adapter.is_mutable(x[name])
                and np.isinf(self._stated[:, column]).all()
            ):
                raise ValueError(
                    f"{name!r} depends on a parameter that may change between solves; pass "
                    f"bounds={{{name!r}: (lo, hi)}} that hold for all its values"
                )

    def _check_bounds(self) -> None:
        """Raise if the variables' bounds have grown to take in points that the model cuts off."""
        old, names = self._known, self._formulation.names
        if not self._formulation.relies_on_bounds:
            return
        new = _tighter(self._adapter.bounds()[:, : len(names)], self._stated)
        wider = (_tighter(new, old) != new).any(axis=0)
        if not wider.any() or (new[0] > new[1]).any():
            return
        gained = within(self._formulation.relaxation, names, new)
        if not is_empty(
            gained - box(old[0], old[1], names) if (old[0] <= old[1]).all() else gained
        ):
            raise ValueError(
                f"the bounds of {listed([names[k] for k in np.flatnonzero(wider)])} were widened "
                f"after the region was added, and its constraints still hold the old ones; add the "
                f"region while the bounds are at their widest"
            )

    def _solution(self, result: Any) -> tuple[Floats, dict[int, float]] | None:
        """The values of the numeric variables, and those of the categories' binaries by column."""
        program, n_numbers = self._formulation.program, len(self._formulation.names)
        binaries = self._formulation.categories.binaries.values()
        made = [k for own in binaries for k in own.values() if k >= len(program.given)]
        variables = self._variables + [self._adapter.column(program.in_model(k)) for k in made]
        found = self._adapter.values(variables, result)
        if found is None or (found and all(value is None for value in found)):
            return None
        values = np.array(found, dtype=float)
        given = np.array([e.constant + e.factors @ values[e.columns] for e in program.given])
        # A library leaves a variable without a value if no constraint or cost mentions it.
        numbers, nearest = given[:n_numbers], np.clip(0, *self._formulation.scales.ends)
        by_column = dict(enumerate(given)) | dict(zip(made, values[program.n_given :], strict=True))
        return np.where(np.isnan(numbers), nearest, numbers), by_column

    def _flush(self) -> None:
        program = self._formulation.program
        self._adapter.add(program, program.constraints[self.n_rows :])
        self.n_rows = len(program.constraints)


def add_region_constr(
    model: Any,
    region: Region,
    x: Any,
    *,
    bounds: BoundsLike = None,
    name: str | None = None,
    formulation: Literal["auto", "hull", "big-m"] = "auto",
    margin: float = MIP_MARGIN,
    max_binaries: int = 1000,
    lazy: bool = False,
) -> RegionConstraint:
    """Constrain a model's variables to lie in a region.

    Args:
        model: A model of highspy, Pyomo, PuLP, OR-Tools MathOpt, gurobipy, PySCIPOpt or linopy.
            For cvxpy, the list of constraints from which you will build the problem.
        region: Any region.
        x: The model's variables, linear expressions or numbers: by name, or in the order of
            `region.variables`. A category takes a mapping from its values to your binaries, or one
            fixed value. If it is left out or None, binaries are made for it.
        bounds: Further bounds on numeric variables, as `(lo, hi)` or by name, which are added to
            the model. With the variables' own and the region's, they set each big-M.
        name: The start of the names of what is added.
        formulation: For a union of polytopes. The default is "hull" where it is bounded.
        margin: A strict inequality is moved inward by at most this share of its range.
        max_binaries: More than this is refused.
        lazy: Add a swarm's members, or an exact hull's facets, only as solutions break them. Then
            solve through the handle's `solve`.
    """
    if not isinstance(region, Region):
        raise TypeError(f"region must be a Region, not a {type(region).__name__}")
    style = Style(formulation, margin, max_binaries, lazy)
    adapter = _adapter_for(
        model, re.sub(r"\W+", "_", f"region_{name or ''}", flags=re.ASCII).strip("_")
    )
    stated, names = read_bounds(bounds, region), numeric_names(region)
    region, given = read_variables(adapter, region, x)
    stated = stated[:, positions(numeric_names(region), names)]
    return RegionConstraint(adapter, region, given, stated, style)


def _tighter(first: Floats, second: Floats) -> Floats:
    return np.array([np.maximum(first[0], second[0]), np.minimum(first[1], second[1])])


def _adapter_for(model: Any, name: str) -> Adapter:
    """The adapter for a model, known by its class's package, so that no library is imported."""
    if isinstance(model, list):
        return Cvxpy(model, name)
    packages = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    for adapter in (Highs, Pyomo, Pulp, MathOpt, Gurobi, Scip, Linopy):
        if adapter.library.partition(".")[0] in packages:
            if adapter is MathOpt and not hasattr(model, "add_linear_constraint"):
                break
            return adapter(model, name)
    raise TypeError(
        f"a {type(model).__name__} cannot take constraints. Pass a model of highspy, Pyomo, PuLP, "
        f"OR-Tools MathOpt, gurobipy, PySCIPOpt or linopy, or for cvxpy a list of constraints"
    )
