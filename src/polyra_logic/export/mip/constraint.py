"""One call that puts a region into a user's model."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np

from polyra_geom import BudgetError, SolverError
from polyra_geom.arrays import Floats
from polyra_logic.export.mip.adapter import Adapter
from polyra_logic.export.mip.block_adapters import Cvxpy, Linopy
from polyra_logic.export.mip.formulation import SOLVED, Formulation, Style
from polyra_logic.export.mip.ranges import BoundsLike, read_bounds
from polyra_logic.export.mip.row_adapters import Gurobi, Highs, MathOpt, Pulp, Pyomo, Scip
from polyra_logic.query.branching import Brancher
from polyra_logic.query.circuit import remembered
from polyra_logic.query.independence import narrowed
from polyra_logic.rewrite.substitute import substitute
from polyra_logic.tree.names import listed
from polyra_logic.tree.region import Region


@dataclass(frozen=True, eq=False)
class Check:
    """Whether a solution lies in the region, to a solver's tolerance. Usable in an `if`.

    Attributes:
        point: The values of the region's variables.
        violation: How far outside it is, as a share of the broken row's range; 0 inside.
    """

    point: Floats
    violation: float

    def __bool__(self) -> bool:
        return self.violation <= 5 * SOLVED


class RegionConstraint:
    """What `add_region_constr` added to a model.

    Attributes:
        region: The region, with any variables that were given as numbers fixed.
        margin: The share of its range by which a strict inequality is moved inward.
    """

    def __init__(self, adapter: Adapter, region: Region, known: Floats, style: Style) -> None:
        self.region, self.margin = region, style.margin
        self._adapter, self._expressions = adapter, list(adapter.columns)
        self._formulation, self.n_rows = Formulation(region, known, style), 0
        self._flush()

    @property
    def n_columns(self) -> int:
        """The variables added, binaries included."""
        return len(self._formulation.program.binary)

    @property
    def n_binaries(self) -> int:
        """The binary variables added."""
        return sum(self._formulation.program.binary)

    @property
    def constraints(self) -> list[Any]:
        """The library's own objects for the `n_rows` rows added."""
        return list(self._adapter.constraints)

    def check(self, result: Any = None) -> Check:
        """Test the solution against the region. MathOpt and PuLP 4 need the solve's `result`."""
        point = self._point(result)
        if point is None:
            raise SolverError("the model has no solution: it is unsolved, infeasible or unbounded")
        brancher = remembered(self.region, Brancher)
        widths = self._formulation.program.widths[brancher.order]
        depths = brancher.depths(brancher.start([]), point[None, brancher.order], widths)
        return Check(point, max(float(depths[brancher.root, 0]), 0.0))

    def cut(self, result: Any = None) -> bool:
        """With `lazy=True`: add what the model's solution breaks, and say if there was anything."""
        point = self._point(result)
        # An unbounded model has no point to cut off, but a box may bound it.
        added = self._formulation.enclose() if point is None else self._formulation.cut(point)
        if added:
            self._flush()
        return added

    def solve(self, solve: Callable[[], Any], *, max_rounds: int = 2000) -> Check:
        """Call `solve`, cut, and call it again, until the solution lies in the region."""
        for _ in range(max_rounds):
            if not self.cut(result := solve()):
                return self.check(result)
        raise BudgetError(f"the solution is still outside after max_rounds={max_rounds:,}")

    def __repr__(self) -> str:
        size = f"{self.n_rows} rows, {self.n_columns} columns, {self.n_binaries} binary"
        return f"<RegionConstraint: {size}>"

    def _point(self, result: Any) -> Floats | None:
        values = self._adapter.values(self._expressions, result)
        if values is None or (values and all(value is None for value in values)):
            return None
        # A library leaves a variable without a value if no row or cost mentions it.
        idle = (np.clip(0, *self._adapter.range_of(part)) for part in self._expressions)
        return np.array(
            [i if v is None else v for v, i in zip(values, idle, strict=True)]
            if None in values
            else values,
            dtype=float,
        )

    def _flush(self) -> None:
        program = self._formulation.program
        self._adapter.add(program, program.rows[self.n_rows :])
        self.n_rows = len(program.rows)


def add_region_constr(
    model: Any,
    region: Region,
    x: Any,
    *,
    bounds: BoundsLike = None,
    name: str | None = None,
    formulation: Literal["auto", "hull", "big-m"] = "auto",
    margin: float = 1e-5,
    max_binaries: int = 1000,
    lazy: bool = False,
) -> RegionConstraint:
    """Constrain a model's variables to lie in a region.

    Args:
        model: A model of highspy, Pyomo, PuLP, OR-Tools MathOpt, gurobipy, PySCIPOpt or linopy.
            For cvxpy, the list of constraints from which you will build the problem.
        region: Any region.
        x: The model's variables, linear expressions or numbers: by name, or in the order of
            `region.variables`.
        bounds: Bounds that you know to hold, as `(lo, hi)` or by name. With the variables' own and
            the region's, they set each big-M.
        name: The start of the names of what is added.
        formulation: For a union of polytopes. The default is "hull" where it is bounded.
        margin: The share of its range by which a strict inequality is moved inward.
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
    given = _by_name(adapter, region, x)
    stated = dict(zip(region.variables, read_bounds(bounds, region.variables).T, strict=True))
    if fixed := {key: float(value) for key, value in given.items() if isinstance(value, Real)}:
        free = tuple(key for key in region.variables if key not in fixed)
        region = narrowed(substitute(region, fixed), free)
    adapter.columns = [given[key] for key in region.variables]
    own = np.reshape([adapter.range_of(part) for part in adapter.columns], (-1, 2)).T
    known = np.reshape([stated[key] for key in region.variables], (-1, 2)).T
    known = np.array([np.maximum(own[0], known[0]), np.minimum(own[1], known[1])])
    return RegionConstraint(adapter, region, known, style)


def _by_name(adapter: Adapter, region: Region, x: Any) -> dict[str, Any]:
    names = region.variables
    keys = list(x.keys()) if hasattr(x, "keys") and not hasattr(x, "isel") else []
    if any(isinstance(key, str) for key in keys):
        if missing := [name for name in names if name not in keys]:
            raise ValueError(f"x has nothing for {listed(missing)}; it has {listed(keys)}")
        return dict(zip(names, adapter.elements([x[name] for name in names]), strict=True))
    parts = adapter.elements(list(x.values()) if isinstance(x, Mapping) else x)
    labels = adapter.labels(x)
    if not set(names) <= set(labels):
        labels = names if len(parts) == len(names) else region._declared
    if names and len(parts) != len(labels):
        raise ValueError(f"x has {len(parts)} entries, but the region has {listed(names)}")
    return {name: parts[labels.index(name)] for name in names}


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
